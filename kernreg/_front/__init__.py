"""The command line, files and tools that sit on top of the estimators."""

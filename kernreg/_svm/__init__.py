"""The five estimators, their formulations and their decision function."""

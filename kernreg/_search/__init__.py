"""`KernelSearchCV`, whose candidates share matrices and start from each other."""

"""`KernelSearchCV`, which hands the fitting code what its fits share."""

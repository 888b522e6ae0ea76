"""The one quadratic program, its solvers' contract, and its certificate."""

"""Kernels given as a formula, which Numba compiles."""

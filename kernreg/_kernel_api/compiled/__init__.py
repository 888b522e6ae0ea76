"""Kernels given as a formula, which the compiled core runs."""

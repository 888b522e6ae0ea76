"""Solving a batch of problems: what the core does around a solver."""

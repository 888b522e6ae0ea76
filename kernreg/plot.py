"""Plots of models, kernels and searches. They need matplotlib, the `plot` extra.

Each function draws on `ax`, or on a new figure, and returns the axes.
"""

from kernreg._front.plots.boundary import decision_boundary
from kernreg._front.plots.matrices import spectrum, zero_pattern
from kernreg._front.plots.tuning import degree_sweep, search_heat_map

__all__ = ["decision_boundary", "degree_sweep", "search_heat_map", "spectrum", "zero_pattern"]

"""Plots of models, kernels and searches. They need matplotlib, the `plot` extra.

Each function draws on `ax`, or on a new figure, and returns the axes.
"""

from kernreg.plot._boundary import decision_boundary
from kernreg.plot._matrices import spectrum, zero_pattern
from kernreg.plot._profile import performance_profile
from kernreg.plot._tuning import degree_sweep, search_heat_map

__all__ = [
    "decision_boundary",
    "degree_sweep",
    "performance_profile",
    "search_heat_map",
    "spectrum",
    "zero_pattern",
]

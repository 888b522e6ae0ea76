"""Ways onto the feasible set of a problem."""

import numpy as np

from kernreg._base.samples import Array
from kernreg._native import core
from kernreg._qp.problem_data import ProblemData

ROUNDING = 1e-13


def first_point(problem: ProblemData) -> Array:
    """A feasible point with as few non-zeros as filling variables in order gives."""
    return rebalance(problem, np.zeros(len(problem.p)))


def project(problem: ProblemData, alpha: Array) -> Array:
    """The nearest feasible point: each equality's multiplier is found by bisection."""
    alpha = alpha.copy() if problem.groups else np.clip(alpha, 0, problem.upper)
    for members, total in problem.groups:
        signs, own, upper = problem.signs[members], alpha[members], problem.upper[members]
        high = np.abs(own).max(initial=0) + abs(total)
        low = -high
        for _ in range(100):
            middle = (low + high) / 2
            if np.sum(signs * np.clip(own + middle * signs, 0, upper)) < total:
                low = middle
            else:
                high = middle
        alpha[members] = np.clip(own + high * signs, 0, upper)
    return alpha


def rebalance(problem: ProblemData, alpha: Array) -> Array:
    """Clip to the bounds, and restore the equalities with the free variables where they can."""
    alpha = np.array(alpha, float)
    core.restore(*problem.arrays, alpha, 1)
    return alpha


def extent(problem: ProblemData, alpha: Array) -> Array:
    """The yardstick for each variable: the largest coefficient, or its own range if less."""
    return np.minimum(problem.upper, max(alpha.max(), 1e-6 * min(problem.upper.max(), 1)))


def snapped(problem: ProblemData, alpha: Array, down: Array | float, up: Array | float) -> Array:
    """Put on a bound each variable within the share `down` or `up` of its extent from it."""
    size = extent(problem, alpha)
    nearer_top = problem.upper - alpha < alpha
    at_top = nearer_top & (problem.upper - alpha <= up * size)
    return np.where(at_top, problem.upper, np.where(~nearer_top & (alpha <= down * size), 0, alpha))

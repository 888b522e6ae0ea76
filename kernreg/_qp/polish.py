"""Turns the approximate answer of a general QP method into one that sits on its bounds."""

from typing import Any

import numpy as np

from kernreg._base.samples import Array
from kernreg._native import core
from kernreg._qp.certificate import is_ray, measure, reduced_gradient
from kernreg._qp.feasible import rebalance, snapped
from kernreg._qp.problem_data import ProblemData

# The first guess at the free variables may miss a few, which are let in afterwards.
GUESSES = 4
MOST_STEPS = 200  # Of Newton's method, for each guess. All but the last few end at a bound.


def snap(problem: ProblemData, alpha: Array, multipliers: Any) -> Array:
    """A feasible point near `alpha`, with the variables that belong on a bound put there."""
    alpha = np.clip(alpha, 0, problem.upper)
    gradient = problem.Q @ alpha + problem.p
    if is_ray(problem, alpha, gradient):  # Snapping would hide that the problem is unbounded.
        return rebalance(problem, alpha)
    if multipliers is None:
        rough = snapped(problem, alpha, 1e-6, 1e-6)
        reduced = reduced_gradient(problem, gradient, measure(problem, rough, gradient).multipliers)
    else:
        reduced = gradient + np.ravel(multipliers) @ problem.A
    # At the optimum, a variable's distance to its bound or its reduced gradient is 0. The smaller
    # of the two is taken to be the one.
    return rebalance(problem, snapped(problem, alpha, reduced, -reduced))


def polish(problem: ProblemData, alpha: Array, multipliers: Any) -> Array:
    """Snap, solve for the free variables, let in those that violate the KKT conditions; repeat."""
    alpha = snap(problem, alpha, multipliers)
    if np.isinf(problem.upper).any() and is_ray(problem, alpha, problem.Q @ alpha + problem.p):
        return alpha
    free = (alpha > 0) & (alpha < problem.upper)
    best, best_gap = alpha, np.inf
    for _ in range(GUESSES):
        alpha = _solve_on(problem, alpha, np.flatnonzero(free))
        gradient = problem.Q @ alpha + problem.p
        found = measure(problem, alpha, gradient)
        if found.gap.item() < best_gap:
            best, best_gap = alpha, found.gap.item()
        if best_gap <= problem.tol / 100:
            break
        reduced = reduced_gradient(problem, gradient, found.multipliers)
        free = np.where(reduced > 0, alpha > 0, alpha < problem.upper)
        free |= (alpha > 0) & (alpha < problem.upper)
    return best


def _solve_on(problem: ProblemData, alpha: Array, free: Array) -> Array:
    """Minimise over the variables `free`, with the others held where they are."""
    split = 0
    if len(problem.b) == 2:  # The variables of each sign keep their sum, and lie side by side.
        free = free[np.argsort(problem.signs[free], kind="stable")]
        split = int(np.count_nonzero(problem.signs[free] < 0))
    signs, upper = problem.signs[free], problem.upper[free]
    K = np.multiply(problem.Q.block(free, free), np.outer(signs, signs), order="C")
    score = -signs * (problem.Q @ alpha + problem.p)[free]
    low, high = np.where(signs > 0, 0, -upper), np.where(signs > 0, upper, 0)
    beta = signs * alpha[free]
    if not len(problem.b):  # Newton steps keep the sum, so an unbounded slack variable absorbs it.
        K, score, beta = (np.pad(values, (0, 1)) for values in (K, score, beta))
        low, high = np.append(low, -np.inf), np.append(high, np.inf)
    beta = core.newton_steps(K, score, beta, low, high, split, MOST_STEPS)
    alpha = alpha.copy()
    alpha[free] = np.abs(beta[: len(free)])
    return rebalance(problem, alpha)

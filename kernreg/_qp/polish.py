"""Turns the approximate answer of a general QP method into one that sits on its bounds."""

from typing import Any

import numpy as np

from kernreg._base.samples import Array
from kernreg._qp.certificate import is_ray, measure_one, reduced_gradient
from kernreg._qp.feasible import rebalance, snapped
from kernreg._qp.newton import descend
from kernreg._qp.program import Program

# The first guess at the free variables may miss a few, which are let in afterwards.
GUESSES = 4
PIVOTS = 200


def polish(problem: Program, alpha: Array, multipliers: Any) -> Array:
    alpha = np.clip(alpha, 0, problem.upper)
    gradient = problem.Q @ alpha + problem.p
    if is_ray(problem, alpha, gradient):  # Snapping would destroy the evidence.
        return rebalance(problem, alpha)
    if multipliers is None:
        rough = snapped(problem, alpha, 1e-6, 1e-6)
        reduced = reduced_gradient(problem, gradient, measure_one(problem, rough, gradient))
    else:
        reduced = gradient + np.ravel(multipliers) @ problem.A
    # Complementarity: of a variable's distance to a bound and its pull, the smaller is really 0.
    alpha = rebalance(problem, snapped(problem, alpha, reduced, -reduced))
    free = (alpha > 0) & (alpha < problem.upper)
    best, best_gap = alpha, np.inf
    for _ in range(GUESSES):
        alpha = _solve_on(problem, alpha, np.flatnonzero(free))
        gradient = problem.Q @ alpha + problem.p
        found = measure_one(problem, alpha, gradient)
        if found.gap < best_gap:
            best, best_gap = alpha, float(found.gap)
        if best_gap <= problem.tol / 100:
            break
        reduced = reduced_gradient(problem, gradient, found)
        free = np.where(reduced > 0, alpha > 0, alpha < problem.upper)
        free |= (alpha > 0) & (alpha < problem.upper)
    return best


def _solve_on(problem: Program, alpha: Array, free: Array) -> Array:
    signs, upper = problem.A[0][free], problem.upper[free]
    K = problem.Q.block(free, free) * np.outer(signs, signs)
    score = -signs * (problem.Q @ alpha + problem.p)[free]
    low, high = np.where(signs > 0, 0, -upper), np.where(signs > 0, upper, 0)
    group = signs * (len(problem.A) - 1)
    beta, _ = descend(K, score, signs * alpha[free], low, high, group, PIVOTS)
    alpha = alpha.copy()
    alpha[free] = np.abs(beta)
    return rebalance(problem, alpha)

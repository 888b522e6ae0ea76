"""Dual coordinate descent, for wide sparse features. A step costs one row's non-zeros.

The sweeps are compiled. Each call of them begins with all variables, sets aside those that are
stuck at a bound, and narrows the gap among the rest.
"""

import math
from typing import Any

import numpy as np
from sklearn.utils.extmath import row_norms

from kernreg._base.samples import Array
from kernreg._native import core
from kernreg._qp.feasible import rebalance
from kernreg._qp.problem import Problem
from kernreg._qp.solver import Options, Solution

PENALTY = 0.1  # On an equality's squared excess, as a share of the mean of Q's diagonal.
REDUCTION = 0.05  # Of the gap, in one call.
PASSES = 30  # The most visits in one call, as a multiple of the variables.
PATIENCE = 60  # Calls in which the gap must halve.


def solve_by_coordinates(
    features: Any, rows: Array, problem: Problem, options: Options
) -> Solution:
    Q, signs, n = problem.Q, problem.signs, len(rows)
    alpha = problem.first_point() if options.start is None else options.start.copy()
    w = np.bincount(rows, signs * alpha, features.shape[0]) @ features
    # A row of zeros still needs a finite step.
    curvatures = np.maximum(Q.scale * row_norms(features, squared=True)[rows], 1e-12 * Q.magnitude)
    starts, columns = features.indptr.astype(np.intp), np.asarray(features.indices, np.int32)
    posed = starts, columns, features.data, rows, signs, problem.p, problem.upper, curvatures
    weights = Q.scale, PENALTY * float(curvatures.mean())
    multipliers, excesses = np.zeros(len(problem.b)), np.zeros(len(problem.b))
    point = alpha, w, multipliers, excesses  # The sweeps move these in place.
    n_iter, calls, halved_at, best_gap = 0, 0, 0, math.inf
    while True:
        feasible = rebalance(problem, alpha)
        found = problem.certify(feasible, options.tol)
        options.progress(n_iter, gap := found.kkt_gap)
        if found.converged:
            return Solution(feasible, n_iter, status="solved")
        if gap < best_gap / 2:
            best_gap, halved_at = gap, calls
        if limit := options.limit_reached(n_iter):
            return Solution(feasible, n_iter, True, limit)
        if calls - halved_at > PATIENCE or not math.isfinite(gap):
            return Solution(feasible, n_iter, True, "coordinate descent crawled")
        # If the sweeps meet their aim and the certificate does not, they must aim lower.
        floor = options.tol / 2 ** min(max(calls - halved_at - 1, 1), 10)
        aim = max(REDUCTION * min(gap, best_gap), floor)
        sweeps = PASSES * n if options.max_iter is None else options.max_iter - n_iter
        n_iter += core.descend_by_coordinates(
            *posed, *weights, *point, aim, sweeps, PASSES * n, calls
        )
        calls += 1

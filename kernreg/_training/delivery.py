"""The last step of the certificate: does the assembled model give the values that were certified?

Some training rows go through the ordinary prediction path. That computes their sums afresh from
the kernel, so it also checks the gradient by which the solution was judged.
"""

import math
from dataclasses import replace

import numpy as np

from kernreg._base.jit import jit
from kernreg._base.samples import EPS, Array
from kernreg._driver.solved import Solved
from kernreg._expansion.expansion import Expansion
from kernreg._kernel_api.internals import Internals
from kernreg._matrices.computed import Matrix
from kernreg._qp.batch import Batch

# Rows that are predicted: the worst violator from each of so many stretches of the data.
TRIAL_ROWS = 8
# The error of a kernel value, in units of EPS. A power or a quotient of dot products has several.
KERNEL_ROUNDING = 4.0
ROUNDING_ROWS = 64


def prediction_error(
    model: Expansion,
    matrix: Matrix,
    batch: Batch,
    solved: Solved,
    intercepts: Array,
    scales: Array,
    checked: bool,
) -> float:
    """0 if the model's values are near enough to the certified ones; else how far off they are.

    An error widens the KKT gap by twice its size, and the gap must stay within `2 tol`.
    """
    if np.count_nonzero(model.coefficients) != np.count_nonzero(solved.coefficients):
        return math.inf  # A narrow kernel would hide a lost vector from the trial rows.
    doubts, worst = np.zeros(len(batch)), np.empty(min(TRIAL_ROWS, matrix.size))
    trial = np.zeros(len(worst), np.intp)
    n, layout = matrix.size, (batch.edges, batch.rows, batch.signs)
    certified = solved.sums, solved.ridges, intercepts, scales
    conditions = batch.p, batch.upper, solved.alpha, solved.multipliers, solved.kkt_gap
    _find_violators(*layout, *certified, *conditions, n, worst, trial, doubts)
    values = np.ascontiguousarray(model.values(matrix.as_new_samples(trial), 1))
    allowed = solved.tol - solved.kkt_gap / 2
    if checked and (mirrored := matrix.as_new_columns(trial)) is not None:
        # What asymmetry the Mercer check let pass is rounding, which the fit evens out on purpose.
        allowed += np.abs(values - model.values(mirrored, 1)).max(axis=1)
    terms = solved.additions, solved.coefficients, solved.magnitude, allowed
    excess, spread = _compare(
        *layout, *certified, *terms, model.intercepts, n, trial, values, doubts
    )
    if KERNEL_ROUNDING * EPS * spread > 1 / 8 and not Internals(model.kernel).is_inner_product:
        doubts = np.maximum(doubts, _rounding(model, matrix))
    elif not excess:
        return 0.0
    failed = ~(doubts <= allowed)
    return float(np.nan_to_num(doubts[failed], nan=math.inf, posinf=math.inf).max(initial=0))


def _rounding(model: Expansion, matrix: Matrix) -> Array:
    """For each output, about the error that its terms' own rounding leaves in it."""
    n, outputs = matrix.size, len(model.intercepts)
    rows = np.arange(0, n, -(-n // max(1, min(ROUNDING_ROWS, 2**22 // outputs))))
    K = model.kernel_values(matrix.as_new_samples(rows), 1)
    # Squares of scaled numbers, which cannot overflow.
    largest, heaviest = (np.abs(each).max(initial=1e-300) for each in (K, model.coefficients))
    squares = replace(model, coefficients=(model.coefficients / heaviest) ** 2)
    norms = np.sqrt(squares.combine((K / largest) ** 2).max(axis=1))
    return KERNEL_ROUNDING * EPS * largest * heaviest * norms  # type: ignore[no-any-return]


@jit
def _find_violators(
    edges: Array,
    rows: Array,
    signs: Array,
    sums: Array,
    ridges: Array,
    intercepts: Array,
    scales: Array,
    p: Array,
    upper: Array,
    alpha: Array,
    multipliers: Array,
    kkt_gap: Array,
    n: int,
    worst: Array,
    trial: Array,
    doubts: Array,
) -> None:
    """Fill `trial`; and `doubts` with how much further than the KKT gap a row is off its side."""
    stretches = trial.size / n
    for stretch in range(worst.size):
        worst[stretch] = -np.inf
    for k in range(doubts.size):
        margin = (multipliers[k, -1] - multipliers[k, 0]) / 2
        furthest = ridge = 0.0
        for v in range(np.uint64(edges[k]), np.uint64(edges[k + 1])):
            slope = (signs[v] * (sums[v] + intercepts[k]) + p[v] - margin) * scales[k]
            violation = slope if alpha[v] >= upper[v] else abs(slope) if alpha[v] > 0 else -slope
            # A one-class boundary leaves a shift out on purpose.
            furthest, ridge = max(furthest, violation), max(ridge, abs(ridges[v]) * scales[k])
            stretch = int(rows[v] * stretches)
            if violation > worst[stretch]:
                worst[stretch], trial[stretch] = violation, rows[v]
        doubts[k] = furthest - ridge - kkt_gap[k]


@jit
def _compare(
    edges: Array,
    rows: Array,
    signs: Array,
    sums: Array,
    ridges: Array,
    intercepts: Array,
    scales: Array,
    additions: Array,
    coefficients: Array,
    magnitude: Array,
    allowed: Array,
    model_intercepts: Array,
    n: int,
    trial: Array,
    values: Array,
    doubts: Array,
) -> tuple[bool, float]:
    """Raise `doubts` to the model's errors.

    Return whether any is too large, and the most that a sum's terms amount to, over `allowed`.
    """
    sign = 1.0 if doubts.size == 1 else -1.0  # Among several classes, a pair's first is positive.
    stretches, excess, spread = trial.size / n, False, 0.0
    for k in range(doubts.size):
        # The trial rows may have no part in this pair.
        doubt = abs(sign * model_intercepts[k] - (intercepts[k] + additions[k]) * scales[k])
        squares = largest = 0.0
        for v in range(np.uint64(edges[k]), np.uint64(edges[k + 1])):
            squares += (coefficients[v] * magnitude[k]) ** 2
            largest = max(largest, abs(sums[v]))
            stretch = int(rows[v] * stretches)
            if rows[v] == trial[stretch]:
                certified = (sums[v] - ridges[v] + intercepts[k]) * scales[k]
                error = abs(sign * values[k, stretch] - certified)
                doubt = doubt if error <= doubt else error
        # Both values may have been rounded alike, where float64 cannot resolve `tol`.
        doubt += EPS / 2 * (largest + abs(intercepts[k])) * scales[k]
        doubts[k] = doubts[k] if doubt <= doubts[k] else doubt
        excess |= not doubts[k] <= allowed[k]
        spread = max(spread, math.sqrt(squares) * scales[k] / allowed[k])
    return excess, spread

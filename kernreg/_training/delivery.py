"""The last step of the certificate: does the assembled model give the values that were certified?

Some training rows go through the ordinary prediction path. That computes their sums afresh from
the kernel, so it also checks the gradient by which the solution was judged.
"""

import math
from dataclasses import replace

import numpy as np

from kernreg._base.samples import EPS, Array
from kernreg._driver.solved import Solved
from kernreg._expansion.expansion import Expansion
from kernreg._kernel_api.internals import Internals
from kernreg._matrices.computed import Matrix
from kernreg._native import core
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
    point = solved.alpha, solved.sums
    decisions = core.Decisions(*batch.arrays, *point, intercepts, scales, matrix.threads)
    rows = batch.rows, matrix.size, solved.ridges
    trial, violations = decisions.trial_rows(*rows, solved.margins, min(TRIAL_ROWS, matrix.size))
    values = model.values(matrix.as_new_samples(trial), 1)
    allowed = solved.tol - solved.kkt_gap / 2
    if checked and (mirrored := matrix.as_new_columns(trial)) is not None:
        # What asymmetry the Mercer check let pass is rounding, which the fit evens out on purpose.
        allowed += np.abs(values - model.values(mirrored, 1)).max(axis=1)
    sign = 1.0 if len(batch) == 1 else -1.0  # Among several classes, a pair's first is positive.
    # The intercepts are compared too, since the trial rows may have no part in a pair.
    doubts = np.abs(sign * model.intercepts - (intercepts + solved.additions) * scales)
    doubts = np.maximum(doubts, decisions.errors(*rows, trial, sign * values))
    doubts = np.maximum(doubts, violations - solved.kkt_gap)
    terms = solved.coefficients * solved.magnitude.max()
    sizes = np.sqrt(np.add.reduceat(np.square(terms, terms), batch.row_edges[:-1])) * scales
    may_round = np.count_nonzero(8 * KERNEL_ROUNDING * EPS * sizes > allowed)
    if may_round and not Internals(model.kernel).is_inner_product:
        doubts = np.maximum(doubts, kernel_rounding(model, matrix))
    elif (doubts <= allowed).all():
        return 0.0
    failed = ~(doubts <= allowed)
    return float(np.nan_to_num(doubts[failed], nan=math.inf, posinf=math.inf).max(initial=0))


def kernel_rounding(model: Expansion, matrix: Matrix) -> Array:
    """For each output, about the error that its terms' own rounding leaves in it."""
    n, outputs = matrix.size, len(model.intercepts)
    rows = np.arange(0, n, -(-n // max(1, min(ROUNDING_ROWS, 2**22 // outputs))))
    K = model.kernel_values(matrix.as_new_samples(rows), 1)
    # Squares of scaled numbers, which cannot overflow.
    largest, heaviest = (np.abs(each).max(initial=1e-300) for each in (K, model.coefficients))
    squares = replace(model, coefficients=(model.coefficients / heaviest) ** 2)
    norms = np.sqrt(squares.combine((K / largest) ** 2).max(axis=1))
    return KERNEL_ROUNDING * EPS * largest * heaviest * norms  # type: ignore[no-any-return]

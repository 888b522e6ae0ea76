"""Solving a dual whose variables stand for combinations of rows: `c = T'b + fixed`.

The rows' matrix K is checked and repaired as usual. The solver then gets `T K T'`, and
`T K fixed` joins the linear term.
"""

from dataclasses import replace

import numpy as np

from kernreg._base.samples import EPS, Array
from kernreg._driver.fitting import Fit
from kernreg._driver.memo import Memo
from kernreg._driver.solved import Solved
from kernreg._expansion.expansion import Expansion
from kernreg._gram.mapped import MappedGram
from kernreg._gram.placement import Readers, place
from kernreg._gram.views import Gram, ShiftedGram
from kernreg._kernel_api.internals import Internals
from kernreg._matrices.computed import Matrix
from kernreg._mercer.repair import Repaired
from kernreg._qp.batch import Batch
from kernreg._training.delivery import TRIAL_ROWS, kernel_rounding
from kernreg._training.problems import Problems, Terms


class _Variables(Matrix):
    """`T K T'` in the place of a kernel's matrix. It is checked already, and has no samples."""

    def __init__(self, gram: Gram) -> None:
        self.gram, self.size, self.threads = gram, gram.size, gram.threads
        self.copies = np.arange(gram.size)


def in_variables(gram: Gram, batch: Batch, terms: Terms) -> tuple[Gram, Batch, Array]:
    """The variables' matrix and problem, from the rows' matrix; and `K fixed`."""
    used, pull = terms.fixed.nonzero()[0], np.zeros(gram.size)
    if len(used):
        pull = gram.product(gram.everything, used, terms.fixed[used])
        batch = replace(batch, p=batch.p + batch.signs * (terms.matrix @ pull)[batch.rows])
    return MappedGram(gram, terms.matrix), batch, pull


def solve_with_terms(fit: Fit, problems: Problems) -> tuple[Solved, Expansion, float]:
    """`fit` is of the rows. Returns the answer, its model, and how far that is off, if too far."""
    matrix, settings, terms = fit.matrix, fit.settings, problems.terms
    assert terms
    fit.memo.follow(fit.plan)
    repaired = fit.repaired(0)
    on_rows = place(repaired.gram, Readers.ONE_SOLVER, settings.room)
    gram, batch, pull = in_variables(on_rows, problems.batch, terms)
    known = Repaired(
        gram, **{k: v for k, v in vars(repaired).items() if k not in ("gram", "expand")}
    )
    solved = replace(fit, matrix=_Variables(gram), batch=batch, memo=Memo(), known=known).solve()
    solved = replace(solved, objective=solved.objective - terms.constant - terms.fixed @ pull / 2)

    c = batch.by_row(batch.signs * solved.alpha) @ terms.matrix + terms.fixed
    (intercept,), (scale,) = problems.intercept_rule(solved)
    coefficients, addition = repaired.expand(c)
    support = coefficients.nonzero()[0]
    table, intercepts = scale * coefficients[None, support], np.array([scale * intercept])
    expansion = matrix.expansion(support, np.array([len(support)]), table, intercepts)
    # Differences do not notice that the rows were centred, so their multiplier is the intercept
    # for the rows as given. Otherwise it is the value at the centre.
    if not terms.differences:
        expansion = replace(expansion, intercepts=intercepts + scale * addition)
    elif expansion.origin is not None:
        expansion = replace(expansion, intercepts=2 * intercepts - expansion.intercepts_at_zero())
    if not (settings.checks_model and solved.all_converged):
        return solved, expansion, 0.0

    # As for any fit, some variables' certified sums are computed again by ordinary prediction.
    trial = np.arange(0, gram.size, -(-gram.size // TRIAL_ROWS))
    T = terms.matrix[trial]
    rows = np.unique(np.append(T.indices, 0)).astype(np.intp)
    values = expansion.decide(matrix.as_new_samples(rows), np.asarray)[:, 0]
    sums = values / scale - intercept - pull[rows]
    if isinstance(repaired.gram, ShiftedGram):  # Predictions lack a shift of the diagonal.
        sums += (repaired.gram.shift * c)[rows]
    rounding = EPS * (abs(T[:, rows]) @ np.abs(values)).max()
    if not Internals(matrix.kernel).is_inner_product:  # Both sums may share their kernel values.
        rounding += kernel_rounding(expansion, matrix)[0] * np.sqrt(T.power(2).sum(axis=1).max())
    error = float(np.abs(T[:, rows] @ sums - solved.sums[trial]).max() * scale + rounding)
    return solved, expansion, 0.0 if error <= (solved.tol - solved.kkt_gap / 2)[0] else error

"""The solution on all rows, from which folds that leave few rows out begin.

Two facts spare a refit, where the fold has the same kernel, bounds and equalities:

- Rows with alpha = 0 can go. The rest still meets the KKT conditions, and a free variable pins
  the intercept.
- A row that is misclassified in training stays so when it is left out. With J the objective
  without the row, J(f') <= J(f) and J(f) + loss(f) <= J(f') + loss(f'), so its hinge loss under
  the refit f' is at least that under f.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kernreg._base.lazy import lazy
from kernreg._base.samples import Array
from kernreg._driver.solved import Solved
from kernreg._qp.batch import Batch
from kernreg._training.problems import Problems

SURELY = 10  # Times tol: how far beyond the boundary a row must be to count as misclassified.


class Carried(NamedTuple):
    kept: Array  # Marks the fold's variables among those of all rows.
    changes: Array  # Marks the problems whose solution may be another in the fold.
    stays_wrong: bool  # The one held-out row gets the same wrong label as in training.


@dataclass(frozen=True, eq=False)
class Reference:
    problems: Problems
    batch: Batch  # Theirs, with the rows' places in the whole matrix.
    solved: Solved
    has_same_kernel: bool  # As every fold. If not, it is only a start.

    def carried_to(self, fold: Batch, held_out: Array, n_rows: int) -> Carried | None:
        """None if the fold's variables are not simply those of the other rows."""
        batch, is_kept = self.batch, np.ones(n_rows, bool)
        is_kept[held_out] = False
        kept = is_kept[batch.rows]

        def is_same(name: str) -> bool:
            return np.array_equal(getattr(batch, name)[kept], getattr(fold, name))

        if len(fold) != len(batch) or not (is_same("rows") and is_same("signs")):
            return None
        same_terms = self.has_same_kernel and np.array_equal(batch.b, fold.b)
        if not (same_terms and is_same("p") and is_same("upper")):
            return Carried(kept, np.ones(len(batch), bool), False)
        gone = np.flatnonzero(~kept)
        changes, in_support = ~self._is_pinned, gone[self.solved.alpha[gone] > 0]
        changes[batch.edges.searchsorted(in_support, "right") - 1] = True
        stays_wrong = len(held_out) == len(gone) == 1 and bool(self._is_misclassified[gone[0]])
        return Carried(kept, changes, stays_wrong)

    @lazy
    def _is_pinned(self) -> Array:
        """For each problem, whether its multipliers are unique. Rows at 0 can move other ones."""
        batch, alpha = self.batch, self.solved.alpha
        free, equalities = (alpha > 0) & (alpha < batch.upper), batch.b.shape[1]
        if equalities < 2:
            return batch.reduce(np.logical_or, free) | (equalities == 0)  # type: ignore[no-any-return]
        plus, minus = (batch.reduce(np.logical_or, free & (batch.signs == s)) for s in (1, -1))
        return plus & minus

    @lazy
    def _is_misclassified(self) -> Array:
        """For each variable. All are False unless this is one problem with the hinge loss."""
        batch, solved = self.batch, self.solved
        is_hinge = len(batch) == 1 and (batch.p == -1).all() and not batch.b.any()
        if not (self.problems.labels and is_hinge):
            return np.zeros(len(batch.rows), bool)
        margins = batch.signs * (solved.sums + self.problems.intercept_rule(solved)[0])
        return margins < -SURELY * solved.tol  # type: ignore[no-any-return]

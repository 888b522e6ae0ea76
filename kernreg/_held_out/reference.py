"""The solution on all rows, from which folds that leave few rows out begin.

Two facts spare a refit, where the fold has the same kernel, bounds and equalities:

- Rows with alpha = 0 can go. The rest still meets the KKT conditions, and a free variable pins
  the intercept.
- A row that is misclassified in training stays so when it is left out. With J the objective
  without the row, J(f') <= J(f) and J(f) + loss(f) <= J(f') + loss(f'), so its hinge loss under
  the refit f' is at least that under f.
"""

from dataclasses import dataclass

import numpy as np

from kernreg._base.lazy import lazy
from kernreg._base.samples import Array
from kernreg._driver.solved import Solved
from kernreg._held_out.posed import Posed
from kernreg._held_out.splits import Split
from kernreg._qp.batch import Batch

SURELY = 10  # Times tol: how far beyond the boundary a row must be to count as misclassified.


@dataclass(frozen=True, eq=False)
class Reference:
    posed: Posed
    solved: Solved
    n_rows: int
    # Whether every fold has this kernel, and these problems less its variables. If not, the
    # solution is only a start.
    is_exact: bool

    def answers(self, split: Split, labels_suffice: bool) -> bool:
        """Whether the fold needs no refit."""
        if not self.is_exact:
            return False
        if len(split.test) != 1:
            return not self._matters[split.test].any()
        row = split.test[0]
        return not self._matters[row] or (labels_suffice and self._is_misclassified[row])

    def variables_of(self, split: Split, fold: Batch) -> Array | None:
        """A mask of the fold's variables; None if they are not simply those of the other rows."""
        batch = self.posed.batch
        kept = split.is_trained_on[batch.rows]
        is_same = len(fold) == len(batch) and np.array_equal(batch.rows[kept], fold.rows)
        return kept if is_same and np.array_equal(batch.signs[kept], fold.signs) else None

    def changed_by(self, kept: Array) -> Array | None:
        """A mask of the problems that need a refit with only these variables; None if all do."""
        batch = self.posed.batch
        if not self.is_exact or len(batch) == 1:
            return None
        changes = batch.reduce(np.logical_or, self._holds_solution & ~kept)
        return changes if changes.any() and not changes.all() else None

    @lazy
    def _holds_solution(self) -> Array:
        """For each variable. Without a free one, those at 0 bound the intercept too."""
        batch, alpha = self.posed.batch, self.solved.alpha
        has_free = batch.reduce(np.logical_or, (alpha > 0) & (alpha < batch.upper))
        return (alpha > 0) | batch.repeat(~has_free & bool(batch.b.size))

    @lazy
    def _matters(self) -> Array:
        """For each row. A class with no support vector counts, since a fold may lose it."""
        matters = np.zeros(self.n_rows, bool)
        matters[self.posed.batch.rows[self._holds_solution]] = True
        if labels := self.posed.problems.labels:
            without_support = np.bincount(labels.codes, matters[self.posed.rows]) == 0
            matters[self.posed.rows] |= without_support[labels.codes]
        return matters

    @lazy
    def _is_misclassified(self) -> Array:
        """For each row. None is, unless this is one problem of two classes with the hinge loss."""
        (problems, _, _, batch), solved = self.posed, self.solved
        wrong = np.zeros(self.n_rows, bool)
        is_hinge = len(batch) == 1 and (batch.p == -1).all() and not batch.b.any()
        if problems.labels and is_hinge and np.bincount(problems.labels.codes).min() > 1:
            margins = batch.signs * (solved.sums + problems.intercept_rule(solved)[0])
            wrong[batch.rows] = margins < -SURELY * solved.tol
        return wrong

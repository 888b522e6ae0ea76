"""Which rows a fit trains on, and which it holds out."""

from dataclasses import dataclass

import numpy as np

from kernreg._base.samples import Array

FEW = 0.05  # Without this share of the rows, a solution is still near the one on all.


@dataclass(frozen=True, eq=False)
class Split:
    test: Array
    n_rows: int
    # None stands for all other rows where only a few are held out, so that the splits of
    # leave-one-out do not take memory for the square of the rows.
    kept: Array | None
    permutation: Array | None = None  # If given, row i has the target of row `permutation[i]`.

    @classmethod
    def of(
        cls, train: Array, test: Array, n_rows: int, permutation: Array | None = None
    ) -> "Split":
        """From a splitter's indices or masks."""
        rows = np.arange(n_rows)
        train, test = (rows[side] if len(side) else rows[:0] for side in (train, test))
        if len(test) <= FEW * n_rows and permutation is None:
            compact = cls(test, n_rows, None)
            if np.array_equal(compact.train, train):
                return compact
        return cls(test, n_rows, train, permutation)

    @property
    def train(self) -> Array:
        if self.kept is not None:
            return self.kept
        others = np.ones(self.n_rows, bool)
        others[self.test] = False
        return others.nonzero()[0]

    @property
    def n_train(self) -> int:
        return self.n_rows - len(self.test) if self.kept is None else len(self.kept)

    @property
    def leaves_few_out(self) -> bool:
        return self.kept is None

    def targets_of(self, rows: Array) -> Array:
        """The places in y of these rows' targets."""
        return rows if self.permutation is None else self.permutation[rows]

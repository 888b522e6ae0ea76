"""Which rows a fit trains on, and which it holds out."""

from dataclasses import dataclass

import numpy as np

from kernreg._base.samples import Array
from kernreg._native import core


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
        test = _places(test, n_rows)
        if len(test) <= core.FEW_LEFT_OUT * n_rows and permutation is None:
            compact = cls(test, n_rows, None)
            if compact.n_train == len(train) and np.array_equal(compact.train, train):
                return compact
        return cls(test, n_rows, _places(train, n_rows), permutation)

    @property
    def train(self) -> Array:
        return self.is_trained_on.nonzero()[0] if self.kept is None else self.kept

    @property
    def is_trained_on(self) -> Array:
        """For each row."""
        mask = np.full(self.n_rows, self.kept is None)
        mask[self.test if self.kept is None else self.kept] = self.kept is not None
        return mask

    @property
    def n_train(self) -> int:
        return self.n_rows - len(self.test) if self.kept is None else len(self.kept)

    @property
    def leaves_few_out(self) -> bool:
        return self.kept is None

    def targets_of(self, rows: Array) -> Array:
        """The places in y of these rows' targets."""
        return rows if self.permutation is None else self.permutation[rows]


def _places(rows: Array, n_rows: int) -> Array:
    return np.arange(n_rows)[rows] if len(rows) else np.arange(0)

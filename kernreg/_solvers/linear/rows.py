"""The matrix V of a factored problem, with a row for each variable. It is never formed.

A row is the variable's signed features, followed by its column of A. So with x = (w, multipliers)
and w = F'a, the reduced gradient is `V x + p`, and `V'a` is (w, A a).
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from kernreg._base.samples import Array, densified
from kernreg._qp.problem import Problem

# From this share of non-zeros, BLAS on a dense slab beats a sparse product.
DENSE_FROM = 0.05
SMALL_SLAB = 2**17  # Entries. Up to here, setting up sparse products costs more than they save.


@dataclass(frozen=True, eq=False)
class Rows:
    features: Any  # Dense or CSR.
    index: Array | None  # Each variable's row of `features`; None if that is its own number.
    signs: Array  # Times the root of Q's scale.
    A: Array

    @classmethod
    def of(cls, features: Any, rows: Array, problem: Problem) -> "Rows":
        in_order = len(rows) == features.shape[0] and bool((rows[1:] > rows[:-1]).all())
        signs = problem.signs * math.sqrt(problem.Q.scale)
        return cls(features, None if in_order else rows, signs, problem.A)._compact()

    @property
    def columns(self) -> int:
        """Of the features."""
        return int(self.features.shape[1])

    def times(self, x: Array) -> Array:
        """`V x`."""
        values: Array = self.features @ x[: self.columns]
        values = values if self.index is None else values[self.index]
        values *= self.signs
        for row, multiplier in zip(self.A, x[self.columns :], strict=True):
            values += multiplier * row
        return values

    def combined(self, a: Array) -> Array:
        """`V'a`."""
        weights = self.signs * a
        if self.index is not None:
            weights = np.bincount(self.index, weights, self.features.shape[0])
        return np.append(weights @ self.features, self.A @ a)

    def take(self, chosen: Array) -> "Rows":
        """Some of the rows. Their features are copied only if they are few."""
        index = chosen if self.index is None else self.index[chosen]
        return Rows(self.features, index, self.signs[chosen], self.A[:, chosen])._compact()

    def _compact(self) -> "Rows":
        if self.index is None or 3 * len(self.index) > self.features.shape[0]:
            return self
        return Rows(self._features_of(self.index), None, self.signs, self.A)

    @property
    def entries_per_row(self) -> float:
        """In a slab, which stays sparse only if few of its entries are non-zero."""
        features = self.features
        if sparse.issparse(features) and features.nnz < DENSE_FROM * math.prod(features.shape):
            return float(features.nnz / features.shape[0] + 1)
        return self.columns + 1

    def slab(self, chosen: Array, scales: Array, unit: float = 1.0) -> Any:
        """The chosen rows times `scales`, with their entries from A also times `unit`."""
        features = self._features_of(chosen if self.index is None else self.index[chosen])
        left, right = self.signs[chosen] * scales, (self.A[:, chosen] * (unit * scales)).T
        if self.entries_per_row < self.columns and len(chosen) * self.columns > SMALL_SLAB:
            features.data *= left.repeat(np.diff(features.indptr))
            return sparse.hstack([features, sparse.csr_array(right)], "csr")
        slab = np.empty((len(chosen), self.columns + len(self.A)))
        np.multiply(densified(features), left[:, None], out=slab[:, : self.columns])
        slab[:, self.columns :] = right
        return slab

    def _features_of(self, index: Array) -> Any:
        features = self.features
        return features[index] if sparse.issparse(features) else features.take(index, axis=0)

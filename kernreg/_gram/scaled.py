"""A matrix with its rows and columns multiplied by the same numbers."""

from typing import Any

import numpy as np
from scipy import sparse

from kernreg._base.samples import Array
from kernreg._gram.views import Gram


class ScaledGram(Gram):
    """`diag(scales) K diag(scales)`. Scales beyond the size of K add rows and columns of zeros."""

    def __init__(self, base: Gram, scales: Array) -> None:
        self.base, self.scales = base, scales
        self.size, self.cost, self.threads = len(scales), base.cost, base.threads
        self.latency = base.latency

    def block(self, rows: Array, columns: Array) -> Array:
        inside, across = rows < self.base.size, columns < self.base.size
        if inside.all() and across.all():
            block = self.base.block(rows, columns)
        elif inside.any() and across.any():
            known = self.base.block(rows[inside], columns[across])
            block = np.zeros((len(rows), len(columns)), known.dtype)
            block[np.ix_(inside, across)] = known
        else:
            return np.zeros((len(rows), len(columns)))
        block *= self.scales[rows, None]
        block *= self.scales[columns]
        return block

    def product(self, rows: Array, columns: Array, weights: Array) -> Array:
        inside, across = rows < self.base.size, columns < self.base.size
        values = np.zeros(len(rows))
        if inside.any() and across.any():
            weights = (self.scales[columns] * weights)[across]
            values[inside] = self.base.product(rows[inside], columns[across], weights)
        return values * self.scales[rows]

    def factored(self) -> tuple[Any, Array] | None:
        """The factor is a scaled copy of the base's."""
        if (factor := self.base.factored()) is None:
            return None
        features, rows = factor
        scaling = sparse.csr_array(
            (self.scales[: len(rows)], (np.arange(len(rows)), rows)), (self.size, features.shape[0])
        )
        return scaling @ features, self.everything

    def fast(self) -> Gram:
        base = self.base.fast()
        return self if base is self.base else ScaledGram(base, self.scales)

"""A matrix with its rows and columns multiplied by the same numbers."""

from typing import Any

import numpy as np
from scipy import sparse

from kernreg._base.samples import Array
from kernreg._gram.views import Gram


class ScaledGram(Gram):
    """`diag(scales) K diag(scales)`."""

    def __init__(self, base: Gram, scales: Array) -> None:
        self.base, self.scales = base, scales
        self.size, self.cost, self.threads = len(scales), base.cost, base.threads
        self.latency = base.latency

    def block(self, rows: Array, columns: Array) -> Array:
        block = self.base.block(rows, columns)
        block *= self.scales[rows, None]
        block *= self.scales[columns]
        return block

    def product(self, rows: Array, columns: Array, weights: Array) -> Array:
        return self.base.product(rows, columns, self.scales[columns] * weights) * self.scales[rows]

    def factored(self) -> tuple[Any, Array] | None:
        """The factor is a scaled copy of the base's."""
        if (factor := self.base.factored()) is None:
            return None
        features, rows = factor
        scaling = sparse.csr_array(
            (self.scales, (np.arange(len(rows)), rows)), (self.size, features.shape[0])
        )
        return scaling @ features, self.everything

    def fast(self) -> Gram:
        base = self.base.fast()
        return self if base is self.base else ScaledGram(base, self.scales)

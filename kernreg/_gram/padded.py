"""A matrix with rows and columns of zeros after its own."""

from typing import Any

import numpy as np
from scipy import sparse

from kernreg._base.samples import Array
from kernreg._gram.views import Gram, IndexedGram, NativeGram
from kernreg._native import core


class PaddedGram(NativeGram):
    """K with one more row and column, of zeros."""

    def __init__(self, base: Gram) -> None:
        self.base = base
        self.size, self.cost, self.threads = base.size + 1, base.cost, base.threads
        self.latency = base.latency

    def native(self) -> core.Matrix:
        return core.padded_matrix(self.base.native())

    def factored(self) -> tuple[Any, Array] | None:
        """The factor is a copy of the base's."""
        if (factor := self.base.factored()) is None:
            return None
        features, rows = factor
        count = features.shape[0]
        return sparse.eye_array(count + 1, count, format="csr") @ features, np.append(rows, count)

    def fast(self) -> Gram:
        base = self.base.fast()
        return self if base is self.base else PaddedGram(base)


def padded(gram: Gram, count: int) -> Gram:
    """With `count` more rows. An index stays outermost, where SMO sees which rows repeat."""
    indexed = IndexedGram(gram, gram.everything)
    index = np.append(indexed.index, np.full(count, indexed.base.size))
    return IndexedGram(PaddedGram(indexed.base), index, indexed.repeats)

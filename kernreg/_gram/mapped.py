"""The matrix of linear combinations of rows, such as the differences that a ranking compares."""

from typing import Any

import numpy as np
from scipy import sparse

from kernreg._base.lazy import lazy
from kernreg._base.samples import Array
from kernreg._gram.views import Gram

MOST_FACTOR_ENTRIES = 2**25


class MappedGram(Gram):
    """`T K T'` for a sparse T. A product goes through K's rows, so its cost is K's plus T's.

    Its own `cost` stays 0, so that only K is ever cached: T may have far more rows.
    """

    def __init__(self, base: Gram, T: Any) -> None:
        self.base, self.T = base, T
        self.size, self.threads, self.latency = T.shape[0], base.threads, base.latency

    def block(self, rows: Array, columns: Array) -> Array:
        (left, above), (right, beside) = self._compact(rows), self._compact(columns)
        if not (len(above) and len(beside)):
            return np.zeros((len(rows), len(columns)))
        values = self.base.block(above, above if rows is columns else beside)
        return np.ascontiguousarray((right @ (left @ values).T).T)

    def product(self, rows: Array, columns: Array, weights: Array) -> Array:
        combined = weights @ self.T[columns]
        used = combined.nonzero()[0]
        if not len(used):
            return np.zeros(len(rows))
        if 2 * len(rows) > self.size:  # Picking out so many rows of T costs more than it saves.
            return (self.T @ self.base.product(self.base.everything, used, combined[used]))[rows]  # type: ignore[no-any-return]
        left, above = self._compact(rows)
        return left @ self.base.product(above, used, combined[used])  # type: ignore[no-any-return]

    def factored(self) -> tuple[Any, Array] | None:
        return self._factor

    @lazy
    def _factor(self) -> tuple[Any, Array] | None:
        """T times the base's factor, unless that would take much memory."""
        if (factor := self.base.factored()) is None:
            return None
        features, rows = factor
        # A sparse array's size counts only its stored entries.
        entries = self.T.nnz * features.size / features.shape[0]
        if min(entries, self.size * features.shape[1]) > MOST_FACTOR_ENTRIES:
            return None
        return sparse.csr_array(self.T) @ features[rows], self.everything

    def fast(self) -> Gram:
        base = self.base.fast()
        return self if base is self.base else MappedGram(base, self.T)

    def _compact(self, rows: Array) -> tuple[Any, Array]:
        """These rows of T without their empty columns, and the columns that are left."""
        part, is_used = self.T[rows], np.zeros(self.base.size, bool)
        is_used[part.indices] = True
        used, places = is_used.nonzero()[0], is_used.cumsum() - 1
        arrays = part.data, places[part.indices], part.indptr
        return type(part)(arrays, (len(rows), len(used))), used

"""The linear kernel's matrix on sparse rows, which are never made dense."""

from typing import Any

import numpy as np
from scipy import sparse

from kernreg._base.samples import Array
from kernreg._gram.views import Gram


class SparseFactoredGram(Gram):
    """`F F'` for a sparse F. A product costs F's non-zeros, through the weight vector."""

    cost = 1.0  # So that a small problem's matrix is stored for SMO, and a large one's not cached.

    def __init__(self, factor: Any, threads: int = 1) -> None:
        factor = sparse.csr_array(factor)
        if factor.shape[1] > factor.nnz:  # Hashed columns are mostly empty, and may be billions.
            used, columns = np.unique(factor.indices, return_inverse=True)
            parts = factor.data, columns.astype(factor.indptr.dtype), factor.indptr
            factor = sparse.csr_array(parts, (factor.shape[0], max(len(used), 1)))
        self.factor, self.size, self.threads = factor, factor.shape[0], threads

    def factored(self) -> tuple[Any, Array]:
        return self.factor, self.everything

    def block(self, rows: Array, columns: Array) -> Array:
        return np.asarray((self.factor[rows] @ self.factor[columns].T).toarray())

    def product(self, rows: Array, columns: Array, weights: Array) -> Array:
        # Picking rows copies them, which pays only for a few.
        if 4 * len(columns) < self.size:
            direction = weights @ self.factor[columns]
        else:
            direction = np.bincount(columns, weights, self.size) @ self.factor
        if 4 * len(rows) < self.size:
            return np.asarray(self.factor[rows] @ direction)
        return np.asarray(self.factor @ direction)[rows]

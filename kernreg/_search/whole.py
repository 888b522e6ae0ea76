"""One matrix of all rows, for the folds of a kernel that learns nothing from data."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone

from kernreg._base.errors import KernregError
from kernreg._base.lazy import lazy
from kernreg._base.samples import Array, count
from kernreg._base.threads import while_others_wait
from kernreg._gram.placement import Layout, bytes_to_store
from kernreg._gram.recycling import Recycler
from kernreg._kernel_api.kernel import Kernel
from kernreg._kernel_api.widths import in_column_order
from kernreg._mercer.source import EXACT_ROWS, Source, has_weight_vector
from kernreg._svm.arguments import choose_kernel, learns
from kernreg._svm.dataset import read_samples
from kernreg._svm.estimator import BaseSVM


def is_worth_storing(svm: BaseSVM, kernel: Kernel, X: Any, room: float) -> bool:
    """Not a matrix that is given or factored, nor one whose place a low-rank one will take."""
    n = count(X)
    low_rank = svm.rank is not None or (kernel.valid is False and n > EXACT_ROWS)
    if low_rank or kernel._precomputed or has_weight_vector(kernel, X):
        return False
    return bytes_to_store(n, not kernel._proven) <= room


@dataclass(eq=False)
class Whole:
    svm: BaseSVM  # Unfitted, and reached by X as it is.
    X: Any
    folds: list[tuple[Array, Array]]
    recycler: Recycler
    room: float
    threads: int

    @lazy
    def source(self) -> Source | None:
        n = count(self.X)
        # Folds that are small samples would each read only a corner of it.
        if 2 * sum(len(train) * (len(train) + len(test)) for train, test in self.folds) < n * n:
            return None
        held_out_by = np.full(n, -1)
        for fold, (_, rows) in enumerate(self.folds):
            held_out_by[rows] = fold
        try:
            kernel = in_column_order(choose_kernel(self.svm, quiet=True), self.X)
            X = read_samples(clone(self.svm), kernel, self.X, reset=True)
            if learns(self.svm, kernel) or not is_worth_storing(self.svm, kernel, X, self.room):
                return None
            source = Source(kernel, X, threads=self.threads)
            source.require_repeatable()
            with while_others_wait():
                source.hold(self.room, False, Layout.of(self.recycler, source.copies, held_out_by))
        except KernregError:  # The fault may lie in rows that some folds hold out.
            return None
        return source if source.is_finite else None

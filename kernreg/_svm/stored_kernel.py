"""A kernel's values held in memory, and a source and a model that read them."""

import threading
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from kernreg._base.errors import KernregError
from kernreg._base.lazy import lazy
from kernreg._base.samples import Array, Samples, as_samples, count
from kernreg._base.threads import allowed_threads, using_threads
from kernreg._gram.recycling import Recycler
from kernreg._gram.views import DenseGram, Gram
from kernreg._kernel_api.kernel import Kernel
from kernreg._mercer.policy import SMALL_ROWS
from kernreg._mercer.source import Source
from kernreg._svm.expansion import Expansion


def matrix_bytes(kernel: Kernel, n: int) -> int:
    """A kernel that is checked also has its own values, their real part and a repair stored."""
    return n * n * (8 if kernel._proven else 32)


class Stored:
    """All values of one kernel on one data set. `places` says where each of its rows is.

    Equal rows share a place. Rows of one group lie side by side, so that a fold's fit and its
    prediction each read only their own stretches of the matrix.
    """

    def __init__(self, source: Source, groups: Array, recycler: Recycler) -> None:
        order, self.places = _lay_out(source.copies, groups)
        self.kernel, self.is_finite = source.kernel, True
        self.values: Array | None = None  # The kernel's own, perhaps complex, for the check.
        if source.kernel._proven:
            self.gram = _in_both_precisions(source.gram.subset(order), source.size, recycler)
        else:
            recycler.release()
            self.values = source._evaluate(order)
            self.gram, self.is_finite = (
                DenseGram(self.values.real),
                bool(np.isfinite(self.values).all()),
            )


def _in_both_precisions(gram: Gram, most: int, recycler: Recycler) -> Gram:
    from kernreg._gram.split import SplitGram

    if gram.size > SMALL_ROWS:
        halves = (recycler.square(gram.size, most, dtype) for dtype in (np.float32, np.int32))
        if split := SplitGram.of(gram, *halves):
            return split
    recycler.release()
    return DenseGram(gram.dense())


def _lay_out(copies: Array, groups: Array) -> tuple[Array, Array]:
    """The row for each place, and the place of each row. Repeated rows belong to no group."""
    distinct, which, repeats = np.unique(copies, return_inverse=True, return_counts=True)
    order = np.argsort(np.where(repeats > 1, -1, groups[distinct]), kind="stable")
    return distinct[order], np.argsort(order)[which]


class Whole:
    """The matrix of all rows, for the folds of a kernel that learns nothing from data."""

    def __init__(self, X: Any, folds: list[tuple[Array, Array]], recycler: Recycler) -> None:
        self._given, self._folds, self.recycler = X, folds, recycler
        self._lock, self._threads = threading.Lock(), allowed_threads()
        self._stored: Stored | None = None

    @lazy
    def X(self) -> Samples:
        return as_samples(self._given)

    @lazy
    def pays(self) -> bool:
        """Not where folds are small samples, and would each read only a corner of it."""
        used = sum(len(train) * (len(train) + len(test)) for train, test in self._folds)
        return 2 * used >= count(self.X) ** 2

    def stored(self, kernel: Kernel) -> Stored | None:
        # The other folds' threads wait here, so their cores are free to help.
        with self._lock, using_threads(self._threads):
            if self._stored is None:
                held_out_by = np.full(count(self.X), -1)
                for fold, (_, rows) in enumerate(self._folds):
                    held_out_by[rows] = fold
                try:
                    self._stored = Stored(Source(kernel, self.X), held_out_by, self.recycler)
                except KernregError:  # The fault may lie in rows that this fold holds out.
                    return None
            return self._stored


class StoredSource(Source):
    """`rows` are the numbers of the source's rows in the data set that was stored."""

    def __init__(self, source: Source, stored: Stored, rows: Array) -> None:
        super().__init__(source.kernel, source.X, source.labels, source.eps)
        self.stored, self.places = stored, stored.places[rows]

    @lazy
    def copies(self) -> Array:
        return self.places

    @lazy
    def gram(self) -> Gram:
        return self.stored.gram.subset(self.places)

    def _own_values(self, rows: Array) -> Array:
        assert self.stored.values is not None  # A fit checks only kernels that are not proven.
        return self.stored.values[np.ix_(self.places[rows], self.places[rows])]  # type: ignore[no-any-return]


@dataclass(eq=False)
class StoredExpansion(Expansion):
    """Its support is rows of `known`, and instead of samples it takes columns of it."""

    known: Gram

    @classmethod
    def of(cls, expansion: Expansion, known: Gram, support: Array) -> "StoredExpansion":
        parts = {field.name: getattr(expansion, field.name) for field in fields(expansion)}
        parts.update(support=support, known=known)
        return cls(**parts)

    def _values(self, X: Samples) -> Array:
        return self._by_pair(self._class_sums(X)).T

    def _class_sums(self, X: Samples) -> Array:
        columns = X[:, 0].copy()
        if len(self.coefficients) == 1:
            return self.known.product(columns, self.support, self.coefficients[0])[None, None]
        K = self.known.block(self.support, columns)
        return np.array([self.coefficients[:, span] @ K[span] for span in self._classes])

"""What the fits of a search share. Every reuse is checked against the data, so it is exact."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np
from scipy import sparse

from kernreg._contracts.errors import KernregError
from kernreg._contracts.gram import DenseGram, Gram
from kernreg._contracts.kernel import Kernel
from kernreg._contracts.lazy import lazy
from kernreg._contracts.samples import Array, Samples, as_samples, count, take
from kernreg._contracts.threads import allowed_threads, using_threads
from kernreg._estimators.data import Dataset
from kernreg._estimators.expansion import Expansion
from kernreg._estimators.training import SMALL_ROWS, Plan, Training, has_weight_vector, prepare
from kernreg._mercer.source import EXACT_ROWS, Source

current: ContextVar["Workspace | None"] = ContextVar("workspace", default=None)


def claim(estimator: Any) -> "Workspace | None":
    """The running search's workspace, for the one fit that it is meant for.

    An earlier step of a pipeline, or a scorer, may fit another kernel to the very same data.
    """
    shared = current.get()
    if not (shared and shared.find_owner and shared.find_owner() is estimator):
        return None
    shared.find_owner = None
    return shared


def matrix_bytes(kernel: Kernel, n: int) -> int:
    """A kernel that is checked also has its own values, their real part and a repair stored."""
    return n * n * (12 if kernel._proven else 32)


class Stored:
    """All values of one kernel on one data set."""

    def __init__(self, source: Source) -> None:
        proven = source.kernel._proven
        self.values = source.gram.dense() if proven else source._evaluate(np.arange(source.size))
        self.gram = DenseGram(self.values.real)
        if proven and source.size > SMALL_ROWS:
            self.gram.add_single_precision()
        self.is_finite = proven or bool(np.isfinite(self.values).all())


class Whole:
    """The matrix of all rows, for the folds of a kernel that learns nothing from data."""

    def __init__(self, X: Any) -> None:
        self._given, self._lock, self._threads = X, threading.Lock(), allowed_threads()
        self._stored: Stored | None = None

    @lazy
    def X(self) -> Samples:
        return as_samples(self._given)

    def stored(self, kernel: Kernel) -> Stored | None:
        # The other folds' threads wait here, so their cores are free to help.
        with self._lock, using_threads(self._threads):
            if self._stored is None:
                try:
                    self._stored = Stored(Source(kernel, self.X))
                except KernregError:  # The fault may lie in rows that this fold holds out.
                    return None
            return self._stored


class _StoredSource(Source):
    def __init__(self, source: Source, stored: Stored, rows: Array) -> None:
        super().__init__(source.kernel, source.X, source.labels, source.eps)
        self.stored, self.rows = stored, rows

    @lazy
    def gram(self) -> Gram:
        return self.stored.gram.subset(self.rows)

    def _own_values(self, rows: Array) -> Array:
        return self.stored.values[np.ix_(self.rows[rows], self.rows[rows])]  # type: ignore[no-any-return]


@dataclass(eq=False)
class _StoredExpansion(Expansion):
    """Takes positions in `known`, which has a row for each training row, instead of samples."""

    known: Array

    def _values(self, X: Samples) -> Array:
        if len(self.coefficients) == 1:
            from kernreg._contracts.stored import combine_rows

            return combine_rows(self.known, self.support, self.coefficients[0], X[:, 0].copy())[
                :, None
            ]
        K = self.known[self.support, X[0, 0] : X[-1, 0] + 1]
        return self._by_pair(np.array([self.coefficients[:, c] @ K[c] for c in self._classes])).T


@dataclass(eq=False)
class Workspace:
    """One fold, for candidates that differ only in what leaves the kernel alone."""

    whole: Whole
    train: Array
    test: Array
    budget: float  # Bytes for stored matrices.
    reused: bool  # Whether more than one fit will run here.
    find_owner: Callable[[], Any] | None = None
    solutions: list[tuple[Array, float]] = field(default_factory=list)
    warnings: list[Warning] = field(default_factory=list)
    _data: Dataset | None = None
    _source: Source | None = None
    _trainings: dict[int, Training] = field(default_factory=dict)
    _plan: Plan | None = None
    _known: list[tuple[Samples, Array]] = field(default_factory=list)

    @contextmanager
    def active(self) -> Iterator[None]:
        token = current.set(self)
        try:
            yield
        finally:
            current.reset(token)

    def source_for(self, data: Dataset) -> Source | None:
        """The last fit's source, if the pipeline has delivered the same data again."""
        last = self._data
        if last and all(_same(getattr(last, f.name), getattr(data, f.name)) for f in fields(data)):
            return self._source
        self._data, self._source, self._trainings, self._known = None, None, {}, []
        self.solutions = []
        return None

    def adopt(self, source: Source, unfitted: Kernel, data: Dataset, plan: Plan) -> Source:
        """Keep a new source, with its matrix stored where that pays and fits."""
        self._data, self._source = data, self._store(source, unfitted, data, plan) or source
        return self._source

    def training(
        self, number: int, source: Source, rows: Array, weights: Array, plan: Plan
    ) -> Training:
        if plan != self._plan:
            self._plan, self._trainings = plan, {}
        if number in self._trainings:
            return self._trainings[number]
        training = prepare(source, rows, weights, plan)
        # One problem's matrix is in memory during its fit anyway; all pairs' need the budget.
        if len(rows) == source.size or matrix_bytes(source.kernel, source.size) <= self.budget:
            self._trainings[number] = training
        return training

    def recall(self, expansion: Expansion, X: Samples) -> tuple[Expansion, Samples]:
        """Swap a model and its input for equivalents that read stored kernel values."""
        source, data = self._source, self._data
        if not (isinstance(source, _StoredSource) and data and expansion.kernel is source.kernel):
            return expansion, X
        known = next((values for seen, values in self._known if _same(seen, X)), None)
        if known is None:
            whole = self.whole
            if source.stored is whole._stored and _same(X, take(whole.X, self.test)):
                known = source.stored.gram.block(source.rows, self.test)
            elif self.reused:
                known = source.kernel.real(X, data.X).T
            else:
                return expansion, X
            self._known = [*self._known[-1:], (X, DenseGram(known).matrix)]
            known = self._known[-1][1]
        parts = {f.name: getattr(expansion, f.name) for f in fields(expansion)}
        parts["support"] = np.searchsorted(data.rows, expansion.support)
        return _StoredExpansion(**parts, known=known), np.arange(count(X))[:, None]

    def _store(self, source: Source, unfitted: Kernel, data: Dataset, plan: Plan) -> Source | None:
        kernel, whole = source.kernel, self.whole
        repaired = kernel.valid is False and plan.policy in ("auto", "flip", "clip")
        low_rank = plan.rank is not None or (repaired and source.size > EXACT_ROWS)
        if kernel._pairwise or low_rank or has_weight_vector(kernel, data.X):
            return None
        stored, rows = None, np.arange(source.size)
        if (
            data.total == len(self.train)
            and matrix_bytes(kernel, count(whole.X)) <= self.budget
            and _same(kernel, unfitted)
            and _same(data.X, take(whole.X, self.train[data.rows]))
        ):
            stored, rows = whole.stored(kernel), self.train[data.rows]
        elif self.reused and matrix_bytes(kernel, source.size) <= self.budget:
            stored = Stored(source)
        return _StoredSource(source, stored, rows) if stored and stored.is_finite else None


def _same(a: Any, b: Any) -> bool:
    """Whether two values are known to be equal. In doubt, they are not."""
    if a is b and not isinstance(a, Kernel):
        return True
    if type(a) is not type(b):
        return False
    if isinstance(a, np.ndarray):
        return a.dtype == b.dtype and np.array_equal(a, b)
    if sparse.issparse(a):
        return bool(a.shape == b.shape and (a != b).nnz == 0)
    if isinstance(a, Kernel):
        # A plugin's own fit() may keep what it learns anywhere.
        ours = type(a).fit.__module__.startswith("kernreg.")
        return ours and _same(a.get_params(deep=False), b.get_params(deep=False))
    if isinstance(a, dict):
        return a.keys() == b.keys() and all(_same(a[key], b[key]) for key in a)
    if isinstance(a, list | tuple):
        return len(a) == len(b) and all(map(_same, a, b))
    return isinstance(a, str | bytes | int | float) and a == b

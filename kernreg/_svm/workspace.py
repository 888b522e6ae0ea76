"""What the fits of a search share. Every reuse is checked against the data, so it is exact."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, fields, replace
from typing import Any, TypeVar

import numpy as np
from scipy import sparse

from kernreg._base.samples import Array, Samples, count, take
from kernreg._gram.views import DenseGram, Gram
from kernreg._kernel_api.kernel import Kernel
from kernreg._kernel_api.unlisted import unlisted_name
from kernreg._mercer.policy import Plan, Training, has_weight_vector, prepare
from kernreg._mercer.source import Source
from kernreg._plugins.registry import is_built_in
from kernreg._svm.dataset import Dataset
from kernreg._svm.expansion import Expansion
from kernreg._svm.stored_kernel import (
    Stored,
    StoredExpansion,
    StoredSource,
    Whole,
    matrix_bytes,
)

Value = TypeVar("Value")

current: ContextVar["Workspace | None"] = ContextVar("workspace", default=None)


def claim(estimator: Any) -> "Workspace | None":
    """The running search's workspace, for the one fit that it is meant for.

    An earlier step of a pipeline, or a scorer, may fit another kernel to the very same data.
    """
    shared = current.get()
    if not (shared and shared.find_owner and shared.find_owner() is estimator):
        return None
    shared.find_owner, shared.is_subclass = None, type(estimator).fit.__qualname__ != "BaseSVM.fit"
    return shared


@dataclass(frozen=True, eq=False)
class _Known:
    """`matrix[rows][:, columns]` holds the kernel's values between the training rows and X."""

    X: Samples
    matrix: Gram
    rows: Array
    columns: Array


@dataclass(eq=False)
class Workspace:
    """One fold, for candidates that differ only in what leaves the kernel alone."""

    whole: Whole
    train: Array
    test: Array
    budget: float  # This fold's bytes for stored matrices.
    reused: bool  # Whether more than one fit will run here.
    find_owner: Callable[[], Any] | None = None
    is_subclass: bool = False
    solutions: list[tuple[Array, float]] = field(default_factory=list)
    warnings: list[Warning] = field(default_factory=list)
    _data: Dataset | None = None
    _source: Source | None = None
    _unfitted: Kernel | None = None
    _trainings: dict[int, Training] = field(default_factory=dict)
    _plan: Plan | None = None
    _known: list[_Known] = field(default_factory=list)
    _made: dict[Hashable, Any] = field(default_factory=dict)

    @contextmanager
    def active(self) -> Iterator[None]:
        token = current.set(self)
        try:
            yield
        finally:
            current.reset(token)

    def begin_chain(self) -> None:
        """The next fit has no earlier one to start from."""
        self.solutions, self._made = [], {}

    def recognise(self, data: Dataset) -> Dataset:
        """The last fit's data if the pipeline has delivered the same; else all starts anew."""
        last = self._data
        if last and all(_same(getattr(last, f.name), getattr(data, f.name)) for f in fields(data)):
            return last
        self._forget()
        self._data = replace(data, X=_snapshot(data.X))
        return self._data

    def source(self, make: Callable[[], Source], unfitted: Kernel, plan: Plan) -> Source:
        """The source of the recognised data, with its matrix stored where that pays and fits."""
        if plan != self._plan:
            self._plan, self._trainings, self._made = plan, {}, {}
        if not self._agree(unfitted, self._unfitted):
            self._forget()
        if self._source is None:
            assert self._data is not None
            source, self._unfitted = make(), unfitted
            self._source = self._store(source, unfitted, self._data, plan) or source
        return self._source

    def training(
        self, number: int, source: Source, rows: Array, weights: Array, plan: Plan
    ) -> Training:
        if number in self._trainings:
            return self._trainings[number]
        training = prepare(source, rows, weights, plan)
        # One problem's matrix is in memory during its fit anyway; all pairs' need the budget.
        if len(rows) == source.size or matrix_bytes(source.kernel, source.size) <= self.budget:
            self._trainings[number] = training
        return training

    def keeps(self, number: int) -> bool:
        """Whether the next fit gets the very same matrix for this problem."""
        return number in self._trainings

    def once(self, key: Hashable, make: Callable[[], Value]) -> Value:
        """Make a thing once for a chain, whose fits differ only in C."""
        if key not in self._made:
            self._made[key] = make()
        return self._made[key]  # type: ignore[no-any-return]

    def recall(self, expansion: Expansion, X: Samples) -> tuple[Expansion, Samples]:
        """Swap a model and its input for equivalents that read stored kernel values."""
        source, data = self._source, self._data
        if not (isinstance(source, StoredSource) and data and expansion.kernel is source.kernel):
            return expansion, X
        known = next((known for known in self._known if _same(known.X, X)), None)
        if known is None:
            known = self._values_against(source, _snapshot(X))
            if known is None:
                return expansion, X
            self._known = [*self._known[-1:], known]
        support = known.rows[np.searchsorted(data.rows, expansion.support)]
        return StoredExpansion.of(expansion, known.matrix, support), known.columns[:, None]

    def _forget(self) -> None:
        self._source, self._trainings, self._known = None, {}, []
        self.begin_chain()

    def _agree(self, kernel: Kernel, earlier: Kernel | None) -> bool:
        """Our estimators take their kernel from the arguments; a subclass may choose it in fit."""
        return not self.is_subclass or _same(kernel, earlier)

    def _values_against(self, source: StoredSource, X: Samples) -> _Known | None:
        whole, matrix = self.whole, source.stored.gram
        if source.stored is whole._stored and _same(X, take(whole.X, self.test)):
            return _Known(X, matrix, source.places, source.stored.places[self.test])
        if _same(X, source.X):
            return _Known(X, matrix, source.places, source.places)
        # The last two such matrices are kept, while this one is computed and turned.
        needed = matrix_bytes(source.kernel, matrix.size) + 4 * 8 * source.size * count(X)
        if not self.reused or needed > self.budget:
            return None
        matrix = DenseGram(source.kernel.real(X, source.X).T)
        return _Known(X, matrix, np.arange(source.size), np.arange(count(X)))

    def _store(self, source: Source, unfitted: Kernel, data: Dataset, plan: Plan) -> Source | None:
        kernel, whole = source.kernel, self.whole
        low_rank = plan.rank_for(source.size, kernel.valid is False)
        if kernel._precomputed or low_rank or has_weight_vector(kernel, data.X):
            return None
        stored, rows = None, np.arange(source.size)
        if (
            whole.pays
            and data.total == len(self.train)
            and matrix_bytes(kernel, count(whole.X)) <= self.budget
            and _same(kernel, unfitted)
            and _same(data.X, take(whole.X, self.train[data.rows]))
        ):
            shared = whole.stored(kernel)
            if shared and self._agree(kernel, shared.kernel):
                stored, rows = shared, self.train[data.rows]
        if stored is None and self.reused and matrix_bytes(kernel, source.size) <= self.budget:
            stored = Stored(source, np.zeros(source.size, int), whole.recycler)
        return StoredSource(source, stored, rows) if stored and stored.is_finite else None


def _snapshot(X: Samples) -> Samples:
    """A step or a scorer may go on to change its array in place."""
    return X.copy()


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
        ours = type(a).fit is Kernel.fit or is_built_in(type(a)) or bool(unlisted_name(type(a)))
        return ours and _same(a.get_params(deep=False), b.get_params(deep=False))
    if isinstance(a, dict):
        return a.keys() == b.keys() and all(_same(a[key], b[key]) for key in a)
    if isinstance(a, list | tuple):
        return len(a) == len(b) and all(map(_same, a, b))
    return isinstance(a, str | bytes | int | float) and a == b

"""The matrix of a kernel on the training rows, whose values the kernel computes."""

from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from kernreg._base.errors import KernelError
from kernreg._base.lazy import lazy
from kernreg._base.parameters import shallow_copy
from kernreg._base.samples import (
    EPS,
    Array,
    Samples,
    count,
    first_copies,
    is_table,
    precision,
    spans,
    take,
)
from kernreg._base.stopwatch import Stopwatch
from kernreg._base.threads import spread
from kernreg._expansion.expansion import Expansion
from kernreg._gram.placement import Layout, Readers, place
from kernreg._gram.views import Gram
from kernreg._kernel_api.evaluator import TILE_ENTRIES, Evaluator, require_finite
from kernreg._kernel_api.forms import detached
from kernreg._kernel_api.internals import Internals
from kernreg._kernel_api.kernel import Kernel
from kernreg._kernel_api.kernel_gram import KernelGram
from kernreg._kernel_api.kernel_shards import on_workers

EIGENVALUE_SECONDS = 5e-11  # Times the cube of the number of rows, roughly.


@dataclass(frozen=True, eq=False)
class Intake:
    """How the training rows came in. Those of weight 0 have been left out."""

    rows: Array  # Their numbers among the user's `total` rows.
    total: int
    eps: float = EPS  # The rounding unit of the matrix, if the user computed it.
    n_features: int | None = None
    feature_names: Array | None = None

    @classmethod
    def of_all(cls, X: Samples, eps: float = EPS) -> Self:
        return cls(np.arange(count(X)), count(X), eps)

    def widened(self, values: Array) -> Array:
        """Values of the kept rows (one run of them, or several), with zeros for the others."""
        if len(self.rows) == self.total:
            return values.copy()
        runs = values.reshape(-1, len(self.rows))
        wide = np.zeros((len(runs), self.total), values.dtype)
        wide[:, self.rows] = runs
        return wide.ravel()


class Excerpt(NamedTuple):
    """Some rows of a matrix, in a form that a model can keep."""

    kernel: Kernel
    X: Samples
    sums: Array | None = None  # Of X's rows, if X may be the user's own array, and so change.


class Matrix:
    """`kernel` is fitted. A matrix does not change: `placed` returns another."""

    expansion_type: ClassVar[type[Expansion]] = Expansion
    gains_from_storing: ClassVar[bool] = True
    has_samples: ClassVar[bool] = True  # Whether X holds them.
    origin: Array | None = None  # What was subtracted from explicit features.
    # The kernel's own values, if all are stored, and each row's place among them.
    _stored: tuple[Array, Array] | None = None

    def __init__(self, kernel: Kernel, X: Samples, intake: Intake, threads: int = 1) -> None:
        self.kernel, self.X, self.intake, self.threads = kernel, X, intake, threads
        self.size, self.watch = count(X), Stopwatch()
        self.is_proven = Internals(kernel).is_proven  # PSD by a theorem, so it needs no check.

    @lazy
    def gram(self) -> Gram:
        """The real part, as solvers read it."""
        return self._computed

    def placed(
        self, room: float, centre: bool, layout: Layout | None = None, client: Any = None
    ) -> Self:
        """The same matrix for all problems: stored within `room` bytes, sharded, or computed.

        With `centre`, the readers do not mind a shift of the origin in feature space.
        """
        placed = self.with_gram(self.gram)

        def own_values() -> Array:
            everything = np.arange(self.size)
            placed._stored = self.own_values(everything), everything
            return placed._stored[0]

        placed.gram = place(
            self.gram,
            Readers.MANY_PROBLEMS,
            room,
            own_values=None if self.is_proven else own_values,
            layout=layout,
            workers=on_workers(client, self.kernel, self.X, self.watch) if client else None,
        )
        return placed

    @property
    def features(self) -> Samples | None:
        """The matrix's factor, if the rows themselves are one."""
        return None

    def factored(self, centre: bool) -> Self:
        """The same matrix with no values stored, and with its factor if it has one."""
        return self.placed(0, centre)

    def with_gram(self, gram: Gram) -> Self:
        """The same matrix, whose values `gram` already has."""
        return shallow_copy(self, gram=gram)

    def bare(self, threads: int) -> Self:
        """The same matrix with no values, so that it can travel."""
        return type(self)(self.kernel, self.X, self.intake, threads)

    def part(self, rows: Array, intake: Intake) -> Self:
        """The matrix of some rows, which reads this one's values."""
        part = type(self)(self.kernel, take(self.X, rows), intake, self.threads)
        part.gram, part.copies = self.gram.subset(rows), self.copies[rows]
        part._stored = self._stored and (self._stored[0], self._stored[1][rows])
        return part

    @property
    def stores_own_values(self) -> bool:
        return self._stored is not None

    def require_finite(self) -> None:
        """Refuse stored values that are not. Computed ones are checked as they come."""
        if self._stored:
            require_finite(self.own_values(np.arange(self.size)), self.kernel, self.intake.rows)

    @lazy
    def copies(self) -> Array:
        """For each row, the same number as for the rows that are known to give the same values."""
        return self.equal_rows if self.is_proven else np.arange(self.size)

    @lazy
    def equal_rows(self) -> Array:
        """The same for any formula, although a repair may then tell equal rows apart."""
        if not (is_table(self.X) and (self.is_proven or Internals(self.kernel).is_compiled)):
            return np.arange(self.size)
        return first_copies(self.X, self.threads)

    def own_values(self, rows: Array) -> Array:
        """The matrix of `rows` as the kernel gives it, real or complex. It may be no copy."""
        if self._stored:
            values, places = self._stored[0], self._stored[1][rows]
            everything = np.array_equal(places, np.arange(len(values)))
            return values if everything else values[np.ix_(places, places)]
        evaluator, encoded = self._general
        columns = take(encoded, rows)

        def slab(span: slice) -> Array:
            return evaluator.own_values(take(encoded, rows[span]), columns)

        slabs = spans(len(rows), max(64, 4 * TILE_ENTRIES // len(rows)))
        return np.vstack(self.watch.time("kernel", spread, slab, slabs, self.threads))

    def points(self, rows: Array) -> Samples | None:
        """The samples behind these rows, if there are any."""
        return take(self.X, rows) if self.has_samples else None

    def as_new_samples(self, rows: Array) -> Samples:
        """Training rows as `predict` takes them."""
        return take(self.X, rows)

    def as_new_columns(self, rows: Array) -> Samples | None:
        """The same from the matrix's columns, where those can differ from its rows."""
        return None

    def excerpt(self, rows: Array) -> Excerpt | None:
        """What gives these rows' matrix later; None if its eigenvalues cost less than that."""
        expensive = self.watch.seconds("kernel") > EIGENVALUE_SECONDS * len(rows) ** 3
        return None if expensive and self._stored else Excerpt(self.kernel, take(self.X, rows))

    def expansion(
        self, support: Array, class_sizes: Array, coefficients: Array, intercepts: Array
    ) -> Expansion:
        """The decision function with these coefficients on the rows `support`."""
        points = self.points(support)
        vectors = np.empty((0, 0)) if points is None else detached(self.kernel, points)
        counts = self.intake.rows[support].astype(np.int32), class_sizes.astype(np.int32)
        return self.expansion_type(
            self.kernel, vectors, *counts, coefficients, intercepts, self.origin
        )

    def require_repeatable(self) -> None:
        """Refuse a kernel whose values change with the call or the block."""
        if self.is_proven or Internals(self.kernel).is_compiled:
            return
        evaluator, encoded = self._general
        rows = np.arange(self.size)[:: -(-self.size // 6)]

        def values(left: Array, right: Array) -> Array:
            sides = take(encoded, left), take(encoded, right)
            return self.watch.time("kernel", evaluator.own_values, *sides)

        first, second = values(rows, rows), values(rows, rows)
        if not (np.isfinite(first).all() and np.isfinite(second).all()):
            return  # The Mercer check names the rows.
        difference = np.abs(1.0 * first - second).max()
        if difference > precision(first) ** (2 / 3) * np.abs(first).max():
            raise KernelError(
                f"{self.kernel!r} gave other values when asked again (by {difference:.3g}), so "
                "there is no fixed matrix to solve for. Wrap a noisy kernel in kernreg.Cached."
            )
        if len(rows) < 4:
            return
        part = values(rows[:2], rows[1:4])
        difference = np.abs(1.0 * part - first[:2, 1:4]).max()
        # Blocks of other shapes round differently, and a square root magnifies that.
        if difference > precision(first) ** (1 / 4) * np.abs(first).max():
            raise KernelError(
                f"{self.kernel!r} gave other values for the same pairs in another block (by "
                f"{difference:.3g}), so there is no fixed matrix to solve for. Learn a statistic "
                "of the data, such as a median distance, once in Kernel.fit."
            )

    @lazy
    def _computed(self) -> KernelGram:
        evaluator = Internals(self.kernel).evaluator(self.X)
        return KernelGram.of(evaluator, self.X, self.threads, self.watch)

    @lazy
    def _general(self) -> tuple[Evaluator, Any]:
        """The route through `gram`, which alone gives complex values. `prepare` runs once."""
        if type(self._computed.evaluator) is Evaluator:
            return self._computed.evaluator, self._computed.encoded
        evaluator = Evaluator(self.kernel)
        return evaluator, evaluator.encode(self.X)

"""A kernel on one data set: where the check and the solvers get their matrices."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from kernreg._base.errors import KernelError
from kernreg._base.lazy import lazy
from kernreg._base.samples import (
    EPS,
    Array,
    Samples,
    count,
    first_copies,
    is_table,
    moments,
    moved,
    precision,
    spans,
    take,
)
from kernreg._base.stopwatch import Stopwatch
from kernreg._base.threads import checkpoint, spread
from kernreg._gram.cholesky import factorises
from kernreg._gram.placement import Layout, Readers, place
from kernreg._gram.views import DenseGram, Gram
from kernreg._kernel_api.evaluator import TILE_ENTRIES, Evaluator
from kernreg._kernel_api.kernel import Kernel
from kernreg._kernel_api.kernel_gram import KernelGram
from kernreg._kernel_api.kernel_shards import on_workers
from kernreg._mercer.matrix import Cause, Examined, examine, passed
from kernreg._mercer.report import MercerReport, Witness, as_declared
from kernreg._mercer.symmetry import symmetry_of

# Up to this many rows, the whole matrix is checked and repairs are exact. Both take cubic time.
EXACT_ROWS = 2500
SAMPLE_ROWS = 1000
FAR = 4  # Standard deviations between a column's mean and 0.


class Source:
    """`labels` are the rows' numbers in the user's data; `eps` is the rounding unit of values."""

    def __init__(
        self,
        kernel: Kernel,
        X: Samples,
        labels: Array | None = None,
        eps: float = EPS,
        threads: int = 1,
    ) -> None:
        self.kernel, self.X, self.size, self.threads = kernel, X, count(X), threads
        self.labels = np.arange(self.size) if labels is None else labels
        self.eps, self.watch = eps, Stopwatch()
        self.origin: Array | None = None  # What `hold` subtracted from explicit features.
        # The kernel's own values, once all are known, and each row's place among them.
        self._values, self._places = None, np.arange(self.size)
        self._proof: tuple[MercerReport, float] | None = None  # Of the whole matrix.
        if kernel._precomputed:
            self._values = kernel._own_values(X)
            self.gram = DenseGram(self._values.real, threads=threads)

    @lazy
    def gram(self) -> Gram:
        return self._computed

    def hold(
        self, room: float, centre: bool, layout: Layout | None = None, client: Any = None
    ) -> None:
        """Place the matrix for all the problems that will read it, within `room` bytes."""
        X, features = self.X, None
        if has_weight_vector(self.kernel, X) and isinstance(X, np.ndarray):
            features = self._features(centre)
        elif has_weight_vector(self.kernel, X) and centre and (origin := _far_columns(X)).any():
            X, self.origin = moved(X, origin), origin
            self.gram = KernelGram.of(self.kernel._evaluator(X), X, self.threads, self.watch)
        own_values = None if self.kernel._proven else self._all_values
        extras: dict[str, Any] = {"features": features, "own_values": own_values, "layout": layout}
        if client:
            extras["workers"] = on_workers(client, self.kernel, X, self.watch)
        self.gram = place(self.gram, Readers.MANY_PROBLEMS, room, **extras)

    def bare(self, threads: int) -> "Source":
        """The same, holding no values."""
        return Source(self.kernel, self.X, self.labels, self.eps, threads)

    def part(self, rows: Array, labels: Array) -> "Source":
        """The source of some rows, which reads what this one holds."""
        part = Source(self.kernel, take(self.X, rows), labels, self.eps, self.threads)
        part.gram, part.copies = self.gram.subset(rows), self.copies[rows]
        part._values, part._places = self._values, self._places[rows]
        return part

    @property
    def holds_values(self) -> bool:
        return self._values is not None

    @property
    def is_finite(self) -> bool:
        """Whether the own values that are held are."""
        return self._values is None or bool(np.isfinite(self._values).all())

    @lazy
    def copies(self) -> Array:
        """For each row, the same number as for the rows that are known to give the same values."""
        if not is_table(self.X) or not self.kernel._proven:
            return np.arange(self.size)
        with np.errstate(all="ignore"):  # Huge values are for the kernel to refuse.
            return first_copies(self.X)

    def prove_psd(self, subsets: Iterable[Array]) -> tuple[MercerReport, float] | None:
        """The report and the rounding unit, if the matrix of each subset of rows factorises.

        From here on, all values are held.
        """
        if self._proof:
            return self._proof
        evaluates = not self.holds_values
        values = self._all_values() if evaluates else self.own_values(np.arange(self.size))
        eps = max(self.eps, precision(values))
        symmetry = self.watch.time("check", symmetry_of, values, eps, self.labels)
        if isinstance(symmetry, MercerReport):
            return None
        K, most = symmetry.real_part(values), 0
        if evaluates or not symmetry.exact:
            self.gram = DenseGram(K, threads=self.threads)
        for rows in subsets:
            checkpoint()
            part, most = K if len(rows) == len(K) else K[np.ix_(rows, rows)], max(most, len(rows))
            if not self.watch.time("check", factorises, part, eps, symmetry.largest):
                return None
        proof = passed(symmetry, most, eps), eps
        self._proof = proof if most == self.size else None
        return proof

    def examine(
        self, rows: Array, most: int, sample: int, seed: int, spectrum: bool = True
    ) -> Examined:
        """Check the matrix of `rows`; if there are over `most`, that of a seeded `sample`."""
        exhaustive = len(rows) <= most
        if not exhaustive and self.holds_values and self._fault:
            return Examined(self._fault)
        rows, declared = sample_of(rows, most, sample, seed), self.kernel.valid is False
        values, spectrum = self.own_values(rows), spectrum or (declared and not exhaustive)
        examined = self.watch.time("check", examine, values, self.labels[rows], self.eps, spectrum)
        report = replace(examined.report, exhaustive=exhaustive)
        if report.witness and not self.kernel._precomputed:
            report = replace(report, witness=Witness(take(self.X, rows), report.witness.vector))
        if declared and examined.cause in (Cause.ROUNDING, Cause.NOISE, Cause.STRUCTURE):
            report = replace(report, detail="The kernel declares itself invalid.")
        uncleared = ". The sample shows no violation, but cannot clear it."
        return replace(examined, report=as_declared(report, self.kernel.valid, uncleared))

    def require_repeatable(self) -> None:
        """Refuse a kernel whose values change with the call or the block."""
        if self.kernel._precomputed or self.kernel._is_compiled or self.kernel._proven:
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

    def _features(self, centre: bool) -> Array | None:
        # Centring spares the digits that an offset would take, and moves only the intercept.
        with np.errstate(over="ignore", invalid="ignore"):
            origin = self.X.mean(axis=0) * centre
            features: Array = self.X - origin
            if not np.isfinite(np.einsum("ij,ij->i", features, features)).all():
                return None  # The general route says where the kernel overflows.
        self.origin = origin
        return features

    def _all_values(self) -> Array:
        self._values = values = self.own_values(np.arange(self.size))
        return values

    def own_values(self, rows: Array) -> Array:
        """The matrix of `rows` as the kernel gives it, real or complex. It may be no copy."""
        if self._values is not None:
            places = self._places[rows]
            everything = np.array_equal(places, np.arange(len(self._values)))
            return self._values if everything else self._values[np.ix_(places, places)]
        evaluator, encoded = self._general
        columns = take(encoded, rows)

        def slab(span: slice) -> Array:
            return evaluator.own_values(take(encoded, rows[span]), columns)

        slabs = spans(len(rows), max(64, 4 * TILE_ENTRIES // len(rows)))
        return np.vstack(self.watch.time("kernel", spread, slab, slabs, self.threads))

    @lazy
    def _computed(self) -> KernelGram:
        return KernelGram.of(self.kernel._evaluator(self.X), self.X, self.threads, self.watch)

    @lazy
    def _general(self) -> tuple[Evaluator, Any]:
        """The route through `gram`, which alone gives complex values. `prepare` runs once."""
        if type(self._computed.evaluator) is Evaluator:
            return self._computed.evaluator, self._computed.encoded
        evaluator = Evaluator(self.kernel)
        return evaluator, evaluator.encode(self.X)

    @lazy
    def _fault(self) -> MercerReport | None:
        found = symmetry_of(self.own_values(np.arange(self.size)), self.eps, self.labels)
        return found if isinstance(found, MercerReport) else None


def _far_columns(X: Samples) -> Array:
    """The means of those sparse columns that are full and far from 0, and 0 for the others."""
    full = np.bincount(X.indices, minlength=X.shape[1]) == X.shape[0]
    if not full.any():
        return np.zeros(0)
    with np.errstate(over="ignore", invalid="ignore"):  # Huge values are for the kernel to refuse.
        mean, variance = moments(X, None)
        return np.where(full & (np.abs(mean) > FAR * np.sqrt(variance)), mean, 0)


def sample_of(rows: Array, most: int, sample: int, seed: int) -> Array:
    """All of `rows`, or if there are over `most`, a seeded `sample`."""
    if len(rows) <= most:
        return rows
    return rows[np.sort(np.random.default_rng(seed).choice(len(rows), sample, False))]


def has_weight_vector(kernel: Kernel, X: Samples) -> bool:
    return kernel._is_inner_product and X.dtype == float

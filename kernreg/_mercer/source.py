"""A kernel on one data set: where the check and the solvers get their matrices."""

from dataclasses import replace
from typing import Any

import numpy as np

from kernreg._base.errors import KernelError
from kernreg._base.lazy import lazy
from kernreg._base.samples import EPS, Array, Samples, count, first_copies, precision, spans, take
from kernreg._base.stopwatch import charged_to
from kernreg._base.threads import spread
from kernreg._gram.views import DenseGram, Gram
from kernreg._kernel_api.compiled.formula import FormulaKernel
from kernreg._kernel_api.evaluator import TILE_ENTRIES, Evaluator
from kernreg._kernel_api.kernel import Kernel
from kernreg._kernel_api.kernel_gram import KernelGram
from kernreg._mercer.matrix import Examined, examine, structure_of
from kernreg._mercer.report import MercerReport, Verdict, Witness

# Up to this many rows, the whole matrix is checked and repairs are exact: both take an
# eigendecomposition, which is cubic.
EXACT_ROWS = 2500
SAMPLE_ROWS = 1000


class Source:
    """`labels` are the rows' numbers in the user's data; `eps` is the rounding unit of X."""

    def __init__(
        self, kernel: Kernel, X: Samples, labels: Array | None = None, eps: float = EPS
    ) -> None:
        self.kernel, self.X, self.size = kernel, X, count(X)
        self.labels = np.arange(self.size) if labels is None else labels
        self.eps = eps if kernel._precomputed else EPS

    @lazy
    def gram(self) -> Gram:
        if self.kernel._precomputed:
            return DenseGram(self._given.real)
        return KernelGram.of(self.kernel._evaluator(self.X), self.X)

    @lazy
    def copies(self) -> Array:
        """For each row, the same number as for the rows that are known to give the same values."""
        if isinstance(self.X, list) or not self.kernel._proven:
            return np.arange(self.size)
        with np.errstate(all="ignore"):  # A search's held-out rows have not been checked yet.
            return first_copies(self.X)

    @charged_to("check")
    def examine(self, rows: Array, most: int, sample: int, seed: int) -> Examined:
        """Check the matrix of `rows`; if there are over `most`, that of a seeded `sample`."""
        exhaustive = len(rows) <= most
        if not exhaustive:
            if self.kernel._precomputed and isinstance(self._structure, MercerReport):
                return Examined(self._structure)
            rows = rows[np.sort(np.random.default_rng(seed).choice(len(rows), sample, False))]
        examined = examine(self._own_values(rows), self.labels[rows], self.eps)
        report = replace(examined.report, exhaustive=exhaustive)
        if report.witness and not self.kernel._precomputed:
            report = replace(report, witness=Witness(take(self.X, rows), report.witness.vector))
        passed = report.verdict in (Verdict.PSD, Verdict.CONDITIONALLY_PSD)
        if self.kernel.valid is False and not exhaustive and passed:
            detail = "The kernel declares itself invalid, and a sample cannot clear it."
            report = replace(report, verdict=Verdict.INDEFINITE, detail=detail)
        if self.kernel.valid and report.verdict is Verdict.INDEFINITE:
            detail = f"The kernel declares itself valid, but it is not. {report.detail}"
            report = replace(report, detail=detail.strip())
        return replace(examined, report=report)

    @charged_to("kernel")
    def require_repeatable(self) -> None:
        """Refuse a kernel whose values change with the call or the block."""
        if self.kernel._precomputed or isinstance(self.kernel, FormulaKernel):
            return
        evaluator, encoded = self._general
        rows = np.arange(self.size)[:: -(-self.size // 6)]
        first, second = (
            evaluator.own_values(take(encoded, rows), take(encoded, rows)) for _ in range(2)
        )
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
        part = evaluator.own_values(take(encoded, rows[:2]), take(encoded, rows[1:4]))
        difference = np.abs(1.0 * part - first[:2, 1:4]).max()
        # Blocks of other shapes round differently, and a square root magnifies that.
        if difference > precision(first) ** (1 / 4) * np.abs(first).max():
            raise KernelError(
                f"{self.kernel!r} gave other values for the same pairs in another block (by "
                f"{difference:.3g}), so there is no fixed matrix to solve for. Learn a statistic "
                "of the data, such as a median distance, once in Kernel.fit."
            )

    def _own_values(self, rows: Array) -> Array:
        if self.kernel._precomputed:
            return self._given if len(rows) == self.size else self._given[np.ix_(rows, rows)]
        if self.size <= EXACT_ROWS and len(rows) < self.size and not self.kernel._proven:
            return self._whole[rows][:, rows]  # Class pairs share one evaluation.
        return self._evaluate(rows)

    @charged_to("kernel")
    def _evaluate(self, rows: Array) -> Array:
        evaluator, encoded = self._general
        columns = take(encoded, rows)

        def slab(span: slice) -> Array:
            return evaluator.own_values(take(encoded, rows[span]), columns)

        return np.vstack(spread(slab, spans(len(rows), max(64, 4 * TILE_ENTRIES // len(rows)))))

    @lazy
    def _general(self) -> tuple[Evaluator, Any]:
        """The route through `gram`, which alone gives complex values. `prepare` runs once."""
        gram = self.gram
        if isinstance(gram, KernelGram) and type(gram.evaluator) is Evaluator:
            return gram.evaluator, gram.encoded
        evaluator = Evaluator(self.kernel)
        return evaluator, evaluator.encode(self.X)

    @lazy
    def _whole(self) -> Array:
        return self._evaluate(np.arange(self.size))

    @lazy
    def _given(self) -> Array:
        return self.kernel._own_values(self.X)

    @lazy
    def _structure(self) -> str | MercerReport:
        return structure_of(self._given, self.eps, self.labels)

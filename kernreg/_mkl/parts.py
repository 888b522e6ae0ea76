"""The kernels to be weighted, on the training rows: their check, their sum, their derivatives."""

import math
from collections.abc import Sequence

import numpy as np

from kernreg._base.errors import MercerError
from kernreg._base.samples import EPS, Array
from kernreg._driver.readers import placed_for
from kernreg._driver.settings import Settings
from kernreg._gram.views import DenseGram, Gram
from kernreg._kernel_api.algebra import Sum
from kernreg._kernel_api.internals import Internals
from kernreg._kernel_api.kernel import Kernel
from kernreg._matrices.computed import Matrix
from kernreg._matrices.kinds import matrix_of
from kernreg._mercer.examiner import EXACT_ROWS, SAMPLE_ROWS, Examiner
from kernreg._mercer.matrix import centred
from kernreg._mercer.policy import describe_violation
from kernreg._mercer.report import SOUND, Verdict
from kernreg._mkl.bundle import Plane
from kernreg._qp.batch import Batch
from kernreg._svm.dataset import Dataset

FREE_ROWS = 2000  # The curvature takes cubic time in the free support vectors that it uses.
RIDGE = 1e-7  # Of their matrix's mean diagonal. Flatter directions count as kinks.


def weighted_sum(kernels: Sequence[Kernel], weights: Array) -> Sum:
    """Without the kernels of weight 0."""
    return Sum.of(*(float(w) * kernel for w, kernel in zip(weights, kernels, strict=True) if w))


class Parts:
    """All matrices are stored if they fit in `room` bytes. Otherwise none is."""

    def __init__(
        self, whole: Sum, data: Dataset, threads: int, room: float, check: bool, fixed_sum: bool
    ) -> None:
        self.fixed_sum = fixed_sum  # Of the coefficients. If so, conditionally PSD will do.
        self.whole, self.data, self.threads = whole, data, threads
        self.kernels: list[Kernel] = [part.kernel for part in whole.parts.values()]  # type: ignore[attr-defined]
        count, n = len(self.kernels), len(data.weights)
        # Beside the parts: their sum, and as much again to work in.
        self._stored = np.empty((count, n, n)) if 8 * n * n * (count + 2) <= room else None
        self.room = room - (0 if self._stored is None else self._stored.nbytes)
        self.definite = True  # Whether every weighted sum is known to pass the Mercer check.
        self._grams: list[Gram | None] = []
        self.magnitudes = np.array([self._add(m, check).magnitude for m in range(count)])

    def matrix(self, weights: Array, batch: Batch, settings: Settings) -> Matrix:
        """That of the weighted sum, placed for these problems."""
        matrix = self._matrix_of(weighted_sum(self.kernels, weights))
        if self._stored is None:
            return placed_for(matrix, batch, settings)
        total = np.tensordot(weights, self._stored, 1)
        return matrix.with_gram(DenseGram(total, threads=self.threads))

    def derivatives(self, batch: Batch, alpha: Array, total: Gram) -> tuple[Plane, Array]:
        """The plane of `alpha`, which is optimal for the matrix `total`, and the Hessian."""
        count = len(self.kernels)
        s, hessian = np.zeros(count), np.zeros((count, count))
        most = min(FREE_ROWS, max(math.isqrt(int(self.room / 32)), 2))
        for k in range(len(batch)):
            span = batch.span(k)
            beta = batch.by_row(batch.signs[span] * alpha[span])
            used = np.flatnonzero(beta)
            if not len(used):
                continue
            rows, beta = batch.rows_of(k)[used], beta[used]
            at_bound = (alpha[span] > 0) & (alpha[span] >= batch.upper[span] * (1 - 1e-9))
            free = np.flatnonzero(batch.by_row(at_bound)[used] == 0)
            free = free[:: max(-(-len(free) // most), 1)]
            sums = np.empty((len(free), count))
            for m in range(count):
                product = self._gram(m).product(rows, rows, beta)
                s[m] += beta @ product
                sums[:, m] = product[free]
            if len(free) > 1:
                hessian += _curvature(total.block(rows[free], rows[free]), sums, self.fixed_sum)
        return Plane(-float(batch.p @ alpha), np.maximum(s, 0)), hessian

    def _matrix_of(self, kernel: Kernel) -> Matrix:
        data = self.data
        X = Internals(self.whole).samples_for(kernel, data.X)
        return matrix_of(kernel, X, data.intake, self.threads)

    def _gram(self, m: int) -> Gram:
        return self._grams[m] or self._matrix_of(self.kernels[m]).gram

    def _add(self, m: int, check: bool) -> Gram:
        matrix = self._matrix_of(self.kernels[m])
        matrix.require_repeatable()
        if self._stored is not None:  # So that one evaluation serves the check too.
            matrix = matrix.placed(math.inf, centre=False)
        gram = matrix.gram
        if check and not matrix.is_proven:
            self._check(m, matrix)
        if self._stored is not None:
            self._stored[m] = gram.dense()
            gram = DenseGram(self._stored[m], threads=self.threads)
        # A whole matrix that there is no room to keep is made anew when needed.
        self._grams.append(None if matrix.stores_own_values and self._stored is None else gram)
        return gram

    def _check(self, m: int, matrix: Matrix) -> None:
        rows = np.arange(matrix.size)
        examined = Examiner(matrix, self.fixed_sum).examine(
            rows, EXACT_ROWS, SAMPLE_ROWS, 0, spectrum=False
        )
        report, kernel = examined.report, matrix.kernel
        if report.verdict is Verdict.INDEFINITE:
            raise MercerError(
                f"kernels[{m}] cannot be weighted: {describe_violation(kernel, report)} MKL is "
                "convex only over valid kernels. Leave this one out, or train an SVM on it alone, "
                "which can repair it.",
                report,
            )
        if report.verdict not in SOUND:
            raise MercerError(
                f"kernels[{m}], {kernel!r}, gives a matrix that is {report.verdict}. "
                f"{report.detail}",
                report,
            )
        self.definite &= report.verdict is Verdict.PSD and examined.eps == EPS


def _curvature(K: Array, sums: Array, fixed_sum: bool) -> Array:
    """`sums' pinv(K) sums` for the free support vectors."""
    if fixed_sum:
        K, sums = centred(K), sums - sums.mean(axis=0)
    ridge = RIDGE * K.trace() / len(K)
    if not ridge > 0:
        return np.zeros((sums.shape[1],) * 2)
    ridged = K.copy()
    ridged[np.diag_indices(len(K))] += ridge
    changes = np.linalg.solve(ridged, sums)
    values, vectors = np.linalg.eigh(changes.T @ K @ changes)
    return (vectors * np.maximum(values, 0)) @ vectors.T  # type: ignore[no-any-return]

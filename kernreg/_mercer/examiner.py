"""The Mercer check of a training matrix, in whole or in parts."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from kernreg._base.lazy import lazy
from kernreg._base.samples import EPS, Array, precision
from kernreg._base.threads import checkpoint
from kernreg._gram.cholesky import factorises
from kernreg._gram.views import DenseGram
from kernreg._matrices.computed import Matrix
from kernreg._mercer.matrix import Cause, Examined, examine, passed
from kernreg._mercer.repair import Repaired
from kernreg._mercer.report import MercerReport, Witness, as_declared
from kernreg._mercer.symmetry import symmetry_of

# Up to this many rows, the whole matrix is checked and repairs are exact. Both take cubic time.
EXACT_ROWS = 2500
SAMPLE_ROWS = 1000


@dataclass(eq=False)
class Examiner:
    matrix: Matrix
    fixed_sum: bool = True  # Whether the problems fix the sum of their coefficients.

    def prove_psd(self, subsets: Iterable[Array]) -> Repaired | None:
        """The whole matrix to train on, if that of each subset of rows has a Cholesky factor."""
        matrix, watch = self.matrix, self.matrix.watch
        values = matrix.own_values(np.arange(matrix.size))
        eps = max(matrix.intake.eps, precision(values))
        symmetry = watch.time("check", symmetry_of, values, eps, matrix.intake.rows)
        if isinstance(symmetry, MercerReport):
            return None
        K, most = symmetry.real_part(values), 0
        for rows in subsets:
            checkpoint()
            part, most = K if len(rows) == len(K) else K[np.ix_(rows, rows)], max(most, len(rows))
            if not watch.time("check", factorises, part, eps, symmetry.largest):
                return None
        gram = matrix.gram if symmetry.exact else DenseGram(K, threads=matrix.threads)
        return Repaired(gram, report=passed(symmetry, most, eps), definite=eps == EPS)

    def examine(
        self, rows: Array, most: int, sample: int, seed: int, spectrum: bool = True
    ) -> Examined:
        """Check the matrix of `rows`; if there are over `most`, that of a seeded `sample`."""
        matrix, exhaustive = self.matrix, len(rows) <= most
        if not exhaustive and matrix.stores_own_values and self._asymmetry:
            return Examined(self._asymmetry)
        rows, declared = sample_of(rows, most, sample, seed), matrix.kernel.valid is False
        values, spectrum = matrix.own_values(rows), spectrum or (declared and not exhaustive)
        numbers, eps = matrix.intake.rows[rows], matrix.intake.eps
        examined = matrix.watch.time(
            "check", examine, values, numbers, eps, spectrum, self.fixed_sum
        )
        report = replace(examined.report, exhaustive=exhaustive)
        if report.witness and (points := matrix.points(rows)) is not None:
            report = replace(report, witness=Witness(points, report.witness.vector))
        if declared and examined.cause in (Cause.ROUNDING, Cause.NOISE, Cause.STRUCTURE):
            report = replace(report, detail="The kernel declares itself invalid.")
        uncleared = ". The sample shows no violation, but cannot clear it."
        return replace(examined, report=as_declared(report, matrix.kernel.valid, uncleared))

    @lazy
    def _asymmetry(self) -> MercerReport | None:
        """The report on a stored matrix that is asymmetric or non-finite anywhere."""
        matrix, intake = self.matrix, self.matrix.intake
        found = symmetry_of(matrix.own_values(np.arange(matrix.size)), intake.eps, intake.rows)
        return found if isinstance(found, MercerReport) else None


def sample_of(rows: Array, most: int, sample: int, seed: int) -> Array:
    """All of `rows`, or if there are over `most`, a seeded `sample`."""
    if len(rows) <= most:
        return rows
    return rows[np.sort(np.random.default_rng(seed).choice(len(rows), sample, False))]

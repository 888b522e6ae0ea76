"""A fit's Mercer report, with the eigenvalues put off until someone reads it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from kernreg._base.lazy import lazy
from kernreg._base.samples import EPS, Array, Samples, take
from kernreg._kernel_api.kernel import Kernel
from kernreg._matrices.computed import Intake, Matrix
from kernreg._matrices.kinds import matrix_of
from kernreg._mercer.examiner import EXACT_ROWS, SAMPLE_ROWS, Examiner, sample_of
from kernreg._mercer.policy import Plan
from kernreg._mercer.report import MercerReport, Verdict, severity
from kernreg._qp.batch import Batch

MOST_PAIRS = 45  # Those of 10 classes. Examining all of many more takes far longer than the fit.


def report_of_fit(
    reports: Sequence[MercerReport], matrix: Matrix, batch: Batch, plan: Plan
) -> "MercerReport | DeferredReport":
    """From the reports of its problems. There are none if validity is a theorem."""
    if not reports:
        return DeferredReport.of(matrix, batch, plan.seed)
    report = worst(reports)
    if report.verdict is not Verdict.PSD or len(report.eigenvalues):
        return report
    rows = np.arange(matrix.size)
    if report.n_examined < matrix.size:
        rows = batch.rows_of(int(batch.sizes.argmax()))
        rows = sample_of(rows, plan.most_checked(len(rows)), SAMPLE_ROWS, plan.seed)
    if excerpt := matrix.excerpt(rows):
        layout = np.arange(len(rows)), np.array([0, len(rows)])
        kernel, X, sums = excerpt
        return DeferredReport(kernel, X, *layout, report, matrix.intake.eps, sums)
    found = Examiner(matrix).examine(rows, len(rows), 0, 0).report
    return replace(
        found, exhaustive=report.exhaustive, approximation_error=report.approximation_error
    )


def worst(reports: Sequence[MercerReport]) -> MercerReport:
    errors = [each.approximation_error for each in reports if each.approximation_error is not None]
    return replace(
        max(reports, key=severity),
        exhaustive=all(each.exhaustive for each in reports),
        approximation_error=max(errors, default=None),
    )


@dataclass
class DeferredReport:
    """The check of a matrix that a theorem, or a factorisation, has proved PSD."""

    kernel: Kernel
    X: Samples
    rows: Array  # Each problem's rows of X in turn, with -1 for one that was not kept.
    edges: Array
    known: MercerReport | None = None  # From the factorisation.
    eps: float = EPS
    sums: Array | None = None  # Of a matrix's rows. It may be the user's own array, and change.

    @classmethod
    def of(cls, matrix: Matrix, batch: Batch, seed: int) -> "DeferredReport":
        kept = sample_of(np.arange(matrix.size), EXACT_ROWS, SAMPLE_ROWS, seed)
        rows = batch.problem_rows.astype(np.int32)
        if len(kept) < matrix.size:
            position = np.full(matrix.size, -1, np.int32)
            position[kept] = np.arange(len(kept))
            rows = position[rows]
        return cls(matrix.kernel, take(matrix.X, kept), rows, batch.row_edges)

    @lazy
    def report(self) -> MercerReport:
        known = self.known
        if known and self.sums is not None and not np.array_equal(self.X.sum(axis=1), self.sums):
            detail = "The matrix was changed after the fit, so its eigenvalues are not known."
            return replace(known, detail=detail)
        examiner = Examiner(matrix_of(self.kernel, self.X, Intake.of_all(self.X, self.eps)))
        reports = []
        sizes = np.add.reduceat(self.rows >= 0, self.edges[:-1], dtype=np.int32)
        largest = np.sort(np.argsort(-sizes, kind="stable")[:MOST_PAIRS])
        for pair in largest:
            rows = self.rows[self.edges[pair] : self.edges[pair + 1]]
            if len(kept := rows[rows >= 0]):
                found = examiner.examine(kept, len(kept), 0, 0).report
                whole = known.exhaustive if known else len(kept) == len(rows)
                reports.append(replace(found, exhaustive=whole and len(sizes) <= MOST_PAIRS))
        error = known.approximation_error if known else None
        return replace(worst(reports), approximation_error=error)

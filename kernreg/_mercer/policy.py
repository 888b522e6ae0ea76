"""From a kernel on some rows to the matrix that is trained on: check, then repair."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from kernreg._base.errors import MercerError
from kernreg._base.lazy import lazy
from kernreg._base.samples import EPS, Array, Samples, take
from kernreg._gram.views import DenseGram
from kernreg._kernel_api.kernel import Kernel
from kernreg._mercer.low_rank import DEFAULT_RANK, approximate
from kernreg._mercer.matrix import Examined
from kernreg._mercer.repair import Repaired, repair_exactly, shift_without_matrix
from kernreg._mercer.report import MercerReport, Verdict, severity
from kernreg._mercer.source import EXACT_ROWS, SAMPLE_ROWS, Source
from kernreg._qp.batch import Batch

POLICIES = ("auto", "flip", "clip", "shift", "keep", "raise")


@dataclass(frozen=True)
class Plan:
    """All that the training matrix depends on, besides the kernel and the rows."""

    policy: str
    rank: int | None
    seed: int
    dense: bool  # The backend forms the whole matrix anyway.
    balanced: bool

    def rank_for(self, rows: int, indefinite: bool) -> int | None:
        """The rank of the matrix that stands in for the kernel's, if one does."""
        if self.rank is not None:
            return min(self.rank, rows)
        needs_spectrum = indefinite and self.policy in ("auto", "flip", "clip")
        return DEFAULT_RANK if needs_spectrum and rows > EXACT_ROWS else None


@dataclass(frozen=True)
class Training:
    matrix: Repaired
    report: MercerReport | None  # None if validity is a theorem.
    convex: bool | None
    definite: bool  # PSD as it stands, to float64's precision.
    rank: int | None = None


def prepare(source: Source, rows: Array, weights: Array, plan: Plan) -> Training:
    kernel, n = source.kernel, len(rows)
    if kernel._proven and plan.rank is None:
        return Training(Repaired(source.gram.subset(rows)), None, True, True)
    examined = None
    if not kernel._proven:
        most = n if plan.dense and plan.rank is None else EXACT_ROWS
        examined = source.examine(rows, most, SAMPLE_ROWS, plan.seed)
        _refuse_if_hopeless(kernel, examined, plan.policy)
    report = examined.report if examined else None
    indefinite = report is not None and report.verdict is Verdict.INDEFINITE
    policy = plan.policy if indefinite and plan.policy != "auto" else "flip"
    if report and indefinite and policy != "keep":
        report = replace(report, repair=policy)
    gram, rank = source.gram.subset(rows), plan.rank_for(n, indefinite)
    if rank is not None:
        centre = plan.balanced and not indefinite
        if report and report.verdict is Verdict.CONDITIONALLY_PSD and not centre:
            policy = "keep"  # One class cannot be centred, and a flip would turn it inside out.
        eps = source.eps if examined is None else examined.eps
        matrix, definite = approximate(gram, weights, rank, policy, plan.seed, centre, eps)
        return Training(matrix, report, definite, definite, rank)
    assert examined is not None
    assert report is not None
    if report.repair and report.exhaustive:
        return Training(repair_exactly(examined, weights, policy), report, True, True)
    if report.repair:
        return Training(shift_without_matrix(gram, weights, plan.seed), report, True, True)
    if report.exhaustive and examined.real is not None:
        gram = DenseGram(examined.real, threads=source.threads)
    convex = False if indefinite else True if report.exhaustive or kernel.valid else None
    definite = report.min_eigenvalue >= -report.tolerance * EPS / examined.eps and not indefinite
    return Training(Repaired(gram), report, convex, definite)


def _refuse_if_hopeless(kernel: Kernel, examined: Examined, policy: str) -> None:
    report = examined.report
    if report.verdict in (Verdict.NON_FINITE, Verdict.ASYMMETRIC):
        fault = "asymmetric" if report.verdict is Verdict.ASYMMETRIC else "non-finite"
        raise MercerError(f"{kernel!r} gives a matrix that is {fault}. {report.detail}", report)
    if report.verdict is not Verdict.INDEFINITE:
        return
    if policy == "raise" or (policy == "auto" and examined.looks_like_distances):
        raise MercerError(
            f"{describe_violation(kernel, report)} To train on it all the same, set indefinite "
            'to "flip", "clip", "shift" or "keep".',
            report,
            way_out={"indefinite": "flip"},
        )


def describe_violation(kernel: Kernel, report: MercerReport) -> str:
    spectrum = (
        f": its eigenvalues run from {report.min_eigenvalue:.4g} to {report.max_eigenvalue:.4g}"
        if report.witness
        else ""
    )
    return f"{kernel!r} is indefinite on this data{spectrum}. {report.detail}".strip()


@dataclass
class DeferredReport:
    """The check of a kernel whose validity is a theorem, put off until someone reads it."""

    kernel: Kernel
    X: Samples
    rows: Array  # Each problem's rows of X in turn, with -1 for one that was not kept.
    edges: Array

    def __setstate__(self, state: dict[str, Any]) -> None:
        if subsets := state.pop("subsets", None):  # As the first release stored them.
            parts = [rows if whole else np.r_[rows, -1] for rows, whole in subsets]
            state |= {"rows": np.concatenate(parts), "edges": np.cumsum([0, *map(len, parts)])}
        vars(self).update(state)

    @classmethod
    def of(cls, source: Source, batch: Batch, seed: int) -> "DeferredReport":
        kept = np.arange(source.size)
        if source.size > EXACT_ROWS:
            kept = np.sort(np.random.default_rng(seed).choice(source.size, SAMPLE_ROWS, False))
        position = np.full(source.size, -1, np.int32)
        position[kept] = np.arange(len(kept))
        rows = position[batch.rows[: len(batch.rows) // batch.runs]]
        return cls(source.kernel, take(source.X, kept), rows, batch.edges // batch.runs)

    @lazy
    def report(self) -> MercerReport:
        source, reports = Source(self.kernel, self.X), []
        for rows in np.split(self.rows, self.edges[1:-1]):
            if len(kept := rows[rows >= 0]):
                found = source.examine(kept, len(kept), 0, 0).report
                reports.append(replace(found, exhaustive=len(kept) == len(rows)))
        return worst(reports)


def worst(reports: Sequence[MercerReport]) -> MercerReport:
    return replace(max(reports, key=severity), exhaustive=all(each.exhaustive for each in reports))

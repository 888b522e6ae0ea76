"""From a kernel on some rows to the matrix that is trained on: check, then repair."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from kernreg._base.errors import Advising, IndefiniteKernelWarning, MercerError
from kernreg._base.samples import EPS, Array
from kernreg._gram.views import DenseGram, Gram, ShiftedGram
from kernreg._kernel_api.kernel import Kernel
from kernreg._mercer.examiner import EXACT_ROWS, SAMPLE_ROWS, Examiner
from kernreg._mercer.low_rank import Landmarks, approximate, most_features
from kernreg._mercer.matrix import Cause, Examined
from kernreg._mercer.negative_part import NegativePart
from kernreg._mercer.repair import Repaired, repair_exactly, shift_without_matrix
from kernreg._mercer.report import MercerReport, Verdict
from kernreg._qp.batch import Batch

UNCHECKED = MercerReport(Verdict.UNCHECKED, exhaustive=False, detail="mercer_check is False.")
# Gathering and factorising the matrix of n rows costs about n^2 (n + GATHERING) + OVERHEAD.
GATHERING, OVERHEAD = 400, 3e6
RANKS = (500, 1000, 2000)
SMALL_ERROR = 0.01  # Of an approximate repair. Up to here, accuracy stayed within a point.
MENDABLE_ERROR = 0.1  # More landmarks seldom bring an error above this down to a small one.
POLICIES = ("auto", "flip", "clip", "shift", "keep", "raise")


class RoughRepair(Advising, UserWarning):
    """An approximate repair is far from the exact one."""


@dataclass(frozen=True)
class Plan:
    """All that the training matrix depends on, besides the kernel and the rows."""

    policy: str
    rank: int | None
    seed: int
    dense: bool  # The backend forms the whole matrix anyway.
    balanced: bool
    fixed_sum: bool
    check: bool = True

    def most_checked(self, rows: int) -> int:
        """Up to how many rows a problem's whole matrix is checked."""
        return rows if self.dense and self.rank is None else EXACT_ROWS


def clear_all(examiner: Examiner, batch: Batch, plan: Plan) -> Repaired | None:
    """The whole matrix, if every problem can train on its part of it with no repair."""
    matrix = examiner.matrix
    if plan.rank is not None:
        return None
    if matrix.is_proven:
        return Repaired(matrix.gram)
    if not plan.check:
        matrix.require_finite()
        return Repaired(matrix.gram, report=UNCHECKED, convex=None)
    sizes = batch.row_counts
    if sizes.max() > EXACT_ROWS or not matrix.stores_own_values:
        return None
    apart = (sizes**2.0 * (sizes + GATHERING) + OVERHEAD).sum()
    at_once = matrix.size**3 <= apart
    return examiner.prove_psd(
        [np.arange(matrix.size)] if at_once else map(batch.rows_of, range(len(batch)))
    )


def check_and_repair(examiner: Examiner, rows: Array, weights: Array, plan: Plan) -> Repaired:
    """One problem's matrix, where `clear_all` had no answer."""
    matrix = examiner.matrix
    kernel, n, gram = matrix.kernel, len(rows), matrix.gram.subset(rows)
    if plan.rank is not None and (matrix.is_proven or not plan.check):
        landmarks = Landmarks.of(gram, weights, plan.rank, plan.seed, matrix.intake.eps)
        report = None if matrix.is_proven else UNCHECKED
        return _on_landmarks(
            gram, weights, matrix.equal_rows[rows], landmarks, plan, "flip", report
        )
    examined = examiner.examine(rows, plan.most_checked(n), SAMPLE_ROWS, plan.seed, spectrum=False)
    _refuse_if_hopeless(kernel, examined, plan.policy)
    report, policy = examined.report, _choose(kernel, examined, plan)
    indefinite = report.verdict is Verdict.INDEFINITE
    if indefinite and policy != "keep":
        report = replace(report, repair=policy)
    if plan.rank is not None:
        landmarks = Landmarks.of(gram, weights, plan.rank, plan.seed, examined.eps)
        return _on_landmarks(
            gram, weights, matrix.equal_rows[rows], landmarks, plan, policy, report
        )
    if report.repair in ("flip", "clip") and n > EXACT_ROWS:
        return _approximately(
            gram, weights, matrix.equal_rows[rows], plan, policy, report, examined.eps
        )
    if report.exhaustive and examined.real is not None:
        gram = DenseGram(examined.real, threads=matrix.threads)
    if report.repair == "shift" and plan.policy == "auto" and examined.cause is Cause.ROUNDING:
        return _with_ridge(gram, examined, report)
    if report.repair and report.exhaustive:
        return replace(repair_exactly(examined, weights, policy), report=report)
    if report.repair:
        return Repaired(shift_without_matrix(gram, weights, plan.seed), report=report)
    convex = False if indefinite else True if report.exhaustive or kernel.valid else None
    definite = report.verdict is Verdict.PSD and examined.eps == EPS
    return Repaired(gram, report=report, convex=convex, definite=definite)


def _choose(kernel: Kernel, examined: Examined, plan: Plan) -> str:
    """What to do with negative eigenvalues, of the matrix or of its approximation."""
    if examined.report.verdict is Verdict.CONDITIONALLY_PSD and not plan.balanced:
        return "keep"  # One class cannot be centred, and a flip would turn it inside out.
    if examined.report.verdict is Verdict.INDEFINITE and plan.policy != "auto":
        return plan.policy
    by_accident = examined.cause in (Cause.ROUNDING, Cause.NOISE) and kernel.valid is not False
    return "shift" if by_accident and plan.rank is None else "flip"


def _with_ridge(gram: Gram, examined: Examined, report: MercerReport) -> Repaired:
    """Cure rounding. Its eigenvalues grow with the root of the size, so a sample tells enough."""
    growth = 1.0 if report.exhaustive else 1.25 * math.sqrt(gram.size / report.n_examined)
    shifted = ShiftedGram(gram, np.full(gram.size, examined.ridge * growth))
    definite = examined.ridge >= -report.min_eigenvalue
    return Repaired(shifted, report=report, convex=report.exhaustive or None, definite=definite)


def _approximately(
    gram: Gram,
    weights: Array,
    copies: Array,
    plan: Plan,
    policy: str,
    report: MercerReport,
    eps: float,
) -> Repaired:
    """Flip or clip in the cheapest way whose measured error is small, or else in the best."""
    ranks = [rank for rank in RANKS if rank == RANKS[0] or rank <= most_features(gram.size)]
    tried: list[Landmarks] = []
    for rank in ranks:
        tried.append(Landmarks.of(gram, weights, rank, plan.seed, eps))
        if not SMALL_ERROR < tried[-1].error < MENDABLE_ERROR:
            break
    if (error := min(each.error for each in tried)) > SMALL_ERROR:
        part = NegativePart.of(gram, weights, policy, plan.seed, eps)
        if part.error < min(error, MENDABLE_ERROR):
            detail = f"{report.detail} Its negative part was estimated on {EXACT_ROWS:,} rows."
            report = replace(report, detail=detail, approximation_error=part.error)
            return replace(part.repair(gram), report=report, convex=None, definite=part.error == 0)
        if len(tried) < len(ranks):
            tried.append(Landmarks.of(gram, weights, ranks[-1], plan.seed, eps))
    # With an indefinite matrix, more landmarks can be worse.
    best = min(tried, key=lambda each: each.error)
    return _on_landmarks(gram, weights, copies, best, plan, policy, report)


def _on_landmarks(
    gram: Gram,
    weights: Array,
    copies: Array,
    landmarks: Landmarks,
    plan: Plan,
    policy: str,
    report: MercerReport | None,
) -> Repaired:
    centre = plan.balanced and not (report and report.verdict is Verdict.INDEFINITE)
    report = report and replace(report, approximation_error=landmarks.error)
    return replace(approximate(gram, weights, copies, landmarks, policy, centre), report=report)


def _refuse_if_hopeless(kernel: Kernel, examined: Examined, policy: str) -> None:
    report = examined.report
    if report.verdict in (Verdict.NON_FINITE, Verdict.ASYMMETRIC):
        fault = "asymmetric" if report.verdict is Verdict.ASYMMETRIC else "non-finite"
        raise MercerError(f"{kernel!r} gives a matrix that is {fault}. {report.detail}", report)
    if report.verdict is not Verdict.INDEFINITE:
        return
    if policy == "raise" or (policy == "auto" and examined.cause is Cause.DISTANCES):
        raise MercerError(
            f"{describe_violation(kernel, report)} To train on it all the same, set indefinite "
            'to "flip", "clip", "shift" or "keep".',
            report,
            way_out={"indefinite": "flip"},
        )


def describe_violation(kernel: Kernel, report: MercerReport) -> str:
    if not report.witness:
        return f"{kernel!r} may be indefinite on this data. {report.detail}"
    return (
        f"{kernel!r} is indefinite on this data: its eigenvalues run from "
        f"{report.min_eigenvalue:.4g} to {report.max_eigenvalue:.4g}. {report.detail}"
    )


def repair_warnings(
    kernel: Kernel, report: MercerReport, policy: str, rank: int | None
) -> Iterator[Warning]:
    """What the user must be told of the repair, given the arguments `indefinite` and `rank`."""
    if report.verdict is Verdict.UNCHECKED and policy not in ("auto", "keep"):
        yield UserWarning(f"indefinite={policy!r} is unused: mercer_check is False.")
    if report.repair and policy == "auto":
        how = f" on {report.rank} landmarks" if report.rank else ""
        done, other = (
            ("The diagonal was shifted", '"flip" suits a kernel that is indefinite by its formula')
            if report.repair == "shift"
            else ("The negative eigenvalues were flipped", '"shift" suits noise')
        )
        yield IndefiniteKernelWarning(
            f"{describe_violation(kernel, report)} {done}{how}. Name that policy, "
            f'indefinite="{report.repair}", to silence this; {other}.',
            way_out={"indefinite": report.repair},
        )
    if rank is None and (error := report.approximation_error or 0.0) > SMALL_ERROR:
        yield RoughRepair(
            f"Beyond {EXACT_ROWS:,} rows a {report.repair} is approximate, and its measured error "
            f"stayed at {error:.1%}, so the model may differ from the exact repair's. Choose the "
            'number of landmarks with rank, or use indefinite="shift", which needs none.',
            way_out={"indefinite": "shift"},
        )

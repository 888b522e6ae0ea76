"""From a matrix and the problems over it to a certified model."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from kernreg._base.errors import UnsolvableError
from kernreg._base.samples import Array
from kernreg._driver.fitting import Fit
from kernreg._driver.memo import Memo
from kernreg._driver.settings import Settings
from kernreg._driver.solved import Solved
from kernreg._driver.start import Start
from kernreg._expansion.expansion import Expansion
from kernreg._matrices.computed import Intake, Matrix
from kernreg._mercer.deferred import DeferredReport, report_of_fit
from kernreg._mercer.policy import repair_warnings
from kernreg._mercer.report import MercerReport
from kernreg._native import core
from kernreg._training.calibration import calibrate
from kernreg._training.convergence import convergence_warnings, not_converged
from kernreg._training.delivery import prediction_error
from kernreg._training.model import Classes, Findings, Model, PerProblem, Primal
from kernreg._training.problems import Problems
from kernreg._training.terms import solve_with_terms


def train(
    matrix: Matrix,
    problems: Problems,
    settings: Settings,
    start: Start | None = None,
    memo: Memo | None = None,
) -> Model:
    """Check and repair the matrix, solve the problems, and assemble and check the model.

    The caller places the matrix beforehand, and issues `model.warnings` afterwards. To train again
    with other bounds, pass the same `memo`.
    """
    intake = matrix.intake
    fit = Fit(matrix, problems.weights, problems.on_rows, settings, start, memo or Memo())
    try:
        solved, expansion, error = (solve_with_terms if problems.terms else _solve)(fit, problems)
    except UnsolvableError as failure:
        message = f"{settings.machine}: {failure}"
        raise UnsolvableError(message, way_out=failure.way_out) from failure
    certificate, mercer, rank = solved.certificate, _mercer(fit, solved), solved.rank
    if error:
        certificate = replace(certificate, kkt_gap=2 * error, converged=False)
    warnings = [*problems.warnings, *convergence_warnings(solved, certificate, settings)]
    if isinstance(mercer, MercerReport):
        asked = settings.policy, settings.rank
        warnings[:0] = repair_warnings(matrix.kernel, replace(mercer, rank=rank), *asked)
    classes = Classes(problems.labels.classes) if problems.labels else None
    if classes and problems.folds is not None:
        sigmoids, folds = calibrate(fit, problems, solved)
        classes = replace(classes, sigmoids=sigmoids)
        if solved.all_converged and not folds.all_converged:
            opening = "The model is certified, but not the folds behind its probabilities. "
            warnings.append(not_converged(folds, settings, opening))
    alpha, routes = PerProblem(solved.alpha, problems.batch.edges), solved.distinct_routes
    findings = Findings(
        certificate=certificate,
        solver="+".join(dict.fromkeys(route.solver for route in routes)),
        mercer=mercer,
        rank=rank,
        n_iter=solved.n_iter,
        alpha=alpha if problems.terms else _widened(alpha, intake),
        primal=_primal(problems, matrix, solved) if classes else None,
        start=Start.at(solved.alpha, problems.batch),
        working_set=max(route.largest_set for route in routes) or None,
        watch=matrix.watch,
        warnings=tuple(warnings),
    )
    columns = intake.n_features, intake.feature_names
    return Model(expansion, intake.total, *columns, classes, solved.route.sentence, findings)


def _solve(fit: Fit, problems: Problems) -> tuple[Solved, Expansion, float]:
    """The answer, its model, and the error of its predictions: 0 if that is within tolerance."""
    matrix, settings, solved = fit.matrix, fit.settings, fit.solve()
    intercepts, scales = problems.intercept_rule(solved)
    expansion = assemble(matrix, problems, solved, intercepts, scales)
    if not (settings.checks_model and solved.all_converged):
        return solved, expansion, 0.0
    delivered = expansion, matrix, fit.batch, solved, intercepts, scales, settings.checks_matrix
    return solved, expansion, matrix.watch.time("kernel", prediction_error, *delivered)


def assemble(
    matrix: Matrix, problems: Problems, solved: Solved, intercepts: Array, scales: Array
) -> Expansion:
    return matrix.expansion(*problems.arranged(problems.batch, solved, intercepts, scales))


def _mercer(fit: Fit, solved: Solved) -> MercerReport | DeferredReport:
    reports = [route.report for route in solved.distinct_routes if route.report]
    return fit.memo.once("report", partial(report_of_fit, reports, fit.matrix, fit.batch, fit.plan))


def _primal(problems: Problems, matrix: Matrix, solved: Solved) -> Primal:
    batch, labels = problems.batch, problems.labels
    assert labels
    intercepts, scales = problems.intercept_rule(solved)
    point = solved.alpha, solved.sums
    decisions = core.Decisions(*batch.arrays, *point, intercepts, scales, matrix.threads)
    objective, is_hinge, slacks, margins = decisions.margins()
    # Unless slack is the usual hinge loss and has a cost, it is the dual value plus the gap.
    if batch.per_margin or not is_hinge:
        from_dual = float(np.sum(solved.objective + solved.duality_gap))
        objective = from_dual if batch.per_margin or not math.isnan(from_dual) else objective
    by_pair = _widened(PerProblem(slacks, batch.edges), matrix.intake)
    return Primal(labels.class_weights, margins, by_pair, objective)


def _widened(arrays: PerProblem, intake: Intake) -> PerProblem:
    return PerProblem.of(intake.widened(arrays.values)) if len(arrays.edges) == 2 else arrays

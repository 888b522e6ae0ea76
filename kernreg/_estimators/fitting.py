"""One problem from start to finish: a two-class pair, a regression or a one-class fit."""

from dataclasses import dataclass, replace

import numpy as np

from kernreg._contracts.cache import with_cache
from kernreg._contracts.certificate import Certificate
from kernreg._contracts.feasible import project, rebalance
from kernreg._contracts.problem import Problem
from kernreg._contracts.samples import Array
from kernreg._contracts.solver import Options
from kernreg._estimators.formulations import Formulation
from kernreg._estimators.routing import Backend, route
from kernreg._estimators.training import Training
from kernreg._mercer.report import MercerReport


@dataclass(frozen=True, eq=False)
class Outcome:
    """What a model keeps of one solved problem. `coefficients` go with the formulation's rows."""

    alpha: Array
    coefficients: Array
    intercept: float
    origin: Array | None
    certificate: Certificate
    n_iter: int
    status: str
    solver: str
    route: str
    report: MercerReport | None
    rank: int | None
    squared_norm: float  # Of the weight vector in feature space.
    fitted_values: Array  # The decision values of the rows, on the matrix that was trained on.


def solve_formulation(
    formulation: Formulation,
    training: Training,
    backend: Backend,
    options: Options,
    cache_size: float,
) -> Outcome:
    gram = with_cache(training.matrix.gram, cache_size)
    problem = formulation.problem(gram, training.convex, options.tol)
    options = replace(options, tol=problem.tol, start=_feasible_start(problem, options.start))
    routed = route(problem, training.definite, backend, options)
    answer = routed.answer
    beta, intercept, scale = formulation.decision(answer.alpha, answer.levels)
    coefficients, addition = training.matrix.expand(beta)
    sums = scale * (formulation.signs * (answer.gradient - problem.p))[: len(beta)]
    return Outcome(
        answer.alpha,
        coefficients,
        intercept + addition,
        training.matrix.origin,
        answer.certificate,
        answer.n_iter,
        answer.status,
        routed.solver,
        routed.route,
        training.report,
        training.rank,
        float(np.sum(beta * sums)),
        sums + intercept,
    )


def _feasible_start(problem: Problem, start: Array | None) -> Array | None:
    if start is None or start.shape != problem.p.shape:
        return None
    inside = (start <= problem.upper).all()
    return rebalance(problem, start) if inside else project(problem, start)

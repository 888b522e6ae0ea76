"""Solving a fit's problems: the pairs of classes, or the one regression or one-class problem."""

import time
from collections.abc import Callable, Hashable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from kernreg._base.samples import Array
from kernreg._base.threads import allowed_threads, serial_blas, spread
from kernreg._driver.duplicates import FEWEST_ROWS, Twins
from kernreg._driver.progress import watching
from kernreg._driver.routing import Backend, route
from kernreg._gram.products import Products
from kernreg._gram.row_cache import with_cache
from kernreg._gram.views import ShiftedGram
from kernreg._mercer.policy import Plan, Training, prepare
from kernreg._mercer.report import MercerReport
from kernreg._mercer.source import Source
from kernreg._plugins.cluster import active_client, capacity, distribute
from kernreg._qp.certificate import Certificate, levels
from kernreg._qp.feasible import project, rebalance
from kernreg._qp.problem import Problem
from kernreg._qp.solver import Options
from kernreg._svm.formulations import Formulation
from kernreg._svm.workspace import Workspace

Value = TypeVar("Value")

BLAS_THREADS_FROM = 1000  # Rows. BLAS's own threads pay only for large factorisations.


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


@dataclass(frozen=True, eq=False)
class Fit:
    """All that solving takes, apart from any estimator, so that it can travel to a worker."""

    source: Source
    weights: Array
    formulations: list[Formulation]
    starts: list[Array | None]
    plan: Plan
    backend: Backend
    tol: float
    max_iter: int | None
    stop_at: float | None  # On the wall clock, which machines share.
    cache_size: float
    verbose: bool
    shared: Workspace | None  # In a search.

    def solve(self) -> list[Outcome]:
        numbers = range(len(self.formulations))
        client = active_client() if len(numbers) > 1 else None
        if client is None:
            return self.solve_some(numbers)
        source, step = self.source, min(4 * capacity(client), len(numbers))
        bare = Source(source.kernel, source.X, source.labels, source.eps)
        batches = [numbers[first::step] for first in range(step)]
        parts = distribute(client, Fit.solve_some, replace(self, source=bare, shared=None), batches)
        return [parts[number % step][number // step] for number in numbers]

    def solve_some(self, numbers: Sequence[int]) -> list[Outcome]:
        deadline = None if self.stop_at is None else time.monotonic() + self.stop_at - time.time()
        # Pairs that run side by side share the cache, and a dense backend's memory is for one.
        side_by_side = 1 if self.plan.dense else min(allowed_threads(), len(numbers))

        with watching(self.verbose, len(self.formulations), self.tol) as reporter:

            def solve_one(number: int) -> Outcome:
                options = Options(self.tol, self.max_iter, deadline, None, reporter(number))
                alone = len(self.formulations[number].rows) < BLAS_THREADS_FROM
                with serial_blas() if alone or allowed_threads() == 1 else nullcontext():
                    outcome = self._solve(number, options, self.cache_size / side_by_side)
                options.progress(outcome.n_iter, outcome.certificate.kkt_gap)
                return outcome

            return spread(solve_one, numbers) if side_by_side > 1 else list(map(solve_one, numbers))

    def training(self, number: int) -> Training:
        rows, shared = self.formulations[number].rows, self.shared
        arguments = self.source, rows, self.weights[rows], self.plan
        return shared.training(number, *arguments) if shared else prepare(*arguments)

    def _solve(self, number: int, options: Options, cache_size: float) -> Outcome:
        formulation, training = self.formulations[number], self.training(number)
        gram = with_cache(training.matrix.gram, cache_size)
        problem = formulation.problem(gram, training.convex, self.tol)
        twins = self.once(
            ("twins", number), lambda: self._twins(formulation.rows, training, problem)
        )
        posed, start = twins.merge(problem, gram) if twins else problem, self.starts[number]
        if self.shared and self.shared.keeps(number):
            posed.Q._products = self.once(("products", number), Products)
        if start is not None and not (self.shared and _start_matters(problem)):
            options = replace(
                options, start=_feasible(posed, twins.gather(start) if twins else start)
            )
        routed = route(posed, training.definite, self.backend, replace(options, tol=problem.tol))
        answer = routed.answer
        if twins:
            alpha = twins.share_out(answer.alpha, problem.upper)
            answer = replace(answer, alpha=alpha, gradient=answer.gradient[twins.merged])
        found, trained_on = answer.levels, training.matrix.gram
        if isinstance(trained_on, ShiftedGram) and not formulation.balanced:
            # The one-class boundary passes through rows as prediction sees them, unshifted.
            found = levels(problem, answer.alpha, answer.gradient - trained_on.shift * answer.alpha)
        beta, intercept, scale = formulation.decision(answer.alpha, found)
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

    def once(self, key: Hashable, make: Callable[[], Value]) -> Value:
        """For what does not depend on C: a search makes it once for all values."""
        return self.shared.once(key, make) if self.shared else make()

    def _twins(self, rows: Array, training: Training, problem: Problem) -> Twins | None:
        if training.rank is not None or len(rows) < FEWEST_ROWS:
            return None
        return Twins.find(problem, self.source.copies[rows])


def _start_matters(problem: Problem) -> bool:
    """With local optima, or bounds so tight that most feasible points are within `tol`."""
    return problem.convex is False or problem.upper.max() * problem.Q._magnitude < 100 * problem.tol


def _feasible(problem: Problem, start: Array) -> Array:
    return rebalance(problem, start) if (start <= problem.upper).all() else project(problem, start)

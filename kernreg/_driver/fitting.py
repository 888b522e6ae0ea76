"""Solving a fit's batch: the pairs of classes, or the one regression or one-class problem."""

import math
import time
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from kernreg._base.lazy import lazy
from kernreg._base.samples import Array, spans
from kernreg._base.threads import serial_blas, spread, usable
from kernreg._driver.backend import Backend
from kernreg._driver.duplicates import FEWEST_ROWS, Duplicates
from kernreg._driver.judging import Answer
from kernreg._driver.progress import Report, watching
from kernreg._driver.routing import route
from kernreg._driver.shared import Shared
from kernreg._driver.solved import Note, Solved
from kernreg._driver.together import is_small, solve_together
from kernreg._gram.placement import SMALL_ROWS, Layout, Readers, place
from kernreg._gram.products import Products
from kernreg._gram.views import ShiftedGram
from kernreg._mercer.policy import Plan, clear_all, prepare
from kernreg._mercer.repair import Training
from kernreg._plugins.cluster import active_client, capacity, distribute
from kernreg._qp.batch import Batch
from kernreg._qp.certificate import measure_one
from kernreg._qp.feasible import rebalance
from kernreg._qp.problem import Problem
from kernreg._qp.solver import Options

BLAS_THREADS_FROM = 1000  # Rows. BLAS's own threads pay only for large factorisations.
SMALL_PROBLEM = 1024  # Rows. A solver reads most of the matrix of a problem no larger.


@dataclass(frozen=True, eq=False)
class Fit:
    """All that solving takes, apart from any estimator, so that it can travel to a worker."""

    shared: Shared
    weights: Array
    batch: Batch
    start: Array | None
    plan: Plan
    backend: Backend
    tol: float
    max_iter: int | None
    stop_at: float | None  # On the wall clock, which machines share.
    room: float  # Bytes for kernel values.
    verbose: bool

    def solve(self) -> Solved:
        batch, source = self.batch, self.shared.source
        client = active_client()
        # A cluster takes several problems whole, and of a single one the products.
        self.hold(0 if client else self.room, client if len(batch) == 1 else None)
        if client and len(batch) > 1:
            bare = replace(self, shared=Shared(source.bare(1)))
            parts = spans(len(batch), -(-len(batch) // (4 * capacity(client))))
            return Solved.joined(distribute(client, _solve_on_worker, bare, parts))
        with watching(self.verbose, len(batch), self.tol) as reporter:
            if self.cleared and is_small(batch, source.gram, self.backend):
                return self._together(self.cleared, reporter)
            unsolved = dict.fromkeys(range(len(batch)), 0)
            return Solved.joined(self._one_by_one(unsolved, self._usable_start, reporter))

    def _together(self, training: Training, reporter: Callable[[int], Report]) -> Solved:
        """All problems at once, and then one by one those that need more care."""
        backend = self.backend
        solved = solve_together(
            self.batch, training.gram, backend, self._usable_start, self.tol, self._most_iterations
        )
        if solved.converged.any():
            solved.notes.append(Note(backend.name, backend.route, training.convex, training.report))
        for k in np.flatnonzero(solved.converged).tolist() if self.verbose else ():
            reporter(k)(int(solved.n_iter[k]), solved.kkt_gap[k])
        if solved.converged.all():
            return solved
        spent = {k: int(solved.n_iter[k]) for k in np.flatnonzero(~solved.converged).tolist()}
        start = np.where(np.isfinite(solved.alpha), solved.alpha, 0)
        for k, one in zip(spent, self._one_by_one(spent, start, reporter), strict=True):
            solved.put(slice(k, k + 1), self.batch.span(k), one)
        return solved

    def _one_by_one(
        self, spent: dict[int, int], start: Array | None, reporter: Callable[[int], Report]
    ) -> list[Solved]:
        """`spent` names the problems, with the iterations that each has had."""
        batch, threads = self.batch, usable(self.shared.source.threads)
        deadline = None if self.stop_at is None else time.monotonic() + self.stop_at - time.time()
        # Pairs that run side by side share the room, and a dense backend's memory is for one.
        side_by_side = 1 if self.backend.is_dense else min(threads, len(spent))

        def solve_one(k: int) -> Solved:
            left = None if self.max_iter is None else max(self.max_iter - spent[k], 0)
            own = None if start is None else start[batch.span(k)]
            options = Options(self.tol, left, deadline, own, reporter(k))
            small = len(batch.rows_of(k)) < BLAS_THREADS_FROM
            with serial_blas() if small or threads == 1 else nullcontext():
                return self._solve(k, options, self.room / side_by_side)

        if side_by_side == 1:
            return list(map(solve_one, spent))
        return spread(solve_one, spent, side_by_side)

    def _most_iterations(self) -> int | None:
        return self.max_iter if self.stop_at is None or time.time() < self.stop_at else 0

    @property
    def _usable_start(self) -> Array | None:
        """In a search, none where bounds are so tight that most feasible points are within tol."""
        batch, shared = self.batch, self.shared
        if self.start is None or not shared.is_chain:
            return self.start
        reach = batch.reduce(np.maximum, batch.upper).min() * shared.source.gram.magnitude
        return None if reach < 100 * self.tol else self.start

    @lazy
    def cleared(self) -> Training | None:
        """What holds for all problems, if none needs a repair. Ask after `hold`."""
        shared = self.shared
        return shared.once("cleared", partial(clear_all, shared.source, self.batch, self.plan))

    def training(self, k: int) -> Training:
        rows, shared = self.batch.rows_of(k), self.shared
        if self.cleared:
            return replace(self.cleared, gram=shared.source.gram.subset(rows))
        return shared.training(
            k, partial(prepare, shared.source, rows, self.weights[rows], self.plan)
        )

    def hold(self, room: float, client: Any = None) -> None:
        """Give the matrix one home for all problems, unless a search has done that for them."""
        source, batch = self.shared.source, self.batch
        if self.shared.is_chain or self.plan.rank is not None:
            return
        rows, most = batch.sizes // batch.runs, SMALL_PROBLEM * batch.runs * len(batch)
        shared = len(batch) > 1 and (not source.kernel._proven or rows @ rows > 3 * source.size**2)
        if not (shared or (source.kernel._proven and len(batch.rows) <= most)):
            room = 0
        layout = None
        if room and len(batch) > 1 and source.size > SMALL_ROWS:
            layout = Layout.of(None, np.arange(source.size), batch.neighbourhoods(source.size))
        source.hold(room, batch.balanced, layout, client=client)

    def _solve(self, k: int, options: Options, room: float) -> Solved:
        shared, training = self.shared, self.training(k)
        readers = Readers.DENSE_SOLVER if self.plan.dense else Readers.ONE_SOLVER
        gram = place(training.gram, readers, room)
        problem = self.batch.problem(k, gram, training.convex, self.tol)
        duplicates = shared.once(("duplicates", k), partial(self._duplicates, k, training, problem))
        posed = duplicates.merge(problem, gram) if duplicates else problem
        if shared.keeps_matrices:
            posed.Q.products = shared.once(("products", k), Products)
        # With local optima, a search's result must not depend on the order of its candidates.
        start = None if shared.is_chain and problem.convex is False else options.start
        if start is not None:
            start = rebalance(posed, duplicates.gather(start) if duplicates else start)
        options = replace(options, tol=problem.tol, start=start)
        answer = route(posed, training.definite, self.backend, options)
        options.progress(answer.n_iter, answer.certificate.kkt_gap)
        if duplicates:
            alpha = duplicates.share_out(answer.alpha, problem.upper)
            answer = replace(answer, alpha=alpha, gradient=answer.gradient[duplicates.merged])
        return self._unrepaired(problem, training, answer)

    def _duplicates(self, k: int, training: Training, problem: Problem) -> Duplicates | None:
        rows = self.batch.rows_of(k)
        if training.rank is not None or len(rows) < FEWEST_ROWS:
            return None
        return Duplicates.find(problem, self.shared.source.copies[rows])

    def _unrepaired(self, problem: Problem, training: Training, answer: Answer) -> Solved:
        """The answer in terms of the kernel's own values."""
        found, trained_on, signs = answer.measures, training.gram, problem.signs
        if isinstance(trained_on, ShiftedGram) and not self.batch.balanced:
            # The one-class boundary passes through rows as prediction sees them, unshifted.
            unshifted = answer.gradient - trained_on.shift * answer.alpha
            found = measure_one(problem, answer.alpha, unshifted)
        beta = self.batch.by_row(signs * answer.alpha)
        coefficients, certificate = np.zeros(len(signs)), answer.certificate
        coefficients[: len(beta)], addition = training.expand(beta)
        ridge = trained_on.shift * beta if isinstance(trained_on, ShiftedGram) else 0 * beta
        distance = math.nan if certificate.duality_gap is None else certificate.duality_gap
        how = answer.solver, answer.route, training.convex, training.report, training.rank
        return Solved(
            alpha=answer.alpha,
            sums=signs * (answer.gradient - problem.p),
            ridges=np.tile(ridge, self.batch.runs),
            coefficients=coefficients,
            highest=found.highest[None],
            multipliers=found.multipliers[None],
            additions=np.array([addition]),
            objective=np.array([certificate.objective]),
            magnitude=np.array([problem.Q.magnitude]),
            tol=np.array([problem.tol]),
            kkt_gap=np.array([certificate.kkt_gap]),
            duality_gap=np.array([distance]),
            converged=np.array([certificate.converged]),
            n_iter=np.array([answer.n_iter]),
            notes=[
                Note(*how, answer.status, answer.limit, certificate.kkt_gap, answer.working_set)
            ],
        )


def _solve_on_worker(fit: Fit, problems: slice, threads: int) -> Solved:
    source = fit.shared.source.bare(threads)
    start = None if fit.start is None else fit.start[fit.batch.spanned(problems)]
    return replace(fit, shared=Shared(source), batch=fit.batch.part(problems), start=start).solve()

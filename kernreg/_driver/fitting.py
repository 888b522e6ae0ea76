"""Solving a fit's batch: the pairs of classes, or the one regression or one-class problem."""

import time
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from kernreg._base.errors import UnsolvableError
from kernreg._base.lazy import lazy
from kernreg._base.samples import Array, spans
from kernreg._base.threads import serial_blas, spread, usable
from kernreg._driver.duplicates import FEWEST_ROWS, Duplicates
from kernreg._driver.judging import gradient_at, judged
from kernreg._driver.memo import Memo
from kernreg._driver.progress import Report, watching
from kernreg._driver.readers import placed_for
from kernreg._driver.route import HandOver, Route
from kernreg._driver.routing import route
from kernreg._driver.settings import Settings
from kernreg._driver.solved import Solved
from kernreg._driver.start import Start
from kernreg._driver.together import Together, is_small
from kernreg._gram.placement import Readers, place
from kernreg._gram.products import Products
from kernreg._gram.views import ShiftedGram
from kernreg._matrices.computed import Matrix
from kernreg._mercer.examiner import Examiner
from kernreg._mercer.policy import Plan, check_and_repair, clear_all
from kernreg._mercer.repair import Repaired
from kernreg._plugins.cluster import active_client, capacity, distribute
from kernreg._qp.batch import Batch
from kernreg._qp.certificate import measure
from kernreg._qp.feasible import rebalance
from kernreg._qp.problem import Problem
from kernreg._qp.solver import Options

BLAS_THREADS_FROM = 1000  # Rows. BLAS's own threads pay only for large factorisations.


@dataclass(frozen=True, eq=False)
class Fit:
    """All that solving takes, apart from any estimator, so that it can travel to a worker."""

    matrix: Matrix
    weights: Array
    batch: Batch
    settings: Settings
    start: Start | None = None
    memo: Memo = field(default_factory=Memo)
    known: Repaired | None = None  # The whole matrix, if an earlier check has cleared it.
    # A fold's classes may overlap by more than nu allows, although those of all rows do not.
    margin_may_vanish: bool = False
    starts_near: bool = False  # If so, few steps remain, and no row is read often enough to cache.

    def solve(self) -> Solved:
        batch, settings = self.batch, self.settings
        if len(batch) > 1 and (client := active_client()):
            bare = replace(self, matrix=self.matrix.bare(1), memo=Memo(), known=None)
            parts = spans(len(batch), -(-len(batch) // (4 * capacity(client))))
            return Solved.joined(distribute(client, _solve_on_worker, bare, parts))
        self.memo.follow(self.plan)
        with watching(settings.verbose, len(batch), settings.tol) as reporter:
            whole = self.cleared
            plain = whole and whole.convex is not False and whole.rank is None
            if whole and plain and is_small(batch, whole.gram, settings.backend, self.starts_near):
                return self._together(whole, reporter)
            unsolved = dict.fromkeys(range(len(batch)), 0)
            return Solved.joined(self._one_by_one(unsolved, self.first_point(), reporter))

    @lazy
    def plan(self) -> Plan:
        return self.settings.plan(self.batch)

    @lazy
    def cleared(self) -> Repaired | None:
        """The whole matrix, if no problem needs a repair."""
        check = partial(clear_all, self._examiner, self.batch, self.plan)
        return self.known or self.memo.once("cleared", check)

    def repaired(self, k: int) -> Repaired:
        """The matrix that problem k trains on."""
        rows = self.batch.rows_of(k)
        if self.cleared:
            return replace(self.cleared, gram=self.cleared.gram.subset(rows))
        return self.memo.repaired(
            k, partial(check_and_repair, self._examiner, rows, self.weights[rows], self.plan)
        )

    @property
    def _examiner(self) -> Examiner:
        return self.memo.once("examiner", partial(Examiner, self.matrix, self.plan.fixed_sum))

    def _together(self, repaired: Repaired, reporter: Callable[[int], Report]) -> Solved:
        """All problems at once, and then one by one those that need more care."""
        batch, backend, parts = self.batch, self.settings.backend, []
        hand_over = HandOver.NOT_NEEDED if backend.automatic else None
        how = Route(backend.name, repaired.convex, repaired.report, hand_over=hand_over)
        is_watched = self.settings.time_limit is not None or self.settings.verbose
        together = Together(repaired.gram, backend, how, self._most_iterations, is_watched)
        with repaired.gram.quiet_blas():
            for problems, part in together.solve(batch, self.first_point(), self.settings.tol):
                parts.append(part)
                for k in np.flatnonzero(part.converged).tolist() if self.settings.verbose else ():
                    reporter(problems.start + k)(int(part.n_iter[k]), part.kkt_gap[k])
        solved = Solved.joined(parts)
        if solved.all_converged:
            return solved
        spent = {k: int(solved.n_iter[k]) for k in np.flatnonzero(~solved.converged).tolist()}
        start = np.where(np.isfinite(solved.alpha), solved.alpha, 0)
        later = Solved.joined(self._one_by_one(spent, start, reporter))
        return solved.continued(batch, ~solved.converged, later)

    def _one_by_one(
        self, spent: dict[int, int], start: Array | None, reporter: Callable[[int], Report]
    ) -> list[Solved]:
        """`spent` names the problems, with the iterations that each has had."""
        batch, settings, threads = self.batch, self.settings, usable(self.matrix.threads)
        stop_at, most = settings.stop_at, settings.max_iter
        deadline = None if stop_at is None else time.monotonic() + stop_at - time.time()
        # Pairs that run side by side share the room, and a dense backend's memory is for one.
        side_by_side = 1 if settings.backend.is_dense else min(threads, len(spent))

        def solve_one(k: int) -> Solved:
            left = None if most is None else max(most - spent[k], 0)
            own = None if start is None else start[batch.span(k)]
            options = Options(settings.tol, left, deadline, own, reporter(k))
            small = len(batch.rows_of(k)) < BLAS_THREADS_FROM
            with serial_blas() if small or threads == 1 else nullcontext():
                return self._solve(k, options, settings.room / side_by_side)

        if side_by_side == 1:
            return list(map(solve_one, spent))
        return spread(solve_one, spent, side_by_side)

    def _most_iterations(self) -> int | None:
        stop_at = self.settings.stop_at
        return self.settings.max_iter if stop_at is None or time.time() < stop_at else 0

    def first_point(self) -> Array | None:
        """The warm start, or None if it could bias the result."""
        start, batch, settings = self.start, self.batch, self.settings
        if start is None or (settings.max_iter is not None and not start.resumes):
            return None
        # With bounds this tight, most feasible points are within tol.
        reach = batch.reduce(np.maximum, batch.upper).min() * self.matrix.gram.magnitude
        return None if reach < 100 * settings.tol else start.carried_over(batch)

    def _solve(self, k: int, options: Options, room: float) -> Solved:
        memo, repaired, backend = self.memo, self.repaired(k), self.settings.backend
        readers = Readers.DENSE_SOLVER if self.plan.dense else Readers.ONE_SOLVER
        gram = repaired.gram
        if not backend.reads_factor(gram, int(self.batch.sizes[k])):
            gram = place(gram, readers, room)
        problem = self.batch.problem(k, gram, repaired.convex, self.settings.tol)
        duplicates = memo.once(("duplicates", k), partial(self._duplicates, k, repaired, problem))
        posed = duplicates.merge(problem, gram) if duplicates else problem
        if memo.keeps_matrices:
            posed.Q.products = memo.once(("products", k), Products)
        # Among local optima, the start decides which one is found.
        resumes = self.start is not None and self.start.resumes
        start = options.start if resumes or problem.convex is not False else None
        if start is not None:
            start = rebalance(posed, duplicates.gather(start) if duplicates else start)
        options = replace(options, tol=problem.tol, start=start)
        try:
            answer = route(posed, repaired.definite, backend, options)
        except UnsolvableError:
            if self.margin_may_vanish and self.batch.per_margin:
                return _zero_function(problem, backend.name)
            raise
        options.progress(answer.steps, answer.certificate.kkt_gap)
        if duplicates:
            alpha = duplicates.share_out(answer.alpha, problem.upper)
            sums, ridges = answer.sums[duplicates.merged], np.zeros(len(alpha))
            answer = replace(answer, alpha=alpha, sums=sums, ridges=ridges)
        return _unrepaired(self.batch.part(slice(k, k + 1)), problem, repaired, answer)

    def _duplicates(self, k: int, repaired: Repaired, problem: Problem) -> Duplicates | None:
        rows = self.batch.rows_of(k)
        if repaired.rank is not None or len(rows) < FEWEST_ROWS:
            return None
        if self.settings.backend.reads_factor(problem.Q.gram, len(problem.p)):
            return None  # Sorting the rows would take about as long as solving.
        return Duplicates.find(problem, self.matrix.copies[rows])


def _unrepaired(one: Batch, problem: Problem, repaired: Repaired, answer: Solved) -> Solved:
    """The answer to a batch of one, in terms of the kernel's own values."""
    beta = one.by_row(problem.signs * answer.alpha)
    if isinstance(repaired.gram, ShiftedGram):
        answer = replace(answer, ridges=one.by_variable(repaired.gram.shift * beta))
        if not one.balanced:
            # The one-class boundary passes through rows as prediction sees them, unshifted.
            unshifted = gradient_at(problem, answer) - problem.signs * answer.ridges
            found = measure(problem, answer.alpha, unshifted)
            answer = replace(answer, highest=found.highest, multipliers=found.multipliers)
    coefficients, addition = repaired.expand(beta)
    answer = replace(answer, coefficients=coefficients, additions=np.array([addition], float))
    return answer.after(report=repaired.report, rank=repaired.rank)


def _zero_function(problem: Problem, solver: str) -> Solved:
    """The answer of a nu-SVC with no margin: its weight vector is 0, and so are its values."""
    zeros = np.zeros(len(problem.p))
    answer = judged(problem, zeros, zeros).after(solver=solver)
    return replace(answer, kkt_gap=np.zeros(1), converged=np.ones(1, bool))


def _solve_on_worker(fit: Fit, problems: slice, threads: int) -> Solved:
    batch, start = fit.batch.part(problems), fit.start
    if start and (alpha := start.carried_over(fit.batch)) is not None:
        start = replace(Start.at(alpha[fit.batch.spanned(problems)], batch), resumes=start.resumes)
    else:
        start = None
    matrix = placed_for(fit.matrix.bare(threads), batch, fit.settings)
    return replace(fit, matrix=matrix, batch=batch, start=start, memo=Memo()).solve()

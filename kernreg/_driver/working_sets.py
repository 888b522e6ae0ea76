"""Working sets (Osuna's decomposition), which let a dense backend take a problem of any size.

Each round holds all but a few hundred variables fixed, and the backend solves for those. The core
only chooses them, updates the gradient and certifies.
"""

import math
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, replace

import numpy as np

from kernreg._base.errors import UnsolvableError
from kernreg._base.samples import EPS, Array
from kernreg._base.threads import serial_blas
from kernreg._driver.backend import Backend
from kernreg._driver.judging import gradient_at, judged, refuse_ray
from kernreg._driver.solved import Solved
from kernreg._gram.views import DenseGram
from kernreg._native import core
from kernreg._qp.certificate import Measures, measure, reduced_gradient
from kernreg._qp.feasible import first_point
from kernreg._qp.hessian import Hessian
from kernreg._qp.problem import Problem
from kernreg._qp.solver import Options

Run = Callable[[Problem, Options], Solved]

KEPT = 5 / 8  # The share of a set that may go to the last one's free variables.
GROWTH = 1.5
ELIGIBLE = 0.0  # Every violator may be chosen, however slight.
# The gap should halve within this many rounds, plus this many passes over the support.
ROUNDS, PASSES = 20, 4
MOST_MISSES = 8  # Subproblems that the backend may leave unsolved before the gap next halves.
BLAS_THREADS_FROM = 1000


def solve_by_working_sets(
    backend: Backend, run: Run, largest: int, problem: Problem, options: Options
) -> Solved:
    """`run` solves a subproblem with the backend. Sets may grow to `largest` variables."""
    n, gram, size = len(problem.p), problem.Q.gram, backend.at_once(len(problem.p))
    alpha = (first_point(problem) if options.start is None else options.start).copy()
    gradient, fresh = problem.Q @ alpha + problem.p, True
    pace, n_iter, status, limit = _Pace(size, min(largest, n)), 0, "", None
    chosen = np.empty(0, int)
    while True:
        if not np.isfinite(gradient).all():
            raise UnsolvableError("The kernel's values overflow float64. Scale the data.")
        refuse_ray(problem, alpha, gradient)
        found = measure(problem, alpha, gradient)
        gap = found.gap.item()
        if gap <= options.tol and not fresh:  # Updates gather rounding errors.
            gradient, fresh = problem.Q @ alpha + problem.p, True
            continue
        if gap <= options.tol or (limit := options.limit_reached(n_iter)):
            break
        if pace.size == n and len(chosen) == n:  # The backend has had its say on the whole.
            break
        if stall := pace.judge(problem, alpha, gradient, gap):
            status = f"{stall} ({status})" if pace.misses and status else stall
            break
        options.progress(n_iter, gap)
        chosen = _next_set(problem, alpha, gradient, found, chosen, pace.size, n_iter)
        slope, own = reduced_gradient(problem, gradient, found.multipliers)[chosen], alpha[chosen]
        part = _subproblem(problem, chosen, own, slope, options.tol / 2, backend.is_dense)
        left = None if options.max_iter is None else options.max_iter - n_iter
        report = _reporting(options, n_iter, gap)
        inner = Options(part.tol, left, options.deadline, None, report)
        with serial_blas() if len(chosen) < BLAS_THREADS_FROM else nullcontext():
            if np.isinf(part.upper).any() and part.b.any() and np.ptp(part.A[0]):
                # A backend can tell a hard margin from an unbounded problem only where b is 0.
                # So these rows are first solved alone, which raises if they are not separable.
                run(replace(part, p=problem.p[chosen], b=0 * part.b), inner)
            step = run(part, replace(inner, start=own))
        n_iter, status = n_iter + max(step.steps, 1), step.route.status
        pace.misses += not step.certificate.converged
        move = step.alpha - own
        # An answer that was cut short may be worse than the start.
        if step.certificate.converged or move @ (slope + gradient_at(part, step)) < 0:
            moved = chosen[move != 0]
            weights = problem.Q.scale * problem.Q.signs[moved] * move[move != 0]
            gradient += problem.Q.signs * gram.product(gram.everything, moved, weights)
            alpha[chosen], fresh = step.alpha, False
    return judged(problem, alpha, problem.Q @ alpha).after(
        n_iter,
        solver=backend.name,
        working_sets=(size, pace.size),
        status=str(limit or status),
        limit=limit,
    )


def _reporting(options: Options, n_iter: int, gap: float) -> Callable[[int, float], None]:
    """A subproblem's own gap says nothing of the whole."""
    return lambda more, _: options.progress(n_iter + more, gap)


@dataclass
class _Pace:
    """Watches the KKT gap. Where it is slow to halve, the set grows or the solve ends."""

    size: int
    largest: int
    gap: float = math.inf  # This and the rest date from the last halving or slow stretch.
    objective: float = math.inf
    rounds: int = 0
    misses: int = 0

    def judge(self, problem: Problem, alpha: Array, gradient: Array, gap: float) -> str | None:
        """Count a round, and return the reason to give up, if there is one."""
        self.rounds += 1
        objective = float(np.sum(alpha * (gradient + problem.p))) / 2
        if gap > self.gap / 2:
            if self.misses >= MOST_MISSES:
                return "it left its working sets unsolved"
            if self.rounds <= ROUNDS + PASSES * np.count_nonzero(alpha) / self.size:
                return None
            noise = EPS * (problem.Q.magnitude * np.linalg.norm(alpha) + np.abs(gradient).max())
            level = self.objective - objective <= 1e-12 * abs(objective)
            if gap <= 16 * noise or (level and self.size >= self.largest):
                return "the working sets stalled"
            self.size = max(self.size, min(math.ceil(GROWTH * self.size), self.largest))
        self.gap, self.objective, self.rounds, self.misses = min(gap, self.gap), objective, 0, 0
        return None


def _next_set(
    problem: Problem,
    alpha: Array,
    gradient: Array,
    found: Measures,
    last: Array,
    size: int,
    seed: int,
) -> Array:
    """New violators, chosen as SMO does, and then the last set's free variables, newest first."""
    n = len(alpha)
    if size >= n:
        return np.arange(n)
    signs, above, below = problem.signs, alpha > 0, alpha < problem.upper
    rises, falls = np.where(signs > 0, below, above), np.where(signs > 0, above, below)
    kept = last[(above & below)[last]][: min(int(KEPT * size), size - 2)]
    scores, is_kept, everything = -signs * gradient, np.isin(np.arange(n), kept), np.arange(n)
    groups = [everything[members] for members, _ in problem.groups]
    if not groups:  # The slack variable is in every set, free and with a score of 0.
        scores, groups = np.append(scores, 0.0), [np.arange(n + 1)]
        rises, falls, is_kept = (np.append(marks, True) for marks in (rises, falls, is_kept))
    gaps, room = (found.highest - found.lowest)[0], size - len(kept)
    violated = [groups[k] for k in np.argsort(-gaps) if gaps[k] > 0][: room // 2]
    picks = []
    for own in violated:
        marks = rises[own], falls[own], is_kept[own]
        count = room // len(violated) - 2  # The extreme pair comes on top.
        chosen = core.choose_violators(scores[own], *marks, count, ELIGIBLE, seed % 2**32)
        picks.append(own[chosen & ~is_kept[own]])
    return np.concatenate([*picks, kept])


def _subproblem(
    problem: Problem, chosen: Array, own: Array, slope: Array, tol: float, dense: bool
) -> Problem:
    """The problem in the chosen variables, which are now at `own` with the gradient `slope`."""
    A, whole = problem.A[:, chosen], problem.Q
    if len(A) == 2 and np.ptp(A[0]) == 0:  # Within one class, a second equality repeats the first.
        A = A[:1]
    gram = DenseGram(whole.gram.block(chosen, chosen)) if dense else whole.gram.subset(chosen)
    Q = Hessian(gram, whole.signs[chosen], whole.scale)
    return Problem(Q, slope - Q @ own, problem.upper[chosen], A, A @ own, problem.convex, tol)

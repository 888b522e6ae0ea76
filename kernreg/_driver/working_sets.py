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
from kernreg._driver.judging import Answer, judged, refuse_ray
from kernreg._gram.views import DenseGram
from kernreg._qp.certificate import Measures, measure_one, reduced_gradient
from kernreg._qp.feasible import first_point
from kernreg._qp.hessian import Hessian
from kernreg._qp.problem import Problem
from kernreg._qp.solver import Options

Run = Callable[[Problem, Options], Answer]

KEPT = 5 / 8  # The share of a set that may go to the last one's free variables.
GROWTH = 1.5
# The gap should halve within this many rounds, plus this many passes over the support.
ROUNDS, PASSES = 20, 4
MOST_MISSES = 8  # Subproblems that the backend may leave unsolved before the gap next halves.
BLAS_THREADS_FROM = 1000


def solve_by_working_sets(
    backend: Backend, run: Run, largest: int, problem: Problem, options: Options
) -> Answer:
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
        found = measure_one(problem, alpha, gradient)
        gap = float(found.gap)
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
        chosen = _choose(problem, alpha, gradient, found, chosen, pace.size)
        slope, own = reduced_gradient(problem, gradient, found)[chosen], alpha[chosen]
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
        n_iter, status = n_iter + max(step.n_iter, 1), step.status
        pace.misses += not step.certificate.converged
        move = step.alpha - own
        # An answer that was cut short may be worse than the start.
        if step.certificate.converged or move @ (slope + step.gradient) < 0:
            moved = chosen[move != 0]
            weights = problem.Q.scale * problem.Q.signs[moved] * move[move != 0]
            gradient += problem.Q.signs * gram.product(gram.everything, moved, weights)
            alpha[chosen], fresh = step.alpha, False
    answer = judged(problem, alpha, gradient if fresh else problem.Q @ alpha + problem.p)
    grown = f", grown to {pace.size:,}" if pace.size > size else ""
    route = f", on working sets of {size:,} variables{grown}"
    answer = replace(answer, solver=backend.name, route=route, working_set=pace.size)
    return replace(answer, n_iter=n_iter, status=str(limit or status), limit=limit)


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


def _choose(
    problem: Problem, alpha: Array, gradient: Array, found: Measures, last: Array, size: int
) -> Array:
    """New violators, then the last set's free variables, the newest first."""
    if size >= len(alpha):
        return np.arange(len(alpha))
    signs, above, below = problem.signs, alpha > 0, alpha < problem.upper
    rises, falls = np.where(signs > 0, below, above), np.where(signs > 0, above, below)
    kept = last[(above & below)[last]][: min(int(KEPT * size), size - 2)]
    room, score = size - len(kept), -signs * gradient
    groups = zip(problem.groups or [(slice(None), 0.0)], found.highest, found.lowest, strict=True)
    violated = [(members, high, low) for (members, _), high, low in groups if high > low]
    violated.sort(key=lambda group: group[2] - group[1])
    violated = violated[: room // 2]
    new = np.ones(len(alpha), bool)
    new[kept] = False
    picks = []
    for members, high, low in violated:
        members, middle = np.arange(len(alpha))[members], (high + low) / 2 if problem.groups else 0
        for movable, excess in ((rises, score - middle), (falls, middle - score)):
            candidates = members[(movable & new)[members]]
            picks.append(candidates[_spread(excess[candidates], room // (2 * len(violated)))])
            new[picks[-1]] = False
    return np.concatenate([*picks, kept])


def _spread(excess: Array, count: int) -> Array:
    """The worst violator, and others from all ranks: the very worst tend to be neighbours."""
    count = min(count, len(excess))
    pool = max(int(np.count_nonzero(excess > 0)), count)
    if not count:
        return np.empty(0, int)
    worst = np.argpartition(-excess, pool - 1)[:pool]
    return worst[np.argsort(-excess[worst])][np.arange(count) * pool // count]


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

"""Which backend gets a problem, and what it takes to see the problem through."""

import math
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.linalg import lapack

from kernreg._base.errors import SolverError, UnsolvableError
from kernreg._base.memory import available_memory
from kernreg._base.samples import EPS
from kernreg._driver.backend import DENSE_BYTES_PER_ENTRY, Backend, require_room
from kernreg._driver.concave import solve_by_convex_steps
from kernreg._driver.judging import resumed, solve
from kernreg._driver.route import HandOver
from kernreg._driver.solved import Solved
from kernreg._driver.working_sets import Run, solve_by_working_sets
from kernreg._qp.problem import Problem
from kernreg._qp.solver import Limit, Options, get_solver

HAND_OVER_VARIABLES = 4000
TIGHTENINGS = 8
LONG_WORK = 3e7  # Steps times variables.


def route(problem: Problem, definite: bool, backend: Backend, options: Options) -> Solved:
    """`definite` says whether the matrix is PSD as it stands, to float64's precision."""
    n, gram = len(problem.p), problem.Q.gram
    if backend.solver.capabilities.needs_factor and gram.factored() is None:
        backend = replace(backend, lacks_factor=True)
    if not backend.automatic:
        by_convex_steps = backend.solver.capabilities.convex_only and problem.convex is False
        answer = _solve_to_tolerance(problem, definite, backend, options)
        return answer.after(whole_matrix=backend.forms_matrix(n), convex_steps=by_convex_steps)
    # SMO tells a hard margin from an unbounded problem sooner.
    if not (backend.reads_factor(gram, n) and np.isfinite(problem.upper).all()):
        return _from_smo(problem, definite, backend, options)
    first = _solve_to_tolerance(problem, definite, Backend(get_solver("linear"), "linear"), options)
    if first.certificate.converged or first.route.limit:
        return first.after(hand_over=HandOver.LINEAR)
    later = _from_smo(problem, definite, backend, resumed(options, first))
    return later.after(first.steps + later.steps, linear_left=first.certificate.kkt_gap)


def _from_smo(problem: Problem, definite: bool, backend: Backend, options: Options) -> Solved:
    """SMO, and then cvxopt if SMO crawls on a problem that is small enough."""
    n = len(problem.p)
    # About the pair steps that an interior-point solve is worth.
    budget = 300_000 + n**3 // 4000
    limited = options.max_iter is not None and options.max_iter <= budget
    may_hand_over = n <= HAND_OVER_VARIABLES and problem.convex is not False and not limited
    first = replace(options, max_iter=budget) if may_hand_over else options
    answer = _solve_to_tolerance(problem, definite, backend, first)
    if answer.certificate.converged:
        return answer.after(hand_over=HandOver.NOT_NEEDED)
    if not may_hand_over or answer.route.limit is Limit.TIME:
        return answer.after(hand_over=HandOver.NOT_POSSIBLE)
    return _hand_over(problem, definite, answer, options)


def _hand_over(problem: Problem, definite: bool, by_smo: Solved, options: Options) -> Solved:
    """Solve afresh with cvxopt, and keep the better answer."""
    reached = by_smo.certificate.kkt_gap, by_smo.steps
    if by_smo.route.limit is Limit.MAX_ITER:  # The limit was ours, not the user's.
        by_smo = by_smo.after(status="crawling", limit=None)
    try:
        interior = Backend(get_solver("cvxopt"), "cvxopt", working_set=None)
        answer = _solve_to_tolerance(problem, definite, interior, replace(options, start=None))
    except UnsolvableError:
        raise
    except (SolverError, ImportError) as error:
        return by_smo.after(hand_over=HandOver.FAILED, smo_reached=reached, failure=str(error))
    if answer.certificate.converged:
        return answer.after(hand_over=HandOver.CONVERGED, smo_reached=reached)
    if answer.certificate.objective > by_smo.certificate.objective:
        return answer.after(hand_over=HandOver.IMPROVED, smo_reached=reached)
    return by_smo.after(hand_over=HandOver.NO_BETTER, smo_reached=reached)


def _solve_to_tolerance(
    problem: Problem, definite: bool, backend: Backend, options: Options
) -> Solved:
    run = _method(problem, definite, backend)
    answer = run(problem, options)
    if not problem.per_margin:
        return answer
    # The gap to reach is tol * rho, and rho is known only from a solution.
    for _ in range(TIGHTENINGS):
        rho, gap = answer.margins.item(), answer.gap.item()
        noise = 1e-12 * problem.Q.magnitude * float(np.linalg.norm(answer.alpha))
        ended = answer.route.limit or answer.certificate.converged or gap > options.tol
        if ended or max(rho, gap) <= noise or _has_no_margin(problem, answer):
            break
        options = replace(options, tol=problem.tol * max(rho, gap) / 2)
        later = run(problem, resumed(options, answer))
        answer = later.after(answer.steps + later.steps)
    rho, gap = answer.margins.item(), answer.gap.item()
    if not answer.route.limit and rho <= max(noise, gap):
        raise UnsolvableError(
            f"At this nu the margin rho is {rho:.3g}, too near 0 to divide by: the classes "
            "overlap by more than nu allows. Raise nu, or use a more flexible kernel."
        )
    return answer


def _has_no_margin(problem: Problem, answer: Solved) -> bool:
    """Whether to give up on a nu-SVC whose margin rho and KKT gap are both tiny, after long work.

    Tiny means below about 3e-8 of the scores' size. Further digits would take most of the time.
    """
    varies = problem.Q.scale * float(np.ptp(problem.Q.gram.probe[1]))
    digits = 3e-8 * varies * float(np.linalg.norm(answer.alpha))
    crawled = answer.steps * len(problem.p) > LONG_WORK
    return crawled and answer.margins.item() <= answer.gap.item() <= digits


def _method(problem: Problem, definite: bool, backend: Backend) -> Run:
    """By working sets, by convex steps, or in one call."""
    n = len(problem.p)
    if backend.at_once(n) < n:
        most = n
        if backend.is_dense:
            most = math.isqrt(available_memory() // (2 * DENSE_BYTES_PER_ENTRY))
        whole = partial(_solve_part, definite, replace(backend, working_set=None))
        return partial(solve_by_working_sets, backend, whole, most)
    if backend.reads_factor(problem.Q.gram, n):  # A factor proves the matrix PSD.
        return partial(solve, backend)
    if backend.solver.capabilities.convex_only and (not definite or _nearly_constant(problem)):
        require_room(backend, n)
        return partial(solve_by_convex_steps, backend)
    return partial(solve, backend)


def _solve_part(definite: bool, backend: Backend, part: Problem, options: Options) -> Solved:
    if definite and part.convex is None:  # Only a sample of the rows was checked.
        Q = part.Q.dense()
        Q.flat[:: len(Q) + 1] += 4 * EPS * np.abs(Q.diagonal()).sum()
        definite = not lapack.dpotrf(Q)[1]
    return _method(part, definite, backend)(part, options)


def _nearly_constant(problem: Problem) -> bool:
    """Such a matrix, from data far from the origin, is far better conditioned once centred."""
    gram = problem.Q.gram
    return bool(np.ptp(gram.probe[1]) < 1e-3 * gram.magnitude)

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
from kernreg._driver.judging import Answer, resumed, solve
from kernreg._driver.working_sets import Run, solve_by_working_sets
from kernreg._qp.problem import Problem
from kernreg._qp.solver import Limit, Options, get_solver

HAND_OVER_VARIABLES = 4000
TIGHTENINGS = 8
LONG_WORK = 3e7  # Steps times variables.


def route(problem: Problem, definite: bool, backend: Backend, options: Options) -> Answer:
    """`definite` says whether the matrix is PSD as it stands, to float64's precision."""
    n = len(problem.p)
    if not backend.automatic:
        answer = _see_through(problem, definite, backend, options)
        how = ", on the whole problem" if backend.forms_matrix(n) else answer.route
        if backend.solver.capabilities.convex_only and problem.convex is False:
            how += ", through the convex-concave procedure"
        return replace(answer, route=backend.route + how)
    # About the pair steps that an interior-point solve is worth.
    budget = 300_000 + n**3 // 4000
    limited = options.max_iter is not None and options.max_iter <= budget
    may_hand_over = n <= HAND_OVER_VARIABLES and problem.convex is not False and not limited
    first = replace(options, max_iter=budget) if may_hand_over else options
    answer = _see_through(problem, definite, backend, first)
    if not may_hand_over or answer.certificate.converged or answer.limit is Limit.TIME:
        stuck = "auto starts with smo, and could not hand over"
        how = backend.route if answer.certificate.converged else stuck
        return replace(answer, route=how + answer.route)
    crawled = (
        f"smo crawled on an ill-conditioned problem (KKT gap {answer.certificate.kkt_gap:.3g} "
        f"after {answer.n_iter:,} steps), so auto handed over to cvxopt"
    )
    try:
        interior = Backend(get_solver("cvxopt"), "cvxopt", working_set=None)
        second = _see_through(problem, definite, interior, replace(options, start=None))
    except UnsolvableError:
        raise
    except (SolverError, ImportError) as error:
        failure = f"which failed ({error})"
    else:
        if second.certificate.converged:
            return replace(second, route=crawled)
        failure = "which did not converge either"
        if second.certificate.objective > answer.certificate.objective:
            return replace(second, route=f"{crawled}, {failure}")
    if answer.limit is Limit.MAX_ITER:  # The limit was ours, not the user's.
        answer = replace(answer, status="crawling", limit=None)
    return replace(answer, route=f"{crawled}, {failure}; smo's answer was kept")


def _see_through(problem: Problem, definite: bool, backend: Backend, options: Options) -> Answer:
    run = _method(problem, definite, backend)
    answer = run(problem, options)
    if not problem.per_margin:
        return answer
    # The gap to reach is tol * rho, and rho is known only from a solution.
    for _ in range(TIGHTENINGS):
        rho, gap = float(answer.measures.margin), float(answer.measures.gap)
        noise = 1e-12 * problem.Q.magnitude * float(np.linalg.norm(answer.alpha))
        ended = answer.limit or answer.certificate.converged or gap > options.tol
        if ended or max(rho, gap) <= noise or _has_no_margin(problem, answer):
            break
        options = replace(options, tol=problem.tol * max(rho, gap) / 2)
        later = run(problem, resumed(options, answer))
        answer = replace(later, n_iter=answer.n_iter + later.n_iter)
    rho, gap = float(answer.measures.margin), float(answer.measures.gap)
    if not answer.limit and rho <= max(noise, gap):
        raise UnsolvableError(
            f"At this nu the margin rho is {rho:.3g}, too near 0 to divide by: the classes "
            "overlap by more than nu allows. Raise nu, or use a more flexible kernel."
        )
    return answer


def _has_no_margin(problem: Problem, answer: Answer) -> bool:
    """Whether long work has shown no margin in half of float64's digits. The rest costs most."""
    varies = problem.Q.scale * float(np.ptp(problem.Q.gram.probe[1]))
    digits = 3e-8 * varies * float(np.linalg.norm(answer.alpha))
    crawled = answer.n_iter * len(problem.p) > LONG_WORK
    return crawled and bool(answer.measures.margin <= answer.measures.gap <= digits)


def _method(problem: Problem, definite: bool, backend: Backend) -> Run:
    """By working sets, by convex steps, or in one call."""
    n = len(problem.p)
    if backend.at_once(n) < n:
        most = n
        if backend.is_dense:
            most = math.isqrt(available_memory() // (2 * DENSE_BYTES_PER_ENTRY))
        whole = partial(_solve_part, definite, replace(backend, working_set=None))
        return partial(solve_by_working_sets, backend, whole, most)
    if backend.solver.capabilities.convex_only and (not definite or _nearly_constant(problem)):
        require_room(backend, n)
        return partial(solve_by_convex_steps, backend)
    return partial(solve, backend)


def _solve_part(definite: bool, backend: Backend, part: Problem, options: Options) -> Answer:
    if definite and part.convex is None:  # Only a sample of the rows was checked.
        Q = part.Q.dense()
        Q.flat[:: len(Q) + 1] += 4 * EPS * np.abs(Q.diagonal()).sum()
        definite = not lapack.dpotrf(Q)[1]
    return _method(part, definite, backend)(part, options)


def _nearly_constant(problem: Problem) -> bool:
    """Such a matrix, from data far from the origin, is far better conditioned once centred."""
    gram = problem.Q.gram
    return bool(np.ptp(gram.probe[1]) < 1e-3 * gram.magnitude)

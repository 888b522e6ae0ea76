"""Which backend gets a problem, and what it takes to see the problem through."""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import numpy as np
from scipy.linalg import lapack

from kernreg._base.errors import InputError, KernregError, SolverError, UnsolvableError
from kernreg._base.memory import available_memory
from kernreg._base.samples import EPS
from kernreg._driver.concave import solve_by_convex_steps
from kernreg._driver.judging import Answer, after, resumed, solve
from kernreg._driver.working_sets import first_size, solve_by_working_sets
from kernreg._plugins import registry
from kernreg._qp.certificate import kkt_gap, margin
from kernreg._qp.problem import Problem
from kernreg._qp.solver import Limit, Options, Solver, get_solver

# The matrix, its check, the backend's copies and its factorisation.
DENSE_BYTES_PER_ENTRY = 80
HAND_OVER_VARIABLES = 4000
TIGHTENINGS = 8
LONG_WORK = 3e7  # Steps times variables.


@dataclass(frozen=True)
class Backend:
    solver: Solver
    name: str
    automatic: bool = False
    working_set: int | Literal["auto"] | None = "auto"

    def at_once(self, variables: int) -> int:
        """How many of a problem's variables it is handed at first."""
        return first_size(self.working_set, variables, self.solver.capabilities.needs_dense)

    def forms_matrix(self, variables: int) -> bool:
        return self.solver.capabilities.needs_dense and self.at_once(variables) == variables


def choose_backend(solver: object, shrinking: bool) -> Backend:
    if isinstance(solver, Solver):
        unregistered = getattr(solver, "name", type(solver).__name__)
        return Backend(solver, registry.name_of("solver", type(solver)) or str(unregistered))
    if not isinstance(solver, str):
        raise InputError(f'solver must be "auto", a name or a Solver instance, not {solver!r}.')
    if solver in ("auto", "smo"):
        return Backend(get_solver("smo", shrinking=shrinking), "smo", solver == "auto")
    return Backend(get_solver(solver), solver)


def require_room(backend: Backend, variables: int, dense: bool = False) -> None:
    """Refuse a dense matrix that would not fit, before any memory is taken."""
    needed = DENSE_BYTES_PER_ENTRY * variables**2
    if needed < 2**28 or not (dense or backend.solver.capabilities.needs_dense):
        return
    available = available_memory()
    if needed > available:
        raise UnsolvableError(
            f"The solver {backend.name!r} needs a dense {variables:,} x {variables:,} matrix: "
            f"about {needed / 1e9:,.0f} GB with its workspace, and {available / 1e9:,.0f} GB of "
            f"memory is available. These need no such matrix: {', '.join(_matrix_free())}. Nor "
            'does any solver with working_set="auto".',
            way_out={"working_set": "auto"},
        )


def _matrix_free() -> list[str]:
    names = []
    for name in registry.list_solvers():
        try:
            if not registry.find("solver", name).capabilities.needs_dense:
                names.append(repr(name))
        except KernregError:
            continue
    return names


def described(backend: Backend) -> str:
    """The route of a problem that the backend solved at the first go."""
    if backend.automatic:
        return "auto starts with smo, and had no reason to hand over"
    return f"{backend.name} was asked for"


def route(problem: Problem, definite: bool, backend: Backend, options: Options) -> Answer:
    """`definite` says whether the matrix is PSD as it stands, to float64's precision."""
    n = len(problem.p)
    if not backend.automatic:
        answer = _see_through(problem, definite, backend, options)
        stepwise = backend.solver.capabilities.convex_only and problem.convex is False
        whole = ", on the whole problem" if backend.forms_matrix(n) else ""
        how = (answer.route or whole) + (
            ", through the convex-concave procedure" if stepwise else ""
        )
        return replace(answer, route=f"{backend.name} was asked for{how}")
    # About the pair steps that an interior-point solve is worth.
    budget = 300_000 + n**3 // 4000
    limited = options.max_iter is not None and options.max_iter <= budget
    may_hand_over = n <= HAND_OVER_VARIABLES and problem.convex is not False and not limited
    first = replace(options, max_iter=budget) if may_hand_over else options
    answer = _see_through(problem, definite, backend, first)
    if not may_hand_over or answer.certificate.converged or answer.limit is Limit.TIME:
        why = "had no reason to" if answer.certificate.converged else "could not"
        return replace(answer, route=f"auto starts with smo, and {why} hand over{answer.route}")
    crawled = (
        f"smo crawled on an ill-conditioned problem (KKT gap {answer.certificate.kkt_gap:.3g} "
        f"after {answer.n_iter:,} steps), so auto handed over to cvxopt"
    )
    try:
        interior = Backend(get_solver("cvxopt"), "cvxopt", working_set=None)
        second = _see_through(problem, definite, interior, replace(options, start=None))
    except (SolverError, ImportError) as error:
        if isinstance(error, UnsolvableError):
            raise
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
    def run(options: Options) -> Answer:
        n = len(problem.p)
        if (size := backend.at_once(n)) == n:
            return _solve_at_once(definite, backend, problem, options)
        dense = backend.solver.capabilities.needs_dense
        largest = math.isqrt(available_memory() // (2 * DENSE_BYTES_PER_ENTRY)) if dense else n
        solve_part = partial(_solve_part, definite, backend)
        answer = solve_by_working_sets(problem, options, solve_part, size, largest, dense)
        return replace(answer, solver=backend.name)

    answer = run(options)
    if not problem.per_margin:
        return answer
    # The gap to reach is tol * rho, and rho is known only from a solution.
    for _ in range(TIGHTENINGS):
        rho, gap = margin(answer.levels), kkt_gap(answer.levels)
        noise = 1e-12 * problem.Q.magnitude * float(np.linalg.norm(answer.alpha))
        if answer.limit or max(rho, gap) <= noise:
            break
        if answer.certificate.converged or gap > options.tol or _has_no_margin(problem, answer):
            break
        options = replace(options, tol=problem.tol * max(rho, gap) / 2)
        answer = after(answer, run(resumed(options, answer)))
    rho, gap = margin(answer.levels), kkt_gap(answer.levels)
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
    return crawled and margin(answer.levels) <= kkt_gap(answer.levels) <= digits


def _solve_at_once(definite: bool, backend: Backend, problem: Problem, options: Options) -> Answer:
    if backend.solver.capabilities.convex_only and (not definite or _nearly_constant(problem)):
        require_room(backend, len(problem.p), dense=True)
        return solve_by_convex_steps(problem, backend.solver, backend.name, options)
    return solve(problem, backend.solver, backend.name, options)


def _solve_part(definite: bool, backend: Backend, part: Problem, options: Options) -> Answer:
    if definite and part.convex is None:  # Only a sample of the rows was checked.
        Q = part.Q.dense()
        Q.flat[:: len(Q) + 1] += 4 * EPS * np.abs(Q.diagonal()).sum()
        definite = not lapack.dpotrf(Q)[1]
    return _solve_at_once(definite, backend, part, options)


def _nearly_constant(problem: Problem) -> bool:
    """Such a matrix, from data far from the origin, is far better conditioned once centred."""
    gram = problem.Q.gram
    return bool(np.ptp(gram.probe[1]) < 1e-3 * gram.magnitude)

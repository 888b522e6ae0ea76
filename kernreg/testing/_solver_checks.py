"""The contract of a solver, one check at a time."""

import time
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from kernreg._base.errors import InputError, SolverError
from kernreg._base.samples import Array
from kernreg._driver.backend import Backend, choose_backend
from kernreg._driver.judging import solve
from kernreg._driver.solved import Solved
from kernreg._qp.feasible import first_point
from kernreg._qp.problem import Problem
from kernreg._qp.solver import Options, Solution, Solver
from kernreg.testing import _known_problems
from kernreg.testing._batch_checks import solve_batch
from kernreg.testing._faults import Fault, copies, reporting
from kernreg.testing._known_problems import TOL, Case, violation


class _Watched(Solver):
    """Sits between the core and a solver, to see an answer before the core has cleaned it up."""

    def __init__(self, solver: Solver) -> None:
        self.solver = solver
        vars(self)["capabilities"] = solver.capabilities
        self.formed_matrix = self.stopped_early = False
        self.violation: str | None = None

    def solve(self, problem: Problem, options: Options) -> Solution:
        posed, dense = replace(problem), problem.Q.dense  # The solver may write to its arrays.

        def noting() -> Array:
            self.formed_matrix = True
            return dense()

        vars(problem.Q)["dense"] = noting
        solution = self.solver.solve(problem, options)
        if isinstance(solution, Solution) and np.size(solution.alpha) == len(posed.p):
            self.stopped_early = solution.stopped_early
            limited = options.max_iter is not None or options.deadline is not None
            if not (limited and self.stopped_early):
                self.violation = violation(posed, np.ravel(np.asarray(solution.alpha, float)))
        return solution


def _run(backend: Backend, case: Case, **options: Any) -> tuple[Solved, _Watched]:
    watched, failure = _Watched(backend.solver), None
    try:
        answer = solve(replace(backend, solver=watched), case.problem, Options(TOL, **options))
    except SolverError as error:
        failure = error
    if watched.violation:
        raise Fault(f"on {case.description}, {watched.violation}")
    if failure:
        raise Fault(f"on {case.description}, which has a solution: {failure}") from failure
    return answer, watched


def _require_optimal(backend: Backend, case: Case, **options: Any) -> Solved:
    answer, watched = _run(backend, case, **options)
    problem, found = case.problem, answer.certificate
    best = -float(case.optimum @ (problem.Q @ case.optimum / 2 + problem.p))
    # What a KKT gap of TOL allows.
    close = abs(found.objective - best) <= TOL * (case.optimum.sum() + answer.alpha.sum())
    if found.converged and (close or not problem.convex):
        return answer
    fault = f"it gave up ({answer.route.status!r})" if watched.stopped_early else "it is sloppy"
    raise Fault(
        f"on {case.description}, {fault}: the KKT gap is {found.kkt_gap:.3g} for tol={TOL:g}, and "
        f"the objective {found.objective:.9g} for an optimum of {best:.9g}. Go on until "
        "problem.certify(alpha).converged; problem.polish(alpha) sharpens a near answer."
    )


def _solves(cases: Callable[[], Iterable[Case]], backend: Backend) -> None:
    for case in cases():
        _require_optimal(backend, case)


def limits(backend: Backend) -> None:
    """A solver may ignore limits. One that heeds them must say so."""
    for limit in ({"max_iter": 1}, {"deadline": time.monotonic()}):
        answer, watched = _run(backend, _known_problems.ordinary(), **limit)
        if not (answer.certificate.converged or watched.stopped_early):
            raise Fault(
                f"under options.{next(iter(limit))} it stops short of the optimum without saying "
                "so. Return Solution(alpha, stopped_early=True)."
            )


def needs_dense(backend: Backend) -> None:
    if backend.solver.capabilities.needs_dense:
        return
    if _run(backend, _known_problems.ordinary())[1].formed_matrix:
        raise Fault(
            "it declares needs_dense=False but calls Q.dense(). Use Q.block(), Q.diagonal() and "
            "Q @ vector, or drop the claim."
        )


def convex_only(backend: Backend) -> None:
    if backend.solver.capabilities.convex_only:
        return
    try:
        _require_optimal(backend, _known_problems.indefinite())
    except Fault as fault:
        raise Fault(f"it declares convex_only=False, but {fault}") from fault.__cause__


def warm_start(backend: Backend) -> None:
    if not backend.solver.capabilities.warm_start:
        return
    case = _known_problems.ordinary()
    far, near = (
        _require_optimal(backend, case, start=start)
        for start in (first_point(case.problem), case.optimum)
    )
    if far.n_iter == near.n_iter and np.array_equal(far.alpha, near.alpha):
        raise Fault(
            "it declares warm_start=True, but options.start changes neither its answer nor "
            "n_iter. Begin from options.start and count iterations, or drop the claim."
        )


def needs_factor(backend: Backend) -> None:
    """The other checks' matrices get a dense factor from the core. These come with their own."""
    if backend.solver.capabilities.needs_factor:
        _solves(_known_problems.factored, backend)


def clone_and_pickle(backend: Backend) -> None:
    # Solve first, since whatever that leaves on the solver must pickle too.
    _require_optimal(backend, _known_problems.ordinary())
    for _, copied in copies(backend.solver):
        _require_optimal(replace(backend, solver=copied), _known_problems.ordinary())


_FAMILIES = (
    _known_problems.known_answers,
    _known_problems.formulations,
    _known_problems.degenerate,
    _known_problems.badly_scaled,
)
CHECKS: dict[str, Callable[[Backend], None]] = {
    **{cases.__name__: partial(_solves, cases) for cases in _FAMILIES},
    **{
        check.__name__: check
        for check in (
            limits,
            needs_dense,
            convex_only,
            warm_start,
            needs_factor,
            solve_batch,
            clone_and_pickle,
        )
    },
}


def run_checks(names: list[str], solver: str | Solver) -> None:
    __tracebackhide__ = True
    if solver == "auto":
        raise InputError('"auto" chooses among backends. Check one of them, by its name.')
    backend = choose_backend(solver, shrinking=True)
    for name in names:
        with reporting(f"The solver {backend.name!r}", name):
            CHECKS[name](backend)


def check_solver(solver: str | Solver) -> None:
    """Raise `AssertionError`, saying what to mend, unless the solver keeps its contract.

    It gets small problems with known answers, rescaled as in a fit, at `tol=1e-6`. Feasibility is
    judged on its own answer, before the core cleans that up. A solver with a `batch_limit` also
    gets batches of them through `solve_batch`.

    Parameters
    ----------
    solver : str or Solver
        A registered name, or an instance.

    Raises
    ------
    AssertionError
        At the first check that fails. It names the check and the problem.

    Examples
    --------
    >>> import kernreg
    >>> kernreg.testing.check_solver("osqp")
    """
    __tracebackhide__ = True
    run_checks(list(CHECKS), solver)

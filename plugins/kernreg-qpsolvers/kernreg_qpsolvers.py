"""The solvers of qpsolvers as backends for kernreg."""

import math
import signal
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from scipy import sparse

import kernreg

TAKEN = ("clarabel", "cvxopt", "osqp")  # These have adapters of their own.
# The module that each solver needs, where it has another name.
MODULES = {
    "copt": "coptpy",
    "gurobi": "gurobipy",
    "highs": "highspy",
    "hpipm": "hpipm_python",
    "jaxopt_osqp": "jaxopt",
    "proxqp": "proxsuite",
    "qpswift": "qpSWIFT",
    "sip": "sip_qp_python",
}
# The names of a solver's accuracies, and of its limits on iterations and on seconds.
NAMES = {
    "daqp": ("primal_tol", "iter_limit", None),
    "highs": ("dual_feasibility_tolerance", "qp_iteration_limit", "time_limit"),
    "piqp": ("eps_abs eps_rel eps_duality_gap_abs eps_duality_gap_rel", "max_iter", None),
    "proxqp": ("eps_abs", "max_iter", None),
    "scs": ("eps_abs eps_rel", "max_iters", "time_limit_secs"),
}
# Iterations for one attempt: a fixed number, and more for each variable. HiGHS has no limit of its
# own and can cycle, and each of ProxQP's 10,000 is a whole inner solve.
PATIENCE = {"daqp": (1000, 20), "highs": (1000, 20), "piqp": (250, 0), "proxqp": (50, 0)}
# An accuracy and a ridge, as a share of the largest entry, for solvers that need Q definite.
ATTEMPTS = ((1e-6, 0.0), (1e-10, 0.0), (1e-10, 1e-9), (1e-10, 1e-6))
SCS_INTERRUPTED = -5


@dataclass
class QPSolver(kernreg.Solver):
    """One solver of qpsolvers, tightened until the polished answer meets `tol`.

    Its iterations, for `n_iter_` and `max_iter`, are calls of the solver.

    Parameters
    ----------
    settings : dict, optional
        Passed on to the solver, under its own names. They override the adapter's.

    Examples
    --------
    >>> import kernreg
    >>> solver = kernreg.get_solver("piqp", settings={"preconditioner_iter": 0})
    >>> kernreg.SVC(solver=solver).fit([[0.0], [1.0]], [0, 1]).certificate_.converged
    True
    """

    settings: dict[str, Any] | None = None

    name: ClassVar[str]

    def solve(self, problem: kernreg.Problem, options: kernreg.Options) -> kernreg.Solution:
        Q, n_iter = problem.Q.dense(), 0
        best, most = problem.first_point(), -math.inf
        for accuracy, ridge in ATTEMPTS:
            if options.limit_reached(n_iter):
                break
            options.progress(n_iter, math.nan)  # qpsolvers shows no point until a solver ends.
            P = Q + ridge * problem.Q.magnitude * np.eye(len(Q)) if ridge else Q
            x, y = self._attempt(P, problem, self._settings(len(Q), accuracy, options))
            n_iter += 1
            if x is None or np.shape(x) != problem.p.shape or not np.isfinite(x).all():
                continue
            alpha = problem.polish(x, y if np.shape(y) == problem.b.shape else None)
            certificate = problem.certify(alpha, options.tol)
            options.progress(n_iter, certificate.kkt_gap)
            if certificate.converged:
                return kernreg.Solution(alpha, n_iter, status="solved")
            if certificate.objective > most:
                best, most = alpha, certificate.objective
        if most == -math.inf and not options.limit_reached(n_iter):
            raise kernreg.SolverError(f"The solver {self.name!r} found no solution. Try another.")
        return kernreg.Solution(best, n_iter, stopped_early=True, status="inaccurate")

    def _attempt(self, P: Any, problem: kernreg.Problem, settings: dict[str, Any]) -> Any:
        """The solver's point and multipliers, each None if it has none."""
        import qpsolvers  # Here, because it loads every solver that it finds.

        form = np.asarray if self.name in qpsolvers.dense_solvers else sparse.csc_matrix
        box = {"lb": np.zeros(len(P)), "ub": problem.upper}
        posed = qpsolvers.Problem(form(P), problem.p, A=form(problem.A), b=problem.b, **box)
        try:
            result = qpsolvers.solve_problem(posed, self.name, **settings)
        except qpsolvers.ProblemError:  # P is singular.
            return None, None
        if self.name == "scs" and result.extras["status_val"] == SCS_INTERRUPTED:
            signal.raise_signal(signal.SIGINT)  # SCS caught it.
        return result.x, result.y if result.found else None

    def _settings(self, n: int, accuracy: float, options: kernreg.Options) -> dict[str, Any]:
        accuracies, iterations, seconds = NAMES.get(self.name, ("", None, None))
        settings: dict[str, Any] = dict.fromkeys(accuracies.split(), accuracy)
        if self.name in PATIENCE:
            fixed, each = PATIENCE[self.name]
            settings[iterations] = fixed + each * n
        if seconds and options.deadline is not None:
            settings[seconds] = max(options.deadline - time.monotonic(), 1e-3)
        return settings | (self.settings or {})


@cache
def _installed() -> dict[str, type[QPSolver]]:
    """A class for each solver that qpsolvers will find. Nothing is imported to learn that."""
    spec = find_spec("qpsolvers")
    if spec is None or spec.origin is None:
        raise ModuleNotFoundError("No module named 'qpsolvers'", name="qpsolvers")
    adapters = Path(spec.origin).parent.glob("solvers/[!_]*_.py")
    return {
        name: type(name, (QPSolver,), {"name": name, "__doc__": QPSolver.__doc__})
        for name in sorted(path.stem.removesuffix("_") for path in adapters)
        if name not in TAKEN and find_spec(MODULES.get(name, name))
    }


@kernreg.hookimpl
def register_solvers(register: Callable[[str, type], None]) -> None:
    for name, cls in _installed().items():
        register(name, cls)

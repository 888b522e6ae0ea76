"""OSQP, an operator-splitting method."""

import ctypes
import os
import signal
import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from scipy import sparse

from kernreg._base.errors import UnsolvableError
from kernreg._qp.problem import Problem
from kernreg._qp.solver import Capabilities, Options, Solution, Solver

# OSQP swaps the SIGINT handler while it solves; overlapping solves would never restore it.
_solving = threading.Lock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: globals().update(_solving=threading.Lock()))


@dataclass
class OSQP(Solver):
    """ADMM on a sparse factorisation, tightened until the polished answer meets `tol`.

    Its name is `"osqp"`. It takes a warm start, and is slow on ill-conditioned problems.

    Parameters
    ----------
    eps : float, default=1e-5
        OSQP's own tolerance for the first attempt.
    patience : int, default=100_000
        The iterations after which it gives up, unless `max_iter` is set.

    Examples
    --------
    >>> import kernreg
    >>> solver = kernreg.get_solver("osqp", eps=1e-6)
    >>> kernreg.SVC(solver=solver).fit([[0.0], [1.0]], [0, 1]).certificate_.converged
    True
    """

    eps: float = 1e-5
    patience: int = 100_000

    capabilities = Capabilities(warm_start=True)

    def solve(self, problem: Problem, options: Options) -> Solution:
        import osqp

        Status = osqp.SolverStatus
        model = _set_up(osqp.OSQP(algebra="builtin"), problem)
        if options.start is not None:
            model.warm_start(x=options.start)
        most = 1 if options.limit_reached(0) else options.max_iter or self.patience
        # OSQP may refactorise at every 50th iteration, and looks for Ctrl-C in the next.
        burst = 50 * int(np.clip(1e6 / len(problem.p) ** 2, 1, 10)) + 1
        eps, n_iter, next_polish = self.eps, 0, 1000.0
        best, best_objective = None, -np.inf
        while True:
            model.update_settings(eps_abs=eps, eps_rel=eps, max_iter=min(burst, most - n_iter))
            result = _run(model, problem)
            status, n_iter = result.info.status_val, n_iter + max(result.info.iter, 1)
            if status == Status.OSQP_DUAL_INFEASIBLE:
                raise UnsolvableError("OSQP found the objective unbounded.")
            solved = status == Status.OSQP_SOLVED
            alpha, multipliers = np.array(result.x, dtype=float), result.y[: len(problem.b)]
            if status == Status.OSQP_NON_CVX or not np.isfinite(alpha).all():
                return Solution(np.full_like(alpha, np.nan), n_iter, status=result.info.status)
            limit = options.limit_reached(n_iter)
            exhausted = n_iter >= most or (solved and eps < 1e-13)
            if solved or (not limit and (exhausted or n_iter >= next_polish)):
                next_polish = 1.5 * n_iter
                alpha = problem.polish(alpha, multipliers)
                certificate = problem.certify(alpha, options.tol)
                options.progress(n_iter, certificate.kkt_gap)
                if certificate.converged:
                    return Solution(alpha, n_iter, status="solved")
                if certificate.objective > best_objective:
                    best, best_objective = alpha, certificate.objective
            else:
                options.progress(n_iter, problem.certify(problem.snap(alpha, multipliers)).kkt_gap)
            if limit or exhausted:
                alpha = alpha if best is None else best
                return Solution(alpha, n_iter, True, limit or result.info.status)
            eps /= 10 if solved else 1


def _run(model: Any, problem: Problem) -> Any:
    """One burst of iterations. A Ctrl-C that OSQP caught goes on to the process's own handler."""
    from osqp import SolverStatus

    while True:
        model.update(q=problem.p)  # Clears the status, which would otherwise be the last burst's.
        with _solving:
            result = model.solve(raise_error=False)
            cut_short = result.info.status_val == SolverStatus.OSQP_SIGINT
            caught = cut_short or _interrupt_flag(model.ext.__file__)()
        if caught:
            signal.raise_signal(signal.SIGINT)
        if not cut_short:
            return result


@cache
def _interrupt_flag(library: str) -> Callable[[], int]:
    """OSQP's own flag for Ctrl-C, since its status misses one in a burst's last iteration.

    Windows does not export the flag.
    """
    return getattr(ctypes.CDLL(library), "osqp_is_interrupted", lambda: 0)


def _set_up(model: Any, problem: Problem) -> Any:
    n = len(problem.p)
    model.setup(
        P=sparse.csc_matrix(np.triu(problem.Q.dense())),  # Exact zeros are not stored.
        q=problem.p,
        A=sparse.csc_matrix(sparse.vstack([problem.A, sparse.eye(n)])),
        l=np.concatenate([problem.b, np.zeros(n)]),
        u=np.concatenate([problem.b, problem.upper]),
        verbose=False,
        scaling=0,  # The core has rescaled, and OSQP's own scaling stalls polynomial kernels.
        polishing=False,  # It can fail and return zeros while the status says "solved".
        adaptive_rho_tolerance=20,  # At the default, rho can swing back and forth for ever.
        eps_prim_inf=1e-30,  # These problems are always feasible.
        eps_dual_inf=1e-12 if np.isinf(problem.upper).any() else 1e-30,
    )
    return model

"""Clarabel as a backend for kernreg."""

import math
import time
from collections.abc import Callable, Generator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

import kernreg


@dataclass
class Clarabel(kernreg.Solver):
    """An interior-point method, tightened until the polished answer meets `tol`.

    Parameters
    ----------
    gap : float, default=1e-10
        Clarabel's relative duality gap for the first attempt.

    Examples
    --------
    >>> import kernreg
    >>> solver = kernreg.get_solver("clarabel", gap=1e-8)
    >>> kernreg.SVC(solver=solver).fit([[0.0], [1.0]], [0, 1]).certificate_.converged
    True
    """

    gap: float = 1e-10

    def solve(self, problem: kernreg.Problem, options: kernreg.Options) -> kernreg.Solution:
        import clarabel  # Here, so that listing the backends does not load it.

        # Clarabel's form is G a + s = h, with s = 0 for the equalities and s >= 0 for the bounds.
        n, equalities, bounded = len(problem.p), len(problem.b), np.isfinite(problem.upper)
        identity = sparse.identity(n, format="csr")
        G = sparse.csc_matrix(sparse.vstack([problem.A, -identity, identity[bounded]]))
        h = np.concatenate([problem.b, np.zeros(n), problem.upper[bounded]])
        cones = [clarabel.ZeroConeT(equalities), clarabel.NonnegativeConeT(len(h) - equalities)]
        P = sparse.csc_matrix(np.triu(problem.Q.dense()))

        settings = clarabel.DefaultSettings()
        settings.verbose = False
        settings.tol_gap_abs = 0.0  # An absolute gap means nothing where the objective is tiny.
        n_iter = 0
        for gap in (self.gap, 1e-15):
            settings.tol_gap_rel = settings.tol_feas = gap
            if options.max_iter is not None:
                settings.max_iter = min(options.max_iter - n_iter, settings.max_iter)
            settings.time_limit = max((options.deadline or math.inf) - time.monotonic(), 0)
            model = clarabel.DefaultSolver(P, problem.p, G, h, cones, settings)
            result = _run(model, options, n_iter)
            alpha, status = np.array(result.x), str(result.status)
            n_iter += result.iterations
            if "Infeasible" in status:
                raise kernreg.SolverError(f"Clarabel found no solution (its status: {status}).")
            if options.limit_reached(n_iter) or not np.isfinite(alpha).all():
                break
            alpha = problem.polish(alpha, result.z[:equalities])
            certificate = problem.certify(alpha, options.tol)
            options.progress(n_iter, certificate.kkt_gap)
            if certificate.converged:
                return kernreg.Solution(alpha, n_iter, status=status)
            if status != "Solved":
                break
        return kernreg.Solution(alpha, n_iter, stopped_early=True, status=status)


def _run(model: Any, options: kernreg.Options, n_iter: int) -> Any:
    """Solve, with a report after each iteration, at which Ctrl-C or any error ends the solve."""
    errors: list[BaseException] = []

    # Clarabel swallows what a callback raises, and Python raises a waiting Ctrl-C as soon as a
    # function is entered. A generator is entered inside its `try`.
    def watch() -> Generator[bool, Any, None]:
        try:
            while True:
                info = yield False
                # Clarabel does not show its current point, so the KKT gap is unknown.
                options.progress(n_iter + info.iterations, math.nan)
        except GeneratorExit:
            return
        except BaseException as error:
            errors.append(error)
        yield True

    watcher = watch()
    next(watcher)
    model.set_termination_callback(watcher.send)
    result = model.solve()
    if errors:
        raise errors[0]
    return result


@kernreg.hookimpl
def register_solvers(register: Callable[[str, type], None]) -> None:
    register("clarabel", Clarabel)

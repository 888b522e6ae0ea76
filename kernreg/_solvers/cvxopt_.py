"""cvxopt, an interior-point method. It is GPL, so it is imported only when it solves."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import linalg, sparse

from kernreg._base.samples import Array
from kernreg._qp.problem import Problem
from kernreg._qp.solver import Options, Solution, Solver


@dataclass
class Cvxopt(Solver):
    """A primal-dual path-following method, tightened until the polished answer meets `tol`.

    Its name is `"cvxopt"`. Ill-conditioning hardly slows it. It takes no warm start.

    Parameters
    ----------
    reltol : float, default=1e-10
        cvxopt's relative duality gap for the first attempt.

    Examples
    --------
    >>> import kernreg
    >>> solver = kernreg.get_solver("cvxopt", reltol=1e-8)
    >>> kernreg.SVC(solver=solver).fit([[0.0], [1.0]], [0, 1]).certificate_.converged
    True
    """

    reltol: float = 1e-10

    def solve(self, problem: Problem, options: Options) -> Solution:
        from cvxopt import matrix, solvers, spmatrix

        n, bounded = len(problem.p), np.isfinite(problem.upper)
        G = sparse.vstack([-sparse.eye(n), sparse.eye(n, format="csr")[bounded]], format="coo")
        h = np.concatenate([np.zeros(n), problem.upper[bounded]])
        Q = problem.Q.dense()
        newton = _NewtonSystem(Q, G.tocsr(), problem.A, options)
        inequalities = spmatrix(G.data.tolist(), G.row.tolist(), G.col.tolist(), G.shape)
        data = [matrix(Q), matrix(problem.p), inequalities, *map(matrix, (h, problem.A, problem.b))]
        attempts = []
        for reltol in (self.reltol, 1e-15):
            # The default abstol calls wrong answers optimal when kernel values are large.
            settings = {"abstol": 1e-30, "reltol": reltol, "maxiters": 100, "refinement": 1}
            newton.calls = 0
            result = solvers.qp(
                *data, kktsolver=newton, options=settings | {"show_progress": False}
            )
            alpha, status = np.array(result["x"]).ravel(), result["status"]
            if newton.stopped or not np.isfinite(alpha).all():
                break
            alpha = problem.polish(alpha, np.array(result["y"]))
            certificate = problem.certify(alpha, options.tol)
            if certificate.converged:
                return Solution(alpha, newton.n_iter, status=status)
            attempts.append((certificate.objective, alpha))
            if status != "optimal" or options.limit_reached(newton.n_iter):
                break
        alpha = max(attempts, key=lambda attempt: attempt[0])[1] if attempts else alpha
        return Solution(alpha, newton.n_iter, True, status)


@dataclass
class _NewtonSystem:
    """cvxopt's `kktsolver`. It is also the only place where an iteration can be stopped."""

    Q: Array
    G: Any
    A: Array
    options: Options
    n_iter: int = 0
    calls: int = 0  # In this attempt. The first finds the starting point.
    stopped: bool = False

    def __call__(self, scaling: dict[str, Any]) -> Callable[[Any, Any, Any], None]:
        d = np.array(scaling["d"]).ravel()
        # Until it has made one step, cvxopt takes an error for a matrix of too low a rank.
        self.stopped = self.calls > 1 and self.options.limit_reached(self.n_iter) is not None
        if self.stopped or not 1e-100 < d.min() <= d.max() < 1e100:
            raise ArithmeticError  # cvxopt then returns its current point.
        self.n_iter += self.calls > 0
        self.calls += 1
        self.options.progress(self.n_iter, np.nan)
        # The ridge covers rounding in a singular Q; cvxopt's refinement takes it out again.
        H = self.Q.copy()
        H.flat[:: len(H) + 1] += abs(self.G).T @ d**-2 + 1e-15 * np.trace(np.abs(self.Q))
        try:
            factor = linalg.cho_factor(H.T, overwrite_a=True, check_finite=False)
            across = linalg.cho_solve(factor, self.A.T, check_finite=False)
            inverse = np.linalg.inv(self.A @ across)
        except linalg.LinAlgError as error:
            raise ArithmeticError from error

        def solve(*vectors: Any) -> None:
            x, y, z = (np.asarray(vector)[:, 0] for vector in vectors)
            free = linalg.cho_solve(factor, x + self.G.T @ (z / d**2), check_finite=False)
            y[:] = inverse @ (self.A @ free - y)
            x[:] = free - across @ y
            z[:] = (self.G @ x - z) / d

        return solve

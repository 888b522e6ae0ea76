"""cvxopt, an interior-point method. It is GPL, so it is imported only when it solves."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg import blas, lapack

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

        n, bounded = len(problem.p), np.flatnonzero(np.isfinite(problem.upper))
        # Each row of G a <= h is one bound, with one entry.
        columns, signs = np.append(np.arange(n), bounded), np.repeat([-1.0, 1.0], [n, len(bounded)])
        G = spmatrix(signs.tolist(), range(len(signs)), columns.tolist(), (len(signs), n))
        h = np.concatenate([np.zeros(n), problem.upper[bounded]])
        newton = _NewtonSystem(problem, problem.Q.dense(), columns, signs, options)
        data = [newton.multiply, matrix(problem.p), G, *map(matrix, (h, problem.A, problem.b))]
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
            options.progress(newton.n_iter, certificate.kkt_gap)
            if certificate.converged:
                return Solution(alpha, newton.n_iter, status=status)
            attempts.append((certificate.objective, alpha))
            if status != "optimal" or options.limit_reached(newton.n_iter):
                break
        alpha = max(attempts, key=lambda attempt: attempt[0])[1] if attempts else alpha
        return Solution(alpha, newton.n_iter, True, status)


@dataclass
class _NewtonSystem:
    """cvxopt's `kktsolver`. It is also the only place to report progress or stop an iteration.

    With `G a <= h` for the bounds and cvxopt's scaling d, it factorises `Q + G' diag(d)^-2 G`.
    """

    problem: Problem
    Q: Array
    columns: Array
    signs: Array
    options: Options
    n_iter: int = 0
    calls: int = 0  # In this attempt. The first finds the starting point.
    stopped: bool = False
    point: Any = None  # The last vector that Q multiplied. Before each step, that is the iterate.

    def multiply(self, x: Any, y: Any, alpha: float = 1.0, beta: float = 0.0) -> None:
        """Q as cvxopt's operator, which sets y to `alpha Q x + beta y`."""
        self.point, out = x, np.asarray(y)[:, 0]
        out[:] = blas.dsymv(alpha, self.Q.T, np.asarray(x)[:, 0], beta, out)

    def __call__(self, scaling: dict[str, Any]) -> Callable[[Any, Any, Any], None]:
        d = np.array(scaling["d"]).ravel()
        # Until it has made one step, cvxopt takes an error for a matrix of too low a rank.
        self.stopped = self.calls > 1 and self.options.limit_reached(self.n_iter) is not None
        if self.stopped or not 1e-100 < d.min() <= d.max() < 1e100:
            raise ArithmeticError  # cvxopt then returns its current point.
        self.n_iter += self.calls > 0
        self.calls += 1
        # On a small problem the gap costs a good part of a step, so it is reported less often.
        if self.calls > 1 and (len(self.Q) > 500 or self.n_iter % 4 == 0):
            gap = self.problem.certify(self.problem.snap(self.point)).kkt_gap
            self.options.progress(self.n_iter, gap)
        # The ridge covers rounding in a singular Q; cvxopt's refinement takes it out again.
        H = self.Q.T.copy(order="F")
        ridge = 1e-15 * np.abs(H.diagonal()).sum()
        H.flat[:: len(H) + 1] += np.bincount(self.columns, d**-2) + ridge
        factor, failed = lapack.dpotrf(H, lower=True, clean=False, overwrite_a=True)
        if failed:
            raise ArithmeticError

        def divide(vector: Array) -> Any:  # For one vector, far quicker than LAPACK's dpotrs.
            return blas.dtrsv(factor, blas.dtrsv(factor, vector, lower=True), lower=True, trans=1)

        across = np.transpose([divide(row) for row in self.problem.A])
        try:
            inverse = np.linalg.inv(self.problem.A @ across)
        except np.linalg.LinAlgError as error:
            raise ArithmeticError from error

        def solve(*vectors: Any) -> None:
            x, y, z = (np.asarray(vector)[:, 0] for vector in vectors)
            free = divide(x + np.bincount(self.columns, self.signs * z / d**2))
            y[:] = inverse @ (self.problem.A @ free - y)
            x[:] = free - across @ y
            z[:] = (self.signs * x[self.columns] - z) / d

        return solve

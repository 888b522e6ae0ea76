"""`kernreg.solve`: a problem that the user built, taken through the same steps as a fit's."""

import math
import warnings
from contextlib import nullcontext
from dataclasses import dataclass, replace
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning

from kernreg._base.errors import InputError, UnsolvableError
from kernreg._base.samples import Array
from kernreg._base.threads import serial_blas
from kernreg._driver.backend import choose_backend
from kernreg._driver.routing import route
from kernreg._driver.working_sets import BLAS_THREADS_FROM
from kernreg._gram.cholesky import factorises
from kernreg._mercer.examiner import EXACT_ROWS, SAMPLE_ROWS, sample_of
from kernreg._mercer.matrix import examine
from kernreg._mercer.report import Verdict
from kernreg._mercer.symmetry import SINGLE_EPS
from kernreg._qp.batch import Batch
from kernreg._qp.certificate import FEASIBLE, Certificate
from kernreg._qp.feasible import rebalance
from kernreg._qp.problem import Problem
from kernreg._qp.problem_data import as_vector
from kernreg._qp.solver import Options, Solver


@dataclass(frozen=True, eq=False)
class Result:
    """What `solve` returns.

    Attributes
    ----------
    alpha : ndarray
        A feasible value for each variable.
    multipliers : ndarray
        One for each row of `A`, signed so that `Qa + p + A'multipliers` is 0 on the free
        variables. For `SVC` and `SVR`, the first is the intercept.
    certificate : Certificate
        The core's own judgement of `alpha`.
    solver : str
        The backend that found it.
    route : str
        Why that backend was used, and how.
    n_iter : int
        The backend's count of iterations.

    Examples
    --------
    >>> import kernreg
    >>> result = kernreg.solve(kernreg.Problem([[1, 0], [0, 1]], [0, 0], [1, 1], [[1, 1]], [1]))
    >>> result.alpha, result.multipliers
    (array([0.5, 0.5]), array([-0.5]))
    """

    __module__ = "kernreg"
    alpha: Array
    multipliers: Array
    certificate: Certificate
    solver: str
    route: str
    n_iter: int


def solve(
    problem: Problem,
    solver: str | Solver = "auto",
    tol: float = 1e-3,
    start: ArrayLike | None = None,
) -> Result:
    """Solve a quadratic program as a fit does: check it, choose a backend, certify the answer.

    A problem that is not convex is solved as it is, to a stationary point, and its certificate
    has `is_global=False`. An answer that falls short of `tol` comes with a `ConvergenceWarning`.

    Parameters
    ----------
    problem : Problem
        Built by hand, or by an estimator's `build_problem`.
    solver : str or Solver, default="auto"
        As for the estimators.
    tol : float, default=1e-3
        The KKT gap to reach, in place of `problem.tol`. As in a fit, it is tightened where the
        gradient is so small that almost any point would meet it.
    start : array-like, optional
        A point to start from, for a backend that takes one. It is made feasible first.

    Returns
    -------
    Result

    Raises
    ------
    SolverError
        If the problem is infeasible or unbounded, or the backend fails.

    Examples
    --------
    >>> import kernreg
    >>> problem = kernreg.Problem([[2, 0], [0, 2]], p=[-1, -4], upper=[1, 1])
    >>> result = kernreg.solve(problem, "osqp")
    >>> result.alpha.round(6), result.certificate.converged
    (array([0.5, 1. ]), True)
    """
    if not isinstance(problem, Problem):
        raise InputError(f"problem must be a kernreg.Problem, not {type(problem).__name__}.")
    if not (isinstance(tol, Real) and 0 < tol < math.inf):
        raise InputError(f"tol must be a finite number above 0, not {tol!r}.")
    backend = choose_backend(solver, shrinking=True)
    _require_feasible(problem)
    first = None if start is None else _feasible_start(problem, start)
    with serial_blas() if len(problem.p) < BLAS_THREADS_FROM else nullcontext():
        convex, definite = _convexity(problem)
        posed = replace(problem, convex=convex, tol=_tolerance(problem, float(tol)))
        answer = route(posed, definite, backend, Options(posed.tol, start=first))
    certificate, how = answer.certificate, answer.route
    if not certificate.converged:
        warnings.warn(
            f"The solver {how.solver!r} ended with a KKT gap of {certificate.kkt_gap:.3g}, "
            f"above {posed.tol:.3g} (status: {how.status or 'none given'}; {how.sentence}). "
            "The answer is feasible but not optimal. Raise tol, or try another solver.",
            ConvergenceWarning,
            stacklevel=2,
        )
    if not convex:
        certificate = replace(certificate, duality_gap=None)
    # The core has a multiplier for the variables of each sign: plus = m0 + m1, minus = m0 - m1.
    plus, minus = answer.multipliers[0, [0, -1]]
    multipliers = np.array([plus + minus, plus - minus])[: len(problem.b)] / 2
    return Result(answer.alpha, multipliers, certificate, how.solver, how.sentence, answer.steps)


def _require_feasible(problem: Problem) -> None:
    if not (np.isfinite(problem.p).all() and np.isfinite(problem.b).all()):
        raise InputError("p and b must be finite.")
    for members, total in problem.groups:
        signs, upper = problem.signs[members], problem.upper[members]
        least, most = 0 - upper[signs < 0].sum(), upper[signs > 0].sum()
        allowance = FEASIBLE * np.abs(problem.b).max()
        if not least - allowance <= total <= most + allowance:
            which = "" if len(problem.b) == 1 else " over the variables of one sign"
            raise UnsolvableError(
                f"The problem is infeasible: A a = b needs the sum of A[0] * a{which} to be "
                f"{total:.6g}, and the bounds allow {least:.6g} to {most:.6g}. Change b or upper."
            )


def _feasible_start(problem: Problem, start: ArrayLike) -> Array:
    point = as_vector("start", start)
    if point.shape != problem.p.shape or not np.isfinite(point).all():
        raise InputError(f"start must hold {len(problem.p)} finite numbers, one for each variable.")
    return rebalance(problem, point)


def _convexity(problem: Problem) -> tuple[bool | None, bool]:
    """Whether the objective is convex on the feasible set, and whether Q is PSD as it stands.

    This is a fit's Mercer check. Beyond its size limit it sees a sample, which can refute
    `problem.convex` but cannot prove it.
    """
    gram = problem.Q.gram
    rows = sample_of(gram.everything, EXACT_ROWS, SAMPLE_ROWS, seed=0)
    K = gram.block(rows, rows)
    examined = examine(K, rows, spectrum=False)
    verdict = examined.report.verdict
    if verdict in (Verdict.NON_FINITE, Verdict.ASYMMETRIC):
        raise InputError(f"Q must be finite and symmetric. {examined.report.detail}")
    if verdict is Verdict.PSD or (verdict is Verdict.CONDITIONALLY_PSD and len(problem.b)):
        convex = len(rows) == gram.size or problem.convex
        return convex, verdict is Verdict.PSD and convex is not False
    # Values that went through float32 leave tiny negative eigenvalues in a convex problem.
    return bool(problem.convex and factorises(K, SINGLE_EPS, float(np.abs(K).max()))), False


def _tolerance(problem: Problem, tol: float) -> float:
    """`tol`, tightened by the rule of a fit, whose problems come as a batch."""
    gram, edges = problem.Q.gram, np.array([0, len(problem.p)])
    alone = Batch(edges, gram.everything, problem.signs, problem.p, problem.upper, problem.b[None])
    return float(alone.tolerance(tol, gram)[0])

"""The judgement of an answer, and the one rule that gives the intercept."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kernreg._base.samples import Array
from kernreg._qp.hessian import Hessian
from kernreg._qp.optimality import Measures, measure
from kernreg._qp.program import Program


@dataclass(frozen=True)
class Certificate:
    """What the core found on checking an answer in float64.

    Parameters
    ----------
    objective : float
        The dual value being maximised, `-(a'Qa/2 + p'a)`, summed over class pairs.
    kkt_gap : float
        The largest violation of the optimality conditions, as LIBSVM defines it.
    duality_gap : float or None
        A bound on the distance from the optimal objective; None if the problem is not convex.
    converged : bool
        Whether the answer is feasible and `kkt_gap` is at most `tol`.
    is_global : bool or None
        Whether an optimum of this problem is a global one; None if that rests on a sample.

    Examples
    --------
    >>> import kernreg
    >>> certificate = kernreg.SVC(kernel="linear").fit([[-1.0], [1.0]], [0, 1]).certificate_
    >>> certificate.objective, certificate.converged
    (0.5, True)
    """

    __module__ = "kernreg"
    objective: float
    kkt_gap: float
    duality_gap: float | None
    converged: bool
    is_global: bool | None


@dataclass(frozen=True)
class Levels:
    """The scores `-A[0] * gradient` within one equality's variables."""

    highest: float  # Among variables whose signed value can rise.
    lowest: float  # Among those whose signed value can fall.
    multiplier: float


def levels(problem: Program, alpha: Array, gradient: Array) -> list[Levels]:
    return _levels(_measured(problem, alpha, gradient))


def _measured(problem: Program, alpha: Array, gradient: Array) -> Measures:
    point = (np.require(values, float, ["C", "W"]) for values in (alpha, gradient))
    edges = np.array([0, len(alpha)])
    return measure(edges, problem.A[0], problem.p, problem.upper, problem.b[None], *point)


def _levels(found: Measures) -> list[Levels]:
    return [Levels(*level) for level in zip(*(row[0].tolist() for row in found[:3]), strict=True)]


def kkt_gap(found: Sequence[Levels]) -> float:
    return max(0.0, *(level.highest - level.lowest for level in found))


def margin(found: Sequence[Levels]) -> float:
    """The rho of the nu forms: half the distance between the two classes' multipliers."""
    return (found[1].multiplier - found[0].multiplier) / 2


def is_ray(problem: Program, alpha: Array, gradient: Array) -> bool:
    """Whether `alpha` shows that the objective is unbounded, as far as float64 can tell.

    With no upper bounds, the squared margin is at most a'Qa / sum(a)^2.
    """
    if not np.isinf(problem.upper).any() or problem.b.any() or np.sum(problem.p * alpha) >= 0:
        return False
    total = alpha.sum()
    if np.sum(alpha, where=np.isfinite(problem.upper)) > 1e-6 * total:
        return False
    return bool(np.sum(alpha * (gradient - problem.p)) <= 1e-14 * problem.Q.magnitude * total**2)


def reduced_gradient(problem: Program, gradient: Array, found: Sequence[Levels]) -> Array:
    """The gradient plus the multipliers' part. At the optimum it is 0 on free variables."""
    reduced = gradient.copy()
    for (members, _), level in zip(problem.groups, found, strict=True):
        reduced[members] += problem.A[0][members] * level.multiplier
    return reduced


def certify(problem: Program, alpha: Array, tol: float) -> Certificate:
    if not np.isfinite(alpha).all():
        return Certificate(math.nan, math.inf, None, False, problem.convex)
    afresh = Hessian(problem.Q.gram, problem.Q.signs, problem.Q.scale)  # It knows no product.
    return judge(problem, alpha, afresh @ alpha + problem.p, tol)[0]


def judge(
    problem: Program, alpha: Array, gradient: Array, tol: float
) -> tuple[Certificate, list[Levels]]:
    measures = _measured(problem, alpha, gradient)
    found, gap = _levels(measures), float(measures.gap[0])
    unit = margin(found) if problem.per_margin else 1.0
    if gap <= tol * unit:  # A gap below the gradient's own rounding error would be luck.
        free = (alpha > 0) & (alpha < problem.upper)
        rounding = problem.Q.rounding(alpha, free, tol * unit)
        gap = rounding if rounding > tol * unit else gap
    gap = gap / unit if unit > 0 else math.inf
    distance = None if problem.convex is False else float(measures.duality_gap[0])
    converged = bool(gap <= tol and measures.infeasibility[0] <= 0)
    objective = float(measures.objective[0])
    return Certificate(objective, gap, distance, converged, problem.convex), found

"""The judgement of an answer, and the one rule that gives the intercept."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kernreg._base.samples import Array
from kernreg._qp.hessian import Hessian
from kernreg._qp.program import Program

# A constraint counts as met within this share of the coefficients' total.
FEASIBLE = 1e-9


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
    """The multiplier is the mean score of the free variables, else the middle of its range."""
    signs = problem.A[0]
    score = -signs * gradient
    above, below = alpha > 0, alpha < problem.upper
    plus, minus = signs > 0, signs < 0
    rises, falls = plus & below | minus & above, plus & above | minus & below
    found = []
    for members, _ in problem.groups:
        own, up, down = score[members], rises[members], falls[members]
        highest, lowest = own[up].max(initial=-math.inf), own[down].min(initial=math.inf)
        central = own[up & down]
        if not len(central):
            central = np.array([end for end in (highest, lowest) if math.isfinite(end)] or [0.0])
        found.append(Levels(float(highest), float(lowest), float(central.sum() / len(central))))
    return found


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


def is_feasible(problem: Program, alpha: Array) -> bool:
    outside = max((-alpha).max(), (alpha - problem.upper).max())
    residual = np.abs(problem.A @ alpha - problem.b).max()
    return bool(max(outside, residual) <= FEASIBLE * np.abs(alpha).sum())


def certify(problem: Program, alpha: Array, tol: float) -> Certificate:
    if not np.isfinite(alpha).all():
        return Certificate(math.nan, math.inf, None, False, problem.convex)
    afresh = Hessian(problem.Q.gram, problem.Q.signs, problem.Q.scale)  # It knows no product.
    return judge(problem, alpha, afresh @ alpha + problem.p, tol)[0]


def judge(
    problem: Program, alpha: Array, gradient: Array, tol: float
) -> tuple[Certificate, list[Levels]]:
    found = levels(problem, alpha, gradient)
    gap = kkt_gap(found) if np.isfinite(gradient).all() else math.inf
    unit = margin(found) if problem.per_margin else 1.0
    if gap <= tol * unit:  # A gap below the gradient's own rounding error would be luck.
        free = (alpha > 0) & (alpha < problem.upper)
        rounding = problem.Q.rounding(alpha, free, tol * unit)
        gap = rounding if rounding > tol * unit else gap
    gap = gap / unit if unit > 0 else math.inf
    distance = None
    if problem.convex is not False:
        distance = _duality_gap(
            problem, alpha, gradient, reduced_gradient(problem, gradient, found)
        )
    objective = -float(np.sum(alpha * (gradient + problem.p))) / 2
    converged = bool(gap <= tol) and is_feasible(problem, alpha)
    return Certificate(objective + 0.0, gap, distance, converged, problem.convex), found


def _duality_gap(problem: Program, alpha: Array, gradient: Array, reduced: Array) -> float:
    """Primal minus dual. A hard margin's primal point is first stretched until it is feasible."""
    p, bounded = problem.p, np.isfinite(problem.upper)
    short = ~bounded & (reduced < 0)
    stretch = 1.0
    if short.any():
        reach = reduced[short] - p[short]
        if (reach <= 0).any():
            return math.inf
        stretch = float((-p[short] / reach).max())
        reduced = stretch * (reduced - p) + p
    hinge = np.sum(problem.upper[bounded] * np.maximum(-reduced[bounded], 0))
    norm = np.sum(alpha * (gradient - p))
    return max(0.0, float((stretch - 1) ** 2 * norm / 2 + np.sum(alpha * reduced) + hinge))

"""The judgement of an answer: its measures, which are compiled, and the verdict."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from kernreg._base.samples import EPS, Array
from kernreg._native import core
from kernreg._qp.hessian import Hessian
from kernreg._qp.problem_data import ProblemData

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


class Posed(Protocol):
    """A `Batch`, or a `Problem` as a batch of one."""

    @property
    def arrays(self) -> tuple[Array, Array, Array, Array, Array]:
        """`edges`, `signs`, `p`, `upper` and `b`, as in `Batch`."""

    @property
    def per_margin(self) -> bool: ...


class Measures(NamedTuple):
    """An entry for each problem. The first three have a column for each equality.

    With no equality they have one column: the multiplier is 0, and `highest >= 0 >= lowest`.
    """

    highest: Array  # The highest score `-signs * gradient` whose signed variable can rise.
    lowest: Array  # The lowest whose signed variable can fall.
    multipliers: Array  # The mean score of the free variables, else the middle of its range.
    gap: Array  # The largest `highest - lowest`.
    objective: Array
    duality_gap: Array
    norm: Array  # Euclidean, of alpha.
    infeasibility: Array  # Above 0 if a constraint is not met.


class Verdict(NamedTuple):
    """An entry for each problem."""

    kkt_gap: Array  # The measured gap or its rounding error; with `per_margin`, divided by rho.
    converged: Array


def measure(
    problems: Posed, alpha: Array, gradient: Array, best_multipliers: bool = False, threads: int = 1
) -> Measures:
    """The duality gap is at `Measures.multipliers`, or else at those that make it least."""
    levels, figures = core.measure(*problems.arrays, alpha, gradient, best_multipliers, threads)
    return Measures(*levels, *figures)


def margins_of(multipliers: Array) -> Array:
    """The rho of the nu forms: half the distance between the two signs' multipliers."""
    margins: Array = (multipliers[:, -1] - multipliers[:, 0]) / 2
    return margins


def judge(
    problems: Posed,
    alpha: Array,
    found: Measures,
    tol: Array | float,
    magnitude: float,
    hessian: Callable[[int], Hessian],
) -> Verdict:
    """An answer has converged if it is feasible, and its gap is at most `tol` beyond doubt.

    A gap below the gradient's own rounding error would be luck, so that error takes its place.
    `magnitude` is the size of a large entry of Q, and `hessian(k)` is problem k's Q.
    """
    gap, allowed = found.gap, tol
    if problems.per_margin:
        rho = margins_of(found.multipliers)
        allowed = tol * rho
    doubtful = (gap <= allowed) & (2 * EPS * magnitude * found.norm > allowed)
    if np.count_nonzero(doubtful):
        edges, _, _, upper, _ = problems.arrays
        gap, allowed = gap.copy(), np.broadcast_to(allowed, len(gap))
        for k in np.flatnonzero(doubtful).tolist():
            own = slice(edges[k], edges[k + 1])
            free = (alpha[own] > 0) & (alpha[own] < upper[own])
            if (rounding := hessian(k).rounding(alpha[own], free, allowed[k])) > allowed[k]:
                gap[k] = rounding
    if problems.per_margin:
        with np.errstate(over="ignore"):
            gap = np.divide(gap, rho, np.full(len(gap), np.inf), where=rho > 0)
    return Verdict(gap, (gap <= tol) & (found.infeasibility <= 0))


def is_ray(problem: ProblemData, alpha: Array, gradient: Array) -> bool:
    """Whether `alpha` shows that the objective is unbounded, as far as float64 can tell.

    With no upper bounds, the squared margin is at most a'Qa / sum(a)^2.
    """
    if not np.isinf(problem.upper).any() or np.sum(problem.p * alpha) >= 0:
        return False
    total = alpha.sum()
    if np.abs(problem.b).max(initial=0) > FEASIBLE * total:  # A ray needs A a = 0.
        return False
    if np.sum(alpha, where=np.isfinite(problem.upper)) > 1e-6 * total:
        return False
    return bool(np.sum(alpha * (gradient - problem.p)) <= 1e-14 * problem.Q.magnitude * total**2)


def reduced_gradient(problem: ProblemData, gradient: Array, multipliers: Array) -> Array:
    """The gradient plus the multipliers' part. At the optimum it is 0 on free variables."""
    plus, minus = multipliers.ravel()[[0, -1]]
    reduced: Array = gradient + np.where(problem.signs > 0, plus, -minus)
    return reduced


def certify(problem: ProblemData, alpha: Array, tol: float) -> Certificate:
    if not np.isfinite(alpha).all():
        return Certificate(math.nan, math.inf, None, False, problem.convex)
    Q = Hessian(problem.Q.gram, problem.Q.signs, problem.Q.scale)  # It knows no earlier product.
    found = measure(problem, alpha, Q @ alpha + problem.p, best_multipliers=True)
    gap, converged = judge(problem, alpha, found, tol, Q.magnitude, lambda _: Q)
    distance = None if problem.convex is False else found.duality_gap.item()
    return Certificate(
        found.objective.item(), gap.item(), distance, converged.item(), problem.convex
    )

"""The judgement of an answer, and the one rule that gives the intercept."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kernreg._base.jit import jit
from kernreg._base.samples import Array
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


class Measures(NamedTuple):
    """An entry for each problem. The first three have a column for each equality.

    With no equality they have one column: the multiplier is 0, and `highest >= 0 >= lowest`.
    """

    highest: Array  # The highest score `-signs * gradient` whose signed variable can rise.
    lowest: Array  # The lowest whose signed variable can fall.
    multipliers: Array  # The mean score of the free variables, else the middle of its range.
    gap: Array
    objective: Array
    duality_gap: Array
    total: Array  # Of the variables' sizes.
    infeasibility: Array  # Above 0 if a constraint is not met.

    @property
    def margin(self) -> Array:
        """The rho of the nu forms: half the distance between the two classes' multipliers."""
        return np.diff(self.multipliers)[..., 0] / 2


def measure(
    edges: Array, signs: Array, p: Array, upper: Array, b: Array, alpha: Array, gradient: Array
) -> Measures:
    """The arguments are as in `Batch`, with a point and the gradient there."""
    levels, figures = np.empty((3, len(b), max(b.shape[1], 1))), np.empty((5, len(b)))
    _measure(edges, signs, p, upper, b, alpha, gradient, levels, figures)
    return Measures(*levels, *figures)


def measure_one(problem: ProblemData, alpha: Array, gradient: Array) -> Measures:
    """One problem is a batch of one. The result has no axis for problems."""
    point = (np.require(values, float, ["C", "W"]) for values in (alpha, gradient))
    edges = np.array([0, len(alpha)])
    found = measure(edges, problem.signs, problem.p, problem.upper, problem.b[None], *point)
    return Measures(*(values[0] for values in found))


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


def reduced_gradient(problem: ProblemData, gradient: Array, found: Measures) -> Array:
    """The gradient plus the multipliers' part. At the optimum it is 0 on free variables."""
    plus, minus = found.multipliers[[0, -1]]
    reduced: Array = gradient + np.where(problem.signs > 0, plus, -minus)
    return reduced


def certify(problem: ProblemData, alpha: Array, tol: float) -> Certificate:
    if not np.isfinite(alpha).all():
        return Certificate(math.nan, math.inf, None, False, problem.convex)
    afresh = Hessian(problem.Q.gram, problem.Q.signs, problem.Q.scale)  # It knows no product.
    return judge(problem, alpha, afresh @ alpha + problem.p, tol)[0]


def judge(
    problem: ProblemData, alpha: Array, gradient: Array, tol: float
) -> tuple[Certificate, Measures]:
    found = measure_one(problem, alpha, gradient)
    gap = float(found.gap)
    unit = float(found.margin) if problem.per_margin else 1.0
    if gap <= tol * unit:  # A gap below the gradient's own rounding error would be luck.
        free = (alpha > 0) & (alpha < problem.upper)
        rounding = problem.Q.rounding(alpha, free, tol * unit)
        gap = rounding if rounding > tol * unit else gap
    gap = gap / unit if unit > 0 else math.inf
    distance = None if problem.convex is False else float(found.duality_gap)
    converged = bool(gap <= tol and found.infeasibility <= 0)
    return Certificate(float(found.objective), gap, distance, converged, problem.convex), found


@jit
def _measure(
    edges: Array,
    signs: Array,
    p: Array,
    upper: Array,
    b: Array,
    alpha: Array,
    gradient: Array,
    levels: Array,
    figures: Array,
) -> None:
    count, equalities = b.shape
    for k in range(count):
        first, last, gap = np.uint64(edges[k]), np.uint64(edges[k + 1]), 0.0
        for group in range(max(equalities, 1)):  # With two, each has the variables of one sign.
            highest, lowest, central, free = -np.inf, np.inf, 0.0, 0
            for i in range(first, last):
                if equalities == 2 and signs[i] != 1 - 2 * group:
                    continue
                score, above, below = -signs[i] * gradient[i], alpha[i] > 0, alpha[i] < upper[i]
                rises, falls = (below, above) if signs[i] > 0 else (above, below)
                highest = score if rises & (score > highest) else highest
                lowest = score if falls & (score < lowest) else lowest
                central += score if rises & falls else 0.0
                free += rises & falls
            if not equalities:
                highest, lowest, central, free = max(highest, 0.0), min(lowest, 0.0), 0.0, 1
            if not free:
                central = (highest if highest > -np.inf else 0) + (lowest if lowest < np.inf else 0)
                free = 2 if highest > -np.inf and lowest < np.inf else 1
            levels[0, k, group], levels[1, k, group] = highest, lowest
            levels[2, k, group] = central / free
            gap = highest - lowest if highest - lowest > gap else gap

        plus, minus = levels[2, k, 0], levels[2, k, -1]
        linear, norm, total, signed, outside, stretch = 0.0, 0.0, 0.0, 0.0, 0.0, 1.0
        for i in range(first, last):
            linear += alpha[i] * p[i]
            norm += alpha[i] * (gradient[i] - p[i])
            total, signed = total + abs(alpha[i]), signed + signs[i] * alpha[i]
            outside = -alpha[i] if -alpha[i] > outside else outside
            outside = alpha[i] - upper[i] if alpha[i] - upper[i] > outside else outside
            # A hard margin's primal point is stretched until it is feasible.
            if upper[i] == np.inf:
                reach = gradient[i] + (plus if signs[i] > 0 else -minus) - p[i]
                if reach < -p[i] and not (reach > 0 and reach * stretch >= -p[i]):
                    stretch = -p[i] / reach if reach > 0 else np.inf

        distance = (stretch - 1) * (stretch - 1) * norm / 2
        for i in range(first, last):
            reduced = gradient[i] + (plus if signs[i] > 0 else -minus)
            reduced += (stretch - 1) * (reduced - p[i])
            distance += alpha[i] * reduced
            distance -= upper[i] * reduced if (reduced < 0) & (upper[i] < np.inf) else 0.0

        for row in range(equalities):
            residual = abs((total if row else signed) - b[k, row])
            outside = residual if residual > outside else outside
        figures[0, k] = gap if abs(norm) < np.inf else np.inf  # Any NaN has reached the norm.
        figures[1, k] = 0.0 - (norm / 2 + linear)
        figures[2, k] = np.inf if stretch == np.inf else 0.0 if distance < 0 else distance
        figures[3, k], figures[4, k] = total, outside - FEASIBLE * total

"""Ways onto the feasible set of a problem."""

import numpy as np

from kernreg._base.jit import jit
from kernreg._base.samples import EPS, Array
from kernreg._qp.problem_data import ProblemData

ROUNDING = 1e-13


def first_point(problem: ProblemData) -> Array:
    """A feasible point with as few non-zeros as filling variables in order gives."""
    return rebalance(problem, np.zeros(len(problem.p)))


def project(problem: ProblemData, alpha: Array) -> Array:
    """The nearest feasible point: each equality's multiplier is found by bisection."""
    alpha = alpha.copy() if problem.groups else np.clip(alpha, 0, problem.upper)
    for members, total in problem.groups:
        signs, own, upper = problem.signs[members], alpha[members], problem.upper[members]
        high = np.abs(own).max(initial=0) + abs(total)
        low = -high
        for _ in range(100):
            middle = (low + high) / 2
            if np.sum(signs * np.clip(own + middle * signs, 0, upper)) < total:
                low = middle
            else:
                high = middle
        alpha[members] = np.clip(own + high * signs, 0, upper)
    return alpha


def rebalance(problem: ProblemData, alpha: Array) -> Array:
    """Clip to the bounds, and restore the equalities with the free variables where they can."""
    alpha, edges = np.array(alpha, float), np.array([0, len(alpha)])
    restore(edges, problem.signs, problem.upper, problem.b[None], alpha)
    return alpha


def extent(problem: ProblemData, alpha: Array) -> Array:
    """The yardstick for each variable: the largest coefficient, or its own range if less."""
    return np.minimum(problem.upper, max(alpha.max(), 1e-6 * min(problem.upper.max(), 1)))


def snapped(problem: ProblemData, alpha: Array, down: Array | float, up: Array | float) -> Array:
    """Put on a bound each variable within the share `down` or `up` of its extent from it."""
    size = extent(problem, alpha)
    nearer_top = problem.upper - alpha < alpha
    at_top = nearer_top & (problem.upper - alpha <= up * size)
    return np.where(at_top, problem.upper, np.where(~nearer_top & (alpha <= down * size), 0, alpha))


@jit
def restore(edges: Array, signs: Array, upper: Array, b: Array, alpha: Array) -> None:
    """Put `alpha` within its bounds, and on those that it misses by rounding; mend the equalities.

    The arguments are as in `Batch`. Free variables make up the difference if they can. Otherwise
    variables are emptied, and then filled, in order, which keeps the non-zeros few.
    """
    count, equalities = b.shape
    for k in range(count):
        first, last, largest = np.uint64(edges[k]), np.uint64(edges[k + 1]), 0.0
        for i in range(first, last):
            value = upper[i] if alpha[i] > upper[i] else alpha[i]
            largest = value if value > largest else largest
        for i in range(first, last):
            near = ROUNDING * (largest if largest < upper[i] else upper[i])
            alpha[i] = upper[i] if alpha[i] >= upper[i] - near else alpha[i] * (alpha[i] > near)
        for group in range(equalities):  # With two, each has the variables of one sign.
            other = 0 if equalities == 1 else 2 * group - 1
            excess = -b[k, 0] if equalities == 1 else (other * b[k, 1] - b[k, 0]) / 2
            total, room, most, roomiest = 0.0, 0.0, 0.0, first
            for i in range(first, last):
                value = alpha[i] if signs[i] != other else 0.0
                excess, total = excess + signs[i] * value, total + value
                own = value if 2 * value < upper[i] else upper[i] - value
                room += own
                if own > most:
                    most, roomiest = own, np.uint64(i)
            if abs(excess) <= EPS * total:  # Any more would count against an offset in the kernel.
                continue
            # Each variable that moves costs the certificate a column, so one takes mere rounding.
            if abs(excess) <= ROUNDING * total and abs(excess) < most:
                alpha[roomiest] -= signs[roomiest] * excess
                continue
            if room >= abs(excess):
                for i in range(first, last):
                    value = alpha[i] if signs[i] != other else 0.0
                    own = value if 2 * value < upper[i] else upper[i] - value
                    alpha[i] -= signs[i] * own * (excess / room)
                continue
            left, heavy = abs(excess), 1 if excess > 0 else -1
            for side in (heavy, -heavy):
                for i in range(first, last):
                    if signs[i] == side and side != other and left > ROUNDING * total:
                        end = 0.0 if side == heavy else upper[i]
                        step = abs(end - alpha[i])
                        alpha[i] = end if step <= left else alpha[i] - side * heavy * left
                        left -= step

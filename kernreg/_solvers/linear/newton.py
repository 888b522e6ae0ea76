"""Newton's method for one round: find x = (w, multipliers) with `V'a + constant = (w, 0)`.

Here `a = clip(z, 0, upper)`, and z falls by `sigma * (V step)` as x takes a step. The equation
sets to 0 the gradient of a convex, piecewise quadratic function of x: the SVM's primal, with the
hinge's corner rounded over the width `upper / sigma`. Its Hessian is
`diag(1, 0) + V' diag(sigma) V`, summed over the variables that lie strictly between their bounds.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from kernreg._base.samples import Array
from kernreg._qp.solver import Options
from kernreg._solvers.linear.rows import Rows
from kernreg._solvers.linear.system import System

MOST_STEPS = 100
LONGEST = 1e6  # A function that still falls after this many whole steps has no minimum.


@dataclass
class Newton:
    """Counts the steps of all rounds, and reports them."""

    options: Options
    n_iter: int = 0
    gap: float = math.nan  # The KKT gap after the last round, at most.

    def solve(
        self,
        V: Rows,
        x: Array,
        z: Array,
        sigma: Array,
        upper: Array,
        constant: Array,
        width: float,
        accuracy: float,
    ) -> Array:
        """Return x, once a step changes no gradient by more than `accuracy`. z moves in place."""
        options, d, before = self.options, V.columns, math.inf
        system, least_ridge = System(V, sigma), 1e-6 * (sigma.max(initial=0) or 1.0)
        for _ in range(MOST_STEPS):
            if options.limit_reached(self.n_iter):
                break
            a = np.clip(z, 0, upper)
            residual = V.combined(a) + constant
            residual[:d] -= x[:d]
            # Where few variables are free, only this ridge keeps the multipliers' step in bounds.
            ridge = max(least_ridge, np.abs(residual[d:]).max(initial=0) / (16 * width))
            step = system.solve((z > 0) & (z < upper), ridge, residual)
            change = V.times(step)
            fall = sigma * change
            at_zero, curvature = float(change @ a), float(step[:d] @ step[:d])
            rise = partial(_rise, z, fall, upper, change, at_zero, curvature)
            length = _line_search(rise, float(residual @ step))
            x = x + length * step
            z -= length * fall
            self.n_iter += 1
            options.progress(self.n_iter, self.gap)
            moved = max(change.max(initial=0), -change.min(initial=0))
            is_rounding = before / 2 < moved < 1e-3 * options.tol
            if is_rounding or moved <= max(accuracy, 1e-7 * options.tol):
                break
            if not 0 < length < LONGEST:
                break
            before = moved
        return x


def _rise(
    z: Array, fall: Array, upper: Array, change: Array, at_zero: float, curvature: float, t: float
) -> float:
    """By how much the function's slope along a step rises between the lengths 0 and t."""
    a = z - t * fall
    return float(t * curvature + at_zero - change @ np.clip(a, 0, upper, out=a))


def _line_search(rise: Callable[[float], float], descent: float) -> float:
    """A length at which the slope, which starts at `-descent`, has nearly vanished.

    This is the Illinois method: the secant, with the slope halved at an end that stays put.
    """
    if not 0 < descent < math.inf:
        return 0.0
    low, below, high, above = 0.0, -descent, math.inf, math.inf
    t, was_short = 1.0, True
    for _ in range(40):
        slope = rise(t) - descent
        if abs(slope) <= descent / 10 or t > LONGEST:
            return t
        if slope < 0:
            low, below, above = t, slope, above / 2 if was_short else above
        else:
            high, above, below = t, slope, below if was_short else below / 2
        was_short, share = slope < 0, min(max(below / (below - above), 0.05), 0.95)
        t = 4 * t if high == math.inf else low + share * (high - low)
    return low

"""The arithmetic of a certificate, for problems laid end to end. One problem is a batch of one."""

from typing import NamedTuple

import numpy as np

from kernreg._base.jit import jit
from kernreg._base.samples import Array

# A constraint counts as met within this share of the coefficients' total.
FEASIBLE = 1e-9


class Measures(NamedTuple):
    """An entry for each problem. The first three have a column for each equality."""

    highest: Array  # The highest score `-signs * gradient` whose signed variable can rise.
    lowest: Array  # The lowest whose signed variable can fall.
    multipliers: Array  # The mean score of the free variables, else the middle of its range.
    gap: Array
    objective: Array
    duality_gap: Array
    total: Array  # Of the variables' sizes.
    infeasibility: Array  # Above 0 if a constraint is not met.


def measure(
    edges: Array, signs: Array, p: Array, upper: Array, b: Array, alpha: Array, gradient: Array
) -> Measures:
    """The arguments are as in `Batch`, with a point and the gradient there."""
    levels, figures = np.empty((3, *b.shape)), np.empty((5, len(b)))
    _measure(edges, signs, p, upper, b, alpha, gradient, levels, figures)
    return Measures(*levels, *figures)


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
        for group in range(equalities):  # With two, each has the variables of one sign.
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
            if not free:
                central = (highest if highest > -np.inf else 0) + (lowest if lowest < np.inf else 0)
                free = 2 if highest > -np.inf and lowest < np.inf else 1
            levels[0, k, group], levels[1, k, group] = highest, lowest
            levels[2, k, group] = central / free
            gap = highest - lowest if highest - lowest > gap else gap

        plus, minus = levels[2, k, 0], levels[2, k, equalities - 1]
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

        for residual in (abs(signed - b[k, 0]), abs(total - b[k, -1]) * (equalities - 1)):
            outside = residual if residual > outside else outside
        figures[0, k] = gap if abs(norm) < np.inf else np.inf  # Any NaN has reached the norm.
        figures[1, k] = 0.0 - (norm / 2 + linear)
        figures[2, k] = np.inf if stretch == np.inf else 0.0 if distance < 0 else distance
        figures[3, k], figures[4, k] = total, outside - FEASIBLE * total

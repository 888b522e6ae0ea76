"""Products of one matrix with a run of similar vectors."""

from dataclasses import dataclass

import numpy as np

from kernreg._base.samples import Array
from kernreg._gram.views import Gram

# Rounding errors add up in squares. This allows four times the error of a fresh product.
MOST_MASS = 16
WEAR = 1.25  # Building on a product rounds it again, however little is added.
MOST_CANCELLED = 16  # The factor by which a value may shrink, as its old error stays.
WIDEST_RATIO = 2.0**40
ROUNDING = 2.0**-51


@dataclass(frozen=True, eq=False)
class _Product:
    weights: Array
    values: Array
    mass: float  # The squared weights of all terms that were summed, cancelled ones too.


class Products:
    """Builds each product on a multiple of the last, where that takes fewer columns.

    So a solver's final check and the certificate share one pass over the kernel, and the fit at
    the next C pays nothing for its start, nor in the end for coefficients that stay at the bound.
    """

    def __init__(self) -> None:
        self._last: _Product | None = None

    def multiply(self, gram: Gram, weights: Array) -> Array:
        """`gram @ weights` in float64, for the same matrix in every call."""
        if self._last and (self._last.weights == weights).all():
            return self._last.values
        base, change = self._nearest(weights)
        used = change.nonzero()[0]
        if not len(used):
            return base.values
        values = base.values + gram.product(gram.everything, used, change[used])
        if base.mass and _cancelled(base.values, values, gram, weights):
            self._last = None
            return self.multiply(gram, weights)
        if np.isfinite(values).all():
            self._last = _Product(weights, values, WEAR * base.mass + _mass(change))
        return values

    def columns_for(self, weights: Array) -> int:
        return int(np.count_nonzero(self._nearest(weights)[1]))

    def _nearest(self, weights: Array) -> tuple[_Product, Array]:
        """A known product, and the weights that it lacks."""
        last, zeros = self._last, np.zeros(len(weights))
        best, fewest = (_Product(zeros, zeros, 0.0), weights), np.count_nonzero(weights)
        if last is None or not fewest:
            return best
        sizes = np.abs(weights)
        for ratio in dict.fromkeys([float(sizes.max()) / float(np.abs(last.weights).max()), 1.0]):
            if not (fewest and 1 / WIDEST_RATIO < ratio < WIDEST_RATIO):
                break
            known = _Product(ratio * last.weights, ratio * last.values, ratio**2 * last.mass)
            change = weights - known.weights
            change[np.abs(change) < ROUNDING * sizes] = 0
            # The ratio always matches one column, which is not worth the rounding of all others.
            columns = np.count_nonzero(change) + (ratio != 1)
            if columns < fewest and known.mass + _mass(change) < MOST_MASS * _mass(weights):
                best, fewest = (known, change), columns
        return best


def _cancelled(before: Array, after: Array, gram: Gram, weights: Array) -> bool:
    """Weights alone do not show it where an outlier's column is far larger than the others."""
    diagonal = np.sort(np.abs(gram.probe[1].diagonal()))
    usual = float(diagonal[len(diagonal) // 2]) * _mass(weights) ** 0.5
    return not (np.abs(before) / MOST_CANCELLED <= np.abs(after) + usual).all()


def _mass(weights: Array) -> float:
    return float(np.einsum("i,i", weights, weights))  # Not BLAS, which would wake its threads.

"""The matrix of a quadratic program, as solvers may use it."""

from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import ArrayLike

from kernreg._base.errors import InputError
from kernreg._base.samples import EPS, Array
from kernreg._gram.products import Products
from kernreg._gram.views import Gram


@dataclass(eq=False)
class Hessian:
    """The matrix Q of a `Problem`. Only `dense()` forms all of it.

    Attributes
    ----------
    gram : Gram
        `Q[i, j]` is `scale * signs[i] * signs[j] * gram[i, j]`. It offers partial products,
        single precision, and the stored matrix if there is one.
    signs : ndarray
    scale : float
    """

    gram: Gram
    signs: Array
    scale: float = 1.0
    _products: Products = field(default_factory=Products, repr=False)

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of rows and of columns."""
        return self.gram.size, self.gram.size

    @property
    def magnitude(self) -> float:
        """The size of a large entry, judged from a sample."""
        return self.scale * self.gram.magnitude

    def dense(self) -> Array:
        """Return the whole symmetric matrix as a new float64 array."""
        return self.block(self.gram.everything, self.gram.everything)

    def block(self, rows: Array | slice, columns: Array | slice) -> Array:
        """Return `Q[rows][:, columns]`.

        Parameters
        ----------
        rows, columns : array of indices, or slice
        """
        rows, columns = (np.array(self.gram.everything[i], ndmin=1) for i in (rows, columns))
        block = self.gram.block(rows, columns)
        block *= self.scale * self.signs[rows, None]
        block *= self.signs[columns]
        return block

    def diagonal(self) -> Array:
        """Return the diagonal."""
        return self.scale * self.gram.diagonal()

    def __matmul__(self, vector: ArrayLike) -> Array:
        """Return `Q @ vector` in float64. The cost grows with the non-zeros of `vector`."""
        vector = np.asarray(vector, dtype=float)
        if vector.shape != self.signs.shape:
            raise InputError(f"Q takes a vector of shape {self.signs.shape}, not {vector.shape}.")
        return self.scale * self.signs * self._products.multiply(self.gram, self.signs * vector)

    def columns_needed(self, vector: Array) -> int:
        """Return how many columns `Q @ vector` would read, as it builds on the last product.

        Parameters
        ----------
        vector : ndarray
        """
        return self._products.columns_for(self.signs * vector)

    def rounding(self, alpha: Array, free: Array, negligible: float) -> float:
        """Return about the float64 error of `Q @ alpha` on the free variables.

        Parameters
        ----------
        alpha : ndarray
        free : ndarray of bool
        negligible : float
            An error that is plainly below this is given as 0, without reading the matrix.
        """
        if EPS / 2 * self.magnitude * np.sqrt(np.sum(alpha * alpha)) <= negligible / 4:
            return 0.0
        support = np.flatnonzero(alpha)
        rows = np.flatnonzero(free) if free.any() else support
        terms = self.block(rows[:: len(rows) // 16 + 1], support) * alpha[support]
        return EPS / 2 * float(np.hypot.reduce(terms, axis=1).max(initial=0))

    def _scaled(self, factor: float) -> "Hessian":
        return replace(self, scale=self.scale * factor)

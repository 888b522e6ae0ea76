"""The matrix of a quadratic program, as solvers may use it."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from kernreg._base.errors import InputError
from kernreg._base.samples import EPS, Array
from kernreg._gram.products import Products
from kernreg._gram.views import Gram


@dataclass(eq=False)
class Hessian:
    """The matrix Q of a `Problem`. Only `dense()` and `np.asarray(Q)` form all of it.

    `Q @ vector` and `vector @ Q` multiply by it, and SciPy takes it as a linear operator.

    Attributes
    ----------
    gram : Gram
        `Q[i, j]` is `scale * signs[i] * signs[j] * gram[i, j]`. It offers partial products
        and single precision.
    signs : ndarray
        +1 or -1 for each variable. They equal `problem.A[0]` if there is an equality.
    scale : float
        A factor above 0, from rescaling.
    products : object
        The core's record of the last product, on which the next one builds.

    Examples
    --------
    >>> import kernreg
    >>> Q = kernreg.Problem([[2, 1], [1, 3]], [-1, -1], [1, 1]).Q
    >>> Q @ [1, 1], Q.diagonal()
    (array([3., 4.]), array([2., 3.]))
    """

    gram: Gram
    signs: Array
    scale: float = 1.0
    products: Products = field(default_factory=Products, repr=False)

    dtype = np.dtype(float)
    __array_priority__ = 1.0  # So that `vector @ Q` comes here, and NumPy does not form Q for it.

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Version 0.1.0 stored `products` with a leading underscore."""
        vars(self).update({name.removeprefix("_"): value for name, value in state.items()})

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        if copy is False:
            raise InputError("Q is not stored as an array, so it cannot be had without a copy.")
        return np.asarray(self.dense(), dtype)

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
            Which to take.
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
        if vector.ndim == 2 and len(vector) == self.gram.size:
            return np.column_stack([self @ column for column in vector.T])
        if vector.shape != self.signs.shape:
            raise InputError(f"Q takes a vector of shape {self.signs.shape}, not {vector.shape}.")
        return self.scale * self.signs * self.products.multiply(self.gram, self.signs * vector)

    def __rmatmul__(self, vector: ArrayLike) -> Array:
        return (self @ np.transpose(vector)).T

    def matvec(self, vector: ArrayLike) -> Array:
        """Return `Q @ vector`, under the name that SciPy looks for.

        Parameters
        ----------
        vector : array-like
            One value for each variable.
        """
        return self @ vector

    rmatvec = matvec

    def columns_needed(self, vector: Array) -> int:
        """Return how many columns `Q @ vector` would read, as it builds on the last product.

        Parameters
        ----------
        vector : ndarray
            One value for each variable.
        """
        return self.products.columns_for(self.signs * vector)

    def rounding(self, alpha: Array, free: Array, negligible: float) -> float:
        """Return about the float64 error of `Q @ alpha` on the free variables.

        Parameters
        ----------
        alpha : ndarray
            The point.
        free : ndarray of bool
            Which variables are strictly between their bounds.
        negligible : float
            An error that is plainly below this is given as 0, without reading the matrix.
        """
        if EPS / 2 * self.magnitude * np.sqrt(np.sum(alpha * alpha)) <= negligible / 4:
            return 0.0
        support = np.flatnonzero(alpha)
        rows = np.flatnonzero(free) if free.any() else support
        terms = self.block(rows[:: len(rows) // 16 + 1], support) * alpha[support]
        return EPS / 2 * float(np.hypot.reduce(terms, axis=1).max(initial=0))

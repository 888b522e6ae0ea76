"""The one kind of quadratic program that solvers see."""

import copy
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from kernreg._base.errors import InputError
from kernreg._base.lazy import lazy
from kernreg._base.samples import Array
from kernreg._gram.products import Products
from kernreg._gram.views import DenseGram, Gram
from kernreg._qp.certificate import Certificate, certify

UNIT_ROUNDOFF = 2.0**-53


class Hessian:
    """The matrix Q of a `Problem`. Only `dense()` forms all of it."""

    def __init__(self, gram: Gram, signs: Array, scale: float = 1.0) -> None:
        # Q[i, j] is scale * signs[i] * signs[j] * gram[i, j].
        self._gram, self._signs, self._scale = gram, signs, scale
        self._products = Products()

    @property
    def shape(self) -> tuple[int, int]:
        return self._gram.size, self._gram.size

    def dense(self) -> Array:
        """Return the whole symmetric matrix as a new float64 array."""
        return self.block(self._gram.everything, self._gram.everything)

    def block(self, rows: Any, columns: Any) -> Array:
        """Return `Q[rows][:, columns]`, for arrays of indices or slices."""
        rows, columns = (np.array(self._gram.everything[i], ndmin=1) for i in (rows, columns))
        block = self._gram.block(rows, columns)
        block *= self._scale * self._signs[rows, None]
        block *= self._signs[columns]
        return block

    def diagonal(self) -> Array:
        """Return the diagonal."""
        return self._scale * self._gram.diagonal()

    def __matmul__(self, vector: Any) -> Array:
        """Return `Q @ vector` in float64. The cost grows with the non-zeros of `vector`."""
        vector = np.asarray(vector, dtype=float)
        if vector.shape != self._signs.shape:
            raise InputError(f"Q takes a vector of shape {self._signs.shape}, not {vector.shape}.")
        return self._scale * self._signs * self._products.multiply(self._gram, self._signs * vector)

    def _scaled(self, factor: float) -> "Hessian":
        twin = copy.copy(self)
        twin._scale *= factor
        return twin

    def _nearly_knows(self, vector: Array) -> bool:
        """Whether `Q @ vector` would take few of its columns."""
        return bool(
            4 * self._products.columns_for(self._signs * vector) <= np.count_nonzero(vector)
        )

    @property
    def _magnitude(self) -> float:
        return self._scale * self._gram.magnitude

    def _rounding(self, alpha: Array, free: Array, negligible: float) -> float:
        """About the float64 error of `Q @ alpha` on the free variables; 0 if `negligible`."""
        if UNIT_ROUNDOFF * self._magnitude * np.sqrt(np.sum(alpha * alpha)) <= negligible / 4:
            return 0.0
        support = np.flatnonzero(alpha)
        rows = np.flatnonzero(free) if free.any() else support
        terms = self.block(rows[:: len(rows) // 16 + 1], support) * alpha[support]
        return UNIT_ROUNDOFF * float(np.hypot.reduce(terms, axis=1).max(initial=0))


@dataclass(frozen=True, eq=False)
class Problem:
    """Minimise `a'Qa/2 + p'a` subject to `0 <= a <= upper` and `A a = b`.

    Attributes
    ----------
    Q : Hessian
        Offers `dense()`, `block(rows, columns)`, `diagonal()` and `Q @ vector`. The constructor
        also takes a symmetric array.
    p, upper : ndarray
        `upper` may hold 0 and infinity.
    A, b : ndarray
        Each entry of `A[0]` is +1 or -1. The nu forms add a row of ones.
    convex : bool or None
        Whether the objective is convex on the feasible set; None if only a sample says so.
    tol : float
        The KKT gap up to which `certify` calls an answer converged.
    """

    Q: Hessian
    p: Array
    upper: Array
    A: Array
    b: Array
    convex: bool | None = None
    tol: float = 1e-3
    # NuSVC divides its answer by the margin rho, so its KKT gap is judged after that division.
    _per_margin: bool = field(default=False, repr=False)

    def __post_init__(self) -> None:
        for name, ndim in {"p": 1, "upper": 1, "A": 2, "b": 1}.items():
            object.__setattr__(self, name, np.array(getattr(self, name), float, ndmin=ndim))
        n, rows = len(self.p), len(self.A)
        shapes = (np.shape(self.Q), self.upper.shape, self.A.shape, self.b.shape)
        if shapes != ((n, n), (n,), (rows, n), (rows,)) or rows > 2:
            raise InputError(f"Q, upper, A and b have shapes {shapes}, but p has {n} entries.")
        if (np.abs(self.A[0]) != 1).any() or (self.A[1:] != 1).any() or not (self.upper >= 0).all():
            raise InputError("A[0] must hold +1 or -1, a second row ones, and upper no negatives.")
        if not isinstance(self.Q, Hessian):
            signs = self.A[0].copy()
            gram = DenseGram(np.asarray(self.Q) * np.outer(signs, signs))
            object.__setattr__(self, "Q", Hessian(gram, signs))

    def certify(self, alpha: Any, tol: float | None = None) -> Certificate:
        """Judge `alpha` as it is, in float64, from the problem alone."""
        alpha = np.asarray(alpha, dtype=float)
        if alpha.shape != self.p.shape:
            raise InputError(f"alpha must have shape {self.p.shape}, not {alpha.shape}.")
        return certify(self, alpha, self.tol if tol is None else tol)

    def polish(self, alpha: Any, multipliers: Any = None) -> Array:
        """Sharpen a nearly optimal `alpha` with a linear solve on its free variables.

        `multipliers` are those of `A a = b`, signed so that `Qa + p + A'multipliers` is 0 on the
        free variables; they help to tell which those are. The result is feasible.
        """
        from kernreg._qp.polish import polish

        return polish(self, np.asarray(alpha, dtype=float), multipliers)

    def _scaled(self, Q: Hessian, size: float, slope: float, tol: float) -> "Problem":
        """With its own arrays, in these units of a variable and of the gradient."""
        twin = copy.copy(self)
        arrays = {"p": self.p / slope, "upper": self.upper / size, "b": self.b / size}
        vars(twin).update(arrays, Q=Q, A=self.A.copy(), tol=tol, _per_margin=False)
        vars(twin).pop("_groups", None)
        return twin

    @lazy
    def _groups(self) -> list[tuple[Array | slice, float]]:
        """The equalities, as disjoint sets of variables with the sum of `A[0] * a` over each."""
        if len(self.A) == 1:
            return [(slice(None), float(self.b[0]))]
        totals = {sign: float(self.b[0] + sign * self.b[1]) / 2 for sign in (1, -1)}
        return [(np.flatnonzero(self.A[0] == sign), total) for sign, total in totals.items()]

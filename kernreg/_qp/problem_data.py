"""The arrays of a quadratic program, and their checks. `Problem` adds the methods for solvers."""

import copy
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np
from scipy import sparse

from kernreg._base.errors import InputError
from kernreg._base.lazy import lazy
from kernreg._base.samples import EPS, Array, precision
from kernreg._gram.cholesky import factorises
from kernreg._gram.scaled import ScaledGram
from kernreg._gram.views import DenseGram
from kernreg._qp.hessian import Hessian

# Mirrored entries of Q may differ by this share of their size: above float32's rounding, and far
# below a real mistake.
ASYMMETRY = 1e-5

AnyProblem = TypeVar("AnyProblem", bound="ProblemData")


@dataclass(frozen=True, eq=False)
class ProblemData:
    Q: Hessian
    p: Array
    upper: Array
    A: Array = field(default_factory=lambda: np.empty((0, 0)))
    b: Array = field(default_factory=lambda: np.empty(0))
    convex: bool | None = None
    tol: float = 1e-3
    per_margin: bool = field(default=False, repr=False)

    def __post_init__(self) -> None:
        p, upper = as_vector("p", self.p), as_vector("upper", self.upper)
        A = np.atleast_2d(_as_floats("A", [] if self.A is None else self.A))
        b = as_vector("b", [] if self.b is None else self.b)
        n = len(p)
        A = A if A.size else np.empty((0, n))
        Q = self.Q if isinstance(self.Q, Hessian) else _as_floats("Q", self.Q)
        shapes = (Q.shape, upper.shape, A.shape, b.shape)
        if shapes != ((n, n), (n,), (len(A), n), (len(A),)) or not n:
            raise InputError(f"Q, upper, A and b have shapes {shapes}, but p has {n} entries.")
        if len(A) > 2 or (np.abs(A[:1]) != 1).any() or (A[1:] != 1).any():
            raise InputError("A[0] must hold +1 or -1, and A may have one more row, of ones.")
        if not (upper >= 0).all():
            raise InputError("upper must hold numbers from 0 up, or infinity.")
        vars(self).update(p=p, upper=upper, A=A, b=b)
        if not isinstance(Q, Hessian):
            self._adopt_matrix(_symmetric(Q))
        elif len(A) and not np.array_equal(Q.signs, A[0]):  # Solvers rely on the two agreeing.
            vars(self)["Q"] = Hessian(ScaledGram(Q.gram, Q.signs * A[0]), A[0].copy(), Q.scale)

    def _adopt_matrix(self, Q: Array) -> None:
        eps = precision(self.Q) if hasattr(self.Q, "dtype") else EPS
        if self.convex is None and factorises(Q, eps, float(np.abs(Q).max()) or 1.0):
            vars(self)["convex"] = True
        signs = self.A[0].copy() if len(self.A) else np.ones(len(Q))
        Q *= signs
        Q *= signs[:, None]
        vars(self)["Q"] = Hessian(DenseGram(Q), signs)

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Version 0.1.0 stored `per_margin` with a leading underscore."""
        vars(self).update({name.removeprefix("_"): value for name, value in state.items()})

    @property
    def signs(self) -> Array:
        """`A[0]`. Without an equality, the signs that `Q` has on either side of `Q.gram`."""
        return self.A[0] if len(self.A) else self.Q.signs

    @property
    def arrays(self) -> tuple[Array, Array, Array, Array, Array]:
        """The problem as the compiled core takes it, which is as a batch of one."""
        return np.array([0, len(self.p)]), self.signs, self.p, self.upper, self.b[None]

    @lazy
    def groups(self) -> list[tuple[Array | slice, float]]:
        """The equalities, as disjoint sets of variables with the sum of `signs * a` over each."""
        if len(self.A) < 2:
            return [(slice(None), float(total)) for total in self.b]
        totals = {sign: float(self.b[0] + sign * self.b[1]) / 2 for sign in (1, -1)}
        return [(np.flatnonzero(self.A[0] == sign), total) for sign, total in totals.items()]


def rescaled(problem: AnyProblem, size: float, slope: float, tol: float) -> AnyProblem:
    """A copy with its own arrays, with `size` as the unit of `a` and `slope` of the gradient."""
    Q, other = problem.Q, copy.copy(problem)
    vars(other).update(
        Q=Hessian(Q.gram, Q.signs, Q.scale * (size / slope), Q.products),
        p=problem.p / slope,
        upper=problem.upper / size,
        A=problem.A.copy(),
        b=problem.b / size,
        tol=tol,
        per_margin=False,
    )
    vars(other).pop("groups", None)
    return other


def as_vector(name: str, values: Any) -> Array:
    """A new float64 vector. A single row or column, as MATLAB stores vectors, counts as one."""
    array = _as_floats(name, values)
    if sum(length > 1 for length in array.shape) > 1:
        raise InputError(f"{name} must be a vector, but has the shape {array.shape}.")
    return array.ravel()


def _as_floats(name: str, values: Any) -> Array:
    """A copy in plain float64. `astype` keeps an explicit byte order, which cvxopt refuses."""
    try:
        given = values.toarray() if sparse.issparse(values) else np.asarray(values)
        array = np.empty(given.shape)
        np.copyto(array, given.astype(float) if given.dtype == object else given)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be an array of real numbers: {error}") from error
    return array


def _symmetric(Q: Array) -> Array:
    """The mean of Q and its transpose, which may differ by rounding only."""
    if not np.isfinite(Q).all():
        i, j = np.argwhere(~np.isfinite(Q))[0]
        raise InputError(f"Q must be finite, but Q[{i}, {j}] is {Q[i, j]}.")
    if np.array_equal(Q, Q.T):
        return Q
    roots = np.sqrt(np.abs(Q.diagonal()))
    excess = np.abs(Q - Q.T) - ASYMMETRY * (np.outer(roots, roots) + np.abs(Q))
    i, j = np.unravel_index(excess.argmax(), Q.shape)
    if excess[i, j] > len(Q) * EPS * np.abs(Q).max():
        raise InputError(
            f"Q must be symmetric, but Q[{i}, {j}] is {Q[i, j]:.8g} and Q[{j}, {i}] is "
            f"{Q[j, i]:.8g}. If it holds one triangle, pass Q + Q.T - np.diag(Q.diagonal())."
        )
    return Q / 2 + Q.T / 2

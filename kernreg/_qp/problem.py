"""The one kind of quadratic program that solvers see."""

import numpy as np
from numpy.typing import ArrayLike

from kernreg._base.errors import InputError
from kernreg._base.samples import Array
from kernreg._qp.certificate import Certificate, certify, is_ray
from kernreg._qp.feasible import first_point
from kernreg._qp.polish import polish
from kernreg._qp.program import Program


class Problem(Program):
    """Minimise `a'Qa/2 + p'a` subject to `0 <= a <= upper` and `A a = b`.

    Parameters
    ----------
    Q : Hessian or symmetric array
        As an attribute, it offers `dense()`, `block(rows, columns)`, `diagonal()`, `Q @ vector`
        and, through `Q.gram`, partial products and single precision.
    p, upper : ndarray
        `upper` may hold 0 and infinity.
    A, b : ndarray
        Each entry of `A[0]` is +1 or -1. The nu forms add a row of ones.
    convex : bool or None, default=None
        Whether the objective is convex on the feasible set; None if only a sample says so.
    tol : float, default=1e-3
        The KKT gap up to which `certify` calls an answer converged.

    Examples
    --------
    >>> import kernreg
    >>> problem = kernreg.SVC(kernel="linear").build_problem([[-1.0], [1.0]], [0, 1])
    >>> problem.certify([0.5, 0.5]).converged
    True
    """

    def certify(self, alpha: ArrayLike, tol: float | None = None) -> Certificate:
        """Judge `alpha` as it is, in float64, from a fresh product with Q.

        Parameters
        ----------
        alpha : array-like
            One value for each variable.
        tol : float, optional
            By default, the problem's own.
        """
        alpha = np.asarray(alpha, dtype=float)
        if alpha.shape != self.p.shape:
            raise InputError(f"alpha must have shape {self.p.shape}, not {alpha.shape}.")
        return certify(self, alpha, self.tol if tol is None else tol)

    def polish(self, alpha: ArrayLike, multipliers: ArrayLike | None = None) -> Array:
        """Sharpen a nearly optimal `alpha` with a linear solve on its free variables.

        Parameters
        ----------
        alpha : array-like
            It need not be feasible; the result is.
        multipliers : array-like, optional
            Those of `A a = b`, signed so that `Qa + p + A'multipliers` is 0 on the free
            variables. They help to tell which those are.
        """
        return polish(self, np.asarray(alpha, dtype=float), multipliers)

    def first_point(self) -> Array:
        """Return a feasible point with few non-zeros."""
        return first_point(self)

    def is_ray(self, alpha: Array, gradient: Array) -> bool:
        """Return whether `alpha` shows that the objective is unbounded.

        Parameters
        ----------
        alpha, gradient : ndarray
            A feasible point, and `Q @ alpha + p`.
        """
        return is_ray(self, alpha, gradient)

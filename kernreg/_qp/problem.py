"""The one kind of quadratic program that solvers see."""

from dataclasses import replace

from numpy.typing import ArrayLike

from kernreg._base.errors import InputError
from kernreg._base.samples import Array
from kernreg._qp.certificate import Certificate, certify, is_ray
from kernreg._qp.feasible import first_point
from kernreg._qp.polish import polish, snap
from kernreg._qp.problem_data import ProblemData, as_vector


class Problem(ProblemData):
    """Minimise `a'Qa/2 + p'a` subject to `0 <= a <= upper` and `A a = b`.

    Parameters
    ----------
    Q : symmetric array, sparse matrix or Hessian
        Both triangles must be given. As an attribute, it is always a `Hessian`.
    p, upper : ndarray
        `upper` may hold 0 and infinity.
    A, b : ndarray, optional
        Each entry of `A[0]` is +1 or -1. The nu forms add a row of ones. Leave both out for a
        problem with no equality.
    convex : bool or None, default=None
        Whether the objective is convex on the feasible set; None if that is not proved. For an
        array, None becomes True if a Cholesky factorisation proves it.
    tol : float, default=1e-3
        The KKT gap up to which `certify` calls an answer converged.
    per_margin : bool, default=False
        Whether the KKT gap is judged after division by the margin rho, as in `NuSVC`.

    Examples
    --------
    >>> import kernreg
    >>> problem = kernreg.SVC(kernel="linear").build_problem([[-1.0], [1.0]], [0, 1])
    >>> problem.certify([0.5, 0.5]).converged
    True
    """

    def certify(self, alpha: ArrayLike, tol: float | None = None) -> Certificate:
        """Judge `alpha` as it is, in float64, from a fresh product with Q.

        The duality gap is a bound only for a convex problem, so it is None unless `convex` is True.

        Parameters
        ----------
        alpha : array-like
            One value for each variable.
        tol : float, optional
            By default, the problem's own.
        """
        found = certify(self, self._point(alpha), self.tol if tol is None else tol)
        return found if self.convex else replace(found, duality_gap=None)

    def snap(self, alpha: ArrayLike, multipliers: ArrayLike | None = None) -> Array:
        """Return a feasible point near `alpha`, with variables on the bounds that they approach.

        This is the first step of `polish`, and costs one product with Q.

        Parameters
        ----------
        alpha, multipliers : array-like
            As for `polish`.
        """
        return snap(self, self._point(alpha), multipliers)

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
        return polish(self, self._point(alpha), multipliers)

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

    def _point(self, alpha: ArrayLike) -> Array:
        point = as_vector("alpha", alpha)
        if point.shape != self.p.shape:
            raise InputError(f"alpha must have shape {self.p.shape}, not {point.shape}.")
        return point

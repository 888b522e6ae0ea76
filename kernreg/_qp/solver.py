"""What a backend is given, and what it gives back."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from typing import ClassVar

from kernreg._base.errors import SolverError
from kernreg._base.samples import Array
from kernreg._gram.views import Gram
from kernreg._plugins import registry
from kernreg._plugins.by_name import PickledByName
from kernreg._qp.batch import Batch
from kernreg._qp.problem import Problem


@dataclass(frozen=True)
class Capabilities:
    """What a backend can take. The defaults are the cautious ones.

    Parameters
    ----------
    needs_dense : bool
        It calls `Q.dense()`, so problems too large for memory are refused beforehand.
    convex_only : bool
        It is given only positive semidefinite matrices.
    warm_start : bool
        It makes use of `options.start`.
    needs_factor : bool
        It calls `Q.gram.factored()`, which then never gives None. Where the matrix has no factor,
        the core forms and decomposes it, a working set at a time.
    needs_equality : bool
        A problem with no equality is given one, through a slack variable.

    Examples
    --------
    >>> import kernreg
    >>> kernreg.get_solver("smo").capabilities.needs_dense
    False
    """

    __module__ = "kernreg"
    needs_dense: bool = True
    convex_only: bool = True
    warm_start: bool = False
    needs_factor: bool = False
    needs_equality: bool = True


class Limit(StrEnum):
    """A limit that can stop a solve. Each value is the name of the estimators' argument."""

    MAX_ITER = "max_iter"
    TIME = "time_limit"


def _silent(n_iter: int, kkt_gap: float) -> None:
    """The default for `Options.progress`, which does nothing."""


@dataclass(frozen=True)
class Options:
    """The settings of one solve, the same for every backend.

    Parameters
    ----------
    tol : float
        The KKT gap to reach, in the units of the problem as given.
    max_iter : int or None
        A limit on the backend's own iterations.
    deadline : float or None
        When to stop, on the clock of `time.monotonic()`.
    start : ndarray or None
        A feasible point to start from.
    progress : callable
        `progress(n_iter, kkt_gap)`. Call it now and then: it also lets Ctrl-C end the solve.
        The gap is that of a feasible point near the current one, or NaN if the backend cannot
        see its current point.

    Examples
    --------
    >>> import kernreg
    >>> print(kernreg.Options(max_iter=10).limit_reached(10))
    max_iter
    """

    tol: float = 1e-3
    max_iter: int | None = None
    deadline: float | None = None
    start: Array | None = None
    progress: Callable[[int, float], None] = _silent

    def limit_reached(self, n_iter: int) -> Limit | None:
        """Return "max_iter" or "time_limit" if it is time to stop.

        Parameters
        ----------
        n_iter : int
            The iterations so far.
        """
        if self.max_iter is not None and n_iter >= self.max_iter:
            return Limit.MAX_ITER
        if self.deadline is not None and time.monotonic() >= self.deadline:
            return Limit.TIME
        return None


@dataclass(frozen=True, eq=False)
class Solution:
    """A backend's answer. The core cleans it up and checks it.

    Parameters
    ----------
    alpha : ndarray
        One value for each variable.
    n_iter : int
        The backend's own count of iterations.
    stopped_early : bool
        It gave up or met a limit. The core then projects `alpha` onto the feasible set.
    status : str
        The backend's own word for the outcome, for messages.

    Examples
    --------
    >>> import kernreg
    >>> kernreg.Solution([0.5, 0.5], n_iter=1).stopped_early
    False
    """

    alpha: Array
    n_iter: int = 0
    stopped_early: bool = False
    status: str = ""


class Solver(PickledByName):
    """A QP backend. Subclass it as a dataclass whose fields are its own settings.

    Attributes
    ----------
    capabilities : Capabilities
        What it can take. Declare them on the class.

    Examples
    --------
    >>> import kernreg
    >>> class Polishing(kernreg.Solver):
    ...     def solve(self, problem, options):
    ...         return kernreg.Solution(problem.polish(problem.upper / 2))
    >>> kernreg.SVC(solver=Polishing()).fit([[0], [1]], [0, 1]).certificate_.converged
    True
    """

    __module__ = "kernreg"
    capabilities: ClassVar[Capabilities] = Capabilities()
    _kind = "solver"

    def solve(self, problem: Problem, options: Options) -> Solution:
        """Minimise `a'Qa/2 + p'a` subject to `0 <= a <= upper` and `A a = b`.

        Parameters
        ----------
        problem : Problem
            The QP, with `Q` as an operator.
        options : Options
            The tolerance, the limits and a start.
        """
        raise SolverError(f"{type(self).__name__} must define solve(self, problem, options).")

    @property
    def batch_limit(self) -> int:
        """The most variables of a problem that `solve_batch` takes; 0 if it takes none."""
        return 0

    def solve_batch(
        self, batch: Batch, gram: Gram, start: Array, tol: Array, max_iter: Array | None
    ) -> tuple[Array, Array, Array]:
        """Solve many small problems in one call. Those that are not certified go to `solve`.

        Parameters
        ----------
        batch : Batch
            The problems. Each has one equality or two. They are not rescaled, and their arrays
            must not be written to.
        gram : Gram
            The matrix that `batch.rows` refers to. Its `blocks` and `products` take a whole batch.
        start : ndarray
            A feasible value for each variable.
        tol, max_iter : ndarray
            For each problem: the KKT gap to reach, and the limit on iterations, if there is one.

        Returns
        -------
        alpha : ndarray
            A value for each variable.
        n_iter, stopped_early : ndarray
            For each problem, as in `Solution`.
        """
        raise SolverError(f"{type(self).__name__} has a batch_limit, and no solve_batch.")


def get_solver(name: str, /, **params: object) -> Solver:
    """Return a new solver by its name, or by `distribution:name`.

    Parameters
    ----------
    name : str
        One of `list_solvers()`.
    **params
        Values for its fields.

    Examples
    --------
    >>> import kernreg
    >>> kernreg.get_solver("osqp", eps=1e-6).eps
    1e-06
    """
    return registry.create("solver", name, params)  # type: ignore[no-any-return]


def register_solver(name: str, cls: type[Solver] | str) -> None:
    """Register a solver class in this process. Doing so again under one name replaces it.

    Parameters
    ----------
    name : str
        What `solver=` and `get_solver` will know it by.
    cls : Solver subclass, or "package.module:Class"
        The class, or its path, which is imported on first use.

    Examples
    --------
    >>> import kernreg
    >>> with kernreg.testing.registered():  # Forgets the name afterwards.
    ...     kernreg.register_solver("mine", type(kernreg.get_solver("smo")))
    ...     "mine" in kernreg.list_solvers()
    True
    """
    registry.register("solver", name, cls)

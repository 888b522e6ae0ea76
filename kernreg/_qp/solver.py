"""What a backend is given, and what it gives back."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

from kernreg._base.errors import SolverError
from kernreg._base.parameters import Parametrised
from kernreg._base.samples import Array
from kernreg._plugins import registry
from kernreg._qp.problem import Problem


@dataclass(frozen=True)
class Capabilities:
    """What a backend can take. The defaults are the cautious ones.

    Attributes
    ----------
    needs_dense : bool
        It calls `Q.dense()`, so problems too large for memory are refused beforehand.
    convex_only : bool
        It is given only positive semidefinite matrices.
    warm_start : bool
        It makes use of `options.start`.
    """

    needs_dense: bool = True
    convex_only: bool = True
    warm_start: bool = False


def _silent(n_iter: int, kkt_gap: float) -> None:
    """Nobody is watching."""


@dataclass(frozen=True)
class Options:
    """The settings of one solve, the same for every backend.

    Attributes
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
    """

    tol: float = 1e-3
    max_iter: int | None = None
    deadline: float | None = None
    start: Array | None = None
    progress: Callable[[int, float], None] = _silent

    def limit_reached(self, n_iter: int) -> str | None:
        """Return "max_iter" or "time_limit" if it is time to stop."""
        if self.max_iter is not None and n_iter >= self.max_iter:
            return "max_iter"
        if self.deadline is not None and time.monotonic() >= self.deadline:
            return "time_limit"
        return None


@dataclass(frozen=True, eq=False)
class Solution:
    """A backend's answer. The core cleans it up and checks it.

    Attributes
    ----------
    alpha : ndarray
        One value for each variable.
    n_iter : int
        The backend's own count of iterations.
    stopped_early : bool
        It gave up or met a limit. The core then projects `alpha` onto the feasible set.
    status : str
        The backend's own word for the outcome, for messages.
    """

    alpha: Array
    n_iter: int = 0
    stopped_early: bool = False
    status: str = ""


class Solver(Parametrised):
    """A QP backend. Subclass it as a dataclass whose fields are its own settings."""

    capabilities: ClassVar[Capabilities] = Capabilities()
    _kind = "solver"

    def solve(self, problem: Problem, options: Options) -> Solution:
        """Minimise `a'Qa/2 + p'a` subject to `0 <= a <= upper` and `A a = b`."""
        raise SolverError(f"{type(self).__name__} must define solve(self, problem, options).")


def get_solver(name: str, /, **params: object) -> Solver:
    """Return a new solver by its name, or by `distribution:name`."""
    return registry.create("solver", name, params)  # type: ignore[no-any-return]


def register_solver(name: str, cls: type[Solver] | str) -> None:
    """Register a solver class in this process. Doing so again under one name replaces it."""
    registry.register("solver", name, cls)

"""How a problem came to its answer, as values. `Route.sentence` puts them into words."""

from dataclasses import dataclass, replace
from enum import IntEnum, auto

from kernreg._mercer.report import MercerReport
from kernreg._qp.solver import Limit


class HandOver(IntEnum):
    """What became of `solver="auto"`, from the best case to the worst."""

    NOT_NEEDED = auto()
    LINEAR = auto()  # The backend "linear" went first, and SMO had no part.
    CONVERGED = auto()  # cvxopt took over from SMO.
    NOT_POSSIBLE = auto()
    IMPROVED = auto()  # cvxopt did not converge either, but its answer was the better one.
    NO_BETTER = auto()
    FAILED = auto()


@dataclass(frozen=True, eq=False)
class Route:
    solver: str = ""  # The backend that gave the answer.
    # What was known of the matrix, or done to it:
    convex: bool | None = None
    report: MercerReport | None = None
    rank: int | None = None
    # What the backend was handed:
    whole_matrix: bool = False
    working_sets: tuple[int, int] | None = None  # Their first size and their last.
    convex_steps: bool = False
    # How it ended:
    status: str = ""  # The backend's own word, for messages alone.
    limit: Limit | None = None
    hand_over: HandOver | None = None  # None if the backend was asked for.
    smo_reached: tuple[float, int] = (0.0, 0)  # Its KKT gap and its steps, when it handed over.
    linear_left: float | None = None  # The KKT gap from which SMO went on after "linear".
    failure: str = ""  # cvxopt's error, for messages alone.

    @property
    def largest_set(self) -> int:
        return self.working_sets[1] if self.working_sets else 0

    @property
    def effort(self) -> tuple[bool, int, bool, int]:
        """Orders routes by the help that their backend needed."""
        return (
            self.linear_left is not None,
            self.hand_over or 0,
            self.convex_steps,
            self.largest_set,
        )

    @property
    def sentence(self) -> str:
        if self.hand_over is HandOver.LINEAR:
            return "auto chose linear, since the matrix has a factor"
        if self.linear_left is not None:
            first = f"linear left a KKT gap of {self.linear_left:.3g}, so auto went on with smo"
            is_end = self.hand_over in (HandOver.NOT_NEEDED, HandOver.NOT_POSSIBLE)
            return first if is_end else f"{first}; {replace(self, linear_left=None).sentence}"
        if self.hand_over is None:
            return f"{self.solver} was asked for{self._method}"
        if self.hand_over is HandOver.NOT_NEEDED:
            return f"auto starts with smo, and had no reason to hand over{self._method}"
        if self.hand_over is HandOver.NOT_POSSIBLE:
            return f"auto starts with smo, and could not hand over{self._method}"
        endings = {
            HandOver.CONVERGED: "",
            HandOver.IMPROVED: ", which did not converge either",
            HandOver.NO_BETTER: ", which did not converge either; smo's answer was kept",
            HandOver.FAILED: f", which failed ({self.failure}); smo's answer was kept",
        }
        gap, steps = self.smo_reached
        return (
            f"smo crawled on an ill-conditioned problem (KKT gap {gap:.3g} after {steps:,} steps), "
            f"so auto handed over to cvxopt{endings[self.hand_over]}"
        )

    @property
    def _method(self) -> str:
        words = ", on the whole problem" if self.whole_matrix else ""
        if self.working_sets:
            first, last = self.working_sets
            words = f", on working sets of {first:,} variables"
            words += f", grown to {last:,}" if last > first else ""
        return words + (", through the convex-concave procedure" if self.convex_steps else "")

"""What the loop is asked to do, and what it hands to its caller's function."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from kernreg._base import foreign
from kernreg._base.samples import Array, take
from kernreg._held_out.splits import Split

# What the caller asks of a fold's estimator: only `predict` of the held-out rows; any of its
# methods, on the rows that it is handed with; or anything at all.
Needs = Literal["labels", "values", "models"]


class View(NamedTuple):
    """A fitted estimator, and one side of its split.

    Unless the job needs "models", X may be a mere token for rows whose decision values are known.
    """

    estimator: Any
    X: Any
    y: Any


@dataclass(frozen=True, eq=False)
class FittedFold:
    candidate: int  # Its place in the grid.
    number: int  # Its place among the splits.
    split: Split
    view: Callable[[bool], View]  # Of the held-out rows, or else of the training rows.

    def held_out(self) -> View:
        return self.view(True)

    def training(self) -> View:
        return self.view(False)


@dataclass(frozen=True, eq=False)
class Job:
    """All that is the same for every fit. It travels to a cluster's workers."""

    X: Any
    y: Any
    splits: list[Split]
    ask: Callable[[FittedFold], Any]
    fit_params: dict[str, Any]
    needs: Needs
    catches: bool
    config: dict[str, Any]  # scikit-learn's, which each thread has for itself.

    def targets(self, split: Split, rows: Array) -> Any:
        return None if self.y is None else targets_at(self.y, split.targets_of(rows))


def targets_at(y: Any, rows: Array) -> Any:
    """scikit-learn's indexing takes as long as a small fit, so it gets only the unusual types."""
    return take(y, rows) if isinstance(y, list | np.ndarray) else foreign.safe_indexing(y, rows)


class Outcome(NamedTuple):
    answer: Any  # What `ask` returned, or None if the fit failed.
    error: str | None  # That failure's traceback.
    fit_time: float  # Fits that were solved together share their seconds evenly.
    warnings: tuple[Warning, ...] = ()

"""What a fit is handed besides its data. A search hands the same to many fits."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

from kernreg._base.samples import Array
from kernreg._mercer.policy import Plan
from kernreg._mercer.repair import Training
from kernreg._mercer.source import Source
from kernreg._qp.batch import Batch

Value = TypeVar("Value")
# A batch's alpha, the batch's edges, and each problem's largest bound.
Solutions = tuple[Array, Array, Array]


@dataclass(eq=False)
class Shared:
    """One kernel on one data set. In a chain, fits differ only in C."""

    source: Source
    last: Solutions | None = None  # To start from.
    is_chain: bool = False
    keeps_matrices: bool = False  # Whether there is room for every problem's repaired matrix.
    _plan: Plan | None = None
    _trainings: dict[int, Training] = field(default_factory=dict)
    _made: dict[Hashable, Any] = field(default_factory=dict)

    def begin_chain(self) -> None:
        self.last, self._made = None, {}

    def follow(self, plan: Plan) -> None:
        if plan != self._plan:
            self._plan, self._trainings, self._made = plan, {}, {}

    def training(self, number: int, make: Callable[[], Training]) -> Training:
        training = self._trainings.get(number) or make()
        if self.keeps_matrices:
            self._trainings[number] = training
        return training

    def once(self, key: Hashable, make: Callable[[], Value]) -> Value:
        """Make a thing that does not depend on C once for a chain."""
        if not self.is_chain:
            return make()
        if key not in self._made:
            self._made[key] = make()
        return self._made[key]  # type: ignore[no-any-return]


def carried_over(last: Solutions | None, batch: Batch) -> Array | None:
    """A start from the solution under other bounds, if that was of problems of the same sizes.

    Coefficients at their bound tend to stay there, and free ones to keep their value. Only
    a common factor keeps the start feasible, so it follows whichever kind is usual.
    """
    if last is None or not np.array_equal(last[1], batch.edges):
        return None
    (alpha, _, before), now = last, batch.reduce(np.maximum, batch.upper)
    factors = np.divide(now, before, np.ones(len(now)), where=np.isfinite(now + before))
    scaled = alpha * batch.repeat(factors)
    at_bound = scaled >= batch.upper * (1 - 1e-12)
    mostly_free = batch.reduce(np.add, 3 * at_bound - (alpha > 0)) < 0
    stays = mostly_free & ~batch.b.any(axis=1) & batch.reduce(np.logical_and, alpha <= batch.upper)
    return np.where(batch.repeat(stays), alpha, np.where(at_bound, batch.upper, scaled))

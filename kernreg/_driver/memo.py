"""Work that does not depend on the bounds, kept by a caller who solves again with others."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, TypeVar

from kernreg._mercer.policy import Plan
from kernreg._mercer.repair import Repaired

Value = TypeVar("Value")


@dataclass(eq=False)
class Memo:
    """For one matrix, and problems over the same rows with the same weights."""

    keeps_matrices: bool = False  # Whether there is room for every problem's repaired matrix.
    _plan: Plan | None = None
    _repaired: dict[int, Repaired] = field(default_factory=dict)
    _made: dict[Hashable, Any] = field(default_factory=dict)

    def forget_problems(self) -> None:
        """The next problems differ in more than their bounds. Only the repairs still hold."""
        self._made = {}

    def follow(self, plan: Plan) -> None:
        """Forget everything, if the matrix is now to be checked or repaired in another way."""
        if plan != self._plan:
            self._plan, self._repaired, self._made = plan, {}, {}

    def repaired(self, number: int, make: Callable[[], Repaired]) -> Repaired:
        repaired = self._repaired.get(number) or make()
        if self.keeps_matrices:
            self._repaired[number] = repaired
        return repaired

    def once(self, key: Hashable, make: Callable[[], Value]) -> Value:
        if key not in self._made:
            self._made[key] = make()
        return self._made[key]  # type: ignore[no-any-return]

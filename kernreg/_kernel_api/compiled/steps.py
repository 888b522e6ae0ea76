"""A compiled kernel as the steps that `tiles.sweep` takes on a stack of tiles.

A geometry puts a sum over features on the stack, such as the squared distance. The other steps
work entry by entry. So a sum or a product of kernels is one pass, and needs no code of its own.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from kernreg._base.samples import Array, Samples

DOT, DISTANCE, MANHATTAN, CHI_SQUARED, MINIMUM, MATCHES = range(6)
FORMULA, AFFINE, COPY, ADD, MULTIPLY, NORMALIZE = range(6, 12)
SHIFT_INVARIANT = frozenset({DISTANCE, MANHATTAN})
FOR_SPARSE = frozenset({DOT, DISTANCE})


@dataclass(slots=True)
class View:
    """The numbers that a part reads: what the `readers` make of the samples, moved and scaled.

    Views with equal keys give equal numbers.
    """

    key: tuple[Any, ...] = ()
    readers: tuple[Callable[[Samples], Samples], ...] = ()
    origin: Array | None = None
    scale: Array | None = None

    def then(self, reader: Callable[[Samples], Samples], *key: Any) -> "View":
        return View(self.key + key, (*self.readers, reader))

    def placed(self, origin: Array | None, scale: Array | None) -> "View":
        if origin is None and scale is None:
            return self
        key = tuple(None if array is None else array.tobytes() for array in (origin, scale))
        return replace(self, key=(*self.key, key), origin=origin, scale=scale)

    def read(self, X: Samples) -> Samples:
        for reader in self.readers:
            X = reader(X)
        return X


class Step(NamedTuple):
    """`source` numbers another tile, a view or a normalizer; `given` is what else it needs."""

    operation: int
    tile: int
    source: int = 0
    given: Any = None


@dataclass(slots=True)
class Program:
    """Each kernel adds its steps in `Kernel._emit`, and leaves one more tile on the stack."""

    steps: list[Step] = field(default_factory=list)
    views: list[View] = field(default_factory=list)
    parts: list[tuple[Any, int]] = field(default_factory=list)  # A kernel, and its view's number.
    normalizers: list[Callable[[Samples], Array]] = field(default_factory=list)
    top: int = -1

    def formula(self, kernel: Any, view: View) -> None:
        keys = [each.key for each in self.views]
        number = keys.index(view.key) if view.key in keys else len(keys)
        self.views += [view] * (number == len(keys))
        self.parts.append((kernel, number))
        self.top += 1
        self.steps.append(Step(kernel._geometry, self.top, number))
        self.steps.append(Step(FORMULA, self.top, number, kernel))

    def affine(self, factor: float, offset: float) -> None:
        self.steps.append(Step(AFFINE, self.top, 0, (factor, offset)))

    def join(self, operation: int) -> None:
        self.top -= 1
        self.steps.append(Step(operation, self.top, self.top + 1))

    def power(self, exponent: int) -> None:
        if exponent == 0:
            self.affine(0, 1)
        elif exponent % 2 == 0:
            self.steps.append(Step(MULTIPLY, self.top, self.top))
            self.power(exponent // 2)
        elif exponent > 1:
            self.top += 1
            self.steps.append(Step(COPY, self.top, self.top - 1))
            self.power(exponent - 1)
            self.join(MULTIPLY)

    def normalize(self, factors: Callable[[Samples], Array]) -> None:
        """Multiply each entry by the factors of its two samples."""
        self.steps.append(Step(NORMALIZE, self.top, len(self.normalizers)))
        self.normalizers.append(factors)

    def without_repeats(self) -> list[Step]:
        """The steps, in which a geometry that several parts need is computed once and kept."""
        if len(self.parts) == 1:
            return self.steps
        needs = [(kernel._geometry, view) for kernel, view in self.parts]
        spare = 1 + max(step.tile for step in self.steps)
        kept: dict[tuple[int, int], int] = {}
        steps = []
        for step in self.steps:
            need = step.operation, step.source
            steps.append(Step(COPY, step.tile, kept[need]) if need in kept else step)
            if need not in kept and step.operation < FORMULA and needs.count(need) > 1:
                kept[need] = spare + len(kept)
                steps.append(Step(COPY, kept[need], step.tile))
        return steps

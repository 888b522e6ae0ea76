"""A kernel whose parts are all formulas, as one program for the compiled core.

A geometry is a sum over features, such as the squared distance. All other steps work entry by
entry. So a sum or a product of kernels is one pass, and needs no code of its own.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from kernreg._base.samples import Array, Samples
from kernreg._kernel_api.compiled.symbol import Step, Steps, Symbol

# The geometries, whose terms kernreg/_native/tiles/program.hpp states.
DOT, DISTANCE, MANHATTAN, CHI_SQUARED = "dot", "distance", "manhattan", "chi_squared"
MINIMUM, MATCHES, GAUSSIANS = "overlap", "matches", "gaussians"
SHIFT_INVARIANT = frozenset({DISTANCE, MANHATTAN, GAUSSIANS})
FOR_SPARSE = frozenset({DOT, DISTANCE})
OUTER_SUM, OUTER_PRODUCT = "outer_sum", "outer_product"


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


@dataclass(slots=True)
class Program:
    """Each kernel adds its steps in `Kernel._emit`, and returns the symbol for its values."""

    reference: Samples
    steps: Steps = field(default_factory=Steps)
    views: list[View] = field(default_factory=list)
    tables: list[Samples] = field(default_factory=list)  # What each view reads of `reference`.
    parts: list[tuple[Any, int]] = field(default_factory=list)  # A kernel, and its view's number.
    per_sample: list[Callable[[Samples], Array]] = field(default_factory=list)

    @classmethod
    def of(cls, kernel: Any, reference: Samples) -> "Program":
        program = cls(reference)
        program.steps.end_with(kernel._emit(program, View()))
        return program

    def geometry(self, kernel: Any, view: View, *parameters: float) -> tuple[Symbol, int]:
        """The kernel's sum over the view's features, and how many those are."""
        keys = [each.key for each in self.views]
        number = keys.index(view.key) if view.key in keys else len(keys)
        if number == len(keys):
            self.views.append(view)
            self.tables.append(view.read(self.reference))
        kernel._require_table(self.tables[number])
        self.parts.append((kernel, number))
        step = Step(kernel._geometry, (), number, parameters)
        return self.steps.add(step), self.tables[number].shape[1]

    def outer(self, operation: str, of_samples: Callable[[Samples], Array]) -> Symbol:
        """The sum or the product of a number for x and the same number for z."""
        self.per_sample.append(of_samples)
        return self.steps.add(Step(operation, (), len(self.per_sample) - 1))

    def tables_of(self, X: Samples) -> list[Samples]:
        tables = [view.read(X) for view in self.views]
        for part, view in self.parts:
            part._require_table(tables[view])
        return tables

"""Passes over short rows that find a maximum, written as formulas and compiled as vector code.

The vectoriser does not find the place of a maximum, and ends each loop with a scalar tail that
costs a short row more than all the rest.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from kernreg._base.foreign import cgutils

LANES = 16
_INDICES = ir.VectorType(ir.IntType(32), LANES)


@dataclass
class Lanes:
    """Some neighbouring values of a row, while a pass is being compiled."""

    builder: Any
    value: Any
    address: Any = None

    def __add__(self, other: "Lanes") -> "Lanes":
        return self._with(self.builder.fadd, other)

    def __sub__(self, other: "Lanes") -> "Lanes":
        return self._with(self.builder.fsub, other)

    def __mul__(self, other: "Lanes") -> "Lanes":
        return self._with(self.builder.fmul, other)

    def __truediv__(self, other: "Lanes") -> "Lanes":
        return self._with(self.builder.fdiv, other)

    def at_least(self, least: "Lanes") -> "Lanes":
        return Lanes(self.builder, self.builder.select(self.above(least), self.value, least.value))

    def above(self, other: "Lanes") -> Any:
        return self.builder.fcmp_ordered(">", self.value, other.value)

    def store(self, new: "Lanes") -> None:
        self.builder.store(new.value, self.address, align=4)

    def highest(self) -> "Lanes":
        """In every lane."""
        highest = self
        for bit in range(LANES.bit_length() - 1):
            partners = _INDICES([lane ^ (1 << bit) for lane in range(LANES)])
            swapped = self.builder.shuffle_vector(highest.value, highest.value, partners)
            highest = highest.at_least(Lanes(self.builder, swapped))
        return highest

    def _with(self, operation: Any, other: "Lanes") -> "Lanes":
        return Lanes(self.builder, operation(self.value, other.value, flags=("contract",)))


def maximising(formula: Callable[..., tuple[Lanes, Lanes]]) -> Any:
    """Compile `formula(*rows, *numbers)` as a function of `(memory, length, starts, numbers)`.

    The rows lie in `memory` from `starts` on, and their length is a multiple of `LANES`. It
    returns where the formula's first value is highest, and the highest of its second.
    """

    def define(_, memory, length, starts, numbers):  # type: ignore[no-untyped-def]
        real = memory.dtype
        tuples = types.UniTuple(types.intp, len(starts)), types.UniTuple(real, len(numbers))
        signature = types.Tuple((types.intp, real))(memory, types.intp, *tuples)

        def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
            vector, index = ir.VectorType(context.get_value_type(real), LANES), arguments[1].type
            data = context.make_array(memory)(context, builder, arguments[0]).data
            rows, scalars = (cgutils.unpack_tuple(builder, each) for each in arguments[2:])

            def read(address: Any) -> Lanes:
                return Lanes(builder, builder.load(address, align=4), address)

            def everywhere(value: Any) -> Any:
                one = builder.insert_element(
                    ir.VectorType(value.type, LANES)(None), value, index(0)
                )
                return builder.shuffle_vector(one, one, _INDICES(None))

            bests = [cgutils.alloca_once_value(builder, vector(-math.inf)) for _ in range(2)]
            places = cgutils.alloca_once_value(builder, _INDICES(None))
            with cgutils.for_range_slice(builder, index(0), arguments[1], index(LANES)) as (k, _):
                addresses = (builder.gep(data, [builder.add(row, k)]) for row in rows)
                values = formula(
                    *(read(builder.bitcast(each, vector.as_pointer())) for each in addresses),
                    *(Lanes(builder, everywhere(each)) for each in scalars),
                )
                here = everywhere(builder.trunc(k, _INDICES.element))
                is_better = values[0].above(read(bests[0]))
                builder.store(builder.select(is_better, here, builder.load(places)), places)
                for value, best in zip(values, map(read, bests), strict=True):
                    best.store(value.at_least(best))

            first, second = map(read, bests)
            winners = builder.not_(first.highest().above(first))
            lane = builder.cttz(builder.bitcast(winners, ir.IntType(LANES)), cgutils.true_bit)
            place = builder.extract_element(builder.load(places), lane)
            place = builder.add(builder.zext(place, index), builder.zext(lane, index))
            highest = builder.extract_element(second.highest().value, index(0))
            return context.make_tuple(builder, signature.return_type, (place, highest))

        return signature, generate

    return intrinsic(define)

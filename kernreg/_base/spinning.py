"""A short wait for another thread that neither sleeps nor holds the GIL."""

from typing import Any

from numba import types
from numba.extending import intrinsic

from kernreg._base.jit import jit

LOOKS = 2**22  # One to two milliseconds.


def _look(_, cell):  # type: ignore[no-untyped-def]
    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        data = context.make_array(cell)(context, builder, arguments[0]).data
        return builder.load_atomic(data, "acquire", 8)

    return types.int64(cell), generate


look = intrinsic(_look)  # A plain read would be made only once.


@jit
def changes_soon(cell: Any, value: int) -> bool:
    """Whether `cell[0]` stops being `value` within the time that is worth waiting."""
    looks = LOOKS
    while looks and look(cell) == value:
        looks -= 1
    return looks > 0

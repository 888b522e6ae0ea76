"""A short wait for another thread that neither sleeps nor holds the GIL."""

import os
from typing import Any

from numba import types

from kernreg._base.jit import jit

LOOKS = 4000  # One to two milliseconds.
# The thread that is waited for may need this very core.
_give_way = types.ExternalFunction(
    "SwitchToThread" if os.name == "nt" else "sched_yield", types.intc()
)


@jit
def changes_soon(cell: Any, value: int) -> bool:
    """Whether `cell[0]` stops being `value` within the time that is worth waiting."""
    looks = LOOKS
    while looks and cell[0] == value:
        _give_way()
        looks -= 1
    return looks > 0

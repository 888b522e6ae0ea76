"""Loops that Numba compiles around a plugin's formula, where that cannot be recorded.

Numba is imported only when one is needed. Nothing is kept on disk: a formula may lean on code
whose changes a cache would miss.
"""

import os
import threading
from collections.abc import Callable
from functools import cache
from typing import Any

from kernreg._base.errors import KernregError

# No flag here lets the compiler assume that values are finite: NaN must reach the checks.
OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": {"contract"}}

# Threads compile one at a time, and a forked child never inherits a compiler in mid-work.
_lock = threading.Lock()
os.register_at_fork(
    before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
)


def formula_address(formula: Any, parameters: int) -> int:
    """Of a C function that applies `formula(value, *parameters)` to values in place."""
    with _lock:
        return int(_formula_loop(formula, parameters).address)


def sample_loop(formula: Any, parameters: int) -> Callable[..., None]:
    """A loop that fills a block with `formula(x, z, *parameters)`."""
    with _lock:
        return _sample_loop(formula, parameters)  # type: ignore[no-any-return]


def compilations() -> int:
    """How many loops this process has compiled."""
    return _formula_loop.cache_info().currsize + _sample_loop.cache_info().currsize


@cache  # This also keeps the machine code alive.
def _formula_loop(formula: Any, size: int) -> Any:
    numba = _numba()
    scalar, unpacked = numba.njit(**OPTIONS)(formula), _unpacker(size)

    def loop(values: Any, count: int, parameters: Any) -> int:
        bound = unpacked(parameters)
        for i in range(count):
            values[i] = scalar(values[i], *bound)
        return 1  # After an exception, Numba returns 0.

    numbers = numba.types.CPointer(numba.float64)
    return numba.cfunc(numba.intp(numbers, numba.intp, numbers), **OPTIONS)(loop)


@cache
def _sample_loop(formula: Any, size: int) -> Any:
    numba = _numba()
    # Indices are checked, since samples of unequal length invite an overrun.
    scalar = numba.njit(boundscheck=True, **OPTIONS)(formula)

    def loop(X: Any, x_starts: Any, Z: Any, z_starts: Any, parameters: Any, out: Any) -> None:
        for i in range(out.shape[0]):
            x = X[x_starts[i] : x_starts[i + 1]]
            for j in range(out.shape[1]):
                out[i, j] = scalar(x, Z[z_starts[j] : z_starts[j + 1]], *parameters)

    numbers = numba.types.Array(numba.float64, 1, "C", readonly=True)
    starts = numba.types.Array(numba.intp, 1, "C", readonly=True)
    bound = numba.typeof((0.0,) * size)
    signature = numba.void(numbers, starts, numbers, starts, bound, numba.float64[:, ::1])
    return numba.njit(signature, nogil=True, **OPTIONS)(loop)


@cache
def _unpacker(size: int) -> Any:
    """A compiled function that gives the first `size` numbers behind a pointer as a tuple."""
    if size == 0:
        return _numba().njit(lambda numbers: ())
    earlier = _unpacker(size - 1)
    return _numba().njit(lambda numbers: (*earlier(numbers), numbers[size - 1]))


def _numba() -> Any:
    import numba

    if numba.config.DISABLE_JIT:
        raise KernregError(
            "NUMBA_DISABLE_JIT is set, and this formula runs only as compiled code. "
            "Unset it, or set it to 0, before Python starts."
        )
    return numba

"""Numba compilation, on first use and cached on disk."""

import types
import zlib
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

import numba
import numpy as np

Function = TypeVar("Function", bound=Callable[..., Any])

# No flag here lets the compiler assume that values are finite: NaN must reach the checks.
OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": {"contract"}}


LAYOUT = 0x401  # NumPy's flags for C order and for being writable.


def renamed(function: Any, suffix: str) -> Any:
    """Copy a function under another name, which gives it a cache file of its own.

    Numba numbers the entries of one function without a lock, so two processes that compile
    different signatures at the same moment can leave one's code under the other's key.
    """
    copy = types.FunctionType(function.__code__, function.__globals__, closure=function.__closure__)
    copy.__qualname__ = f"{function.__name__}_{suffix}"
    return copy


def cached_if_possible(compile_with: Callable[[bool], Any]) -> Any:
    try:
        return compile_with(True)
    except RuntimeError:  # Neither the install nor the user's cache folder is writable.
        return compile_with(False)


def jit(function: Function) -> Function:
    """Compile a function that Python calls. It releases the GIL."""
    versions: dict[Any, Any] = {}

    @wraps(function)
    def call(*arguments: Any) -> Any:
        key = tuple(
            [(a.dtype.num, a.flags.num & LAYOUT) for a in arguments if type(a) is np.ndarray]
        )
        if key not in versions:
            copy = renamed(function, f"{zlib.crc32(repr(key).encode()):x}")
            versions[key] = cached_if_possible(
                lambda cache: numba.njit(nogil=True, cache=cache, no_cfunc_wrapper=True, **OPTIONS)(
                    copy
                )
            )
        return versions[key](*arguments)

    return cast(Function, call)


def helper(function: Function) -> Function:
    """Compile a function that only compiled code calls."""
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, **OPTIONS}
    return cast(Function, numba.njit(**options)(function))


def frozen(array: Any) -> Any:
    """A read-only view, so that writable and memory-mapped data share compiled code."""
    view = np.asarray(array).view()
    view.flags.writeable = False
    return view

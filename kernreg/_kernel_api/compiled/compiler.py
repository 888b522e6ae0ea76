"""Turns a kernel's scalar formula into a vectorised loop that the tiles call by address."""

import inspect
import math
import types
from collections.abc import Callable
from functools import cache
from typing import Any

import numba
import numpy as np
from numba.extending import register_jitable

from kernreg._base import simd
from kernreg._base.foreign import NumbaError, compiler_lock, to_fixed_tuple
from kernreg._base.jit import OPTIONS, callback, renamed


@cache
def parameter_names(function: Callable[..., Any], leading: int = 1) -> tuple[str, ...]:
    return tuple(inspect.signature(function).parameters)[leading:]


@cache
def formula_address(formula: Any, dtype: str, on_disk: bool) -> int:
    """Compile `formula(value, *parameters)` for one precision. Raises Numba's own errors.

    A plugin's formula is not kept `on_disk`: it may lean on code whose changes we would miss.
    """
    with compiler_lock:
        return int(_loop(formula, dtype, on_disk).address)


@cache  # Also keeps the machine code alive.
def _loop(formula: Any, dtype: str, on_disk: bool) -> Any:
    if dtype == "float32":
        try:
            return _compile(formula, dtype, np.float32, on_disk)
        except NumbaError:  # A literal has to stay an integer, as an index or a loop bound.
            pass
    return _compile(formula, dtype, None, on_disk)


def _compile(formula: Any, dtype: str, literal_type: Any, on_disk: bool) -> Any:
    size = len(parameter_names(formula))
    name = f"{formula.__qualname__}_{dtype}"
    scalar = renamed(_rebound(formula, literal_type), name)
    register_jitable(forceinline=True, **OPTIONS)(scalar)

    def loop(values: Any, length: int, parameters: Any) -> int:
        bound = to_fixed_tuple(numba.carray(parameters, size), size)
        for i in range(length):
            values[i] = scalar(values[i], *bound)
        return 1  # An exception in compiled code returns 0.

    real = numba.types.CPointer(getattr(numba.types, dtype))
    signature = numba.types.intp(real, numba.types.intp, real)
    return callback(renamed(loop, name), signature, on_disk)


def _rebound(formula: Any, literal_type: Any) -> Any:
    """Copy the formula so that it vectorises: our `exp`, and literals that do not widen it."""
    code = formula.__code__
    if literal_type is not None:
        literals = (literal_type(c) if type(c) in (int, float) else c for c in code.co_consts)
        code = code.replace(co_consts=tuple(literals))
    names = dict(formula.__globals__)
    for name in code.co_names:
        value = names.get(name)
        if value is math.exp or value is np.exp:
            names[name] = simd.exp
        elif value is math or value is np:
            names[name] = _with_fast_exp(value)
    return types.FunctionType(code, names, closure=formula.__closure__)


@cache
def _with_fast_exp(module: types.ModuleType) -> types.ModuleType:
    copy = types.ModuleType(module.__name__)
    vars(copy).update(vars(module), exp=simd.exp)
    return copy

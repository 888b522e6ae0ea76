"""Compiles a formula of two samples into a loop over a block."""

import types
from functools import cache
from typing import Any

import numba
from numba.extending import register_jitable

from kernreg._base.foreign import compiler_lock, to_fixed_tuple
from kernreg._base.jit import OPTIONS, jit, renamed
from kernreg._kernel_api.compiled.compiler import parameter_names

_NUMBERS = numba.types.Array(numba.float64, 1, "C", readonly=True)
_STARTS = numba.types.Array(numba.intp, 1, "C", readonly=True)
_SIGNATURE = numba.void(_NUMBERS, _STARTS, _NUMBERS, _STARTS, _NUMBERS, numba.float64[:, ::1])


@cache
def sample_loop(formula: Any, ours: bool) -> Any:
    """The loop for `formula(x, z, *parameters)`, compiled once. Raises Numba's own errors."""
    formula = getattr(formula, "py_func", formula)  # Its author may have compiled it already.
    if not isinstance(formula, types.FunctionType):
        raise TypeError(f"formula is a {type(formula).__name__}, not a plain function.")
    with compiler_lock:
        return _compile(formula, ours)


@cache
def _compile(formula: Any, ours: bool) -> Any:
    size = len(parameter_names(formula, 2))
    # A plugin's formula gets its indices checked: samples of unequal length invite an overrun.
    options = {"boundscheck": not ours, **OPTIONS}
    scalar = register_jitable(forceinline=ours, **options)(renamed(formula, formula.__qualname__))

    def loop(X: Any, x_starts: Any, Z: Any, z_starts: Any, parameters: Any, out: Any) -> None:
        bound = to_fixed_tuple(parameters, size)
        for i in range(out.shape[0]):
            x = X[x_starts[i] : x_starts[i + 1]]
            for j in range(out.shape[1]):
                out[i, j] = scalar(x, Z[z_starts[j] : z_starts[j + 1]], *bound)

    # A plugin's formula may lean on code whose changes a cache on disk would miss.
    compiled: Any = jit(renamed(loop, formula.__qualname__), on_disk=ours, **options)
    compiled.compile(_SIGNATURE)
    compiled.disable_compile()
    return compiled

"""Compiles a formula of two samples into a loop over a block."""

import hashlib
import threading
import types
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.extending import register_jitable
from numba.np.unsafe.ndarray import to_fixed_tuple

from kernreg._base.jit import OPTIONS, cached_if_possible, renamed
from kernreg._kernel_api.compiled.compiler import parameter_names

_NUMBERS = numba.types.Array(numba.float64, 1, "C", readonly=True)
_STARTS = numba.types.Array(numba.intp, 1, "C", readonly=True)
_SIGNATURE = numba.void(_NUMBERS, _STARTS, _NUMBERS, _STARTS, _NUMBERS, numba.float64[:, ::1])
_compiling = threading.Lock()


def sample_loop(formula: Any, ours: bool) -> Any:
    """The loop for `formula(x, z, *parameters)`, compiled once. Raises Numba's own errors."""
    formula = getattr(formula, "py_func", formula)  # Its author may have compiled it already.
    if not isinstance(formula, types.FunctionType):
        raise TypeError(f"formula is a {type(formula).__name__}, not a plain function.")
    with _compiling:
        return _compile(formula, ours)


@cache
def _compile(formula: Any, ours: bool) -> Any:
    size = len(parameter_names(formula, 2))
    # A plugin's formula gets its indices checked: samples of unequal length invite an overrun.
    options = {"boundscheck": not ours, **OPTIONS}
    scalar = register_jitable(forceinline=ours, **options)(renamed(formula, "scalar"))

    def loop(X: Any, x_starts: Any, Z: Any, z_starts: Any, parameters: Any, out: Any) -> None:
        bound = to_fixed_tuple(parameters, size)
        for i in range(out.shape[0]):
            x = X[x_starts[i] : x_starts[i + 1]]
            for j in range(out.shape[1]):
                out[i, j] = scalar(x, Z[z_starts[j] : z_starts[j + 1]], *bound)

    if not ours:  # It may lean on other files, whose changes a cache on disk would miss.
        return numba.njit(_SIGNATURE, nogil=True, **options)(loop)
    # The cache's key is a pickle of the closure, so the formula needs an importable name.
    scalar.__module__, scalar.__qualname__ = __name__, formula.__qualname__.replace(".", "_")
    globals()[scalar.__qualname__] = scalar
    stamp = hashlib.sha256(Path(formula.__code__.co_filename).read_bytes()).hexdigest()[:12]
    named = renamed(loop, f"{scalar.__qualname__}_{stamp}")
    return cached_if_possible(
        lambda cache: numba.njit(_SIGNATURE, nogil=True, cache=cache, **options)(named)
    )

"""Numba compilation, on first use and cached on disk."""

import gc
import os
import types
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar, cast

import numpy as np


@contextmanager
def uncollected() -> Iterator[None]:
    """Pause garbage collection. Whoever finds it off leaves it alone, so pauses may overlap."""
    if not gc.isenabled():
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


with uncollected():  # A quarter of the import's time.
    import numba

    from kernreg._base.code_cache import CodeCache
    from kernreg._base.errors import KernregError
    from kernreg._base.foreign import compiler_lock, set_code_cache, uncompiled_cfunc

Function = TypeVar("Function", bound=Callable[..., Any])

# No flag here lets the compiler assume that values are finite: NaN must reach the checks.
OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": {"contract"}}

# The first dispatcher builds Numba's target under one lock and then takes the compiler's; a
# first cfunc takes the two in the other order. So build it here, where threads wait in line.
numba.njit(lambda: None)

if hasattr(os, "register_at_fork"):  # A child must not inherit a compiler in mid-work.
    os.register_at_fork(
        before=compiler_lock.acquire,
        after_in_parent=compiler_lock.release,
        after_in_child=compiler_lock.release,
    )


def require_compiler() -> None:
    if numba.config.DISABLE_JIT:
        raise KernregError(
            "NUMBA_DISABLE_JIT is set, and kernreg's inner loops exist only as compiled code. "
            "Unset it, or set it to 0, before Python starts."
        )


@contextmanager
def _compiling() -> Iterator[None]:
    """The compiler makes so many objects that looking for garbage takes a tenth of its time."""
    with compiler_lock, uncollected():
        yield


def jit(function: Function, on_disk: bool = True, **options: Any) -> Function:
    """Compile a function that Python calls. It releases the GIL."""
    if numba.config.DISABLE_JIT:  # Importing kernreg is no fault; using it is.
        return cast(Function, lambda *arguments: require_compiler())
    options = {"nogil": True, "no_cfunc_wrapper": True, **OPTIONS, **options}
    compiled = numba.njit(**options)(function)
    compiled.compile = _compiling()(compiled.compile)  # A call with new types goes through it.
    if on_disk:
        set_code_cache(compiled, CodeCache(function))
    return cast(Function, compiled)


def helper(function: Function) -> Function:
    """Compile a function that only compiled code calls."""
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, **OPTIONS}
    return cast(Function, numba.njit(**options)(function))


def callback(function: Callable[..., Any], signature: Any, on_disk: bool) -> Any:
    """Compile, now, a function that compiled code calls by its `address`."""
    compiled = uncompiled_cfunc(function, signature, dict(OPTIONS))
    if on_disk:
        set_code_cache(compiled, CodeCache(function))
    with _compiling():
        compiled.compile()
    return compiled


def renamed(function: Any, suffix: str) -> Any:
    """Copy a function under another name, as the linker tells machine code apart by name."""
    copy = types.FunctionType(function.__code__, function.__globals__, closure=function.__closure__)
    copy.__qualname__ = f"{function.__name__}_{suffix}".replace(".", "_")
    return copy


def frozen(array: Any) -> Any:
    """A read-only view, so that writable and memory-mapped data share compiled code."""
    view = np.asarray(array).view()
    view.flags.writeable = False
    return view

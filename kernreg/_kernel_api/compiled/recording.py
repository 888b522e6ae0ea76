"""Records a kernel's formula as steps, or else has Numba compile it."""

import builtins
import inspect
import math
import types
from collections.abc import Callable
from functools import cache, reduce
from typing import Any

import numpy as np

from kernreg._base.errors import KernelError
from kernreg._kernel_api.compiled.numba_loops import formula_address
from kernreg._kernel_api.compiled.symbol import FUNCTIONS, Step, Symbol, number, operand

MOST_STEPS = 256  # A formula with more has a long loop, which is quicker as machine code.


def formula_of(kernel: Any, arguments: str) -> types.FunctionType:
    """The kernel's formula as a plain function, even if its author has compiled it."""
    name = type(kernel).__name__
    if not hasattr(kernel, "formula"):
        raise KernelError(f"{name} must define a static method formula({arguments}).")
    formula = getattr(kernel.formula, "py_func", kernel.formula)
    if not isinstance(formula, types.FunctionType):
        raise KernelError(f"The formula of {name} must be a plain function under @staticmethod.")
    return formula


@cache
def parameter_names(formula: Callable[..., Any], leading: int = 1) -> tuple[str, ...]:
    return tuple(inspect.signature(formula).parameters)[leading:]


def recorded(formula: Any, value: Symbol, parameters: list[float], owner: str) -> Symbol:
    """`formula(value, *parameters)`. `owner` names the kernel in errors."""
    steps, before = value.steps, len(value.steps)
    steps.most = before + MOST_STEPS
    try:
        result = _for_symbols(formula)(value, *parameters)
        return result if isinstance(result, Symbol) else steps.apply("positive", number(result))
    except Exception:  # If the formula is at fault, Numba says why.
        del steps[before:]
    finally:
        del steps.most
    try:
        address = formula_address(formula, len(parameters))
    except Exception as error:
        raise KernelError(
            f"The formula of {owner} could not be compiled. It must be a @staticmethod of "
            f"numbers that Numba supports; otherwise write gram().\n{error}"
        ) from error
    return steps.add(Step("callback", (operand(value),), None, tuple(parameters), address))


@cache
def _for_symbols(formula: types.FunctionType) -> types.FunctionType:
    """A copy of the formula in which `math`, `max` and `min` take symbols, as NumPy does."""
    names = vars(builtins) | formula.__globals__
    for name in formula.__code__.co_names:
        if isinstance(names.get(name), types.ModuleType | types.BuiltinFunctionType):
            names[name] = _STAND_INS.get(names[name], names[name])
    return types.FunctionType(formula.__code__, names, closure=formula.__closure__)


def _also_of_symbols(plain: Callable[..., Any], symbolic: Callable[..., Any]) -> Any:
    def function(*values: Any) -> Any:
        return (symbolic if any(isinstance(each, Symbol) for each in values) else plain)(*values)

    return function


def _step(name: str) -> Callable[[Symbol], Symbol]:
    return lambda value: value.steps.apply(name, value)


_OF_MATH: dict[str, Callable[..., Any]] = {
    **{name.replace("arc", "a"): _step(name) for name in FUNCTIONS},
    "pow": np.power,
    "fabs": abs,
}
_MATH = {
    name: _also_of_symbols(getattr(math, name), symbolic)
    for name, symbolic in _OF_MATH.items()
    if hasattr(math, name)
}
_STAND_INS: dict[Any, Any] = {getattr(math, name): stand_in for name, stand_in in _MATH.items()}
_STAND_INS[math] = types.SimpleNamespace(**vars(math) | _MATH)
_STAND_INS[max] = _also_of_symbols(max, lambda *values: reduce(np.maximum, values))
_STAND_INS[min] = _also_of_symbols(min, lambda *values: reduce(np.minimum, values))

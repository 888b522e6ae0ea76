"""A stand-in for a kernel value, which records what is done to it as steps for the compiled core.

It supports Python's arithmetic and NumPy's functions. Whatever needs its actual value, such as an
`if`, raises `TypeError`, so a formula is never recorded wrongly.
"""

import math
from collections.abc import Callable
from numbers import Real
from typing import Any, NamedTuple, NoReturn

import numpy as np

from kernreg._native import core

FUNCTIONS = frozenset(core.function_names())
LARGEST_MULTIPLIED_POWER = 1024  # Up to here, a whole power is a product of repeated squares.
NO_STEP = -1
# Adding -0.0 changes no number, while adding 0.0 changes -0.0.
NO_OFFSET = -0.0

Operand = tuple[int, float, float]  # A step's number, a factor and an offset.


class Step(NamedTuple):
    """One operation on a tile. `source` numbers a view of the samples, or a per-sample value."""

    operation: str
    operands: tuple[Operand, ...] = ()
    source: int | None = None
    parameters: tuple[float, ...] = ()
    address: int = 0


class Steps(list[Step]):
    most = math.inf  # Adding a step beyond this many raises.

    def add(self, step: Step) -> "Symbol":
        """A step that is there already is computed only once."""
        if step in self:
            return Symbol(self, self.index(step))
        if len(self) >= self.most:
            raise TypeError("The formula is too long to be recorded.")
        self.append(step)
        return Symbol(self, len(self) - 1)

    def apply(self, operation: str, *values: Any) -> "Symbol":
        return self.add(Step(operation, tuple(map(operand, values))))

    def end_with(self, value: Any) -> None:
        """Make the last step give this value."""
        if operand(value) != (len(self) - 1, 1, NO_OFFSET):
            self.append(Step("positive", (operand(value),)))


class Symbol:
    """`factor * (the result of a step) + offset`. The core applies both as it reads the result."""

    __slots__ = "factor", "offset", "step", "steps"

    def __init__(
        self, steps: Steps, step: int, factor: float = 1.0, offset: float = NO_OFFSET
    ) -> None:
        self.steps, self.step, self.factor, self.offset = steps, step, factor, offset

    # A constant is merged only where there is no offset yet. (x + a) b as x b + a b would round
    # differently, and might miss an exact 0.
    def __add__(self, other: Any) -> "Symbol":
        if isinstance(other, Symbol) or self.offset:
            return self.steps.apply("add", self, other)
        return Symbol(self.steps, self.step, self.factor, number(other))

    def __mul__(self, other: Any) -> "Symbol":
        if isinstance(other, Symbol) or self.offset:
            return self.steps.apply("multiply", self, other)
        return Symbol(self.steps, self.step, self.factor * number(other))

    __radd__ = __add__
    __rmul__ = __mul__

    def __neg__(self) -> "Symbol":
        return Symbol(self.steps, self.step, -self.factor, -self.offset or NO_OFFSET)

    def __pos__(self) -> "Symbol":
        return self

    def __abs__(self) -> "Symbol":
        return self.steps.apply("absolute", self)

    def __sub__(self, other: Any) -> "Symbol":
        return self.__add__(-_taken(other))

    def __rsub__(self, other: Any) -> "Symbol":
        return (-self).__add__(other)

    def __truediv__(self, other: Any) -> "Symbol":
        return self.steps.apply("divide", self, other)

    def __rtruediv__(self, other: Any) -> "Symbol":
        return self.steps.apply("divide", other, self)

    def __pow__(self, exponent: Any) -> "Symbol":
        if isinstance(exponent, Symbol):
            return self.steps.apply("power", self, exponent)
        return self._to_the(number(exponent))

    def _to_the(self, exponent: float) -> "Symbol":
        if exponent % 0.5 or abs(exponent) > LARGEST_MULTIPLIED_POWER:
            return self.steps.apply("power", self, exponent)
        if exponent < 0:
            return 1 / self**-exponent
        if exponent % 1:
            root = self.steps.apply("sqrt", self)
            return root * self ** (exponent - 0.5) if exponent > 1 else root
        if exponent <= 1:
            return self if exponent else self.steps.apply("positive", 1)
        half = self ** (exponent // 2)
        return half * half * self if exponent % 2 else half * half

    def __rpow__(self, base: Any) -> "Symbol":
        return self.steps.apply("power", base, self)

    def __lt__(self, other: Any) -> "Symbol":
        return self.steps.apply("less", self, other)

    def __le__(self, other: Any) -> "Symbol":
        return self.steps.apply("less_equal", self, other)

    def __gt__(self, other: Any) -> "Symbol":
        return self.steps.apply("less", other, self)

    def __ge__(self, other: Any) -> "Symbol":
        return self.steps.apply("less_equal", other, self)

    def __eq__(self, other: Any) -> "Symbol":  # type: ignore[override]
        return self.steps.apply("equal", self, other)

    def __ne__(self, other: Any) -> "Symbol":  # type: ignore[override]
        return self.steps.apply("equal", self == other, 0.0)

    def __bool__(self) -> NoReturn:
        raise TypeError("A branch on the kernel's value cannot be recorded.")

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if method != "__call__" or options:
            return NotImplemented
        if rewrite := _REWRITTEN.get(ufunc.__name__):
            return rewrite(*map(_taken, inputs))
        if ufunc.__name__ in FUNCTIONS:
            return self.steps.apply(ufunc.__name__, *inputs)
        return NotImplemented

    def __array_function__(self, function: Any, types: Any, inputs: Any, options: Any) -> Any:
        if options or len(inputs) != 3:
            return NotImplemented
        if function is np.where:
            return self.steps.apply("where", *inputs)
        if function is np.clip:
            return np.minimum(np.maximum(inputs[0], inputs[1]), inputs[2])
        return NotImplemented


# NumPy's functions that are Python's operators, or follow from others.
_REWRITTEN: dict[str, Callable[..., Any]] = {
    "add": lambda x, y: x + y,
    "subtract": lambda x, y: x - y,
    "multiply": lambda x, y: x * y,
    "negative": lambda x: -x,
    "power": lambda x, y: x**y,
    "square": lambda x: x * x,
    "fabs": abs,
    "greater": lambda x, y: x > y,
    "greater_equal": lambda x, y: x >= y,
    "not_equal": lambda x, y: x != y,
    "exp2": lambda x: 2**x,
}


def number(value: Any) -> float:
    if type(value) is float:  # The usual case, which the test against `Real` is slow to pass.
        return value
    if not isinstance(value := np.asarray(value).item(), Real):
        raise TypeError(f"A formula computes with real numbers, not with {value!r}.")
    return float(value)


def operand(value: Any) -> Operand:
    if isinstance(value, Symbol):
        return value.step, value.factor, value.offset
    return NO_STEP, 0.0, number(value)


def _taken(value: Any) -> Any:
    """A NumPy number would hand an operation back to `__array_ufunc__`, and so on for ever."""
    return value if isinstance(value, Symbol) else number(value)

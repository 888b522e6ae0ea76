"""scikit-learn's parameter protocol for kernels and solvers, without importing scikit-learn."""

import copy
import inspect
import math
from collections.abc import Callable, Iterable
from functools import cache
from numbers import Integral, Real
from typing import Any, ClassVar, Self, TypeVar

import numpy as np

from kernreg._base.errors import InputError, KernregError, suggest

Result = TypeVar("Result")


class Parametrised:
    """An object whose constructor's arguments are its attributes, as in a dataclass."""

    _error: ClassVar[type[KernregError]] = InputError

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the parameters by name.

        Parameters
        ----------
        deep : bool, default=True
            Whether to add those of parts, as `part__name`.
        """
        params = {name: getattr(self, name) for name in field_names(type(self))}
        for name, part in list(params.items()) if deep else ():
            if hasattr(part, "get_params") and not isinstance(part, type):
                params |= {f"{name}__{key}": value for key, value in part.get_params().items()}
        return params

    def set_params(self, **params: object) -> Self:
        """Change parameters in place, nested ones included.

        Parameters
        ----------
        **params
            New values by name.
        """
        require_fields(type(self), (key.partition("__")[0] for key in params))
        for key, value in sorted(params.items(), key=lambda item: "__" in item[0]):
            name, _, inner = key.partition("__")
            if inner:
                getattr(self, name).set_params(**{inner: value})
            else:
                object.__setattr__(self, name, value)  # Frozen dataclasses too.
        if params and hasattr(self, "__post_init__"):
            self.__post_init__()
        return self

    def __repr__(self) -> str:
        params = ", ".join(f"{name}={value!r}" for name, value in self.get_params(False).items())
        return f"{type(self).__name__}({params})"

    def _copied_with(self, **params: Any) -> Self:
        """A copy with other values for some of its own fields. Nested parts are copied too."""
        new = copy.copy(self)
        for name, part in self.get_params(deep=False).items():
            if isinstance(part, Parametrised):
                object.__setattr__(new, name, part._copied_with())
            elif isinstance(part, np.ndarray) or type(part) is list:
                object.__setattr__(new, name, part.copy())
        return new.set_params(**params) if params else new


def shallow_copy(original: Result, **changes: Any) -> Result:
    """A quicker `copy.copy`, for an object that keeps all its state in `vars`."""
    other = object.__new__(type(original))
    vars(other).update(vars(original), **changes)
    return other


def require_number(
    owner: Parametrised, name: str, low: float = -math.inf, *, strict: bool = False
) -> None:
    """Raise unless the field is a finite real number from `low` up (above it, if `strict`)."""
    value: Any = getattr(owner, name)
    finite = isinstance(value, Real) and math.isfinite(value)
    if finite and (value > low or (value == low and not strict)):
        return
    bound = "" if low == -math.inf else f" above {low:g}" if strict else f" from {low:g} up"
    raise owner._error(
        f"{name} of {type(owner).__name__} must be a finite number{bound}, not {value!r}."
    )


def require_whole(owner: Parametrised, name: str, advice: str = "") -> None:
    """Raise unless the field is a whole number from 0 up, which 2.0 is too."""
    value: Any = getattr(owner, name)
    whole = isinstance(value, Integral) or (isinstance(value, float) and value.is_integer())
    if not whole or value < 0:
        raise owner._error(
            f"{name} of {type(owner).__name__} must be a whole number from 0 up, "
            f"not {value!r}. {advice}".strip()
        )


def error_type(cls: type[Parametrised]) -> type[KernregError]:
    """What this class raises for a bad parameter."""
    return cls._error


def require_fields(cls: type[Parametrised], names: Iterable[str]) -> None:
    known = field_names(cls)
    for name in names:
        if name not in known:
            raise cls._error(f"{cls.__name__} has no parameter {name!r}. {suggest(name, known)}")


def by_class(function: Callable[[type], Result]) -> Callable[[type], Result]:
    """`functools.cache`, whose type does not take a class for hashable."""
    return cache(function)


@by_class
def field_names(cls: type) -> tuple[str, ...]:
    parameters = inspect.signature(cls).parameters.values()
    return tuple(p.name for p in parameters if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL))

"""Pickles hold kernels and solvers by name, so that their classes are free to move.

`_blank`, `_KEY` and the names are in users' pickles: never change them.
"""

import pkgutil
from collections.abc import Callable
from functools import cache
from operator import methodcaller
from typing import Any, ClassVar, SupportsIndex

import numpy as np

from kernreg._base.parameters import Parametrised, by_class
from kernreg._plugins import registry
from kernreg._plugins.discovery import Kind

_KEY = "kernreg part"


class PickledByName(Parametrised):
    """A class that no installed distribution registered is pickled in the ordinary way."""

    _kind: ClassVar[Kind]

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        if (name := self._stored_name()) and type(self).__reduce__ is object.__reduce__:
            # Not the bound method: cloudpickle would store that function's code.
            return methodcaller("_blank", name), (_public_base(self._kind),), self.__getstate__()
        return super().__reduce_ex__(protocol)

    @classmethod
    def _stored_name(cls) -> str | None:
        return _installed_name(cls)

    @classmethod
    def _blank(cls, name: str) -> Any:
        return object.__new__(registry.find(cls._kind, name))


class HoldsParts:
    """For an estimator with kernels or solvers anywhere among its attributes."""

    def __getstate__(self) -> Any:
        return packed(vars(self))

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(unpacked(state))


def packed(value: Any) -> Any:
    """Named kernels and solvers as plain data, for skops, which does not follow `__reduce__`."""
    if isinstance(value, PickledByName) and type(value).__reduce__ is object.__reduce__:
        name = value._stored_name()
        if name and type(state := value.__getstate__() or {}) is dict:
            return {_KEY: (value._kind, name), "state": packed(state)}
    return _within(value, packed)


def unpacked(value: Any) -> Any:
    if type(value) is not dict or _KEY not in value:
        return _within(value, unpacked)
    kind, name = value[_KEY]
    part = _public_base(kind)._blank(name)
    getattr(part, "__setstate__", vars(part).update)(unpacked(value["state"]))
    return part


def _within(value: Any, change: Callable[[Any], Any]) -> Any:
    """A container with its items changed, if they may be or hold kernels or solvers."""
    if type(value) is dict:
        return {key: change(item) for key, item in value.items()}
    column = isinstance(value, np.ndarray) and value.dtype == object and value.ndim == 1
    if not (column or type(value) in (list, tuple)):
        return value
    items = np.asarray(value) if column else value
    if not any(isinstance(item, PickledByName | dict) for item in items):
        return value
    if not column:
        return type(value)(map(change, items))
    changed = value.copy()  # With its mask, in a search's results.
    np.asarray(changed)[:] = np.fromiter(map(change, items), object)
    return changed


@by_class
def _installed_name(cls: type) -> str | None:
    return next((e.qualified for e in registry.installed().entries if e.leads_to(cls)), None)


@cache
def _public_base(kind: Kind) -> Any:
    return pkgutil.resolve_name({"kernel": "kernreg:Kernel", "solver": "kernreg:Solver"}[kind])

"""An attribute that is computed once, on first use."""

import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Generic, TypeVar

Value = TypeVar("Value")


class lazy(Generic[Value]):
    """As `functools.cached_property`, but locked for each object.

    Python 3.11 locks that for the whole class, so unrelated fits would wait for each other.
    Later versions do not lock it, so class pairs would each evaluate an expensive kernel.
    """

    def __init__(self, compute: Callable[[Any], Value]) -> None:
        self.compute, self.__doc__ = compute, compute.__doc__
        self.name, self.lock_name = compute.__name__, f"{compute.__name__} lock"

    def __get__(self, owner: Any, cls: type | None = None) -> Value:
        if owner is None:
            return self  # type: ignore[return-value]
        state, name = owner.__dict__, self.name
        try:
            with state.setdefault(self.lock_name, threading.Lock()):
                if name not in state:
                    state[name] = self.compute(owner)
        finally:
            state.pop(self.lock_name, None)  # A lock cannot be pickled.
        return state[name]  # type: ignore[no-any-return]

    if TYPE_CHECKING:  # At run time, its absence lets the object's own value come first.

        def __set__(self, owner: Any, value: Value) -> None: ...

"""Digests of content, which are the same in every process: of samples, and of a kernel."""

import hashlib
import os
import random
import types
from collections.abc import Iterable
from typing import Any

import numpy as np
from scipy import sparse

from kernreg._base.errors import KernelError
from kernreg._base.samples import Samples
from kernreg._kernel_api.unlisted import unlisted_name

# Users' stores hold these words in their keys, wherever the classes live now.
_KEY_MODULES: dict[str | None, str] = {
    "function": "kernreg._contracts.adapters",
    "pairwise": "kernreg._contracts.pairwise",
    "cached": "kernreg._contracts.cached",
    **dict.fromkeys(
        ("sum", "product", "scaled", "shifted", "raised", "normalized", "on_columns"),
        "kernreg._contracts.algebra",
    ),
}
_SCALARS = (type(None), bool, int, float, complex, str, bytes)
_NOISE = (np.random.Generator, np.random.RandomState, random.Random)


def _hash(label: str, parts: Iterable[bytes] = ()) -> bytes:
    state = hashlib.blake2b(label.encode(errors="surrogatepass"), digest_size=16)
    for part in parts:
        state.update(len(part).to_bytes(8, "little") + part)
    return state.digest()


def sample_digests(X: Samples) -> list[bytes]:
    """A row of numbers has one digest, whether it is in a table, a sparse matrix or a list."""
    if sparse.issparse(X):
        return [_row(X[[row]].toarray().ravel()) for row in range(X.shape[0])]
    try:
        return [_row(x) if _is_row(x) else Digester().digest(x) for x in X]
    except (TypeError, RecursionError) as error:
        raise KernelError(
            f"Cached knows a sample by its content, and cannot read that of these: {error}. "
            "Pass samples made of numbers, strings and containers, such as their names."
        ) from error


def _is_row(x: Any) -> bool:
    return isinstance(x, np.ndarray) and x.ndim == 1 and x.dtype in (float, complex)


def _row(x: Any) -> bytes:
    return _hash(x.dtype.str, [(x + 0.0).tobytes()])  # The sum makes -0.0 into 0.0.


class Digester:
    """Reads a value's content, recursively."""

    def __init__(self) -> None:
        self._met: dict[int, tuple[int, Any]] = {}

    def digest(self, value: Any) -> bytes:
        if isinstance(value, np.generic) and value.dtype.kind in "biufcUS":
            value = value.item()
        if type(value) in _SCALARS:
            return _hash(repr(value))
        if id(value) in self._met:  # It contains itself.
            return _hash(f"cycle {self._met[id(value)][0]}")
        self._met[id(value)] = (len(self._met), value)
        try:
            return _hash(_name(type(value)), self._parts(value))
        finally:
            del self._met[id(value)]

    def _parts(self, value: Any) -> list[bytes]:
        if isinstance(value, np.ndarray):
            content = self.digest(value.tolist()) if value.dtype.hasobject else value.tobytes()
            return [f"{value.dtype} {value.shape}".encode(), content]
        if type(value) in (list, tuple):
            return [self.digest(item) for item in value]
        if type(value) in (set, frozenset):
            return sorted(self.digest(item) for item in value)
        if type(value) is dict:
            return [self.digest(item) for item in value.items()]
        if isinstance(value, type | types.ModuleType):
            return [_name(value).encode()]
        if isinstance(value, _NOISE):
            return []  # Its state changes with every draw, and the kernel does not.
        if hasattr(value, "get_params"):
            params = value.get_params(deep=False)
            if unlisted_name(type(value)) == "on_columns":
                del params["form"]  # Users' stores were made without it.
            return [self.digest(sorted(params.items()))]
        return [self._opaque(value)]

    def _opaque(self, value: Any) -> bytes:
        value = getattr(value, "py_func", value)
        if isinstance(value, types.FunctionType):
            cells = [cell.cell_contents for cell in value.__closure__ or ()]
            defaults = (value.__defaults__, value.__kwdefaults__)
            return self.digest((_name(value), value.__code__, defaults, cells))
        if isinstance(value, types.CodeType):
            return self.digest((value.co_code, value.co_consts, value.co_names))
        if isinstance(value, np.ufunc):
            return self.digest(value.__name__)
        recipe = value.__reduce_ex__(4)  # What pickle would store. Nothing is ever loaded from it.
        if isinstance(recipe, str):
            return self.digest((getattr(value, "__module__", None), recipe))
        maker, *state = recipe[:3]
        return self.digest([_name(maker), *state, *(list(items or ()) for items in recipe[3:5])])


class ParameterDigester(Digester):
    """Reads a function or another object only once, as it may count its calls or hold a handle."""

    def __init__(self, known: list[tuple[Any, bytes]]) -> None:
        super().__init__()
        self._known = known

    def _opaque(self, value: Any) -> bytes:
        for other, digest in self._known:
            if other is value:
                return digest
        try:
            digest = Digester()._opaque(value)
        except (TypeError, ValueError, RecursionError):
            digest = os.urandom(16)  # Unreadable, so it shares its values with nothing else.
        self._known.append((value, digest))
        return digest


def _name(value: Any) -> str:
    name = getattr(value, "__qualname__", None) or getattr(value, "__name__", "")
    module = _KEY_MODULES.get(unlisted_name(value)) or getattr(value, "__module__", "")
    return f"{module}.{name}"

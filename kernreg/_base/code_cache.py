"""Machine code on disk: one checksummed file for each function, named after all that shaped it.

Numba's own cache misses a change to a callee in another file, trusts damaged files, cannot read
a folder that it may not write to, and numbers its entries without a lock, so that two processes
can leave one's code under the other's key.
"""

import contextlib
import hashlib
import inspect
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

import llvmlite
import numba
import numpy as np

from kernreg._base.atomic import replacing
from kernreg._base.errors import InputError
from kernreg._base.foreign import AppDirs, dump_code, load_code, processor

PACKAGE = Path(__file__).parents[1]
SETTINGS = ("OPT", "BOUNDSCHECK", "LOOP_VECTORIZE", "SLP_VECTORIZE", "DEBUGINFO_DEFAULT")
CHECKSUM_BYTES = 32


class CodeCache:
    """What Numba asks before it compiles `function`, and tells afterwards."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function

    @property
    def cache_path(self) -> str:
        return str(folders()[0])

    def load_overload(self, signature: Any, context: Any) -> Any:
        name = self._name(signature, context)
        for folder in folders():
            # Code that an earlier version stored may name a module that has moved since.
            with contextlib.suppress(OSError, ModuleNotFoundError):
                stored = (folder / name).read_bytes()
                code = stored[CHECKSUM_BYTES:]
                if stored[:CHECKSUM_BYTES] == _checksum(name, code):
                    return load_code(context, code)
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        name, code = self._name(signature, result.target_context), dump_code(result)
        if code is None:
            return
        for folder in folders():
            with contextlib.suppress(OSError, InputError):  # The next process compiles again.
                folder.mkdir(parents=True, exist_ok=True)
                with replacing(folder / name) as file:
                    file.write(_checksum(name, code) + code)
                return

    def _name(self, signature: Any, context: Any) -> str:
        tools = (sys.version, numba.__version__, llvmlite.__version__, np.__version__)
        settings = [getattr(numba.config, name) for name in SETTINGS]
        options = _file_digest(str(PACKAGE / "_base" / "jit.py"))
        sources = list(_ingredients(self.function, {}))
        everything = (tools, settings, options, processor(context), signature, sources)
        digest = hashlib.sha256(repr(everything).encode()).hexdigest()
        return f"{self.function.__qualname__}-{digest[:24]}.nbc"


def folders() -> list[Path]:
    """Where code is looked for, in order. It is stored in the first that can be written to."""
    if numba.config.CACHE_DIR:
        return [Path(numba.config.CACHE_DIR) / "kernreg"]
    return [PACKAGE / "__pycache__", Path(AppDirs("numba", False).user_cache_dir) / "kernreg"]


def writable_folder() -> Path | None:
    """Where new code would be stored."""
    for folder in folders():
        with contextlib.suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()
            return folder
    return None


def _checksum(name: str, code: bytes) -> bytes:
    return hashlib.sha256(name.encode() + code).digest()


def _ingredients(value: Any, seen: dict[int, Any]) -> Iterator[object]:
    """All of kernreg that goes into compiling `value`: its files, bytecode and constants."""
    if isinstance(value, tuple):
        for item in value:
            yield from _ingredients(item, seen)
    elif isinstance(value, np.ndarray):
        yield value.dtype, value.shape, value.tobytes()
    elif isinstance(value, int | float | str | np.generic):
        yield value
    elif isinstance(value, CodeType):  # As it was imported; its file may have changed since.
        yield value.co_code
        yield from _ingredients(value.co_consts, seen)
    elif callable(value) and id(value) not in seen:
        seen[id(value)] = value
        function = inspect.unwrap(value)
        if inspect.isfunction(function) and Path(inspect.getfile(function)).is_relative_to(PACKAGE):
            yield _file_digest(inspect.getfile(function))
            yield from _ingredients((function.__code__, *_referred_to(function)), seen)


def _referred_to(function: Any) -> Iterator[object]:
    names = list(_names(function.__code__))
    for value in map(function.__globals__.get, names):
        yield from map(vars(value).get, names) if isinstance(value, ModuleType) else (value,)
    yield from (cell.cell_contents for cell in function.__closure__ or ())
    yield function.__defaults__


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


@cache
def _file_digest(path: str) -> bytes:
    try:
        return hashlib.sha256(Path(path).read_bytes()).digest()
    except OSError:  # A frozen application has bytecode only.
        return b""

"""A path or a user's open file, as a file of our own that starts at 0 and can seek."""

import io
import shutil
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from tempfile import SpooledTemporaryFile
from typing import IO, Any

from kernreg._base.atomic import as_path, replacing
from kernreg._base.errors import InputError
from kernreg._model_file import sizes
from kernreg._model_file.damage import require_within

IN_MEMORY, PIECE = 2**26, 2**20  # Bytes.


def name_of(source: Any) -> str:
    if not hasattr(source, "read"):
        return str(as_path(source, "load(path)"))
    name = getattr(source, "name", None)
    return name if isinstance(name, str) else f"<{type(source).__name__}>"


def writing(destination: Any) -> AbstractContextManager[IO[bytes]]:
    """Nothing reaches the destination unless the block ends without an error."""
    if not hasattr(destination, "write"):
        return replacing(as_path(destination, "save(model, path)"))
    _require_binary(destination, "wb")
    return _copied_to(destination)


@contextmanager
def reading(source: Any) -> Iterator[IO[bytes]]:
    name, is_open = name_of(source), hasattr(source, "read")
    try:
        if is_open:
            _require_binary(source, "rb")
            with SpooledTemporaryFile(IN_MEMORY) as file:
                file.write(_signature(source, name))
                while piece := source.read(PIECE):
                    file.write(piece)
                    require_within(file.tell(), sizes.STREAM_BYTES, "its size in bytes")
                yield file
            return
        if (path := as_path(source, "load(path)")).exists() and not path.is_file():
            raise InputError(f"{name} is not a regular file. Name a file that kernreg saved.")
        with path.open("rb") as opened:
            _signature(opened, name)
            yield opened
    except OSError as error:
        advice = 'Open it with the mode "rb"' if is_open else "Check the path"
        raise InputError(f"Cannot read {name}: {error.strerror or error}. {advice}.") from error


@contextmanager
def _copied_to(destination: IO[bytes]) -> Iterator[IO[bytes]]:
    try:
        with SpooledTemporaryFile(IN_MEMORY) as file:
            yield file
            file.seek(0)
            shutil.copyfileobj(file, destination)
    except OSError as error:
        raise InputError(
            f"Cannot write to the open file: {error.strerror or error}. "
            'Open it with the mode "wb", in a place that has room.'
        ) from error


def _require_binary(file: Any, mode: str) -> None:
    if isinstance(file, io.TextIOBase) or getattr(file, "closed", False):
        state = "closed" if file.closed else "open for text"
        raise InputError(f'The file is {state}. Open it with the mode "{mode}", or pass its path.')


def _signature(file: IO[bytes], name: str) -> bytes:
    if (start := file.read(2)) != b"PK":
        hint = " An open file must be at the model's start." * (not start)
        hint += " A model of LIBSVM is for kernreg.convert.read_libsvm." * (start == b"sv")
        raise InputError(
            f"{name} is not a kernreg model file, or its start is damaged. Name a file written by "
            f"kernreg.save or by the kernreg command; pickles are never loaded.{hint}"
        )
    return start

"""Writing a file so that it is either replaced whole or left as it was."""

import errno
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from kernreg._base.errors import InputError


def as_path(path: object, call: str) -> Path:
    if not isinstance(path, str | os.PathLike) or "\0" in str(path):
        raise InputError(f"path must be the name of a file, not {path!r:.60}. Call {call}.")
    return Path(path)


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Yield a binary file that takes the place of `path` once the block ends without an error.

    A link is followed, and permissions are kept. A pipe or a device is written to directly, and
    so is a stream that is already open, such as /dev/stdout, whatever lies behind it.
    """
    path = Path(path)
    try:
        descriptor = _descriptor(path)
        if descriptor is not None:  # Opening it afresh would empty a file that is appended to.
            with open(descriptor, "wb", closefd=False) as stream:
                yield stream
        else:
            with path.open("wb") if _is_device(path) else _draft(path) as file:
                yield file
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(
            f"Cannot write {path}: {error.strerror or error}. "
            "Name a file in a folder that exists, that you may write to, and that has room."
        ) from error


def obstacle(path: Path) -> Path | None:
    """Return the file or the folder whose permissions would stop `replacing`."""
    if _descriptor(path) is not None:
        return None
    needed = [path] if path.exists() else []
    if not _is_device(path):
        needed.append(Path(os.path.realpath(path)).parent)  # The draft goes there.
    return next((each for each in needed if not os.access(each, os.W_OK)), None)


def _is_device(path: Path) -> bool:
    return path.exists() and not path.is_file()


def _descriptor(path: Path) -> int | None:
    """Return the number of the open stream that a path, such as /dev/stdout, stands for."""
    numbered = path.parent.name == "fd" and path.name.isdecimal()
    for descriptor in [int(path.name)] if numbered else [1, 2]:
        with suppress(OSError):
            if os.path.samestat(path.stat(), os.fstat(descriptor)):
                return descriptor
    return None


@contextmanager
def _draft(path: Path) -> Iterator[BinaryIO]:
    target = Path(os.path.realpath(path))
    if target.exists() and not os.access(target, os.W_OK):  # Renaming would not ask.
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
    # In the same folder, because a rename is atomic only within one file system.
    draft = target.with_name(f".{target.name[:40]}.{secrets.token_hex(6)}.part")
    try:
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)

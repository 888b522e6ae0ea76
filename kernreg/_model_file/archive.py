"""The container: a ZIP archive of one JSON manifest and numbered NumPy arrays."""

import json
import math
import os
import sys
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from tokenize import TokenError
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from kernreg._base.memory import available_memory
from kernreg._base.samples import Array
from kernreg._model_file import sizes
from kernreg._model_file.damage import Damage, require, require_within

MANIFEST = "model.json"
VALUE_BYTES = 100  # About what Python takes for an item or a container, parsed and decoded.
# What zipfile, json and NumPy's header parser raise on bad bytes.
_UNREADABLE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, OverflowError),
    *(ValueError, TypeError, SyntaxError, TokenError),
)


def is_storable(dtype: np.dtype[Any]) -> bool:
    """Whether the bytes mean the same on every machine, as a long double's do not."""
    return dtype.kind in "biufcSUMm" and dtype.char not in "gG"


def dump_manifest(manifest: dict[str, Any]) -> bytes:
    text = json.dumps(manifest, allow_nan=False, separators=(",", ":")).encode()
    require_within(len(text), sizes.MANIFEST_BYTES, "the manifest's size in bytes")
    return text


def write_archive(file: IO[bytes], manifest: bytes, arrays: Sequence[Array]) -> None:
    # A bare ZipInfo has a fixed date, so one model always gives the same bytes.
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo(MANIFEST), manifest)
        for number, array in enumerate(arrays):
            entry = zipfile.ZipInfo(_member(number))
            with archive.open(entry, "w", force_zip64=array.nbytes > 2**30) as member:
                npy.write_array(member, array, version=(1, 0), allow_pickle=False)
        _require_total_within_limit(archive)


class Archive:
    """An open model file. Every size is checked before memory is taken for it."""

    def __init__(self, file: IO[bytes]) -> None:
        self._size = file.seek(0, os.SEEK_END)
        with _reading("its ZIP directory"):
            self._zip = zipfile.ZipFile(file)
        first = min((entry.header_offset for entry in self._zip.infolist()), default=0)
        require(first == 0, "it holds more than one archive, or has lost bytes")

    def manifest(self) -> Any:
        entry = self._entry(MANIFEST)
        require_within(entry.file_size, sizes.MANIFEST_BYTES, "the manifest's size in bytes")
        # Only these two can be unpacked a bounded piece at a time.
        bounded = entry.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
        require(bounded, f"{MANIFEST} is compressed by an unknown method")
        # So a small file cannot fill the memory. `save` compresses nothing.
        most = max(sizes.SMALL_MANIFEST_BYTES, sizes.COMPRESSION * self._size)
        require_within(entry.file_size, most, "for so small a file, the manifest's size in bytes")
        with _reading(MANIFEST), self._zip.open(entry) as member:
            text = member.read(entry.file_size)
            _require_memory(VALUE_BYTES * sum(map(text.count, b",[{")), "the parsed manifest's")
            return json.loads(text.decode())

    def require_room(self) -> None:
        total = _require_total_within_limit(self._zip)
        # So no file, however it was made, takes more memory for arrays than its own size.
        require(total <= self._size, "its arrays are compressed, or larger than the file")
        _require_memory(total, "the arrays'")

    def array(self, number: int) -> Array:
        name = _member(number)
        entry = self._entry(name)
        require(entry.compress_type == zipfile.ZIP_STORED, f"{name} is compressed")
        with _reading(name), self._zip.open(entry) as member:
            require(npy.read_magic(member) == (1, 0), f"{name} is not in NPY format 1.0")
            shape, _, dtype = npy.read_array_header_1_0(member)
            require(is_storable(dtype) and dtype.itemsize, f"{name} holds values of type {dtype}")
            require_within(max(shape, default=0), sizes.DIMENSION, f"a dimension of {name}")
            held = entry.file_size - member.tell()
            require(math.prod(shape) * dtype.itemsize == held, f"{name} declares a false size")
            member.seek(0)
            array: Array = npy.read_array(member, allow_pickle=False)
        array = array.astype(dtype.newbyteorder("="), copy=False)
        if dtype.kind == "U":
            highest = array.ravel().view(np.uint32).max(initial=0)
            require(highest <= sys.maxunicode, f"{name} holds text that is not Unicode")
        return array

    def _entry(self, name: str) -> zipfile.ZipInfo:
        try:
            return self._zip.getinfo(name)
        except KeyError:
            raise Damage(f"it has no {name}") from None


def _member(number: int) -> str:
    return f"arrays/{number}.npy"


def _require_memory(size: int, whose: str) -> None:
    if size > 2**28:
        require_within(size, available_memory(), f"for the memory available, {whose} size in bytes")


def _require_total_within_limit(archive: zipfile.ZipFile) -> int:
    total = sum(entry.file_size for entry in archive.infolist() if entry.filename != MANIFEST)
    require_within(total, sizes.ARRAY_BYTES, "the arrays' size in bytes")
    return total


@contextmanager
def _reading(part: str) -> Iterator[None]:
    try:
        yield
    except _UNREADABLE as error:
        raise Damage(f"{part} cannot be read: {str(error)[:200]}") from error

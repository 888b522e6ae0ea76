"""From a path to lines of text: decompression, decoding and size limits."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import chardet
from xopen import xopen

from kernreg._base.errors import InputError
from kernreg._tables import limits

_BLOCK_BYTES = 2**16
# What spreadsheets write. With every encoding allowed, chardet reads "°C" as Thai.
_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1252", "cp1250", "cp1251", "cp932", "cp949", "gb18030"),
)


@contextmanager
def open_bytes(path: Path) -> Iterator[IO[bytes]]:
    """Open a file, decompressed if need be."""
    try:
        # Given a descriptor, xopen goes by the content. A browser may unpack a file and keep .gz.
        with path.open("rb") as file, open(file.fileno(), "rb", closefd=False) as nameless:
            yield xopen(nameless, "rb", threads=0)
    except InputError:
        raise
    except Exception as error:  # Each decompressor has error classes of its own.
        raise InputError(
            f"Cannot read {path}: {error}. If it is damaged or cut short, copy or export it again."
        ) from None


def check_training_size(path: Path) -> None:
    """Refuse a file that is too large to hold, without holding any of it."""
    size = 0
    with open_bytes(path) as stream:
        while block := stream.read(_BLOCK_BYTES):
            if (size := size + len(block)) > limits.TRAINING_BYTES:
                raise InputError(
                    f"{path} holds more than {limits.TRAINING_BYTES // 2**20} MiB, the limit for "
                    "training. Train on a sample of its rows; prediction has no such limit."
                )


def detect_encoding(path: Path, notes: list[str]) -> str:
    """Return the encoding of a text file."""
    detector = chardet.UniversalDetector(include_encodings=_ENCODINGS)
    with open_bytes(path) as stream:
        while not detector.done and (block := stream.read(_BLOCK_BYTES)):
            if not block.isascii() or b"\0" in block:  # Plain ASCII tells no encodings apart.
                detector.feed(block)
    if (encoding := detector.close()["encoding"]) is None:
        raise InputError(
            f"{path} does not look like text. Save it as CSV, xlsx or LIBSVM text, "
            "or name its encoding with --encoding."
        )
    if not encoding.lower().startswith(("utf", "ascii")):
        notes.append(f"Read the text as {encoding}. If letters look wrong, pass --encoding.")
    return encoding


def read_lines(path: Path, encoding: str) -> Iterator[str]:
    """Yield the lines of a text file, whatever its line ends."""
    number = 0
    with open_bytes(path) as stream, io.TextIOWrapper(stream, encoding) as text:
        try:
            while line := text.readline(limits.LINE_CHARACTERS + 1):
                number += 1
                if len(line) > limits.LINE_CHARACTERS:
                    raise InputError(
                        f"{path}, line {number}: longer than {limits.LINE_CHARACTERS:,} "
                        "characters, the limit. Each row must be on a line of its own."
                    )
                yield line.removeprefix("\ufeff")
        except UnicodeError:
            raise InputError(
                f"{path}, line {number + 1} or soon after: the text is not {encoding}. "
                "Name the encoding with --encoding (usually utf-8, or cp1252 on Windows)."
            ) from None


def sample_lines(lines: Iterator[str], wanted: int = 200) -> list[str]:
    """Take lines from the start of a file, to judge its format by."""
    sample: list[str] = []
    size = 0
    for line in lines:
        sample.append(line)
        size += len(line)
        wanted -= bool(line.strip()) and not line.startswith(("#", "%"))
        if not wanted or size > limits.BATCH_CHARACTERS // 16:
            break
    return sample

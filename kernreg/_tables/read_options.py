"""What the user can say about a data file. Each field mirrors a command-line flag."""

from collections.abc import Sequence
from dataclasses import dataclass

from kernreg._base.errors import InputError, suggest

FORMATS = ("csv", "tsv", "xlsx", "arff", "libsvm")
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}


@dataclass(frozen=True)
class ReadOptions:
    """How to read a file. `None` means: work it out from the file."""

    format: str | None = None
    encoding: str | None = None
    separator: str | None = None
    decimal: str | None = None
    header: bool | None = None
    sheet: str | None = None
    zero_based: bool | None = None

    def __post_init__(self) -> None:
        if self.format not in (None, *FORMATS):
            raise InputError(f"Unknown --format {self.format!r}. {suggest(self.format, FORMATS)}")
        if self.decimal not in (None, ".", ","):
            raise InputError(f"--decimal must be '.' or ',', not {self.decimal!r}.")
        if self.delimiter is not None and (len(self.delimiter) != 1 or self.delimiter in '"\r\n'):
            raise InputError(
                f"--separator must be one character, 'tab' or 'space', not {self.separator!r}."
            )
        if self.encoding is not None:
            try:
                "a".encode(self.encoding)
            except (LookupError, ValueError):
                raise InputError(
                    f"Unknown --encoding {self.encoding!r}. Usual ones: utf-8, utf-16, cp1252."
                ) from None

    @property
    def delimiter(self) -> str | None:
        """The character between fields, if the options settle it."""
        if self.separator is None:
            return "\t" if self.format == "tsv" else None
        return _SEPARATOR_NAMES.get(self.separator.lower(), self.separator)


@dataclass(frozen=True)
class Selection:
    """Which columns to use, and how, each as a flag gives it: "price", "3", "last" or "a,b"."""

    target: str | None = None
    columns: Sequence[str] = ()
    drop: Sequence[str] = ()
    categorical: Sequence[str] = ()
    text: str | None = None
    scale: bool = True
    precomputed: bool | None = None  # a LIBSVM kernel matrix; `None` refuses what looks like one
    include: Sequence[str] = ()  # inputs, even if they look like identifiers

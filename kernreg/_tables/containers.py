"""The two kinds of data that a file can hold."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple


class Record(NamedTuple):
    """One row of a file, and the line on which it starts."""

    line: int
    cells: list[str]


@dataclass
class Table:
    """Cells as text, column by column. Without a header the names are "1", "2", ..."""

    source: str
    names: list[str]
    columns: list[Sequence[str]] = field(repr=False)
    lines: Sequence[int] = field(repr=False)
    has_header: bool
    decimal: str | None = None  # known without a look at the cells
    default_target: str | None = None
    notes: list[str] = field(default_factory=list)
    unnamed: frozenset[int] = frozenset()  # columns that the header gives no name
    nominal: frozenset[int] = frozenset()  # columns that the file declares to be categories


@dataclass
class SparseSet:
    """LIBSVM rows: a CSR matrix, and labels as they are spelt ("" where a line has none)."""

    source: str
    X: Any
    labels: list[str] = field(repr=False)
    lines: Sequence[int] = field(repr=False)
    zero_based: bool
    notes: list[str] = field(default_factory=list)

"""The two kinds of data that a file can hold, and the cells that hold no value."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

UNSAVED = "#UNSAVED!"  # stands for a formula whose value the workbook does not hold
_SPREADSHEET_ERRORS = ("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", UNSAVED)
# Letter case counts, because "Na" and "Nan" are labels that people use.
_WORDS_FOR_MISSING = ("NA", "N/A", "n/a", "<NA>", "NaN", "nan", "NULL", "null")
MISSING = frozenset(("", "?", *_WORDS_FOR_MISSING, *_SPREADSHEET_ERRORS))


class Record(NamedTuple):
    """One row of a file, and the line on which it starts."""

    line: int
    cells: list[str]
    written: Sequence[str] = ()  # the cells before they were cleaned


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
    nominal: frozenset[int] = frozenset()  # categories as spelt, by ARFF's header or --verbatim
    written: Sequence[Sequence[str]] = field(default=(), repr=False)  # of each row of a batch
    is_libsvm: bool = False

    def is_missing(self, column: int, cell: str) -> bool:
        return cell in (("", "?") if column in self.nominal else MISSING)


@dataclass
class SparseSet:
    """LIBSVM rows: a CSR matrix, and a table of their labels ("" where a line has none)."""

    source: str
    X: Any
    labels: Table
    zero_based: bool
    notes: list[str] = field(default_factory=list)

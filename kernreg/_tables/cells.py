"""What the text in a cell means: a missing value, a number, or neither."""

import math
import re
import unicodedata
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from kernreg._base.errors import InputError
from kernreg._tables import limits
from kernreg._tables.containers import MISSING, UNSAVED, Table
from kernreg._tables.wording import quote

Floats = NDArray[np.float64]

# Among numbers, these can mean nothing else.
_NO_NUMBER = frozenset(word.lower() for word in (*MISSING, "none", "-", "--", ".", "\u2013"))

OTHER_MARK = {".": ",", ",": "."}
_NUMBER = {
    mark: re.compile(
        rf"[+-]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{other} '\u2019]\d{{3}})+)(?:[{mark}]\d*)?|[{mark}]\d+)"
        r"(?:[eE][+-]?\d+)?"
    )
    for mark, other in OTHER_MARK.items()
}
_TO_PYTHON = {
    mark: str.maketrans(mark, ".", f"{other} '\u2019") for mark, other in OTHER_MARK.items()
}
# The minus sign and full-width forms. NFKC would do too much: it makes 102 of ten squared.
_TO_ASCII = {0x2212: "-"} | {code: chr(code - 0xFEE0) for code in range(0xFF0B, 0xFF1A)}
_SHARED_CELL_CHARACTERS = 32
_share = lru_cache(maxsize=2**14)(str)


class StoredNumber(str):
    """A workbook's number cell. Unlike typed text, it is the same under either decimal mark."""

    __slots__ = ()


def clean(cell: str) -> str:
    """Return a cell without padding, with one spelling for accents and for spaces."""
    if isinstance(cell, StoredNumber):
        return cell
    if not cell.isascii():
        cell = unicodedata.normalize("NFC", cell)
        cell = cell.replace("\xa0", " ").replace("\u202f", " ").strip("\u200b")
    cell = cell.strip("\0").strip()
    # Repeated values share one string, which is most of a large table's memory.
    return _share(cell) if len(cell) <= _SHARED_CELL_CHARACTERS else cell


def is_gap(cell: str) -> bool:
    """Say whether a cell among numbers stands for a missing value."""
    return cell.lower() in _NO_NUMBER


def to_number(cell: str, decimal: str) -> float | None:
    """Return the number in a cell, or `None` if it holds anything else."""
    if isinstance(cell, StoredNumber):
        return float(cell)
    if not cell.isascii():
        cell = cell.translate(_TO_ASCII)
    if _NUMBER[decimal].fullmatch(cell):
        return float(cell.translate(_TO_PYTHON[decimal]))
    return math.inf if cell.lower().lstrip("+-") in ("inf", "infinity") else None


def with_either_mark(cell: str) -> float | None:
    number = to_number(cell, ".")
    return to_number(cell, ",") if number is None else number


def is_number(cell: str) -> bool:
    return with_either_mark(cell) is not None


def _plain_numbers(cells: Sequence[str]) -> Floats | None:
    """Convert the common case at C speed. Python alone would take "1_0" for 10."""
    with suppress(ValueError):
        values = np.array(cells, dtype=np.float64)
        if not any("_" in cell for cell in cells):
            return values
    return None


def parse_numbers(cells: Sequence[str], decimal: str) -> tuple[Floats, list[int]]:
    """Return the cells as numbers, NaN where missing, and the rows that hold something else."""
    if decimal == "." and (plain := _plain_numbers(cells)) is not None:
        return plain, []
    meaning = {cell: math.nan if is_gap(cell) else to_number(cell, decimal) for cell in set(cells)}
    values = [meaning[cell] for cell in cells]
    others = [row for row, value in enumerate(values) if value is None]
    return np.array(values, dtype=np.float64), others


def locate(table: Table, column: int, row: int) -> str:
    """Return the start of a message about one cell."""
    return (
        f"{table.source}, line {table.lines[row]}, column {quote(table.names[column])}: "
        f"{quote(table.columns[column][row])}"
    )


def require_saved(table: Table, columns: Iterable[int]) -> None:
    """Refuse a formula without a value, which would otherwise pass for a missing one."""
    for column in columns:
        if UNSAVED in table.columns[column]:
            line = table.lines[table.columns[column].index(UNSAVED)]
            raise InputError(
                f"{table.source}, line {line}, column {quote(table.names[column])}: a formula "
                "with no saved value. Open the workbook in a spreadsheet program and save it, "
                "or train without the column (--drop)."
            )


def number_column(table: Table, column: int, decimal: str, way_out: str = "") -> Floats:
    """Return a column that must hold numbers. `way_out` ends the message if it does not."""
    values, others = parse_numbers(table.columns[column], decimal)
    if others:
        if is_number(table.columns[column][others[0]]):
            raise InputError(
                f"{locate(table, column, others[0])} is not a number when the decimal mark is "
                f"'{decimal}'. Use one mark throughout, or pass --decimal '{OTHER_MARK[decimal]}'."
            )
        raise InputError(
            f"{locate(table, column, others[0])} is not a number. Correct or empty the cell, or "
            f"delete the line if it holds units, totals or names. {way_out}".rstrip()
        )
    huge = np.flatnonzero(np.abs(values) > limits.MAGNITUDE)
    if huge.size:
        raise InputError(
            f"{locate(table, column, int(huge[0]))} is infinite or beyond {limits.MAGNITUDE:g}. "
            "Correct or empty the cell."
        )
    return values


def evident_decimal(table: Table, columns: Iterable[int]) -> str | None:
    """Return the decimal mark that the cells show. "1,234" and "1.234" show nothing."""
    votes = {".": 0, ",": 0}
    for column in columns:
        values = {cell for cell in set(table.columns[column]) if not is_gap(cell)}
        readings = [(to_number(v, ".") is not None, to_number(v, ",") is not None) for v in values]
        if 2 * readings.count((False, False)) <= len(readings):
            votes["."] += readings.count((True, False))
            votes[","] += readings.count((False, True))
    return max(votes, key=votes.__getitem__) if any(votes.values()) else None


def choose_decimal(table: Table, columns: Sequence[int], notes: list[str]) -> str:
    """Return the decimal mark of a training table, or refuse to guess."""
    mark = table.decimal or evident_decimal(table, columns)
    if mark is None:
        for column in columns:
            cells = table.columns[column]
            row = next((i for i, cell in enumerate(cells) if "," in cell and is_number(cell)), None)
            if row is not None:
                raise InputError(
                    f"{locate(table, column, row)} could have a decimal comma or a thousands "
                    "separator. Pass --decimal ',' for the first or --decimal '.' for the second."
                )
    if mark == "," and table.decimal is None:
        notes.append("Read numbers with a decimal comma (--decimal changes this).")
    return mark or "."


def note_thousands(name: str, cells: Sequence[str], decimal: str, notes: list[str]) -> None:
    marked = (cell for cell in cells if OTHER_MARK[decimal] in cell and not is_gap(cell))
    grouped = next((cell for cell in marked if not isinstance(cell, StoredNumber)), None)
    if grouped is not None:
        notes.append(
            f"In the column {name}, {quote(grouped)} is read as "
            f"{to_number(grouped, decimal):.15g} (--decimal changes this)."
        )

"""Columns of dates, and whether a file is in their order."""

import re
import warnings
from collections.abc import Iterable

import numpy as np
import pandas as pd

from kernreg._base.errors import InputError
from kernreg._base.samples import Array
from kernreg._tables import Table
from kernreg._tables.cells import is_gap, is_number, locate, with_either_mark
from kernreg._tables.roles import DATE, DATE_NAME

_FEWEST_TIMES = 10
_IN_ORDER = 0.95  # Of the steps from row to row. A few late entries do not undo an order.
_MONTH = re.compile(r"\d{4}[-/ ]?Q[1-4]|\d{4}[-/]\d\d|\d\d?[-/]\d{4}|[^\W\d]{3,9}[ -]\d{4}")
_PERIOD_NAME = re.compile(r"(?i)(?:date)?time|year|quarter|month|week|day|period")


def find_order(table: Table, columns: Iterable[int]) -> tuple[int, Array] | None:
    """Return the column of times that the rows follow, up or down, and those times."""
    found = []
    for column in columns:
        if holds_dates(table, column) or _may_count_time(table, column):
            found += [(column, times) for times in _readings(table, column) if _is_ordered(times)]
    if not found:
        return None
    column, times = max(found, key=lambda each: len(np.unique(each[1])))  # The finest.
    return column, pd.Series(times).ffill().bfill().to_numpy()


def read_times(table: Table, column: int) -> Array:
    """Return the times of the column that --time names, as numbers."""
    readings = _readings(table, column)
    times = min(readings, key=lambda each: (np.isnan(each).sum(), not _is_ordered(each)))
    if np.isnan(times).any():
        raise InputError(
            f"{locate(table, column, int(np.isnan(times).argmax()))} is no time. --time needs a "
            "number in every row, or a date in one form, such as 2024-03-31."
        )
    rivals = [each for each in readings if not np.isnan(each).any()]
    orders = {np.unique(each, return_inverse=True)[1].tobytes() for each in rivals}
    if len(orders) > 1 and not _is_ordered(times):
        raise InputError(
            f"{locate(table, column, 0)} could start with the day or with the month. Write the "
            "dates as in 2024-03-31, or sort the file by them."
        )
    return times


def holds_dates(table: Table, column: int) -> bool:
    """Whether the column has dates that are written as such, and not as plain numbers."""
    cells = [cell for cell in table.columns[column][:50] if not is_gap(cell)]
    dates = sum(bool(DATE.fullmatch(cell) or _MONTH.fullmatch(cell)) for cell in cells)
    return 2 * dates > len(cells)


def _may_count_time(table: Table, column: int) -> bool:
    """Beside nothing but a target, a time is the x of a curve."""
    name = table.names[column]
    return len(table.names) > 2 and bool(DATE_NAME.search(name) or _PERIOD_NAME.fullmatch(name))


def _readings(table: Table, column: int) -> list[Array]:
    """Each way to read the cells as numbers that grow with time, with NaN where it fails."""
    places, cells = pd.factorize(np.array(table.columns[column], dtype=object))
    if 2 * sum(map(is_number, cells)) > len(cells):
        return [np.array([with_either_mark(cell) for cell in cells], float)[places]]
    cells = np.array([None if is_gap(cell) else cell for cell in cells], dtype=object)
    starts_with_year = any(re.match(r"\d{4}", cell or "") for cell in cells[:50])
    ways = [{"format": "mixed"}] if starts_with_year else [{}, {"dayfirst": True}]
    with warnings.catch_warnings(action="ignore"):  # On the form that pandas has inferred.
        dates = [pd.to_datetime(cells, errors="coerce", utc=True, **way) for way in ways]
    return [np.where(each.isna(), np.nan, each.asi8)[places] for each in dates]


def _is_ordered(times: Array) -> bool:
    known = times[~np.isnan(times)]
    if len(known) < _IN_ORDER * len(times) or len(np.unique(known)) < _FEWEST_TIMES:
        return False
    steps = np.diff(known)
    rises = np.count_nonzero(steps > 0) / np.count_nonzero(steps)
    return bool(max(rises, 1 - rises) >= _IN_ORDER)

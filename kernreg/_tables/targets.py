"""The column to predict: whether it holds classes or measurements, and its values."""

from collections import Counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernreg._base.errors import InputError
from kernreg._tables import limits
from kernreg._tables.categories import learn_categories
from kernreg._tables.cells import is_gap, is_number, locate, number_column, with_either_mark
from kernreg._tables.containers import SparseSet, Table
from kernreg._tables.names import ColumnFinder, flag_value
from kernreg._tables.roles import separator_hint
from kernreg._tables.schema import Task
from kernreg._tables.units import common_unit, with_mixed_units, without_units
from kernreg._tables.wording import count, on_lines, quote

_DIGITS, _MANY_CLASSES, _MOST_CLASSES, _MOST_NAMED_CLASSES = 10, 20, 30, 100
_ROWS_IN_A_CLASS = 3


def find_target(data: Table | SparseSet, target: str | None) -> tuple[Table, int | None]:
    """Return the table that holds the target, and its column if there is one."""
    if isinstance(data, SparseSet):
        return data.labels, 0
    word = data.default_target if target is None else target
    return data, None if word is None else ColumnFinder(data).one(word, "--target")


def target_cells(data: Table | SparseSet, target: str | None) -> list[str]:
    """Return the target of every row as text, "" where it is missing; [] if there is no target."""
    table, column = find_target(data, target)
    return [] if column is None else learn_categories(table, column, [])


def guess_task(data: Table | SparseSet, target: str | None, notes: list[str]) -> Task:
    """Return the likelier task. Numbers can be either, so the choice is then noted."""
    table, column = find_target(data, target)
    if column is None or column in table.nominal:
        return "classification"
    cells = without_units(table, {column: common_unit(table.columns[column])}).columns[column]
    tally, numbers = Counter(cell for cell in cells if not is_gap(cell)), Counter[float]()
    for cell in list(tally):
        if (number := with_either_mark(cell)) is not None:
            numbers[number] += tally.pop(cell)
    distinct, rows = len(tally) + len(numbers), tally.total() + numbers.total()
    thin = _ROWS_IN_A_CLASS * distinct > rows
    # Each pair of classes is a problem to solve, so a wrong --target could take hours.
    if len(tally) >= len(numbers) and distinct > (_MOST_CLASSES if thin else _MOST_NAMED_CLASSES):
        raise InputError(
            f"{table.source}: the target has {distinct:,} different values in {rows:,} rows, "
            f"such as {quote(next(iter(tally)))}. Check --target, give them all one unit if they "
            "are numbers, or pass --task classification if they are all classes."
            f"{separator_hint(tally)}"
        )
    few = distinct <= _MOST_CLASSES and not thin
    if distinct <= 2 or len(tally) >= len(numbers) or (few and tally):  # such as 2, 3, 4, "5more"
        return "classification"
    found = f"The target has {len(numbers):,} different numbers"
    if few and all(number.is_integer() for number in numbers) and not _is_count(numbers):
        notes.append(
            f"{found}, from {min(numbers):g} to {max(numbers):g}, taken as classes. "
            "To predict a quantity, pass --task regression."
        )
        return "classification"
    notes.append(f"{found}, taken as a quantity. If they are classes, pass --task classification.")
    return "regression"


def _is_count(numbers: Counter[float]) -> bool:
    """Say whether frequencies rise and fall smoothly. Those of codes are level, or jump about."""
    # The square root gives rare and common values the same sampling noise.
    sizes = np.sqrt([numbers[number] for number in sorted(numbers)])
    uneven = len(sizes) > _DIGITS and sizes.max() >= 2 * sizes.min()
    return bool(uneven and np.mean(np.diff(sizes) ** 2) < 0.8 * sizes.var())


def training_target(
    table: Table, column: int, task: Task, decimal: str, notes: list[str]
) -> tuple[NDArray[Any], list[int]]:
    """Return the labels, or the numbers of a regression, and the rows that have one."""
    cells = table.columns[column]
    if task == "regression":
        y: Any = number_column(table, column, decimal, "Regression needs a --target of numbers.")
        known = ~np.isnan(y)
    else:
        if len(longest := max(cells, key=len)) > limits.LABEL_CHARACTERS:
            raise InputError(
                f"{locate(table, column, cells.index(longest))} is too long for a label; the "
                f"limit is {limits.LABEL_CHARACTERS} characters. Check --target."
            )
        y = np.array(learn_categories(table, column, notes), dtype=np.str_)
        known = y != ""
        _note_measurements(np.unique(y[known]).tolist(), notes)
    if not known.any():
        raise InputError(f"{table.source}: no row has a target value. Check --target and the file.")
    if skipped := np.flatnonzero(~known).tolist():
        where = on_lines([table.lines[row] for row in skipped])
        notes.append(f"Left out {count(len(skipped), 'row')} with no target: {where}.")
        if task != "regression" and (words := {cells[row] for row in skipped} - {"", "?"}):
            flag = f"--verbatim {flag_value(table, column)}"
            notes[-1] += f" If {quote(min(words))} is a class, {flag} keeps it."
    return y[known], np.flatnonzero(known).tolist()


def _note_measurements(labels: list[str], notes: list[str]) -> None:
    """Point out a target that makes more classes than anyone is likely to want."""
    found = f"The target is read as {len(labels):,} classes"
    if len(labels) > 2 and (example := with_mixed_units(labels)):
        notes.append(f"{found}, as in {quote(example)}. Numbers need the same units throughout.")
    if len(labels) > _MANY_CLASSES and all(map(is_number, labels)):
        notes.append(f"{found}. If these numbers are measurements, this is a regression.")

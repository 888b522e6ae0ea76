"""The column to predict: labels as they are spelt, or numbers."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernreg._base.errors import InputError
from kernreg._tables import limits
from kernreg._tables.cells import category_column, is_number, locate, number_column, to_number
from kernreg._tables.containers import SparseSet, Table
from kernreg._tables.roles import with_unit
from kernreg._tables.schema import Task
from kernreg._tables.wording import quote

_MANY_CLASSES = 20


def label_table(data: SparseSet) -> Table:
    """Return the labels of a LIBSVM set as a table of one column."""
    return Table(data.source, ["label"], [data.labels], data.lines, has_header=False)


def read_target(table: Table, column: int, task: Task, decimal: str) -> NDArray[Any]:
    """Return the target: text with "" where it is missing, or for regression numbers with NaN."""
    if task == "regression":
        return number_column(table, column, decimal, "Regression needs a --target of numbers.")
    labels = category_column(table.columns[column])
    for row, label in enumerate(labels):
        if len(label) > limits.LABEL_CHARACTERS:
            raise InputError(
                f"{locate(table, column, row)} is too long for a label; the limit is "
                f"{limits.LABEL_CHARACTERS} characters. Check --target."
            )
    return np.array(labels, dtype=np.str_)


def is_known(y: NDArray[Any]) -> NDArray[np.bool_]:
    """Return which rows have a target."""
    return np.asarray(y != "" if y.dtype.kind == "U" else ~np.isnan(y))


def respell(y: NDArray[np.str_], labels: Sequence[str]) -> NDArray[np.str_]:
    """Return `y` with each number, such as "1.0", spelt as the first equal one of `labels`."""
    by_value = {to_number(label, "."): label for label in reversed(labels)}
    by_value.pop(None, None)
    spelling = {
        label: by_value.get(to_number(label, "."), label) for label in set(y.tolist()) - set(labels)
    }
    return np.array([spelling.get(label, label) for label in y.tolist()], dtype=np.str_)


def merge_spellings(y: NDArray[np.str_], notes: list[str]) -> NDArray[np.str_]:
    """Return LIBSVM labels with one spelling a class: in that format "+1" and "1" are equal."""
    commonest: dict[str | float, str] = {}
    for label, _ in Counter(y.tolist()).most_common():
        number = to_number(label, ".")
        commonest.setdefault(label if number is None else number, label)
    merged = respell(y, list(commonest.values()))
    if (changed := np.flatnonzero(merged != y)).size:
        old, new = str(y[changed[0]]), str(merged[changed[0]])
        notes.append(f"Labels that are equal numbers are one class: {old!r} is read as {new!r}.")
    return merged


def note_measurements(labels: Sequence[str], n_rows: int, notes: list[str]) -> None:
    """Point out a target that makes more classes than anyone is likely to want."""
    if len(labels) > 2 and (example := with_unit(labels)):
        notes.append(
            f"The target is read as {len(labels):,} classes, because of units or signs as in "
            f"{quote(example)}. Remove them if it should be numbers."
        )
    if len(labels) > _MANY_CLASSES and all(map(is_number, labels)):
        notes.append(
            f"The target has {len(labels):,} different numbers in {n_rows:,} rows, and each is "
            "taken as a class. If they are measurements, this is a regression."
        )

"""Telling copies of a row from rows that are equal by nature.

A copy in the training rows gives its held-out twin away, so copies must stay in one fold. But in
a table of four yes/no columns, new rows will have twins too. Keeping those together would test
the model only on combinations that it has never seen, and understate it.
"""

from contextlib import suppress
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import pdtrc

from kernreg._base.samples import (
    Array,
    Samples,
    count,
    densified,
    first_copies,
    is_table,
    with_real_columns,
)

OFTEN = 4  # A table repeats as a whole if most of its distinct rows occur this many times.
UNLIKELY = 0.1
SLACK = 2  # Columns that depend on each other make chance repeats more frequent, by about this.
SAMPLE = 32  # Distinct rows whose nearest neighbours are looked for.


def copy_groups(X: Samples, y: Any = None, has_columns: bool = True) -> Array | None:
    """A number for each row that only its copies share; None if no row has any.

    Without `has_columns`, X holds something other than the rows' own values, such as a kernel's.
    """
    if (found := equal_rows(X, y, has_columns)) is None:
        return None
    first, are_copies = found
    return np.where(are_copies, first, np.arange(len(first))) if are_copies.any() else None


def equal_rows(X: Samples, y: Any = None, has_columns: bool = True) -> tuple[Array, Array] | None:
    """For each row, the first that equals it, and whether those are copies. None if all differ."""
    if (table := _as_table(X)) is None:
        return None
    first = first_copies(table)
    distinct = np.flatnonzero(first == np.arange(len(first)))
    if len(distinct) == len(first):
        return None
    sizes, rows = np.bincount(first)[distinct], table[distinct]
    has_columns = has_columns and not isinstance(X, list)
    rows = rows[:, np.ravel(densified(rows.max(axis=0)) != densified(rows.min(axis=0)))]
    are_copies = sizes > 1
    if np.median(sizes) >= OFTEN and (not has_columns or _disagree(first, y) or _are_near(rows)):
        are_copies[:] = False
    elif has_columns and rows.shape[1] > 1:
        are_copies &= ~_repeat_by_chance(rows, sizes)
    return first, are_copies[distinct.searchsorted(first)]


def _repeat_by_chance(rows: Samples, sizes: Array) -> Array:
    """For each distinct row, whether its columns' values explain how often it occurs.

    Let a of the other rows agree with it on the first half of the columns, b on the second half,
    and d on neither. If the halves are independent, a b / d rows agree on both by chance. That is
    the capture-recapture estimate, and the row's own copies have no part in it.
    """
    half = rows.shape[1] // 2
    with np.errstate(all="ignore"):
        halves = first_copies(rows[:, :half]), first_copies(rows[:, half:])
    a, b = (np.bincount(first, sizes)[first] - sizes for first in halves)
    expected = a * b / np.maximum(sizes.sum() - sizes - a - b, 1)
    # Chance leaves most rare rows single. If most are not, the table has been copied.
    rare = expected < 1
    is_plausible = 2 * np.count_nonzero(sizes[rare] == 1) > np.count_nonzero(rare)
    as_many = pdtrc(np.maximum(sizes - 2, 0), SLACK * expected)  # The chance of so many twins.
    return ~rare | (is_plausible & (as_many > UNLIKELY))  # type: ignore[no-any-return]


def _disagree(first: Array, y: Any) -> bool:
    """Whether many equal rows have other targets, which copies would not."""
    if y is None:
        return False
    y = np.asarray(y).reshape(len(first), -1)
    mixed = np.bincount(first, (y != y[first]).any(axis=1)) > 0
    return bool(mixed[first].mean() > 1 / 4)


def _are_near(rows: Samples) -> bool:
    """Whether most distinct rows differ from another in one column, or two for a one-hot code."""
    n, width = rows.shape
    if width <= 1:
        return True
    nearest = []
    for row in range(0, n, -(-n // SAMPLE)):
        own = rows[np.full(n, row)] if sparse.issparse(rows) else rows[row]
        nearest.append(np.delete(np.ravel((rows != own).sum(axis=1)), row).min())
    marks = rows != 0 if sparse.issparse(rows) else rows == rows.max(axis=0)
    is_one_hot = np.ptp(np.ravel(marks.sum(axis=1))) == 0
    return bool(np.median(nearest) <= 1 + is_one_hot)


def _as_table(X: Samples) -> Samples | None:
    """Finite real numbers that are equal where the samples are; None if those cannot be told."""
    if is_table(X):
        X = with_real_columns(X)
        if sparse.issparse(X):
            return sparse.csr_array(X)
        return X if np.isfinite(X.sum()) else np.nan_to_num(X, nan=np.pi * 1e9)
    with suppress(TypeError):  # Such as arrays of several lengths, which cannot be hashed.
        columns = [X] if isinstance(X, list) else np.asarray(X).reshape(count(X), -1).T.tolist()
        return np.column_stack([_numbered(column) for column in columns])
    return None


def _numbered(values: list[Any]) -> Array:
    numbers: dict[Any, int] = {}
    keys = (None if _is_nan(value) else value for value in values)
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys], float)


def _is_nan(value: Any) -> bool:
    return isinstance(value, float) and np.isnan(value)

"""Columns that name a subject with several rows, such as a patient with several visits.

A model that is scored on further rows of the subjects it was trained on only has to recognise
them. A category such as a car's make repeats too, but new rows will have the same makes.
"""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from kernreg._base.samples import Array
from kernreg._tables import Table
from kernreg._tables.cells import parse_numbers, with_either_mark
from kernreg._tables.row_numbers import IDENTIFIER_NAME

# The fewest different values of an identifier: with a name such as "patient"; with other
# evidence; and with only a name such as "shop_id", which with fewer values is a category's code.
_FEWEST_SUBJECTS, _FEWEST, _FEWEST_BY_NAME = 5, 10, 20
_MOSTLY, _NEARLY_ALL = 0.5, 0.9  # Shares of a column's variance.
_COMPARED_COLUMNS = 20
_SUBJECT_NAME = re.compile(
    r"(?i)(?:animal|client|customer|donor|individual|participant|patient|person|sample|speaker"
    r"|specimen|student|subject|user)[\s_.#-]*(?:id|code|name|no|nr|num|number)?\.?"
)
_SERIAL_CODE = re.compile(r"([^\W\d][^\d]*)\d+")  # Such as P17 or batch-003.


class Identifier(NamedTuple):
    column: int
    groups: Array  # A number for each row.
    hold: float  # The share of the target's variance that lies between the groups.


def find_identifiers(
    table: Table, columns: Iterable[int], target: Array | None
) -> list[Identifier]:
    """Return those of the columns that are identifiers and repeat, the closest to the target first.

    `target` holds floats for a quantity and integers for classes.
    """
    columns, found = list(columns), []
    for column in columns:
        if _has_fractions(table.columns[column][:_FEWEST_BY_NAME]):
            continue
        groups, names = group_numbers(table, column)
        if len(names) < _FEWEST_SUBJECTS or groups.max() + 1 == len(groups):
            continue
        each = Identifier(column, groups, 0.0 if target is None else between(groups, target))
        if _identifies(table, each, names, [other for other in columns if other != column]):
            found.append(each)
    return sorted(found, key=lambda each: -each.hold)


def group_numbers(table: Table, column: int) -> tuple[Array, list[str]]:
    """Return a number for each row, and the names of those numbers. A row with no name is alone."""
    codes, cells = pd.factorize(np.array(table.columns[column], dtype=object))
    named = np.array([not table.is_missing(column, cell) for cell in cells])
    groups, alone = (named.cumsum() - 1)[codes], ~named[codes]
    groups[alone] = named.sum() + np.arange(alone.sum())
    return groups, cells[named].tolist()


def between(groups: Array, values: Array) -> float:
    """Return 1 - (variance within groups) / (variance): 1 if a group has one value, 0 by chance."""
    known = ~np.isnan(values)
    groups, values = pd.factorize(groups[known])[0], values[known]
    if (repeats := len(values) - len(np.bincount(groups))) < 1:
        return 0.0
    total = _scatter(np.zeros_like(groups), values) / (len(values) - 1)
    return 1 - _scatter(groups, values) / repeats / total if total else 0.0


def _scatter(groups: Array, values: Array) -> float:
    """The sum of squares around the groups' means. Classes count as their 0/1 indicators."""
    sizes = np.bincount(groups)
    if values.dtype.kind == "f":
        return float(np.sum((values - (np.bincount(groups, values) / sizes)[groups]) ** 2))
    cells = pd.factorize(groups * (values.max() + 1) + values)[0]
    return float(np.sum(1 - np.bincount(cells)[cells] / sizes[groups]))


def _identifies(table: Table, found: Identifier, names: list[str], others: list[int]) -> bool:
    title, groups = table.names[found.column], found.groups
    in_runs = np.count_nonzero(np.diff(groups)) < 1.1 * (groups.max() + 1)
    is_tied = in_runs or found.hold >= _MOSTLY
    is_subject = bool(_SUBJECT_NAME.fullmatch(title))
    if len(names) < _FEWEST:
        return is_subject and is_tied
    numbers, words = parse_numbers(names, ".")
    if not words and (numbers % 1).any():
        return False
    if is_subject or IDENTIFIER_NAME.search(title):
        is_varied = is_subject or len(names) >= _FEWEST_BY_NAME
        return is_tied or (is_varied and (bool(words) or not _bunch_up(numbers, groups)))
    prefixes = {match and match[1] for match in map(_SERIAL_CODE.fullmatch, names)}
    if len(prefixes) == 1 and None not in prefixes:
        return is_tied
    # Only the data can tell now. Whole numbers qualify if they count the groups as they come.
    is_counted = bool(words) or (in_runs and np.ptp(numbers) < 1.25 * len(numbers))
    has_evidence = len(groups) - groups.max() > _FEWEST and found.hold >= _NEARLY_ALL
    if not (is_counted and has_evidence):
        return False
    return _are_alike(table, groups, others, None if words else numbers)


def _bunch_up(numbers: Array, groups: Array) -> bool:
    """Measurements, such as an inner diameter "ID", gather in the middle of their range."""
    values = numbers[groups[groups < len(numbers)]]
    return bool(np.ptp(np.percentile(values, [25, 75])) < 0.35 * np.ptp(values))


def _are_alike(table: Table, groups: Array, others: list[int], numbers: Array | None) -> bool:
    """Whether a group's rows resemble each other, and not because of the size of its number."""
    shares = []
    for column in others[:: -(-len(others) // _COMPARED_COLUMNS) or 1]:
        values, words = parse_numbers(table.columns[column], table.decimal or ".")
        if words or not np.isfinite(values).any():
            continue
        share = between(groups, np.where(np.isinf(values), np.nan, values))
        if numbers is not None:  # What neighbouring numbers share is the effect of a quantity.
            ranks = np.append(numbers.argsort().argsort(), 0)[np.minimum(groups, len(numbers))]
            share *= between(ranks // 3, values) < 0.8 * share
        shares.append(share)
    return len(shares) > 1 and bool(np.median(shares) >= _MOSTLY)


def _has_fractions(cells: Sequence[str]) -> bool:
    return any((with_either_mark(cell) or 0) % 1 > 0 for cell in cells)

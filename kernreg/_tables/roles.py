"""What each column of a training table is: numbers, categories, or no use to a model."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from typing import Literal

import numpy as np

from kernreg._tables import limits
from kernreg._tables.cells import is_gap, is_number, note_thousands, number_column, parse_numbers
from kernreg._tables.containers import Table
from kernreg._tables.names import flag_value
from kernreg._tables.row_numbers import IDENTIFIER_NAME, note_doubts, numbering
from kernreg._tables.units import with_mixed_units
from kernreg._tables.wording import count, quote

Role = Literal["number", "doubtful", "category", "unused"]  # doubtful: perhaps a row number

_FEW_VALUES = 10
DATE_NAME = re.compile(r"(?i)(?<![a-z])(?:date|timestamp)(?![a-z])")
DATE = re.compile(
    r"(?:\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?/\d\d?/\d\d"
    r"|\d\d?[ -][^\W\d]{3,9}[ -]\d{2,4}|[^\W\d]{3,9} \d\d?, \d{4})(?:[ T]\d\d?:.*)?"
)


def choose_roles(
    table: Table, columns: Iterable[int], decimal: str, chosen: set[int], notes: list[str]
) -> dict[int, Role]:
    """Return each column's role. One that the user has `chosen` is left out only if it is empty."""
    roles = {c: _choose_role(table, c, decimal, c in chosen, notes) for c in columns}
    note_doubts([table.names[c] for c in roles if roles[c] == "doubtful"], "the column", notes)
    return roles


def separator_hint(values: Collection[str]) -> str:
    """Return a sentence for a column whose every value is a number and something more."""
    packed = all(len(words := v.split()) > 1 and any(map(is_number, words)) for v in values)
    return " If it is several columns, pass --separator space." if packed else ""


def _choose_role(table: Table, column: int, decimal: str, chosen: bool, notes: list[str]) -> Role:
    cells, name, flag = table.columns[column], quote(table.names[column]), flag_value(table, column)
    values, others = parse_numbers(cells, decimal)
    n_numbers = int(np.count_nonzero(~np.isnan(values)))
    tally = Counter(cell for cell in cells if not table.is_missing(column, cell))
    if not n_numbers and not others and len(tally) < 2:
        notes.append(f"Left out the column {name}: it has no values.")
        return "unused"
    measured = not others and (values > np.floor(values)).any()
    if column == 0 and 0 in table.unnamed and len(tally) == len(cells) and not (chosen or measured):
        notes.append(
            f"Left out the column {name}: it has no name, so it is taken for the row names that "
            f"pandas and R write. --include {flag} keeps it."
        )
        return "unused"
    words = [cells[row] for row in others]
    nominal = column in table.nominal
    if not nominal and _holds_numbers(cells, n_numbers, words):
        way_out = f"To keep it as it is, pass --categorical {flag} or --drop {flag}."
        values = number_column(table, column, decimal, way_out)
        suspect = column in table.unnamed or bool(IDENTIFIER_NAME.search(table.names[column]))
        verdict = "no" if chosen else numbering(values, suspect)
        # Beside nothing but a target, 1, 2, 3, ... is the x of a curve.
        if verdict == "surely" and (suspect or len(table.names) > 2):
            notes.append(
                f"Left out the column {name}: it looks like a row number or an identifier. "
                f"--include {flag} keeps it."
            )
            return "unused"
        note_thousands(name, cells, decimal, notes)
        if not chosen and DATE_NAME.search(table.names[column]):
            notes.append(
                f"The column {name} is used as numbers. If they are dates, --drop leaves it out."
            )
        return "number" if verdict == "no" else "doubtful"
    reason = None if chosen else _why_unusable(flag, tally)
    if not nominal and (example := with_mixed_units(tally)):
        notes.append(
            f"The column {name} is {'left out' if reason else 'read as categories'}, because of "
            f"units or signs as in {quote(example)}. Numbers need one unit throughout."
            f"{separator_hint(tally)}"
        )
        return "unused" if reason else "category"
    if reason:
        notes.append(f"Left out the column {name}: {reason}{separator_hint(tally)}")
        return "unused"
    if n_numbers and not nominal:
        notes.append(
            f"The column {name} has numbers but is read as categories, because of "
            f"{quote(words[0])} on line {table.lines[others[0]]}."
        )
    return "category"


def _holds_numbers(cells: Sequence[str], n_numbers: int, words: list[str]) -> bool:
    """Say whether a column is meant as numbers, so that any word in it is a mistake."""
    if not words:
        return n_numbers > 0
    in_other_format = sum(map(is_number, words))
    if n_numbers + in_other_format <= len(words) - in_other_format:
        return False
    # Such as doors: 2, 3, 4, "5more".
    few_levels = len({cell for cell in cells if not is_gap(cell)}) <= _FEW_VALUES
    return bool(in_other_format) or not few_levels or min(Counter(words).values()) == 1


def _why_unusable(flag: str, tally: Counter[str]) -> str | None:
    distinct, present = len(tally), tally.total()
    kept = f" --categorical {flag} keeps it." if distinct <= limits.CATEGORIES else ""
    if 2 * sum(bool(DATE.fullmatch(cell)) for cell in tally) > distinct:
        return f"it holds dates. Turn them into numbers to use them.{kept}"
    varied = distinct > limits.CATEGORIES or (distinct >= _FEW_VALUES and 2 * distinct > present)
    wordy = sum(len(cell.split()) for cell in tally) >= 4 * distinct
    one_offs = sum(times == 1 for times in tally.values())
    if wordy and (varied or (one_offs > 1 and 3 * one_offs >= distinct)):
        kind = "free text"
    elif varied:
        kind = "an identifier or a sequence"
    else:
        return None
    return (
        f"it looks like {kind} ({count(distinct, 'different value')} in {present:,}). "
        f"--text {flag} gives it, alone, to a sequence kernel.{kept}"
    )

"""What each column of a training table is: numbers, categories, or no use to a model."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import Literal

import numpy as np

from kernreg._base.errors import InputError
from kernreg._tables import limits
from kernreg._tables.cells import (
    MISSING,
    OTHER_MARK,
    Floats,
    StoredNumber,
    is_gap,
    is_number,
    number_column,
    parse_numbers,
    to_number,
)
from kernreg._tables.containers import Table
from kernreg._tables.names import name_key
from kernreg._tables.row_numbers import Numbering, names_an_identifier, note_doubts, numbering
from kernreg._tables.wording import count, listing, quote

Role = Literal["number", "doubtful", "category", "unused"]  # doubtful: perhaps a row number

_FEW_VALUES = 10
_DATE_NAME = re.compile(r"(?i)(?<![a-z])(?:date|timestamp)(?![a-z])")
_DATE = re.compile(
    r"(?:\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?/\d\d?/\d\d"
    r"|\d\d?[ -][^\W\d]{3,9}[ -]\d{2,4}|[^\W\d]{3,9} \d\d?, \d{4})(?:[ T]\d\d?:.*)?"
)
_AMOUNT = r"[-+\u2212]?[.,]?\d(?:[\d.,]|[ '\u2019]\d{3})*"
_CURRENCY = (
    r"(?:[A-Z]{0,3}[$\xa2-\xa5\u0e3f\u20a0-\u20c0\uffe5] ?|(?:[A-Z]{3}|Rs\.?|Rp|kr\.?|Fr\.) )"
)
_NUMBER_WITH_UNIT = re.compile(
    rf"[-+\u2212(]?(?:{_CURRENCY}|[<>~\u2248\u2264\u2265]=? ?){_AMOUNT} ?[^\d\s]{{0,4}}"
    rf"|[A-Z]{{3}}\d[\d,]*\.\d\d|\({_AMOUNT}\)"
    rf"|{_AMOUNT}(?:[^\d\s.,]{{1,4}}| [^\d\s.,][^\s,]{{0,11}})"
)


def choose_roles(
    table: Table, columns: Iterable[int], decimal: str, chosen: set[int], notes: list[str]
) -> dict[int, Role]:
    """Return each column's role. One that the user has `chosen` is left out only if it is empty."""
    roles = {c: _choose_role(table, c, decimal, c in chosen, notes) for c in columns}
    doubts = [table.names[column] for column, role in roles.items() if role == "doubtful"]
    note_doubts(doubts, "the column", notes)
    return roles


def with_unit(values: Collection[str]) -> str | None:
    """Return an example, if the values are mostly numbers, and many have a unit or a sign."""
    found = [v for v in values if _NUMBER_WITH_UNIT.fullmatch(v) and not is_number(v)]
    many = 3 * len(found) > len(values)
    return (
        found[0] if many and 2 * (len(found) + sum(map(is_number, values))) > len(values) else None
    )


def separator_hint(values: Collection[str]) -> str:
    """Return a sentence for a column whose every value is a number and something more."""
    packed = all(len(words := v.split()) > 1 and any(map(is_number, words)) for v in values)
    return " If it is several columns, pass --separator space." if packed else ""


def _choose_role(table: Table, column: int, decimal: str, chosen: bool, notes: list[str]) -> Role:
    cells, name = table.columns[column], quote(table.names[column])
    values, others = parse_numbers(cells, decimal)
    n_numbers = int(np.count_nonzero(~np.isnan(values)))
    if not n_numbers and not others and len(set(cells) - MISSING) < 2:
        notes.append(f"Left out the column {name}: it has no values.")
        return "unused"
    if column in table.unnamed and not chosen and column == 0 and len(set(cells)) == len(cells):
        notes.append(
            f"Left out the column {name}: it has no name, so it is taken for the row names that "
            "pandas and R write. --columns keeps it."
        )
        return "unused"
    words = [cells[row] for row in others]
    nominal = column in table.nominal
    if not nominal and _holds_numbers(cells, n_numbers, words):
        way_out = f"To keep it as it is, pass --categorical {name} or --drop {name}."
        values = number_column(table, column, decimal, way_out)
        verdict = Numbering.NO if chosen else _numbering(table, column, values)
        if verdict is Numbering.SURELY:
            notes.append(
                f"Left out the column {name}: it looks like a row number or an identifier. "
                "--columns keeps it."
            )
            return "unused"
        _note_thousands(name, cells, decimal, notes)
        if not chosen and _DATE_NAME.search(table.names[column]):
            notes.append(
                f"The column {name} is used as numbers. If they are dates, --drop leaves it out."
            )
        return "doubtful" if verdict is Numbering.PERHAPS else "number"
    tally = Counter(cell for cell in cells if cell not in MISSING)
    reason = None if chosen else _why_unusable(name, tally)
    if not nominal and (example := with_unit(tally)):
        notes.append(
            f"The column {name} is {'left out' if reason else 'read as categories'}, because of "
            f"units or signs as in {quote(example)}. Remove them if it should be numbers."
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


def check_categories(table: Table, column: int, cells: Iterable[str], notes: list[str]) -> int:
    """Return how many categories a column has, unless they are too many to encode."""
    name, distinct = quote(table.names[column]), set(cells)
    if len(distinct) > limits.CATEGORIES:
        raise InputError(
            f"{table.source}: the column {name} has {len(distinct):,} categories; the limit is "
            f"{limits.CATEGORIES:,}. Leave it out with --drop, or use it as sequences with --text."
        )
    note_spellings(f"The column {name}", distinct, notes)
    return len(distinct)


def note_spellings(subject: str, distinct: Iterable[str], notes: list[str]) -> None:
    """Point out values that differ only in how they were typed."""
    spellings: dict[str | float, list[str]] = defaultdict(list)
    for value in sorted(distinct):
        number = to_number(value, ".")
        spellings[name_key(value).rstrip(".") if number is None else number].append(value)
    alike = [value for group in spellings.values() if len(group) > 1 for value in group]
    if alike:
        notes.append(
            f"{subject} has values that differ only in spelling, and count as different: "
            f"{listing(alike)}. Correct the file if they are the same."
        )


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


def _numbering(table: Table, column: int, values: Floats) -> Numbering:
    suspect = column in table.unnamed or names_an_identifier(table.names[column])
    verdict = numbering(values, suspect)
    # Beside nothing but a target, 1, 2, 3, ... is the x of a curve.
    if verdict is Numbering.SURELY and len(table.names) <= 2 and not suspect:
        return Numbering.PERHAPS
    return verdict


def _note_thousands(name: str, cells: Sequence[str], decimal: str, notes: list[str]) -> None:
    marked = (cell for cell in cells if OTHER_MARK[decimal] in cell and not is_gap(cell))
    grouped = next((cell for cell in marked if not isinstance(cell, StoredNumber)), None)
    if grouped is not None:
        notes.append(
            f"In the column {name}, {quote(grouped)} is read as "
            f"{to_number(grouped, decimal):.15g} (--decimal changes this)."
        )


def _why_unusable(name: str, tally: Counter[str]) -> str | None:
    distinct, present = len(tally), tally.total()
    if 2 * sum(bool(_DATE.fullmatch(cell)) for cell in tally) > distinct:
        return f"it holds dates. Turn them into numbers, or pass --categorical {name}."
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
        f"--text {name} feeds it to a sequence kernel; --categorical {name} keeps it."
    )

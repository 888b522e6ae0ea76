"""Numbers that are typed with a unit, such as 40.6 mm, 17% and $745.80."""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from kernreg._base.errors import InputError
from kernreg._tables.cells import StoredNumber, is_gap, is_number, locate
from kernreg._tables.containers import Table

_CURRENCY = r"[A-Z]{0,3}[$\xa2-\xa5\u0e3f\u20a0-\u20c0\uffe5]"
_QUANTITY = re.compile(
    r"(?P<debit>\()?(?P<sign>[-+\u2212]?)"
    rf"(?P<before>{_CURRENCY} ?|(?:[A-Z]{{3}}|Rs\.?|Rp|kr\.?|Fr\.) |[A-Z]{{3}}(?=[\d,]+\.\d\d$)"
    r"|[<>~\u2248\u2264\u2265]=? ?)?"
    r"(?P<amount>[-+\u2212]?[.,]?\d(?:[\d.,]|[ '\u2019]\d{3})*+)"
    r"(?P<after>[^\d\s.,)]{1,4}| [^\d\s.,][^\s,)]{0,11})?(?(debit)\))"
)
_NOT_A_UNIT = re.compile(r"[<>~\u2248\u2264\u2265(+-]")  # <5, (5), 5+ and 5- do not mean 5
_MULTIPLIER = re.compile(r"(?i)[^a-z]*(?:%|k|m|b|mn|bn)")  # 900 beside 1.2k is not 900k
_JUDGED_ROWS = 200


def split_unit(cell: str) -> tuple[str, str]:
    """Return the number in a cell and its unit, or else the cell and "". 17% is 17e-2."""
    found = _QUANTITY.fullmatch(cell)
    if not found or not (found["before"] or found["after"] or found["debit"]):
        return cell, ""
    unit = f"{found['before'] or ''}{found['after'] or ''}".replace(" ", "") or "()"
    number = f"{'-' if found['debit'] else ''}{found['sign']}{found['amount']}"
    return (number + "e-2" * (unit == "%"), unit) if is_number(number) else (cell, "")


def common_unit(cells: Sequence[str]) -> str:
    """Return the unit of a column that holds numbers, mostly with this unit and never another."""
    if not any(split_unit(cell)[1] for cell in cells[:_JUDGED_ROWS]):
        return ""
    typed = {cell for cell in cells if not is_gap(cell) and not isinstance(cell, StoredNumber)}
    units = Counter(split_unit(cell)[1] or ("" if is_number(cell) else None) for cell in typed)
    bare, unit = units.pop("", 0), next(iter(units))
    if len(units) > 1 or not unit or _NOT_A_UNIT.match(unit):
        return ""
    allowed = 0 if _MULTIPLIER.fullmatch(unit) else units[unit] - 1
    return unit if bare <= allowed or re.fullmatch(_CURRENCY, unit) else ""


def unit_to_remove(table: Table, column: int, trained: str, median: float) -> str:
    """Return the unit to take off a column to predict, given its unit and median in training."""
    cells = table.columns[column]
    bare = (cell for cell in cells if is_number(cell) and not isinstance(cell, StoredNumber))
    if trained == "%" and (cell := next(bare, None)):
        raise InputError(
            f"{locate(table, column, cells.index(cell))} could be a percentage or a fraction. "
            "Write it with %, as the training file did."
        )
    # A workbook's money and percentages are bare numbers, but their CSV export shows the sign.
    unit = trained or common_unit(cells)
    is_shown = re.fullmatch(_CURRENCY, unit) or (unit == "%" and abs(median) <= 1)
    return unit if trained or is_shown else ""


def without_units(table: Table, units: Mapping[int, str]) -> Table:
    """Return the table with each of these columns' own unit taken off. Other cells stay."""
    columns = list(table.columns)
    for column, unit in units.items():
        if unit:
            parts = {cell: split_unit(cell) for cell in set(columns[column])}
            columns[column] = [parts[c][0] if parts[c][1] == unit else c for c in columns[column]]
    return replace(table, columns=columns)


def with_mixed_units(values: Collection[str]) -> str | None:
    """Return an example, if the values are mostly numbers, and many have units that differ."""
    found = [value for value in values if split_unit(value)[1]]
    many = 3 * len(found) > len(values) and not common_unit(list(values))
    mostly = many and 2 * (len(found) + sum(map(is_number, values))) > len(values)
    return found[0] if mostly else None

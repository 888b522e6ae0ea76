"""Which cells are the same category or class, in training and in prediction alike."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence

from kernreg._tables.cells import is_number, with_either_mark
from kernreg._tables.containers import MISSING, Table
from kernreg._tables.names import flag_value, name_key
from kernreg._tables.wording import listing, quote

_TRUTHS = {"false": 0.0, "true": 1.0}
_MIDNIGHT = re.compile(r"[ t]00:00:00$")  # a workbook gives every date a time
_PLAIN_INTEGER = re.compile(r"(?:0|-?[1-9]\d*)(?:[.,]00?)?")
_LETTER_CODE = re.compile(r"(?i)\w|(?:([a-z])\1)+")  # a single letter, or a genotype such as Aa


def meaning(cell: str) -> str | float:
    """Return what all spellings of a value share: 1 and 1.0, TRUE and True, FEMALE and female."""
    number = with_either_mark(cell)
    if number is not None and abs(number) < 2**53:  # Longer codes would be rounded together.
        return number
    text = " ".join(unicodedata.normalize("NFKC", cell).casefold().split()).removesuffix(".")
    return _TRUTHS.get(text, _MIDNIGHT.sub("", text) or cell)


def respell(cells: Sequence[str], known: Collection[str]) -> list[str]:
    """Return each cell as the known category that it means, as "" if missing, or else as it is."""
    exact, rivals = set(known), Counter(map(meaning, known))
    usual = {meaning(k): k for k in known if rivals[meaning(k)] == 1 or not _may_be_code(k)}
    others = {c: "" if c in MISSING else usual.get(meaning(c), c) for c in set(cells) - exact}
    return [others.get(cell, cell) for cell in cells]


def learn_categories(table: Table, column: int, notes: list[str]) -> list[str]:
    """Return a training column with each category in its commonest spelling, and "" if missing."""
    cells, name = table.columns[column], quote(table.names[column])
    commonest: dict[object, str] = {}
    for cell, _ in Counter(cells).most_common():
        if not table.is_missing(column, cell):
            is_code = _may_be_code(cell) and not (table.is_libsvm and is_number(cell))
            key = (cell,) if is_code or column in table.nominal else meaning(cell)
            commonest.setdefault(key, cell)
    spelt = respell(cells, commonest.values())
    if merged := next(((a, b) for a, b in zip(cells, spelt, strict=True) if b and a != b), None):
        notes.append(
            f"In the column {name}, spellings such as {listing(merged)} are one value. "
            f"--verbatim {flag_value(table, column)} keeps them apart."
        )
    spellings = defaultdict(list)
    for value in sorted(commonest.values()):
        spellings[meaning(value) if is_number(value) else name_key(value)].append(value)
    if alike := [value for group in spellings.values() if len(group) > 1 for value in group]:
        notes.append(
            f"The column {name} has values that differ only in spelling, and count as different: "
            f"{listing(alike)}. Correct the file if they are the same."
        )
    return spelt


def _may_be_code(cell: str) -> bool:
    """Say whether spelling could matter, as between 01 and 1, 1.10 and 1.1, or Aa and AA."""
    if is_number(cell):
        return not _PLAIN_INTEGER.fullmatch(cell)
    return bool(_LETTER_CODE.fullmatch(cell))

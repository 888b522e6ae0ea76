"""Where a table starts, and whether its first row holds names."""

from collections import Counter
from dataclasses import dataclass
from itertools import pairwise
from statistics import median

from kernreg._base.errors import InputError
from kernreg._tables.cells import is_gap, is_number, to_number
from kernreg._tables.containers import MISSING, Record
from kernreg._tables.names import name_key
from kernreg._tables.schema import Schema

_TITLE_ROWS = 30


@dataclass
class _Evidence:
    """How the cells of one row compare with the columns below them."""

    words: int = 0  # text above numbers
    numbers: int = 0  # a number above numbers
    novel: int = 0  # above categories, and not one of them
    repeated: int = 0  # found again below


def find_start(
    source: str, sample: list[Record], header: bool | None, trained: Schema | None
) -> tuple[int, bool]:
    """Return how many rows of titles lead the sample, and whether a header follows them."""
    rows = [record.cells for record in sample]
    if header is not False and trained is not None and trained.has_header:
        wanted = {name_key(name) for name in trained.inputs}
        found = [len(wanted.intersection(map(name_key, row))) for row in rows[:_TITLE_ROWS]]
        best = found.index(max(found))
        # A column may be named "3", so a row of numbers has to match in full.
        if found[best] == len(wanted) or (found[best] and not any(map(is_number, rows[best]))):
            return best, True
    width = Counter(map(len, reversed(rows))).most_common(1)[0][0]
    if header is not False and (start := _header_below_titles(rows, width, header, trained)):
        return start, True
    start = 0
    while width > 1 and len(rows[start]) == 1 and not is_number(rows[start][0]):
        start += 1
    if header is None:
        header = _is_header(rows[start], rows[start + 1 :], trained)
    if header is None:
        raise InputError(
            f"{source}, line {sample[start].line}: this row mixes words with numbers, so it "
            "could be names or data. Pass --header or --no-header."
        )
    return start, header


def short_header(sample: list[Record], header: bool | None, trained: Schema | None) -> int | None:
    """Return the index of a header that has no field above the row names, as R writes it."""
    rows = [record.cells for record in sample]
    width = Counter(map(len, reversed(rows))).most_common(1)[0][0]
    sizes = list(map(len, rows[:_TITLE_ROWS]))
    pattern = [width - 1, width, width]
    starts = (i for i in range(len(sizes)) if sizes[i : i + 3] == pattern[: len(sizes) - i])
    if (at := next(starts, None)) is None:
        return None
    if width in sizes[:at] and header is not False:  # Below a wide title, or else a broken row.
        header = None if at <= 3 and not any(map(is_number, rows[at])) else False
    names, below = rows[at], rows[at + 1 :]
    known = trained is not None and set(trained.inputs) <= set(names)
    # A single word is likelier a title. Rows may also be longer by a separator at their end.
    if header is False or (width < 3 and not known) or not any(row[-1] for row in below):
        return None
    row_names = [row[0] for row in below]
    measured = any((to_number(cell, ".") or 0) % 1 for cell in row_names)
    if measured or len(set(row_names)) < len(below):
        return None
    following = _weigh(below[0][1:], [row[1:] for row in below[1:]])
    if following.words + following.novel > following.numbers + following.repeated:
        return None  # the real header, below a title
    return at if known or header or _is_header(["", *names], below, trained) else None


def _header_below_titles(
    rows: list[list[str]], width: int, header: bool | None, trained: Schema | None
) -> int:
    """Return the index of a header that has thinner rows above it, or 0."""
    usual = median(sum(map(bool, row)) for row in rows)
    for start, row in enumerate(rows[:_TITLE_ROWS]):
        filled = sum(map(bool, row))
        if (2 * filled <= width and filled < usual) or (len(row) != width and filled <= 2):
            continue
        below = rows[start + 1 :]
        if below and len(set(row) - {""}) < len(set(below[0]) - MISSING):
            second = _weigh(below[0], below[1:])
            if second.words > 1 and not second.numbers and not any(map(is_number, row)):
                return start + 1  # this row names groups of columns
        return start if start and (header or _is_header(row, below, trained)) else 0
    return 0


def _is_header(row: list[str], below: list[list[str]], trained: Schema | None) -> bool | None:
    """Say whether a row holds names; `None` if it could as well be data."""
    seen = _weigh(row, below)
    if seen.words > seen.numbers:
        return True
    if trained is not None and not trained.has_header:
        return False
    numbers = [x for cell in row if (x := to_number(cell, ".")) is not None]
    if seen.words:
        # Years and wavelengths make names, and come in order.
        in_order = len(numbers) > 1 and all(a < b for a, b in pairwise(numbers))
        return True if in_order and not seen.repeated else None
    if len(numbers) > 2 and trained is None and not seen.repeated:
        counting = [str(number) for number in range(len(numbers))]
        if row[not row[0] :][: len(numbers)] == counting:  # as pandas names columns and index
            return True
    if seen.numbers or (not below and numbers):
        return False
    return not seen.repeated or seen.novel > seen.repeated


def _weigh(row: list[str], below: list[list[str]]) -> _Evidence:
    seen = _Evidence()
    for index, cell in enumerate(row):
        if cell in MISSING:
            continue
        column = [other[index] for other in below if index < len(other)]
        column = [value for value in column if not is_gap(value)]
        if 2 * sum(map(is_number, column[:20])) > len(column[:20]):
            seen.numbers += is_number(cell)
            seen.words += not is_number(cell) and not is_gap(cell)
        elif cell in column:
            seen.repeated += 1
        elif column and 2 * len(set(column)) <= len(column):
            seen.novel += 1
    return seen

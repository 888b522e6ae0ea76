"""Rows of CSV and its relatives."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, dropwhile, islice, pairwise, tee
from typing import Any

from kernreg._base.errors import InputError
from kernreg._tables.cells import is_number
from kernreg._tables.containers import Record
from kernreg._tables.streams import sample_lines

# The comma comes last and so loses ties: "1,5;2,5" is two numbers.
_SEPARATORS = "\t;|,"
_EXCEL_HINT = re.compile(r'"?sep=([^"\n])"?\n?', re.IGNORECASE)
_SINGLE_QUOTED = re.compile(r"(?:^|[,;\t|]) *'[^'\n]*'(?=[,;\t|]|$)")
# A line whose quoted values all end where they should if \" is a quote, as R's write.table has it.
_R_ESCAPES = re.compile(r'(?:[^"]|(?<!\w)"(?:\\"|[^"])*+"(?![\w"]))*+')


def delimited_records(
    source: str, lines: Iterator[str], separator: str | None, notes: list[str]
) -> Iterator[Record]:
    """Yield every row, blank ones included."""
    lines = (x.replace('\\"', '""') if '\\"' in x and _R_ESCAPES.fullmatch(x) else x for x in lines)
    sample, offset = sample_lines(lines), 1
    if sample and (hint := _EXCEL_HINT.fullmatch(sample[0])):
        sample, offset, separator = sample[1:], 2, separator or hint[1]
    quote = _quote_character(sample, separator)
    separator = separator or _guess_separator(sample, quote)
    lines, again = tee(chain(sample, lines))
    reader = _reader(lines, separator, quote)
    line, noted = offset, False
    try:
        for cells in reader:
            following = reader.line_num + offset
            text = separator + "".join(islice(again, following - line))
            # The reader drops spaces before a cell, as `a, "b"` needs. --keep copies the others.
            padded = separator != " " and f"{separator} " in text
            if padded and not re.search(f"{re.escape(separator)} +{quote}", text):
                cells = next(csv.reader([text[1:]], reader.dialect, skipinitialspace=False))
            yield Record(line, cells)
            if following > line + 1 and not noted:
                noted = True
                notes.append(
                    f"Lines {line} to {following - 1} are one row, because a quoted value spans "
                    "them. If they should not be, look for a stray quote."
                )
            line = following
    except csv.Error as error:
        raise InputError(
            f"{source}, line {line}: a quote is unclosed or out of place, or a cell is too long "
            f"({error}). Double any quote inside a quoted value, and check --separator."
        ) from None


def _reader(lines: Iterable[str], separator: str, quote: str) -> Any:
    if separator == " ":
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    # Without `strict`, an unclosed quote would swallow the rest of the file in silence.
    return csv.reader(
        lines, delimiter=separator, quotechar=quote, skipinitialspace=True, strict=True
    )


def _quote_character(sample: list[str], separator: str | None) -> str:
    if separator == "'" or any('"' in line for line in sample):
        return '"'
    quoted = sum(bool(_SINGLE_QUOTED.search(line)) for line in sample)
    return "'" if quoted and 2 * quoted >= len(sample) else '"'


def _guess_separator(sample: list[str], quote: str) -> str:
    """Return the separator that splits most lines into the same number of fields."""
    filled = [line for line in sample if line.strip()]
    best = max(_SEPARATORS, key=lambda separator: _agreeing(_split(filled, separator, quote)))
    agreeing = _agreeing(_split(filled, best, quote))
    if 2 * agreeing >= len(filled):
        return " " if best == "\t" and _is_aligned(filled, quote) else best
    words = [word for line in filled for word in line.split()]
    spaced_numbers = len(words) > len(filled) and 2 * sum(map(is_number, words)) > len(words)
    rows = _split(filled, " ", quote)
    # All but a header or a title, and never a single word: that would be one column of phrases.
    even = len(rows) > 2 and _agreeing(rows) >= len(filled) - 1 and min(map(len, rows)) > 1
    below_titles = len(rows) > 5 and _agreeing(rows[3:]) == len(filled) - 3 and len(rows[-1]) > 2
    if spaced_numbers or even or below_titles:
        return " "
    return best if agreeing else ","


def _is_aligned(lines: list[str], quote: str) -> bool:
    """Say whether tabs only pad columns, as spaces do, instead of parting cells with spaces."""
    lines = list(dropwhile(lambda line: "\t" not in line, lines))
    by_tabs, by_both = _split(lines, "\t", quote), _split(lines, " ", quote)
    if _agreeing(by_both) != _agreeing(by_tabs):
        return _agreeing(by_both) > _agreeing(by_tabs) and _agreeing(by_both) >= len(lines) - 1
    packed = sum(any(map(_holds_columns, row)) for row in by_tabs)
    return _agreeing(by_both) == len(lines) and 2 * packed > len(lines)


def _holds_columns(cell: str) -> bool:
    numbers = (is_number(word) and not word.endswith(",") for word in cell.split())
    return not is_number(cell) and ("  " in cell.strip() or any(map(all, pairwise(numbers))))


def _split(lines: list[str], separator: str, quote: str) -> list[list[str]]:
    rows: list[list[str]] = []
    with suppress(csv.Error):  # the real pass reports it, with the line
        rows.extend(_reader(lines, separator, quote))
    return rows


def _agreeing(rows: list[list[str]]) -> int:
    return max(Counter(len(row) for row in rows if len(row) > 1).values(), default=0)

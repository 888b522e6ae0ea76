"""Rows of CSV and its relatives."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain

from kernreg._base.errors import InputError
from kernreg._tables.cells import clean, is_number
from kernreg._tables.containers import Record
from kernreg._tables.streams import sample_lines

# The comma comes last and so loses ties: "1,5;2,5" is two numbers.
_SEPARATORS = "\t;|,"
_EXCEL_HINT = re.compile(r'"?sep=([^"\n])"?\n?', re.IGNORECASE)
_SINGLE_QUOTED = re.compile(r"(?:^|[,;\t|]) *'[^'\n]*'(?=[,;\t|]|$)")


def delimited_records(
    source: str, lines: Iterator[str], separator: str | None, notes: list[str]
) -> Iterator[Record]:
    """Yield every row, blank ones included."""
    sample, offset = sample_lines(lines), 1
    if sample and (hint := _EXCEL_HINT.fullmatch(sample[0])):
        sample, offset, separator = sample[1:], 2, separator or hint[1]
    quote = _quote_character(sample, separator)
    separator = separator or _guess_separator(sample, quote)
    text: Iterable[str] = chain(sample, lines)
    if separator == " ":
        text = (line.replace("\t", " ").strip() + "\n" for line in text)
    # Without `strict`, an unclosed quote would swallow the rest of the file in silence.
    reader = csv.reader(
        text, delimiter=separator, quotechar=quote, skipinitialspace=True, strict=True
    )
    line, noted = offset, False
    try:
        for cells in reader:
            yield Record(line, [clean(cell) for cell in cells])
            following = reader.line_num + offset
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


def _quote_character(sample: list[str], separator: str | None) -> str:
    if separator == "'" or any('"' in line for line in sample):
        return '"'
    quoted = sum(bool(_SINGLE_QUOTED.search(line)) for line in sample)
    return "'" if quoted and 2 * quoted >= len(sample) else '"'


def _guess_separator(sample: list[str], quote: str) -> str:
    """Return the separator that splits most lines into the same number of fields."""
    filled = [line for line in sample if line.strip()]

    def agreeing_rows(separator: str) -> int:
        widths: Counter[int] = Counter()
        with suppress(csv.Error):  # the real pass reports it, with the line
            for row in csv.reader(
                filled, delimiter=separator, quotechar=quote, skipinitialspace=True
            ):
                widths[len(row)] += len(row) > 1
        return max(widths.values(), default=0)

    best = max(_SEPARATORS, key=agreeing_rows)
    words = [word for line in filled for word in line.split()]
    spaced_numbers = len(words) > len(filled) and 2 * sum(map(is_number, words)) > len(words)
    if spaced_numbers and 2 * agreeing_rows(best) < len(filled):
        return " "
    return best if agreeing_rows(best) else ","

"""Predictions as CSV or JSON, written a batch at a time."""

import csv
import io
import json
import re
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import chain
from typing import Any

from kernreg._cli import terminal
from kernreg._tables.wording import quote

Write = Callable[[str], object]
Kept = Mapping[str, Sequence[str]]
Values = Sequence[str | float | None]  # None for a row that has no prediction.

_FORMULA = re.compile(r"\s*[=@+-]")
_HARMLESS = re.compile(r"[+-]+|[+-](?:\d[\d.,]*|[.,]\d+)(?:[eE][+-]?\d+)?%?")
# Spreadsheets of other countries split at these, which could start a cell with a formula.
_OTHER_SEPARATORS = re.compile(r"[;\t\r]")


class CsvSheet:
    """Kept columns, the prediction under its `name`, then any columns of numbers."""

    def __init__(self, write: Write, name: str) -> None:
        self._write, self._name = write, name
        self._cell = lru_cache(maxsize=2**12)(self._as_text)
        self._started = self._noted = False

    def add(self, kept: Kept, predictions: Values, numbers: Mapping[str, Values]) -> None:
        columns = [*kept.values(), predictions, *numbers.values()]
        rows: Iterable[Values] = zip(*columns, strict=True)
        if not self._started:  # Only now, so that an error comes before any output.
            own = [_apart(name, "predicted", kept) for name in (self._name, *numbers)]
            rows, self._started = chain([[*kept, *own]], rows), True
        text = io.StringIO()
        plain = csv.writer(text, lineterminator="\n")
        quoting = csv.writer(text, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
        for row in rows:
            cells = [self._cell(cell) if isinstance(cell, str) else cell for cell in row]
            splits = any(isinstance(cell, str) and _OTHER_SEPARATORS.search(cell) for cell in cells)
            (quoting if splits else plain).writerow(cells)
        self._write(text.getvalue())

    def finish(self, summary: Mapping[str, Any]) -> None:
        """A table has no place for a summary."""

    def _as_text(self, text: str) -> str:
        """Return a cell that a spreadsheet will not run as a formula."""
        if _FORMULA.match(text) and not _HARMLESS.fullmatch(text):
            if not self._noted:
                terminal.note(
                    f"Text such as {quote(text)} is written with an apostrophe in front, so that a "
                    "spreadsheet does not run it as a formula. --json gives it unchanged."
                )
            text, self._noted = f"'{text}", True
        return text


class JsonSheet:
    """One object, whose "predictions" are values, or objects when there are more columns."""

    def __init__(self, write: Write, name: str) -> None:
        self._write, self._name = write, name
        self._pending, self._comma = '{"predictions": [', ""

    def add(self, kept: Kept, predictions: Values, numbers: Mapping[str, Values]) -> None:
        items: Sequence[Any] = predictions
        if kept or numbers:
            own = [self._name, *numbers]
            names = [*(_apart(name, "kept", own, kept) for name in kept), *own]
            rows = zip(*kept.values(), items, *numbers.values(), strict=True)
            items = [dict(zip(names, row, strict=True)) for row in rows]
        if items:
            self._write(self._pending + self._comma + json.dumps(terminal.strict(items))[1:-1])
            self._pending, self._comma = "", ", "

    def finish(self, summary: Mapping[str, Any]) -> None:
        self._write(f"{self._pending}], {json.dumps(terminal.strict(summary))[1:]}\n")


def _apart(name: str, prefix: str, rivals: Container[str], others: Container[str] = ()) -> str:
    """Return a column's name, with a prefix if one of its `rivals` has the same."""
    if name in rivals:
        while name in rivals or name in others:
            name = f"{prefix} {name}"
    return name

"""Predictions as CSV or JSON, written a batch at a time."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any

from kernreg._base.samples import Array
from kernreg._cli import terminal
from kernreg._tables.wording import quote

Write = Callable[[str], object]

_FORMULA = re.compile(r"\s*[=@+-]")
_HARMLESS = re.compile(r"[+-]+|[+-](?:\d[\d.,]*|[.,]\d+)(?:[eE][+-]?\d+)?%?")
# A spreadsheet may split at any of these, depending on its country.
_NEEDS_QUOTES = re.compile(r'[,;\t"\r\n]')


def csv_cell(text: str) -> str:
    """Return text as a cell that a spreadsheet will not run as a formula."""
    if _FORMULA.match(text) and not _HARMLESS.fullmatch(text):
        terminal.note(
            f"{quote(text)} is written with an apostrophe in front, so that a spreadsheet does "
            "not run it as a formula. --json gives it unchanged."
        )
        text = f"'{text}"
    return '"{}"'.format(text.replace('"', '""')) if _NEEDS_QUOTES.search(text) else text


class CsvSheet:
    def __init__(self, write: Write, header: Sequence[str]) -> None:
        self._write, self._cell = write, cache(csv_cell)
        self._pending = ",".join(map(csv_cell, header)) + "\n"  # An error comes before any output.

    def add(self, predictions: Array, scores: Array | None) -> None:
        spell = repr if predictions.dtype.kind == "f" else self._cell
        columns = [map(spell, predictions.tolist())]
        columns += [] if scores is None else [map(repr, column) for column in scores.T.tolist()]
        self._write(self._pending + "".join(f"{','.join(r)}\n" for r in zip(*columns, strict=True)))
        self._pending = ""

    def finish(self, summary: Mapping[str, Any]) -> None:
        self._write(self._pending)


class JsonSheet:
    """One object, whose "predictions" are values, or objects when there are scores too."""

    def __init__(self, write: Write, header: Sequence[str]) -> None:
        self._write, self._names = write, ["prediction", *header[1:]]
        self._pending, self._comma = '{"predictions": [', ""

    def add(self, predictions: Array, scores: Array | None) -> None:
        items = predictions.tolist()
        if scores is not None:
            rows = zip(items, *scores.T.tolist(), strict=True)
            items = [dict(zip(self._names, row, strict=True)) for row in rows]
        if items:
            self._write(self._pending + self._comma + json.dumps(terminal.strict(items))[1:-1])
            self._pending, self._comma = "", ", "

    def finish(self, summary: Mapping[str, Any]) -> None:
        self._write(f"{self._pending}], {json.dumps(terminal.strict(summary))[1:]}\n")

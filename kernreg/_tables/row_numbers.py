"""Columns that only number the rows. In a file sorted by its target, they give the answer away."""

import re
from collections.abc import Sequence
from enum import Enum, auto

import numpy as np

from kernreg._tables.cells import Floats
from kernreg._tables.wording import listing

_ENOUGH_ROWS = 10
_IDENTIFIER_NAME = re.compile(
    r"(?i:(?:^|[\s_.-])(?:id|no|nr|number|index|idx|key)\.?$|^id[\s_.-]"
    r"|^(?:unnamed: [\d.]+|\.\.\.1|level_0|__index_level_0__|#|row[\s_.]?(?:id|num|names?)?)$)"
    r"|[a-z]I[dD]$"
)


class Numbering(Enum):
    NO = auto()
    PERHAPS = auto()
    SURELY = auto()


def names_an_identifier(name: str) -> bool:
    return bool(_IDENTIFIER_NAME.search(name))


def numbering(values: Floats, suspect: bool = False) -> Numbering:
    """Say whether values number their rows, also after rows were filtered, sorted or shuffled.

    A column is `suspect` if its name, or its lack of one, says so too.
    """
    values = values[~np.isnan(values)]
    n, steps = len(values), np.diff(values)
    if 2 * n < _ENOUGH_ROWS:
        return Numbering.NO
    in_order = bool((steps > 0).all() or (steps < 0).all())
    if (values != np.round(values)).any():  # A row number may have been scaled.
        return Numbering.PERHAPS if in_order and n >= _ENOUGH_ROWS else Numbering.NO
    repeats, span = n - len(np.unique(values)), float(np.ptp(values)) + 1
    if n < _ENOUGH_ROWS:
        return Numbering.PERHAPS if not repeats and (suspect or span == n) else Numbering.NO
    if suspect and 3 * (n - repeats) > n:
        return Numbering.SURELY
    # Measurements this close together would coincide, as birthdays do, at least so often.
    expected = n + span * np.expm1(-n / span)
    packed = not repeats and span <= (2 * n if in_order else n)
    if span > 1 and (packed or expected >= 10 * (repeats + 1)):
        return Numbering.SURELY
    # A count that starts again may be a row number, or the hour of the day.
    counts = np.mean(steps == 1) >= 0.8 or (suspect and n - repeats >= _ENOUGH_ROWS)
    return Numbering.PERHAPS if counts or _ENOUGH_ROWS * repeats < n else Numbering.NO


def note_doubts(columns: Sequence[str] | Sequence[int], noun: str, notes: list[str]) -> None:
    if columns:
        notes.append(
            f"Could be a row number, and is used as an input: {noun} {listing(columns)}. "
            "If it is one, scores will look too good; --drop leaves it out."
        )

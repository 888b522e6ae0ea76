"""Columns that only number the rows. In a file sorted by its target, they give the answer away."""

import re
from collections.abc import Sequence
from typing import Literal

import numpy as np

from kernreg._tables.cells import Floats
from kernreg._tables.wording import listing

_ENOUGH_ROWS = 10
# "Sample number" names an identifier, whereas "Reynolds number" names a measurement.
IDENTIFIER_NAME = re.compile(
    r"[a-z]I[dD]$|(?i:(?:^|[\s_.-])(?:id|idx|key)\.?$|^id[\s_.-]|^row[\s_.]?(?:id|names?)?$"
    r"|^(?:unnamed: [\d.]+|\.\.\.1|level_0|__index_level_0__|#)$"
    r"|(?:^|account|case|customer|invoice|order|patient|record|row|sample|serial|subject|ticket)"
    r"[\s_.-]*(?:no|nr|num|number|index)\.?$)"
)


def numbering(values: Floats, suspect: bool = False) -> Literal["no", "perhaps", "surely"]:
    """Say whether values number their rows, also after rows were filtered, sorted or shuffled.

    A column is `suspect` if its name, or its lack of one, says so too.
    """
    values = values[~np.isnan(values)]
    n, steps = len(values), np.diff(values)
    if 2 * n < _ENOUGH_ROWS:
        return "no"
    in_order = bool((steps > 0).all() or (steps < 0).all())
    if (values != np.round(values)).any():  # A row number may have been scaled.
        return "perhaps" if in_order and n >= _ENOUGH_ROWS else "no"
    repeats, span = n - len(np.unique(values)), float(np.ptp(values)) + 1
    if n < _ENOUGH_ROWS:
        return "perhaps" if not repeats and (suspect or span == n) else "no"
    # Measurements repeat, come in no order, and bunch up in the middle of their range.
    bunched = np.ptp(np.percentile(values, [25, 75])) < 0.35 * span
    if suspect and 3 * (n - repeats) > n and not (repeats and bunched and np.mean(steps < 0) > 0.2):
        return "surely"
    # Measurements this close together would coincide, as birthdays do, at least so often.
    expected = n + span * np.expm1(-n / span)
    packed = not repeats and span <= (2 * n if in_order else n)
    if span > 1 and (packed or expected >= 10 * (repeats + 1)):
        return "surely"
    # A count that starts again may be a row number, or the hour of the day.
    counts = np.mean(steps == 1) >= 0.8 or (suspect and n - repeats >= _ENOUGH_ROWS)
    return "perhaps" if counts or _ENOUGH_ROWS * repeats < n else "no"


def note_doubts(columns: Sequence[str] | Sequence[int], noun: str, notes: list[str]) -> None:
    if columns:
        notes.append(
            f"Could be a row number, and is used as an input: {noun} {listing(columns)}. "
            "If it is one, scores will look too good; --drop leaves it out."
        )

"""Pieces of messages. Text from a file is always escaped and cut short."""

from collections.abc import Sequence

_SHOWN_CHARACTERS = 50


def quote(text: str) -> str:
    """Return text from a file in a form that is safe to print."""
    return repr(text if len(text) <= _SHOWN_CHARACTERS else text[:_SHOWN_CHARACTERS] + "...")


def listing(items: Sequence[str] | Sequence[int], most: int = 8) -> str:
    """Return the first few items, and how many more there are."""
    shown = ", ".join(quote(x) if isinstance(x, str) else str(x) for x in items[:most])
    more = len(items) - most
    return f"{shown} and {more:,} more" if more > 0 else shown


def count(number: int, noun: str) -> str:
    """Return "1 row" or "2 rows"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def on_lines(lines: Sequence[int]) -> str:
    """Return "line 1" or "lines 1, 2"."""
    return f"line{'' if len(lines) == 1 else 's'} {listing(lines)}"

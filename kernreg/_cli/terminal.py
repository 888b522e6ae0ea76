"""All that the command prints: results on standard output, the rest on standard error."""

import json
import math
import re
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from numbers import Integral, Real
from typing import Any

from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_SWITCHES = {("class_weight", "balanced"): "--balanced", ("scale", False): "--no-scale"}
_WIDER_THAN_ANY_TABLE = 10_000

notes: list[str] = []


def printable(text: str) -> str:
    """Return text with the characters that would steer a terminal spelt out."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)


def _console(*, stderr: bool = False) -> Console:
    # Names and labels come from users' files, so nothing is ever read as markup.
    console = Console(stderr=stderr, markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = _WIDER_THAN_ANY_TABLE
    return console


def _text(text: str, style: str = "") -> Text:
    return Text(printable(text), style)


def explained(problem: object) -> str:
    """Return an error's or a warning's message, and its advice to Python callers as flags."""
    flags = [
        _SWITCHES.get((name, value))
        or f"--{name.replace('_', '-')} {'VALUE' if value is ... else value}"
        for name, value in getattr(problem, "way_out", {}).items()
    ]
    return f"{problem} Here that is {' '.join(flags)}." if flags else str(problem)


def _aside(label: str, style: str, message: str) -> None:
    _console(stderr=True).print(Text.assemble((label, style), _text(message)), soft_wrap=True)


def tell(message: str) -> None:
    """Say what is going on."""
    _aside("", "", message)


def note(*messages: str) -> None:
    """Say, once, what the user should know about a result."""
    for message in messages:
        if message not in notes:
            notes.append(message)
            _aside("Note: ", "yellow", message)


def fail(message: str) -> None:
    _aside("Error: ", "bold red", message)


@contextmanager
def collecting_notes() -> Iterator[None]:
    """Start a run's list of notes, and turn warnings into notes."""
    notes.clear()
    with warnings.catch_warnings():
        warnings.simplefilter("always", UserWarning)
        warnings.showwarning = lambda message, *_, **__: note(explained(message))
        yield


@contextmanager
def warnings_summarised() -> Iterator[None]:
    """Of the warnings of many similar fits, note the first of each kind."""
    with warnings.catch_warnings(record=True) as caught:
        yield
    for kind in dict.fromkeys(warning.category for warning in caught):
        first = next(warning for warning in caught if warning.category is kind)
        note(f"Cross-validation: {explained(first.message)}")


def is_watched() -> bool:
    """Whether standard error can show moving progress."""
    return _console(stderr=True).is_interactive


@contextmanager
def working(message: str, steps: int | None = None) -> Iterator[Callable[..., None]]:
    """Announce long work, with a bar where someone is watching. Yields what marks steps done."""
    tell(message)
    if not is_watched():
        yield lambda done=1: None
        return
    from rich import progress

    columns: list[Any] = [progress.BarColumn(), progress.TimeElapsedColumn()]
    if steps is not None:
        columns[1:1] = progress.TaskProgressColumn(), "{task.completed:,}/{task.total:,} fits"
    with progress.Progress(*columns, console=_console(stderr=True), transient=True) as bar:
        yield partial(bar.advance, bar.add_task("", total=steps))


@contextmanager
def waiting(shown: bool = True) -> Iterator[Callable[[str], None]]:
    """Show a spinner where someone is watching. Yields what changes its words."""
    if not (shown and is_watched()):
        yield lambda _: None
        return
    from rich.live import Live
    from rich.spinner import Spinner

    spinner = Spinner("line", "Reading")
    with Live(spinner, console=_console(stderr=True), transient=True, redirect_stdout=False):
        yield lambda words: spinner.update(text=words)


def show(text: str = "", style: str = "") -> None:
    _console().print(_text(text, style), soft_wrap=True)


def show_facts(facts: Mapping[str, str]) -> None:
    width = max(map(len, facts)) + 2
    for name, value in facts.items():
        show(f"{name:<{width}}{value}")


def show_table(cells: Iterable[Sequence[str]], left: int = 1) -> None:
    """The first row is the header. The first `left` columns hold words, and the others numbers."""
    header, *rows = cells
    table = Table(box=None, pad_edge=False)
    for number, name in enumerate(header):
        table.add_column(_text(name), justify="left" if number < left else "right", overflow="fold")
    for row in rows:
        table.add_row(*map(_text, row))
    console = _console()
    with console.capture() as drawn:
        console.print(table)
    print("\n".join(line.rstrip() for line in drawn.get().splitlines()))


def show_wide_table(cells: Sequence[Sequence[str]]) -> None:
    """Show a table in as many blocks of columns as the terminal needs, each with the first."""
    columns, room = zip(*cells, strict=True), _console().width
    widths = [max(cell_len(printable(cell)) for cell in column) + 2 for column in columns]
    widths[0] = min(widths[0], room // 2)
    step = max(1, (room - widths[0]) // max(widths[1:]))
    for first in range(1, len(widths), step):
        if first > 1:
            show()
        show_table([row[0], *row[first : first + step]] for row in cells)


def show_json(result: Mapping[str, Any]) -> None:
    print(json.dumps(strict({**result, "notes": notes}), allow_nan=False, indent=2))


def strict(value: Any) -> Any:
    """Return plain values that JSON can hold. It has no NaN or infinity: they become null."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if value is None or isinstance(value, str | bool | Integral):
        return value
    if isinstance(value, Real):
        return value if math.isfinite(value) else None
    if isinstance(value, Mapping):
        return {str(key): strict(item) for key, item in value.items()}
    return [strict(item) for item in value] if isinstance(value, list | tuple) else repr(value)

"""One self-contained page: no scripts, nothing fetched from elsewhere, and all text escaped."""

import base64
import io
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2

import kernreg
from kernreg._base.atomic import replacing

_INCHES = (4.8, 3.8)  # Small, so that the lettering can still be read at a phone's width.
_DOTS_PER_INCH = 220


@dataclass(frozen=True)
class Section:
    """A heading, and whichever of the parts below it has."""

    title: str
    verdict: str = ""
    good: bool = True
    facts: Mapping[str, str] = field(default_factory=dict)
    table: Sequence[Sequence[str]] = ()  # The first row is the header.
    left: int = 0  # How many of its columns hold words.
    shades: Sequence[Sequence[float]] = ()  # From 0 to 1, for each cell of a confusion matrix.
    remarks: Sequence[str] = ()
    picture: str = ""
    caption: str = ""


def picture(draw: Callable[..., Any], *arguments: Any) -> str:
    """Return what `draw(*arguments, ax=...)` draws, as a data address."""
    from matplotlib.figure import Figure

    figure, png = Figure(_INCHES, _DOTS_PER_INCH, layout="constrained"), io.BytesIO()
    # Labels that are long, or in a script that the font lacks, are no news about the model.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        draw(*arguments, ax=figure.subplots())
        figure.savefig(png, format="png")
    return f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}"


def write_page(path: Path, title: str, subtitle: str, sections: Sequence[Section]) -> None:
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    template = (files(__package__) / "templates" / "report.html").read_text("utf-8")
    page = environment.from_string(template).render(
        title=title, subtitle=subtitle, sections=sections, version=kernreg.__version__
    )
    with replacing(path) as file:
        file.write(page.encode(errors="replace"))

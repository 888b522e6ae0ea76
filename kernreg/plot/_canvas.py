"""What all plots share: axes, colours, plain text and the way into a wrapped model."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from kernreg._base.errors import MissingDependencyError

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Okabe and Ito's colours, which stay apart for colour-blind readers.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#F0E442", "#777777")
BLUE, ORANGE = COLOURS[:2]
INK, GREY = "#222222", "#999999"
# Users' words must not be read as mathematics: "$5 to $10" is a label.
PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}


def axes(ax: "Axes | None") -> "Axes":
    if ax is not None:
        return ax
    try:
        from matplotlib import pyplot
    except ImportError as error:
        raise MissingDependencyError(
            "Plots need matplotlib, which is not installed. Run `pip install matplotlib`, "
            "or install kernreg with its plot extra."
        ) from error
    return pyplot.subplots(layout="constrained")[1]


def add_legend(ax: "Axes", handles: Sequence[Any], labels: Sequence[str]) -> None:
    # The labels go in afterwards, since matplotlib may drop one that starts with an underscore.
    legend = ax.legend(
        handles, ["x"] * len(labels), fontsize="small", ncols=1 + len(labels) // 12, loc="best"
    )
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set(text=label, **PLAIN)

"""Cross-validated scores: along the degree, and over a search's grid."""

import math
import warnings
from collections.abc import Callable, Iterable, Sequence
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.model_selection import BaseCrossValidator, validation_curve

from kernreg._base.errors import IndefiniteKernelWarning, InputError
from kernreg._base.samples import Array, Samples
from kernreg.plot._canvas import BLUE, GREY, INK, ORANGE, PLAIN, add_legend, axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes

DEGREES = (1, 1.5, 2, 2.5, 3, 3.5, 4)
MOST_TICKS = 15
MOST_WRITTEN = 10  # Cells in a row or a column, up to which the scores are written in.
UNSET = "(not set)"


def degree_sweep(
    model: BaseEstimator,
    X: Samples,
    y: ArrayLike,
    degrees: Iterable[float] = DEGREES,
    ax: "Axes | None" = None,
    *,
    cv: int | BaseCrossValidator | Iterable[tuple[ArrayLike, ArrayLike]] = 5,
    scoring: str | Callable[..., float] | None = None,
) -> "Axes":
    """Draw the cross-validated score against the degree, with a band of one standard deviation.

    Parameters
    ----------
    model : estimator or pipeline
        With a polynomial kernel. Copies of it are fitted.
    X : array-like, sparse matrix or sequence of samples
        The training samples, as for `fit`.
    y : array-like of shape (n_samples,)
        Labels or targets.
    degrees : iterable of float, default=(1, 1.5, 2, 2.5, 3, 3.5, 4)
        The degrees to try, whole or fractional.
    ax : matplotlib Axes, default=None
        Where to draw. By default, on a new figure.
    cv : int, splitter or iterable of splits, default=5
        As in scikit-learn's `cross_val_score`.
    scoring : str or callable, default=None
        As in scikit-learn's `cross_val_score`.

    Returns
    -------
    matplotlib Axes
        The axes that were drawn on.

    Examples
    --------
    >>> import kernreg
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> model = kernreg.SVC(kernel="poly", coef0=1)
    >>> ax = kernreg.plot.degree_sweep(model, X, y, [2, 2.5, 3], cv=3)
    """
    name, values = _degree_parameter(model), np.unique(np.array(list(degrees), dtype=float))
    if not len(values):
        raise InputError("degrees is empty. Pass some, such as [2, 2.5, 3].")
    ax = axes(ax)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", IndefiniteKernelWarning)  # Expected, in every fold.
        options = {"cv": cv, "scoring": scoring, "error_score": "raise"}
        scores = validation_curve(model, X, y, param_name=name, param_range=values, **options)[1]
    mean, spread, whole = scores.mean(axis=1), scores.std(axis=1), values % 1 == 0
    ax.fill_between(values, mean - spread, mean + spread, color=GREY, alpha=0.2, linewidth=0)
    ax.plot(values, mean, color=GREY)
    handles = [
        *ax.plot(values[whole], mean[whole], "s", color=BLUE),
        *ax.plot(values[~whole], mean[~whole], "o", color=ORANGE),
    ]
    add_legend(ax, handles, ["whole degree", "fractional degree"])
    ax.set(xlabel="degree", ylabel="cross-validated score")
    return ax


def _degree_parameter(model: Any) -> str:
    params = model.get_params()
    for name in params:
        owner, _, last = name.rpartition("__")
        if last != "kernel":
            continue
        nested = [key for key in params if key.startswith(f"{name}__") and key.endswith("__degree")]
        if len(nested) == 1:
            return str(nested[0])
        if isinstance(params[name], str) and params[name] == "poly":
            return f"{owner}__degree" if owner else "degree"
    raise InputError('The model needs a kernel with exactly one degree. Use kernel="poly".')


def search_heat_map(search: BaseEstimator, ax: "Axes | None" = None) -> "Axes":
    """Draw a search's mean test scores over the two parameters that took the most values.

    A cell holds the best score over any further parameters. The best cell is framed, one
    where every candidate failed is crossed, and one that was not tried stays blank.

    Parameters
    ----------
    search : fitted search
        Anything with `cv_results_` in the layout of GridSearchCV.
    ax : matplotlib Axes, default=None
        Where to draw. By default, on a new figure.

    Returns
    -------
    matplotlib Axes
        The axes that were drawn on.

    Examples
    --------
    >>> import kernreg
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> grid = {"C": [1, 10], "gamma": [0.1, 1]}
    >>> search = kernreg.KernelSearchCV(kernreg.SVC(), grid, cv=3).fit(X, y)
    >>> kernreg.plot.search_heat_map(search).get_xlabel()
    'C'
    """
    candidates, scores = _results(search)
    names = list(dict.fromkeys(name for each in candidates for name in each))
    sides = {name: _Side([each.get(name, UNSET) for each in candidates]) for name in names}
    names.sort(key=lambda name: -len(sides[name].labels))
    varied = [name for name in names if len(sides[name].labels) > 1] or names[:1]
    nothing = _Side([""] * len(candidates))
    across_name, up_name = [*varied, "", ""][:2]
    across, up = sides.get(across_name, nothing), sides.get(up_name, nothing)
    table = np.full((len(up.labels), len(across.labels)), np.nan)
    np.fmax.at(table, (up.places, across.places), scores)
    tried = np.zeros(table.shape, bool)
    tried[up.places, across.places] = True

    ax = axes(ax)
    image = ax.imshow(table, cmap="viridis", origin="lower", aspect="auto")
    ax.figure.colorbar(image, ax=ax, label="mean test score")
    _mark_cells(ax, table, tried)
    slanted = max(map(len, across.labels)) * len(across.labels) > 45
    slant: dict[str, Any] = {"rotation": 40, "ha": "right"} if slanted else {}
    across.label(ax.xaxis, **slant)
    up.label(ax.yaxis)
    ax.tick_params(left=bool(up_name))
    ax.set_xlabel(across_name, **PLAIN)
    ax.set_ylabel(up_name, **PLAIN)
    if varied[2:]:
        ax.set_title(f"best over {', '.join(varied[2:])}", fontsize="medium", **PLAIN)
    return ax


def _results(search: Any) -> tuple[list[dict[str, Any]], Array]:
    results = getattr(search, "cv_results_", {})
    metrics = [name for name in results if name.startswith("mean_test_")]
    if not metrics or not len(results["params"]):
        raise InputError("search_heat_map needs the cv_results_ of a search. Call fit first.")
    chosen = f"mean_test_{getattr(search, 'refit', '')}"
    scores = np.array(results[chosen if chosen in metrics else metrics[0]], dtype=float)
    scores[~np.isfinite(scores)] = np.nan
    candidates = list(results["params"])
    if "iter" not in results:
        return candidates, scores
    # Successive halving scores a candidate again on more data, and the last score counts.
    last = list({repr(each): row for row, each in enumerate(candidates)}.values())
    return [candidates[row] for row in last], scores[last]


class _Side:
    """One parameter's distinct values, numbers in rising order, and each candidate's place."""

    def __init__(self, values: Sequence[Any]) -> None:
        keys = [float(value) if _is_number(value) else str(value) for value in values]
        distinct = sorted(dict.fromkeys(keys), key=lambda k: k if _is_number(k) else math.inf)
        place = {key: number for number, key in enumerate(distinct)}
        self.places = [place[key] for key in keys]
        self.labels = [f"{key:.4g}" if _is_number(key) else f"{key:.40}" for key in distinct]

    def label(self, axis: Any, **style: Any) -> None:
        step = math.ceil(len(self.labels) / MOST_TICKS)
        axis.set_ticks(range(0, len(self.labels), step), self.labels[::step], **PLAIN, **style)


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def _mark_cells(ax: "Axes", table: Array, tried: Array) -> None:
    from matplotlib.patches import Rectangle

    scored = np.isfinite(table)
    rows, columns = np.nonzero(tried & ~scored)
    if len(rows):
        ax.plot(columns, rows, "x", color=INK, scalex=False, scaley=False)
    if not scored.any():
        return
    row, column = divmod(int(np.nanargmax(table)), table.shape[1])
    corner = (column - 0.5, row - 0.5)
    ax.add_patch(Rectangle(corner, 1, 1, fill=False, edgecolor=ORANGE, linewidth=2, zorder=3))
    if max(table.shape) > MOST_WRITTEN:
        return
    size = "medium" if table.shape[1] <= 6 else "x-small"
    middle = (np.nanmin(table) + np.nanmax(table)) / 2
    for row, column in np.argwhere(scored):
        score = table[row, column]
        colour, text = INK if score > middle else "white", f"{score:#.3g}".rstrip(".")
        ax.text(column, row, text, color=colour, ha="center", va="center", fontsize=size)

"""The decision boundary of a model of two features."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from kernreg._base.errors import InputError
from kernreg._base.samples import Array, densified, numeric_table
from kernreg._kernel_api.internals import is_precomputed
from kernreg._svm.wrappers import unwrap
from kernreg.plot._canvas import COLOURS, INK, PLAIN, add_legend, axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes

GRID = 200
MARKERS = "os^Dv"


def decision_boundary(
    model: BaseEstimator, X: ArrayLike, y: ArrayLike | None = None, ax: "Axes | None" = None
) -> "Axes":
    """Draw the classes' regions, the samples and the support vectors.

    With two classes, the boundary is a solid line and the margins are dashed.

    Parameters
    ----------
    model : fitted classifier or outlier detector
        It may be inside a pipeline or a search.
    X : array-like of shape (n_samples, 2)
        Behind a transformer, support vectors are ringed only if these are the training rows.
    y : array-like of shape (n_samples,), default=None
        The samples' labels. By default, the model's predictions.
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
    >>> model = kernreg.SVC().fit(X[:, :2], y)
    >>> ax = kernreg.plot.decision_boundary(model, X[:, :2], y)
    """
    check_is_fitted(model)
    svm, _, steps = unwrap(model)
    if not hasattr(svm, "decision_function"):
        raise InputError(f"{type(svm).__name__} has no decision boundary. Pass a classifier.")
    points = _plane(X, svm)
    y = np.asarray(model.predict(X) if y is None else y).ravel()
    if len(y) != len(points):
        raise InputError(f"X and y have inconsistent lengths: {len(points)} and {len(y)}.")
    ax = axes(ax)
    known = np.asarray(getattr(svm, "classes_", [-1, 1])).tolist()
    labels = list(dict.fromkeys([*known, *y.tolist()]))
    colours = _colours(len(labels))
    _draw_regions(ax, model, X, points, known, colours, margins=hasattr(svm, "classes_"))
    numbers = np.array([labels.index(label) for label in y.tolist()])
    size = float(np.clip(2500 / len(points), 4, 30))
    handles = [
        ax.scatter(
            points[numbers == number, 0],
            points[numbers == number, 1],
            s=size,
            color=colours[number],
            marker=MARKERS[number % len(MARKERS)],
            linewidths=0,
            zorder=3,
        )
        for number in range(len(labels))
    ]
    names = [str(label) for label in labels]
    support = _support(steps, svm, X, points)
    if len(support):
        style: dict[str, Any] = {"facecolors": "none", "edgecolors": "#555", "linewidths": 0.45}
        handles.append(ax.scatter(support[:, 0], support[:, 1], 3.2 * size, zorder=4, **style))
        names.append("support vectors")
    add_legend(ax, handles, names)
    first, second = getattr(X, "columns", ("x0", "x1"))
    ax.set_xlabel(str(first), **PLAIN)
    ax.set_ylabel(str(second), **PLAIN)
    return ax


def _plane(X: Any, svm: Any) -> Array:
    points = numeric_table(np.asarray(densified(X)))
    pairwise = is_precomputed(getattr(svm, "kernel_", None))
    if pairwise or points is None or points.shape[1] != 2 or points.dtype.kind == "c":
        raise InputError(
            "A decision boundary is drawn for a model of exactly two real features. "
            "Fit one on two columns, or on two principal components."
        )
    points = points.astype(float)
    if not np.isfinite(points).all(axis=1).any():
        raise InputError("X has no row of two finite numbers to draw.")
    return points


def _colours(count: int) -> list[Any]:
    from matplotlib import colormaps

    if count <= len(COLOURS):
        return list(COLOURS[:count])
    return list(colormaps["turbo"](np.linspace(0.05, 0.95, count)))


def _draw_regions(
    ax: "Axes",
    model: Any,
    X: Any,
    points: Array,
    classes: list[Any],
    colours: list[Any],
    margins: bool,
) -> None:
    low, high = np.nanmin(points, axis=0), np.nanmax(points, axis=0)
    border = np.where(high > low, high - low, 1) * (0.08 if len(points) > 20 else 0.6)
    across, up = np.meshgrid(*np.linspace(low - border, high + border, GRID).T)
    grid: Any = np.column_stack([across.ravel(), up.ravel()])
    if hasattr(X, "columns"):
        import pandas as pd

        grid = pd.DataFrame(grid, columns=X.columns)
    if len(classes) > 2:
        winners = np.asarray(model.predict(grid)).reshape(across.shape)
        for label, colour in zip(classes, colours, strict=False):
            if (region := 1.0 * (winners == label)).any():
                ax.contourf(across, up, region, [0.5, 2], colors=[colour], alpha=0.18)
                ax.contour(across, up, region, [0.5], colors=INK, linewidths=0.7)
        return
    values = model.decision_function(grid).reshape(across.shape)
    reach = float(np.abs(values).max()) + 1
    ax.contourf(across, up, values, [-reach, 0, reach], colors=colours[:2], alpha=0.18)
    ax.contour(across, up, values, [0], colors=INK, linewidths=1.1)
    if margins:
        ax.contour(
            across, up, values, [-1, 1], colors=INK, linewidths=0.5, linestyles="dashed", alpha=0.7
        )


def _support(steps: list[Any], svm: Any, X: Any, points: Array) -> Array:
    """The support vectors in the plane of X, as far as they can be placed there."""
    if not hasattr(svm, "support_vectors_"):
        return np.empty((0, 2))
    vectors, rows = np.asarray(densified(svm.support_vectors_)), svm.support_
    for step in (steps := [step for step in steps if not hasattr(step, "fit_resample")]):
        X = step.transform(X)
    seen = np.asarray(densified(X), dtype=float)
    if len(points) != svm.shape_fit_[0] or not np.allclose(seen[rows], vectors):
        return np.empty((0, 2)) if steps else vectors
    # After a repair every row enters prediction, but the margin rests on those with alpha > 0.
    alpha = getattr(svm, "alpha_", None)
    by_row = isinstance(alpha, np.ndarray) and len(alpha) == len(points)
    return np.asarray(points[np.asarray(alpha) > 0 if by_row else rows])

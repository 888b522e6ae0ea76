"""Pictures of a Gram matrix: its eigenvalues, and its exact zeros."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
from sklearn.base import BaseEstimator

from kernreg._base.errors import InputError
from kernreg._base.samples import Samples, count, densified, take
from kernreg._kernel_api.adapters import as_kernel
from kernreg._kernel_api.internals import Internals
from kernreg._kernel_api.kernel import Kernel
from kernreg._kernel_api.widths import in_column_order
from kernreg._mercer.report import MercerReport
from kernreg._svm.wrappers import unwrap
from kernreg.plot._canvas import BLUE, GREY, ORANGE, add_legend, axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes

PATTERN_ROWS = 1000


def spectrum(report_or_model: MercerReport | BaseEstimator, ax: "Axes | None" = None) -> "Axes":
    """Draw the eigenvalues, before any repair, on a scale that is logarithmic in both signs.

    Parameters
    ----------
    report_or_model : MercerReport or fitted model
        The model may be inside a pipeline or a search.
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
    >>> kernreg.plot.spectrum(kernreg.SVC().fit(X, y)).get_title()
    'psd'
    """
    report: object = report_or_model
    if not isinstance(report, MercerReport):
        report = getattr(unwrap(report).svm, "mercer_", None)
    if not isinstance(report, MercerReport):
        raise InputError("spectrum takes a report from check_mercer, or a fitted kernreg model.")
    if not len(report.eigenvalues):
        raise InputError(f"A matrix that is {report.verdict} has no spectrum. {report.detail}")
    ax = axes(ax)
    values, tolerance = report.eigenvalues[::-1], report.tolerance or 1.0
    places = np.arange(1, len(values) + 1)
    groups = {
        "positive": (values > tolerance, BLUE),
        "within rounding": (np.abs(values) <= tolerance, GREY),
        "negative": (values < -tolerance, ORANGE),
    }
    ax.set_yscale("symlog", linthresh=10 ** np.ceil(np.log10(tolerance)), linscale=2)
    ax.yaxis.get_major_locator().set_params(numticks=9)  # type: ignore[call-arg]
    ax.axhspan(-tolerance, tolerance, color=GREY, alpha=0.2, linewidth=0)
    handles, labels = [], []
    for name, (chosen, colour) in groups.items():
        if chosen.any():
            handles += ax.plot(places[chosen], values[chosen], ".", color=colour, markersize=4)
            labels.append(f"{name} ({chosen.sum():,})")
    add_legend(ax, handles, labels)
    scope = "" if report.exhaustive else f", on a sample of {report.n_examined:,} rows"
    ax.set(xlabel="place, from the largest", ylabel="eigenvalue", title=f"{report.verdict}{scope}")
    return ax


def zero_pattern(
    kernel: Kernel | str | Callable[..., object], X: Samples, ax: "Axes | None" = None
) -> "Axes":
    """Draw the real Gram matrix with its exact zeros in white, in the order of the rows.

    Parameters
    ----------
    kernel : Kernel, str or callable
        It is fitted to X first.
    X : array-like, sparse matrix or sequence of samples
        Beyond 1,000 rows, evenly spaced ones are drawn.
    ax : matplotlib Axes, default=None
        Where to draw. By default, on a new figure.

    Returns
    -------
    matplotlib Axes
        The axes that were drawn on.

    Examples
    --------
    >>> import kernreg
    >>> kernreg.plot.zero_pattern("linear", [[1.0, 0.0], [0.0, 1.0]]).get_title()
    '50.0% exact zeros'
    """
    kernel = in_column_order(as_kernel(kernel), X)
    X = Internals(kernel).settle(X)
    n = count(X)
    if n == 0:
        raise InputError("There are no samples to draw the matrix of.")
    if Internals(kernel).is_precomputed and getattr(X, "shape", None) != (n, n):
        raise InputError("A precomputed matrix must be square and hold numbers.")
    rows = np.linspace(0, n - 1, min(n, PATTERN_ROWS)).round().astype(int)
    shown = densified(X[rows][:, rows]) if Internals(kernel).is_precomputed else take(X, rows)
    stored = Internals(kernel).fitted(X).real(shown) != 0
    ax = axes(ax)
    from matplotlib.colors import ListedColormap

    extent = (-0.5, n - 0.5, n - 0.5, -0.5)
    ax.imshow(stored, cmap=ListedColormap(["white", BLUE]), vmin=0, vmax=1, extent=extent)
    scope = "" if len(rows) == n else f" (of {len(rows):,} rows)"
    ax.set(xlabel="column", ylabel="row", title=f"{1 - stored.mean():.1%} exact zeros{scope}")
    return ax

"""The performance profile of a benchmark (Dolan and Moré, 2002)."""

from itertools import cycle
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from kernreg._base.errors import InputError
from kernreg.plot._canvas import COLOURS, PLAIN, add_legend, axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes

STYLES = ("-", "--", "-.")


def performance_profile(
    table: pd.DataFrame, ax: "Axes | None" = None, *, measure: str = "time"
) -> "Axes":
    """Draw, for each backend, the share of problems that it solves within a factor of the best.

    A problem is a data set at one point of the grid, and repeats count by their median. A fit
    that failed or did not converge is never within any factor, so a curve ends at the share of
    problems that its backend solved.

    Parameters
    ----------
    table : DataFrame
        From `benchmark`. The columns from `dataset` up to `solver` tell its problems apart.
    ax : matplotlib Axes, default=None
        Where to draw. By default, on a new figure.
    measure : str, default="time"
        The column to compare, in which less is better.

    Returns
    -------
    matplotlib Axes
        The axes that were drawn on.

    Examples
    --------
    >>> import kernreg
    >>> from sklearn.datasets import load_iris
    >>> data, grid = {"iris": load_iris(return_X_y=True)}, {"C": [1, 10]}
    >>> table = kernreg.benchmark(kernreg.SVC(), data, ["smo", "osqp"], param_grid=grid)
    >>> ax = kernreg.plot.performance_profile(table)
    """
    ratios, ax = _ratios(table, measure), axes(ax)
    end = 2 * ratios[np.isfinite(ratios)].max(axis=None, skipna=True)
    end = end if end > 0 else 2.0  # NaN, where nothing was solved.
    lines = []
    for (name, own), colour, style in zip(ratios.items(), cycle(COLOURS), cycle(STYLES)):
        factors = np.unique([1.0, *own[np.isfinite(own)], end])
        shares = np.searchsorted(np.sort(own), factors, side="right") / len(own)
        lines += ax.step(factors, shares, style, where="post", color=colour, label=str(name))
    ax.set(xscale="log", xlim=(1, end), ylim=(-0.02, 1.02), ylabel="share of problems solved")
    ax.xaxis.set_major_formatter("{x:g}")
    ax.set_xlabel(f"{measure}, as a multiple of the best backend's", **PLAIN)
    add_legend(ax, lines, [str(name) for name in ratios])
    return ax


def _ratios(table: pd.DataFrame, measure: str) -> pd.DataFrame:
    """A row for each problem and a column for each backend; infinite where it did not solve it."""
    needed = {"dataset", "solver", "converged"}
    if not isinstance(table, pd.DataFrame) or table.empty or not needed <= set(table):
        raise InputError("table must be a DataFrame from kernreg.benchmark, with at least one row.")
    numeric = list(table.select_dtypes("number"))
    if measure not in numeric or (table[measure] < 0).any():
        raise InputError(
            f"measure must name a column of numbers from 0 up, not {measure!r}. "
            f"The numeric columns are {', '.join(map(str, numeric))}."
        )
    keys = ["dataset", *table.loc[:, "dataset":"solver"].columns[1:-1]]
    # By their text, since a grid may hold dicts, kernels and gaps.
    problems = [repr(row) for row in table[keys].itertuples(index=False, name=None)]
    costs = table[measure].astype(float).where(table["converged"].astype(bool)).fillna(np.inf)
    medians = costs.groupby([np.array(problems), table["solver"].to_numpy()]).median()
    costs = medians.unstack(fill_value=np.inf)[table["solver"].unique()]
    best = costs.min(axis=1)
    tied = costs.eq(best, axis=0) & np.isfinite(costs)  # Also at a cost of 0.
    return costs.div(best, axis=0).mask(tied, 1.0).fillna(np.inf)

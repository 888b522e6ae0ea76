"""What a kernel takes from its training data: the call of `fit`, a gamma, and widths to try."""

import inspect
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

import numpy as np
from scipy import sparse

from kernreg._base.errors import KernelError
from kernreg._base.samples import EPS, Array, Samples, as_samples, is_table, moments
from kernreg._kernel_api.evaluator import Evaluator

_WIDTHS = {"gamma": (1 / 16, 1 / 4, 1, 4, 16)} | dict.fromkeys(
    ("length_scale", "scale", "sigma"), (4, 2, 1, 1 / 2, 1 / 4)
)


@cache
def caller_of_fit(fit: Callable[..., object]) -> Callable[[Any, Samples, Array | None], object]:
    """The weights go to `sample_weight`, or else to the first argument after X that is not `y`."""
    names = list(inspect.signature(fit).parameters)[2:]
    y = [None] if names[:1] == ["y"] else []
    if "sample_weight" in names:
        return lambda kernel, X, weights: kernel.fit(X, *y, sample_weight=weights)
    if names == ["y"]:
        return lambda kernel, X, weights: kernel.fit(X, None)
    return lambda kernel, X, weights: kernel.fit(X, *y, weights)


def rows_for_gamma(kernel: Any, X: Samples, weights: Array | None) -> Samples:
    """The rows that gamma acts on: what the kernel's `prepare` makes of X, if that is a table."""
    if hasattr(kernel.prepare, "is_identity"):
        return X
    # `prepare` may read gamma itself, or what the kernel's own `fit` learns.
    prepared = Evaluator(kernel._copied_with(gamma=1.0)._fitted(X, weights)).encode(X)
    if not (isinstance(prepared, list | np.ndarray) or sparse.issparse(prepared)):
        return X
    return rows if is_table(rows := as_samples(prepared)) else X


def gamma_by_rule(rule: str, X: Samples, weights: Array | None) -> float:
    """scikit-learn's "auto" or "scale", the latter with sample weights."""
    if rule == "auto":
        return float(1 / X.shape[1])
    with np.errstate(over="ignore", invalid="ignore"):
        mean, variance = moments(X, weights)
        apart = abs(mean - np.add.reduce(mean) / len(mean))
        spread = float(np.add.reduce(variance + apart * apart))
    if not spread < 1e300 or (spread < 1e-300 and 0 < abs(X).max() < 1e-100):
        raise KernelError('The variance for gamma="scale" is beyond float64. Scale the data.')
    constant = spread**0.5 <= 4 * EPS * np.hypot.reduce(abs(mean))
    return 1.0 if constant else 1 / spread


def widths_around(params: Mapping[str, object], X: Samples) -> dict[str, list[Any]]:
    """Values to try for each parameter that is named like a width, the smoothest first."""
    grid = {}
    for name, usual in params.items():
        if name in _WIDTHS and isinstance(usual, int | float) and usual > 0:
            if name == "length_scale" and not isinstance(X, list):
                usual *= float(np.sqrt(moments(X, None)[1].sum())) or 1  # The data's radius.
            # Rounded, so that the printed value is the very one that was tried.
            grid[name] = [float(f"{usual * multiple:.2g}") for multiple in _WIDTHS[name]]
    return grid

"""Alignment kernels on series of numbers, of equal or unequal length."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

import kernreg

__all__ = ["DynamicTimeWarping", "GlobalAlignment"]

Series: TypeAlias = NDArray[np.float64]


def _draw(rng: np.random.Generator, n: int) -> list[Series]:
    return [0.3 * rng.normal(size=rng.integers(3, 13)).cumsum() for _ in range(n)]


SERIES = kernreg.Domain("series of numbers, of any lengths", _draw)


def _read_series(kernel: kernreg.Kernel, X: Any) -> list[Series]:
    series = [np.asarray(x) for x in X]
    for row, x in enumerate(series):
        if x.ndim != 1 or not len(x) or x.dtype.kind not in "biuf" or not np.isfinite(x).all():
            raise kernreg.InputError(
                f"{type(kernel).__name__} takes one-dimensional, non-empty series of finite real "
                f"numbers, and sample {row} is not one. Series need no padding: pass a list."
            )
    return [x.astype(float) for x in series]


def _require_positive(kernel: kernreg.Kernel, name: str) -> None:
    value: Any = getattr(kernel, name)
    if not isinstance(value, Real) or not 0 < float(value) < math.inf:
        raise kernreg.KernelError(
            f"{name} of {type(kernel).__name__} must be a finite number above 0, not {value!r}."
        )


@dataclass
class DynamicTimeWarping(kernreg.SampleKernel):
    """exp(-gamma d), where d is the least sum of squared differences over all alignments

    With a `window`, aligned positions differ by at most that much, or by the difference of the
    lengths if that is more.
    """

    gamma: float = 1.0
    window: int | None = None

    def __post_init__(self) -> None:
        _require_positive(self, "gamma")
        window: Any = self.window
        if window is not None and (not isinstance(window, Integral) or int(window) < 0):
            raise kernreg.KernelError(
                f"window must be a whole number from 0 up, or None, not {window!r}."
            )

    def prepare(self, X: Any) -> list[Series]:
        return _read_series(self, X)

    @staticmethod
    def formula(x: Series, z: Series, gamma: float, _reach: float) -> float:
        reach = max(int(min(_reach, len(x) + len(z))), abs(len(x) - len(z)))
        row = np.full(
            len(z) + 1, np.inf
        )  # row[j] is the least cost of an alignment up to z[j - 1].
        row[0] = 0.0
        for i in range(len(x)):
            first = max(0, i - reach)
            corner, row[first] = row[first], np.inf
            for j in range(first, min(len(z), i + reach + 1)):
                best = min(corner, row[j], row[j + 1])
                corner, row[j + 1] = row[j + 1], best + (x[i] - z[j]) ** 2
        return math.exp(-gamma * row[-1])

    @property
    def valid(self) -> bool:
        return False  # A minimum over alignments is no inner product.

    @property
    def domain(self) -> kernreg.Domain:
        return SERIES

    @property
    def _reach(self) -> float:
        return math.inf if self.window is None else self.window


@dataclass
class _LogAlignmentSum(kernreg.SampleKernel):
    """The logarithm of the sum over alignments, as the sum itself overflows for long series."""

    sigma: float

    @staticmethod
    def formula(x: Series, z: Series, sigma: float) -> float:
        row = np.full(len(z) + 1, -np.inf)
        row[0] = 0.0
        for i in range(len(x)):
            corner, row[0] = row[0], -np.inf
            for j in range(len(z)):
                left, above = row[j], row[j + 1]
                top = max(corner, left, above)
                paths = math.exp(corner - top) + math.exp(left - top) + math.exp(above - top)
                cost = ((x[i] - z[j]) / sigma) ** 2 / 2
                corner, row[j + 1] = above, top - cost + math.log(paths / (2 - math.exp(-cost)))
        return float(row[-1])


@dataclass
class GlobalAlignment(kernreg.Kernel):
    """Cuturi's global alignment kernel, normalised so that k(x, x) = 1

    It sums, over all alignments, the product of g / (2 - g) for the aligned numbers a and b,
    where g = exp(-(a - b)^2 / (2 sigma^2)).
    """

    sigma: float = 1.0

    def __post_init__(self) -> None:
        _require_positive(self, "sigma")

    def prepare(self, X: Any) -> list[tuple[Series, float]]:
        log_sum = _LogAlignmentSum(self.sigma).gram
        return [(x, log_sum([x], [x])[0, 0]) for x in _read_series(self, X)]

    def gram(self, X: Any, Z: Any) -> NDArray[np.float64]:
        logs = _LogAlignmentSum(self.sigma).gram([x for x, _ in X], [z for z, _ in Z])
        own = np.add.outer([log for _, log in X], [log for _, log in Z])
        return np.asarray(np.exp(logs - own / 2))

    @property
    def valid(self) -> bool:
        return True

    @property
    def domain(self) -> kernreg.Domain:
        return SERIES


@kernreg.hookimpl
def register_kernels(register: Callable[[str, type], None]) -> None:
    register("dtw", DynamicTimeWarping)
    register("gak", GlobalAlignment)

"""Kernels of the angle between two rows, and of their lengths."""

import math
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse

from kernreg._base.errors import KernelError
from kernreg._base.samples import Array, Samples
from kernreg._kernel_api.pairwise import SampleKernel
from kernreg._kernels.checks import require_tables
from kernreg._kernels.featurewise import ValidOnVectors
from kernreg._kernels.polynomial import inner_products


def _squared_lengths(X: Samples) -> Array:
    squares = abs(X).power(2) if sparse.issparse(X) else np.abs(X) ** 2
    return np.asarray(squares.sum(axis=1)).ravel()


@dataclass
class Cosine(ValidOnVectors):
    """The kernel "cosine": <x, z> / (|x| |z|), and 0 for a row of zeros.

    Examples
    --------
    >>> import kernreg
    >>> kernreg.get_kernel("cosine")([[1, 0]], [[3, 4]])
    array([[0.6]])
    """

    accepts_sparse = True

    def gram(self, X: Samples, Z: Samples) -> Array:
        require_tables(self, X, Z, real=False)
        lengths = np.outer(np.sqrt(_squared_lengths(X)), np.sqrt(_squared_lengths(Z)))
        return inner_products(X, Z) / np.where(lengths == 0, 1, lengths)

    def feature_dimension(self, n_features: int) -> float:
        return n_features


@dataclass
class Tanimoto(ValidOnVectors):
    """The kernel "tanimoto": <x, z> / (|x|^2 + |z|^2 - <x, z>), and 1 for two rows of zeros.

    On rows of 0 and 1 it is the Jaccard index. On counts it differs from the Tanimoto similarity
    of RDKit, which is "minmax". It is valid on all real vectors, as a geometric series in
    the valid kernel <x, z> / (|x|^2 + |z|^2).

    Examples
    --------
    >>> import kernreg
    >>> kernreg.get_kernel("tanimoto")([[1, 1, 0]], [[0, 1, 0]])
    array([[0.5]])
    """

    accepts_sparse = True

    def gram(self, X: Samples, Z: Samples) -> Array:
        require_tables(self, X, Z)
        shared = inner_products(X, Z)
        union = _squared_lengths(X)[:, None] + _squared_lengths(Z) - shared
        values = np.ones(shared.shape)
        np.divide(shared, union, out=values, where=union != 0)
        return values


@dataclass
class ArcCosine(ValidOnVectors, SampleKernel):
    """The kernel "arccos": (|x| |z|)^order J(angle) / pi, that of an infinitely wide layer.

    For orders 0, 1 and 2, J(t) is pi - t, sin t + (pi - t) cos t, and
    3 sin t cos t + (pi - t) (1 + 2 cos^2 t).

    Parameters
    ----------
    order : {0, 1, 2}, default=1
        The layer has step, ReLU or squared ReLU units.

    Examples
    --------
    >>> import kernreg
    >>> kernreg.get_kernel("arccos", order=0)([[1, 0]], [[0, 1]])
    array([[0.5]])
    """

    order: int = 1

    def __post_init__(self) -> None:
        if not isinstance(self.order, Real) or self.order not in (0, 1, 2):
            raise KernelError(f"order of ArcCosine must be 0, 1 or 2, not {self.order!r}.")

    def default_grid(self, X: Samples) -> dict[str, list[Any]]:
        return {"order": [0, 1, 2]}

    @staticmethod
    def formula(x: Array, z: Array, order: float) -> float:
        xx = zz = apart = together = 0.0
        for i in range(len(x)):
            xx += x[i] * x[i]
            zz += z[i] * z[i]
        x_unit, z_unit = 1 / math.sqrt(xx) if xx else 0.0, 1 / math.sqrt(zz) if zz else 0.0
        for i in range(len(x)):
            apart += (x[i] * x_unit - z[i] * z_unit) ** 2
            together += (x[i] * x_unit + z[i] * z_unit) ** 2
        # The arc cosine of the cosine would lose half the digits of a small angle.
        angle = 2 * math.atan2(math.sqrt(apart), math.sqrt(together))
        rest, sin, cos = math.pi - angle, math.sin(angle), math.cos(angle)
        if order == 0:
            return rest / math.pi
        if order == 1:
            return math.sqrt(xx) * math.sqrt(zz) * (sin + rest * cos) / math.pi
        return xx * zz * (3 * sin * cos + rest * (1 + 2 * cos * cos)) / math.pi

    @property
    def _ignores_zero_columns(self) -> bool:
        return type(self) is ArcCosine

"""Kernels of the angle between two rows, and of their lengths."""

import math
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse

from kernreg._base.errors import KernelError
from kernreg._base.samples import Array, Samples
from kernreg._kernels.checks import require_tables
from kernreg._kernels.featurewise import ValidOnVectors
from kernreg._kernels.polynomial import inner_products
from kernreg._kernels.radial import Power


def _squared_lengths(X: Samples) -> Array:
    squares = abs(X).power(2) if sparse.issparse(X) else np.abs(X) ** 2
    return np.asarray(squares.sum(axis=1)).ravel()


def _directions(X: Array) -> tuple[Array, Array]:
    """Rows of length 1, or of zeros, and the lengths that they had."""
    lengths = np.sqrt(_squared_lengths(X))
    return X / np.where(lengths == 0, 1, lengths)[:, None], lengths


def _distances(X: Array, Z: Array) -> Array:
    return np.abs(Power(beta=1).gram(X, Z))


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
class ArcCosine(ValidOnVectors):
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

    def gram(self, X: Samples, Z: Samples) -> Array:
        require_tables(self, X, Z)
        (U, x_lengths), (V, z_lengths) = _directions(X), _directions(Z)
        # The arc cosine of the cosine would lose half the digits of a small angle.
        angle = 2 * np.arctan2(_distances(U, V), _distances(U, -V))
        rest = math.pi - angle
        if self.order == 0:
            return np.asarray(rest / math.pi)
        sin, cos = np.sin(angle), np.cos(angle)
        J = sin + rest * cos if self.order == 1 else 3 * sin * cos + rest * (1 + 2 * cos * cos)
        with np.errstate(over="ignore", invalid="ignore"):  # The caller names the row.
            return np.asarray(np.outer(x_lengths, z_lengths) ** self.order * J / math.pi)

    @property
    def _ignores_zero_columns(self) -> bool:
        return type(self) is ArcCosine

"""Kernels on counts and proportions, which are valid only where nothing is negative."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from kernreg._base.errors import InputError, KernelError
from kernreg._base.samples import Array, Domain, Samples, as_samples, densified, moments, spans
from kernreg._kernel_api.compiled.steps import CHI_SQUARED, MINIMUM, OUTER_SUM, Program, View
from kernreg._kernel_api.compiled.symbol import Symbol
from kernreg._kernel_api.formula import Value
from kernreg._kernels.checks import Widths, require_gamma
from kernreg._kernels.featurewise import Featurewise


def _draw_histograms(rng: np.random.Generator, n: int, width: int = 0) -> Array:
    shape = (n, width or int(rng.integers(2, 9)))
    return rng.exponential(10 ** rng.uniform(-1, 1), shape) * (rng.random(shape) < 0.8)


HISTOGRAMS = Domain("rows of non-negative numbers", _draw_histograms, vectors=True)


class _OnHistograms(Featurewise):
    @property
    def domain(self) -> Domain:
        return HISTOGRAMS

    def _require_table(self, X: Samples) -> None:
        super()._require_table(X)
        if X.shape[0] and np.isnan(X.min()):  # A minimum would hide it.
            raise KernelError(f"{self!r} got NaN. Fill it in, as SimpleImputer does.")
        if X.shape[0] and X.min() < 0:
            raise InputError(
                f"{type(self).__name__} is for {HISTOGRAMS.description}, and the data holds the "
                f"negative value {X.min():.6g}. Leave counts as they are, or scale with "
                "MinMaxScaler(clip=True).",
                way_out={"scale": False},
            )


@dataclass
class ChiSquared(_OnHistograms):
    """The kernel "chi2": exp(-gamma sum (x_i - z_i)^2 / (x_i + z_i)), for non-negative rows.

    Terms in which both numbers are 0 are left out.

    Parameters
    ----------
    gamma : float, one float for each column, or {"scale", "auto"}, default=1.0
        The larger, the more local the kernel. `fit` turns "scale" into 1 over the mean distance
        to the mean row, and "auto" into 1 / n_features.

    Examples
    --------
    >>> import kernreg
    >>> kernreg.get_kernel("chi2")([[1, 0]], [[3, 0]]).round(3)
    array([[0.368]])
    """

    gamma: Widths | str = 1.0

    _geometry, _per_column = CHI_SQUARED, ("gamma", 1)

    def __post_init__(self) -> None:
        require_gamma(self)

    @property
    def domain(self) -> Domain:
        if not isinstance(self.gamma, list | tuple):
            return HISTOGRAMS
        return replace(HISTOGRAMS, sample=partial(_draw_histograms, width=len(self.gamma)))

    @staticmethod
    def formula(distance: Value, gamma: float) -> Value:
        return np.exp(-gamma * distance)

    def _learn_gamma(self, rule: str, X: Samples, weights: Array | None) -> float:
        """For "scale", 1 over the mean distance to the mean row.

        The usual rule suits squared distances. On proportions it would make the matrix diagonal.
        """
        if rule == "auto":
            return super()._learn_gamma(rule, X, weights)
        self._require_table(X)
        mean, distances = moments(X, weights)[0], np.empty(X.shape[0])
        for span in spans(len(distances), 2**16 // len(mean)):
            rows = densified(X[span])
            distances[span] = np.sum((rows - mean) ** 2 / np.where(mean > 0, rows + mean, 1), 1)
        typical = np.average(distances, weights=weights)
        return float(1 / typical) if typical > np.finfo(float).eps * mean.sum() else 1.0


@dataclass
class Intersection(_OnHistograms):
    """The kernel "intersection": sum min(x_i, z_i), for non-negative rows.

    Examples
    --------
    >>> import kernreg
    >>> kernreg.get_kernel("intersection")([[1, 5]], [[3, 2]])
    array([[3.]])
    """

    _geometry = MINIMUM

    @staticmethod
    def formula(total: Value) -> Value:
        return total


@dataclass
class MinMax(Intersection):
    """The kernel "minmax": sum min(x_i, z_i) / sum max(x_i, z_i), for non-negative rows.

    This is the Tanimoto similarity of count fingerprints, as RDKit computes it. A row of zeros has
    the value 0 with every row, itself included.

    Examples
    --------
    >>> import kernreg
    >>> kernreg.get_kernel("minmax")([[1, 5]], [[3, 2]])
    array([[0.375]])
    """

    def _emit(self, program: Program, view: View) -> Symbol:
        minima = super()._emit(program, view)
        # max(a, b) = a + b - min(a, b)
        maxima = program.outer(OUTER_SUM, view.then(_totals).read) - minima
        return program.steps.apply("where", maxima, minima / maxima, 0.0)


def _totals(X: Samples) -> Array:
    return np.asarray(as_samples(X).sum(axis=1)).ravel()

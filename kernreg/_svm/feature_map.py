"""Explicit features for the kernels that are power series in the inner product."""

import math
import warnings
from collections.abc import Collection
from dataclasses import astuple, dataclass
from decimal import Decimal
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from kernreg._base.errors import InputError, KernelError, as_input_error
from kernreg._base.foreign import check_feature_names_in
from kernreg._base.memory import available_memory
from kernreg._base.samples import Array, SamplesLike, densified, spans
from kernreg._kernel_api.adapters import as_kernel
from kernreg._kernel_api.formula import formula_argument
from kernreg._kernel_api.internals import Internals
from kernreg._kernel_api.kernel import Kernel
from kernreg._kernel_api.widths import in_column_order
from kernreg._kernels.polynomial import Fidelity, Linear, Polynomial
from kernreg._kernels.radial import Gaussian
from kernreg._plugins.by_name import packed, unpacked

INDEX_BYTES = 100  # For each feature: how it is made, and the workspace of one row.


@dataclass(frozen=True)
class Series:
    """exp(-decay |x|^2) exp(-decay |z|^2) sum(a_k <x, z>^k), for k from `lowest` to `highest`.

    The coefficients are built from their ratios, since factorials would overflow.
    """

    lowest: int
    highest: int
    rate: float
    first: float = 1.0
    binomial: float | None = None  # The degree, if this is a binomial series.
    decay: float = 0.0
    radius: float = math.inf  # Of convergence, in <x, z>.

    def ratio(self, k: int) -> float:
        """a_k / a_(k-1)"""
        if self.binomial is not None:
            return self.rate * (self.binomial - k + 1) / k
        return self.rate / k if self.decay else self.rate

    def dimension(self, n_features: int) -> int:
        return math.comb(n_features + self.highest - (self.lowest > 0), self.highest)


@dataclass(frozen=True)
class Level:
    """The features of one degree: each is one of the degree below, times a column and a factor."""

    parents: Array
    columns: Array
    factors: Array


class FeatureMap(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Features F such that `(F * signs_) @ F.T` is a kernel's Gram matrix, or approximates it.

    A whole degree gets its exact, smallest map. A fractional degree and the Gaussian kernel get
    their Taylor series, cut off after `order`.

    Parameters
    ----------
    kernel : Kernel or str
        "linear", "poly", "fidelity" or "rbf", on real samples.
    order : int, optional
        The highest power to keep. Required where the series does not end.

    Attributes
    ----------
    signs_ : ndarray
        +1 or -1 for each feature. A negative one shows that the kernel is indefinite.
    kernel_ : Kernel
        The kernel, with what it learnt from the data.
    n_features_in_ : int
        The number of columns seen in `fit`.
    feature_names_in_ : ndarray of str
        Their names, if X had names.

    Examples
    --------
    >>> import kernreg
    >>> features = kernreg.FeatureMap(kernreg.get_kernel("poly", degree=2, coef0=0))
    >>> features.fit_transform([[1.0, 2.0]]).round(3)
    array([[1.   , 2.828, 4.   ]])
    >>> features.get_feature_names_out().tolist()
    ['x0^2', 'x0 x1', 'x1^2']
    """

    __module__ = "kernreg"

    def __init__(self, kernel: Kernel | str, order: int | None = None) -> None:
        self.kernel = kernel
        self.order = order

    def fit(self, X: SamplesLike, y: object = None) -> Self:
        """Lay out the features. A map of X that would not fit in memory is refused.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The samples.
        y : ignored
            For pipelines.

        Returns
        -------
        FeatureMap
            This transformer, fitted.
        """
        self._warn_outside_radius(self._lay_out(X))
        return self

    def fit_transform(self, X: SamplesLike, y: object = None) -> Array:
        """Lay out the features, and return those of X.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The samples.
        y : ignored
            For pipelines.

        Returns
        -------
        ndarray of shape (n_samples, len(signs_))
            The features.
        """
        self._lay_out(X)
        return self.transform(X)

    def transform(self, X: SamplesLike) -> Array:
        """Return one row of features for each sample.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The samples.

        Returns
        -------
        ndarray of shape (n_samples, len(signs_))
            The features.
        """
        check_is_fitted(self)
        X = self._centred(self._read(X, reset=False))
        _require_room(len(X), len(self.signs_))
        self._warn_outside_radius(X)
        features = np.empty((len(X), len(self.signs_)))
        with np.errstate(over="ignore", invalid="ignore"):
            for span in spans(len(X), 2**18 // len(self.signs_)):
                features[span] = self._features(X[span])
                if not np.isfinite(features[span]).all():
                    raise InputError("The features overflow. Scale the data, or lower the order.")
        return features

    def get_feature_names_out(self, input_features: Collection[str] | None = None) -> Array:
        """Return each feature's monomial, such as "x0^2 x1"; its constant factor is left out.

        Parameters
        ----------
        input_features : array-like of str, optional
            The columns' names; by default those seen in `fit`, or "x0", "x1" and so on.

        Returns
        -------
        ndarray of str
            A name for each feature.
        """
        check_is_fitted(self)
        inputs = check_feature_names_in(self, input_features)
        monomials: list[list[tuple[int, ...]]] = [[()]]
        for level in self._levels:
            pairs = zip(level.parents.tolist(), level.columns.tolist(), strict=True)
            monomials.append([(*monomials[-1][parent], column) for parent, column in pairs])

        def name(monomial: tuple[int, ...]) -> str:
            powers = {column: monomial.count(column) for column in monomial}
            return " ".join(f"{inputs[j]}^{k}" if k > 1 else inputs[j] for j, k in powers.items())

        kept = monomials[self._series.lowest :]
        return np.array([name(each) or "1" for level in kept for each in level], dtype=object)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "signs_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        state = {key: packed(value) for key, value in vars(self).items() if key != "_levels"}
        return state | ({"_series": astuple(self._series)} if "_series" in state else {})

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(unpacked(state))
        if isinstance(state.get("_series"), tuple):  # The first release stored the objects.
            self._series = Series(*state["_series"])
            self._levels = _levels(self._series, self.n_features_in_)

    def _read(self, X: Any, reset: bool) -> Any:
        with as_input_error():
            return validate_data(self, X, reset=reset, dtype=np.float64, accept_sparse="csr")

    def _centred(self, X: Any) -> Array:
        _require_room(*X.shape)
        kernel = self.kernel_
        origin = kernel.mean if isinstance(kernel, Polynomial) and kernel.center else None
        return np.asarray(densified(X) if origin is None else densified(X) - origin)

    def _lay_out(self, X: Any) -> Array:
        if self.order is not None and not (isinstance(self.order, Integral) and self.order >= 0):
            raise InputError(f"order must be a whole number from 0 up, not {self.order!r}.")
        self.__dict__.pop("signs_", None)  # A failed fit must not leave half a map in use.
        kernel = in_column_order(as_kernel(self.kernel), X)
        X = self._read(X, reset=True)
        self.kernel_ = Internals(kernel).fitted(X)
        series = _series(self.kernel_, None if self.order is None else int(self.order))
        _require_room(X.shape[0], series.dimension(X.shape[1]))
        self._series, self._levels = series, _levels(series, X.shape[1])
        ratios = [series.first, *map(series.ratio, range(1, series.highest + 1))]
        signs = np.cumprod(np.where(np.array(ratios) < 0, -1.0, 1.0))
        sizes = [1, *(len(level.parents) for level in self._levels)]
        self.signs_ = np.repeat(signs[series.lowest :], sizes[series.lowest :])
        return self._centred(X)

    def _features(self, X: Array) -> Array:
        series = self._series
        envelope = np.exp(-series.decay * np.sum(X * X, axis=1)) if series.decay else 1.0
        blocks = [(np.full(len(X), math.sqrt(abs(series.first))) * envelope)[:, None]]
        for level in self._levels:
            block = blocks[-1][:, level.parents] * X[:, level.columns] * level.factors
            blocks = [block] if series.lowest else [*blocks, block]
        return np.hstack(blocks)

    def _warn_outside_radius(self, X: Array) -> None:
        # No inner product exceeds the largest squared norm.
        reach, radius = float(np.einsum("ij,ij->i", X, X).max()), self._series.radius
        if reach > radius * (1 + 1e-12):
            warnings.warn(
                f"The data lies outside the radius of convergence: gamma <x, x> reaches "
                f"{reach / radius:.3g} times coef0, so the features do not approximate the "
                "kernel. Lower gamma, raise coef0 or scale the data.",
                UserWarning,
                stacklevel=3,
            )


def _series(kernel: Kernel, order: int | None) -> Series:
    if type(kernel) in (Linear, Fidelity):
        kernel = Polynomial(degree=1 if type(kernel) is Linear else 2, coef0=0)
    if type(kernel) is Gaussian and not Internals(kernel).is_precomputed:
        gamma = _one_gamma(kernel)
        return Series(0, _required(order, kernel) if gamma else 0, 2 * gamma, decay=gamma)
    if type(kernel) is not Polynomial:
        raise KernelError(
            f"FeatureMap knows the linear, poly, fidelity and rbf kernels, and not {kernel!r}. "
            "For any other kernel, rank= on an estimator gives a low-rank fit."
        )
    degree, gamma, coef0 = kernel.degree, _one_gamma(kernel), np.float64(kernel.coef0)
    whole = float(degree).is_integer()
    if not whole and coef0 <= 0:
        raise KernelError(
            f"The Taylor series of a fractional degree needs coef0 above 0, not {coef0:g}."
        )
    with np.errstate(over="ignore"):
        first = float(coef0**degree)
    if gamma == 0 or degree == 0:
        return Series(0, 0, 0.0, first)
    if not whole:
        radius = float(coef0 / gamma)
        return Series(0, _required(order, kernel), 1 / radius, first, degree, radius=radius)
    highest = int(degree if order is None else min(order, degree))
    if coef0 != 0:
        return Series(0, highest, float(gamma / coef0), first, degree)
    if highest < degree:
        raise InputError(
            f"{kernel!r} has terms of order {degree:g} only, so order={order} leaves none. "
            "Use order=None."
        )
    return Series(highest, highest, gamma)


def _one_gamma(kernel: Gaussian | Polynomial) -> float:
    if np.ndim(kernel.gamma):
        raise KernelError(
            "FeatureMap needs a single gamma. Multiply each column by the square root of its "
            "gamma, and use gamma=1."
        )
    return formula_argument(kernel, "gamma")


def _required(order: int | None, kernel: Kernel) -> int:
    if order is None:
        raise InputError(
            f"{kernel!r} has infinitely many features. Say where to cut its Taylor series off, "
            "as in FeatureMap(kernel, order=4)."
        )
    return order


def _levels(series: Series, n_features: int) -> list[Level]:
    """Each monomial once, with its columns in rising order."""
    levels = []
    last, repeats = np.zeros(1, int), np.zeros(1, int)  # A monomial's last column, and its power.
    for k in range(1, series.highest + 1):
        children = n_features - last
        parents = np.repeat(np.arange(len(last)), children)
        offsets = np.arange(len(parents)) - (np.cumsum(children) - children)[parents]
        last, repeats = last[parents] + offsets, np.where(offsets == 0, repeats[parents] + 1, 1)
        # k / repeats carries the multinomial coefficient from parent to child.
        levels.append(Level(parents, last, np.sqrt(abs(series.ratio(k)) * k / repeats)))
    return levels


def _require_room(rows: int, dimension: int) -> None:
    needed = dimension * (8 * rows + INDEX_BYTES)
    if needed > 2**27 and needed > (available := available_memory()):
        count = f"{dimension:,}" if dimension < 10**15 else f"{Decimal(dimension):.2e}"
        raise InputError(
            f"The map has {count} features, which for {rows:,} rows need "
            f"{Decimal(needed) / 10**9:.3g} GB of memory; {available / 1e9:.1f} GB is available. "
            "Lower the degree or the order, use fewer columns, or give the kernel to an SVM."
        )

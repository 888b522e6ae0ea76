"""The base class of all kernels."""

import inspect
from collections.abc import Callable, Iterable
from functools import cache
from numbers import Number
from typing import Any, Literal, Self, cast, overload

import numpy as np

from kernreg._base.errors import KernelError, KernregError
from kernreg._base.samples import (
    Array,
    Domain,
    Sample,
    Samples,
    SamplesLike,
    as_samples,
    count,
    is_complex,
    is_table,
    moments,
)
from kernreg._base.threads import count_threads
from kernreg._kernel_api.compiled.formula_evaluator import compiled_evaluator
from kernreg._kernel_api.compiled.program import Program, View
from kernreg._kernel_api.evaluator import Evaluator, require_finite
from kernreg._kernel_api.forms import alike, settled
from kernreg._kernel_api.gaussian_process import FixedKernel
from kernreg._kernel_api.kernel_gram import KernelGram
from kernreg._kernel_api.unlisted import PICKLED, unlisted, unlisted_name
from kernreg._plugins import registry
from kernreg._plugins.by_name import PickledByName

_WIDTHS = {"gamma": (1 / 16, 1 / 4, 1, 4, 16)} | dict.fromkeys(
    ("length_scale", "scale", "sigma"), (4, 2, 1, 1 / 2, 1 / 4)
)


class Kernel(PickledByName, FixedKernel):
    """A similarity of two samples. Subclass it as a dataclass and write `gram`.

    Everything that a kernel knows, what it learns in `fit` included, belongs in its fields:
    they are what is cloned, searched over and saved.

    `k1 + k2`, `k1 * k2`, `c * k`, `k + c` and `k ** n` are kernels too.

    Attributes
    ----------
    valid : bool or None
        Whether the kernel is PSD on all data, for these parameters.
    domain : Domain or None
        The samples that it is meant for.
    accepts_sparse : bool
        Whether `gram` takes CSR matrices.
    accepts_missing : bool
        Whether a table may hold NaN.

    See Also
    --------
    DistanceKernel, DotProductKernel, SampleKernel : Bases whose formula is compiled.

    Examples
    --------
    >>> from dataclasses import dataclass
    >>> import kernreg
    >>> @dataclass
    ... class Affine(kernreg.Kernel):
    ...     offset: float = 1.0
    ...
    ...     def gram(self, X, Z):
    ...         return X @ Z.T + self.offset
    >>> (2 * Affine(offset=4))([[1, 2]], [[3, 4]])
    array([[30.]])
    """

    __module__ = "kernreg"
    _kind, _error = "kernel", KernelError
    __array_ufunc__ = None  # A NumPy number on the left leaves the operation to us.

    def gram(self, X: Samples, Z: Samples) -> Array:
        """Compute a block of values. Several threads may call this at once.

        Parameters
        ----------
        X, Z : ndarray, CSR matrix or list
            Rows of what `prepare` returned. By default, a table of numbers arrives as a float64
            (or complex128) array and anything else as a list.

        Returns
        -------
        ndarray of shape (len(X), len(Z))
            Real or complex. An entry depends on its two samples alone.
        """
        raise KernelError(f"{type(self).__name__} must define gram(self, X, Z).")

    def prepare(self, X: Samples) -> Samples:
        """Encode a data set once, so that no block repeats the work.

        Parameters
        ----------
        X : ndarray, CSR matrix or list
            The samples. One's encoding must not depend on the others.

        Returns
        -------
        ndarray, CSR matrix or list
            A row for each sample; by default, X itself.
        """
        return X

    prepare.is_identity = True  # type: ignore[attr-defined]

    def fit(self, X: Samples, sample_weight: Array | None = None) -> Self:
        """Learn from the training data; by default, the number for a `gamma` of "scale" or "auto".

        Parameters
        ----------
        X : ndarray, CSR matrix or list
            The training samples.
        sample_weight : ndarray of shape (n_samples,), optional
            Their weights.

        Returns
        -------
        Kernel
            A copy whose fields hold what was learnt. This kernel stays as it is.
        """
        gamma = getattr(self, "gamma", None)
        if not isinstance(gamma, str) or gamma not in ("scale", "auto"):
            return self._replace()
        return self._replace(gamma=self._learn_gamma(gamma, as_samples(X), sample_weight))

    @property
    def valid(self) -> bool | None:
        """Whether Mercer's condition holds for these parameters on all data; None if unknown."""
        return None

    @property
    def domain(self) -> Domain | None:
        """The samples that the kernel is meant for; None if it does not say."""
        return None

    @property
    def accepts_sparse(self) -> bool:
        """Whether sparse input stays a CSR matrix. Otherwise it is made dense."""
        return False

    @property
    def accepts_missing(self) -> bool:
        """Whether NaN in a table reaches the kernel. Otherwise estimators refuse it."""
        return False

    def sample_to_plain(self, sample: Sample) -> object:
        """Turn a sample into values that a model file can hold.

        Parameters
        ----------
        sample : object
            One sample, as the user passed it.

        Returns
        -------
        object
            Numbers, strings, None and arrays, in lists, tuples, sets and dicts. By default, the
            sample itself.
        """
        return sample

    def sample_from_plain(self, plain: Sample) -> object:
        """Rebuild a sample.

        Parameters
        ----------
        plain : object
            What `sample_to_plain` returned. It comes from a file, so never run it as code.

        Returns
        -------
        object
            A sample with the same kernel values as the original.
        """
        return plain

    def feature_dimension(self, n_features: int) -> float | None:
        """Return the dimension of the smallest feature space.

        Parameters
        ----------
        n_features : int
            The number of columns of the data.

        Returns
        -------
        float or None
            A whole number, `math.inf`, or None if it is unknown.
        """
        return None

    def default_grid(self, X: Samples) -> dict[str, list[Any]]:
        """Return the values that `kernreg tune` tries.

        By default, a field `gamma`, `length_scale`, `scale` or `sigma` is varied around its value.

        Parameters
        ----------
        X : ndarray, CSR matrix or list
            The training samples, to which the kernel has been fitted.

        Returns
        -------
        dict of str to list
            Values by field, the smoothest first. A key "C" replaces the usual values of C.
        """
        grid = {}
        for name, usual in self.get_params(deep=False).items():
            if name in _WIDTHS and isinstance(usual, int | float) and usual > 0:
                if name == "length_scale" and not isinstance(X, list):
                    usual *= float(np.sqrt(moments(X, None)[1].sum())) or 1  # The data's radius.
                # Rounded, so that the printed value is the very one that was tried.
                grid[name] = [float(f"{usual * multiple:.2g}") for multiple in _WIDTHS[name]]
        return grid

    @overload
    def __call__(self, X: SamplesLike, Z: SamplesLike | None = None) -> Array: ...

    @overload
    def __call__(
        self, X: SamplesLike, Z: SamplesLike | None = None, *, eval_gradient: Literal[True]
    ) -> tuple[Array, Array]: ...

    def __call__(
        self, X: SamplesLike, Z: SamplesLike | None = None, *, eval_gradient: bool = False
    ) -> Array | tuple[Array, Array]:
        """Return the kernel's own values between X and Z.

        Parameters
        ----------
        X : array-like, sparse matrix or sequence of samples
            The samples of the rows.
        Z : array-like, sparse matrix or sequence of samples, optional
            The samples of the columns; by default, X.
        eval_gradient : bool, default=False
            For scikit-learn's Gaussian processes: also return the gradient in no parameters.

        Returns
        -------
        ndarray of shape (len(X), len(Z))
            Real or complex floats, checked to be finite.
        """
        X, Z = alike(self, X, Z)
        if self._is_compiled and self._is_real and all(map(_is_real_table, (X, Z))):
            values = self._real(X, Z, self._threads(None))
        else:
            values = require_finite(self._own_values(X, Z), self)
        # scikit-learn adds a ridge in place, which whole numbers would round away.
        values = values if values.dtype.kind in "fc" else values.astype(float)
        return (values, np.empty((*values.shape, 0))) if eval_gradient else values

    def real(self, X: SamplesLike, Z: SamplesLike | None = None) -> Array:
        """Return the real part of the values, which is what solvers get.

        Parameters
        ----------
        X : array-like, sparse matrix or sequence of samples
            The samples of the rows.
        Z : array-like, sparse matrix or sequence of samples, optional
            The samples of the columns; by default, X.

        Returns
        -------
        ndarray of shape (len(X), len(Z))
            In float64, and checked to be finite.
        """
        if self._precomputed:
            return np.array(self(X).real, dtype=float)
        return self._real(*alike(self, X, Z))

    def diag(self, X: SamplesLike) -> Array:
        """Return the real part of k(x, x) for each sample.

        Parameters
        ----------
        X : array-like, sparse matrix or sequence of samples
            The samples.

        Returns
        -------
        ndarray of shape (len(X),)
            The diagonal of `real(X)`.
        """
        if self._precomputed:
            return self.real(X).diagonal().copy()
        X = self._settle(X)
        return KernelGram.of(self._evaluator(X), X).diagonal()

    def __add__(self, other: "Kernel | float") -> "Kernel":
        if isinstance(other, Kernel):
            return cast(Kernel, unlisted("sum").of(self, other))
        if not isinstance(other, Number):
            return NotImplemented
        return self._wrapped("shifted", other) if other else self._replace()

    def __mul__(self, other: "Kernel | float") -> "Kernel":
        if isinstance(other, Kernel):
            return cast(Kernel, unlisted("product").of(self, other))
        return self._wrapped("scaled", other) if isinstance(other, Number) else NotImplemented

    __radd__ = __add__
    __rmul__ = __mul__

    def __pow__(self, exponent: int) -> "Kernel":
        return self._wrapped("raised", exponent)

    def normalized(self) -> "Kernel":
        """Scale each sample to length 1 in the feature space.

        Returns
        -------
        Kernel
            k(x, z) / sqrt(k(x, x) k(z, z)).

        Examples
        --------
        >>> import kernreg
        >>> kernreg.get_kernel("linear").normalized()([[2, 0]], [[3, 4]])
        array([[0.6]])
        """
        return self._wrapped("normalized")

    def on_columns(self, columns: Iterable[int] | Iterable[str]) -> "Kernel":
        """Restrict the kernel to some columns of a table.

        Parameters
        ----------
        columns : iterable of int or of str
            Their positions, counted from 0, or their names in a data frame.

        Returns
        -------
        Kernel
            k(x[columns], z[columns]).

        Examples
        --------
        >>> import kernreg
        >>> kernreg.get_kernel("linear").on_columns([1])([[1, 2]], [[3, 4]])
        array([[8.]])
        """
        several = isinstance(columns, Iterable) and not isinstance(columns, str)
        chosen = list(columns) if several else columns
        return self._wrapped("on_columns", chosen)

    # What follows is for kernreg's own use.

    @classmethod
    def _stored_name(cls) -> str | None:
        return super()._stored_name() or (name if (name := unlisted_name(cls)) in PICKLED else None)

    @classmethod
    def _blank(cls, name: str) -> Any:
        return object.__new__(unlisted(name)) if name in PICKLED else super()._blank(name)

    def _wrapped(self, name: str, *arguments: object) -> "Kernel":
        return cast(Kernel, unlisted(name)(self._replace(), *arguments))

    @property
    def _precomputed(self) -> bool:
        """Whether a row of data holds relations to the training rows, instead of features.

        `gram(X, Z)` then maps X entry by entry, and ignores Z.
        """
        return False

    @property
    def _proven(self) -> bool:
        """Whether validity is a theorem about our own code, and not a plugin's claim."""
        return bool(self.valid) and registry.is_built_in(type(self))

    @property
    def _learns(self) -> bool:
        """False only if `fit` is known to return an equal kernel, whatever the data."""
        return type(self).fit is not Kernel.fit or isinstance(getattr(self, "gamma", None), str)

    @property
    def _is_inner_product(self) -> bool:
        """Whether the samples are their own features, so that a model has a weight vector."""
        return False

    @property
    def _expensive(self) -> bool:
        """Whether a value costs much more than a call, so that none should be wasted."""
        return False

    @property
    def _takes_vectors(self) -> bool:
        return (domain := self.domain) is not None and domain.vectors

    @property
    def _by_column(self) -> bool:
        """Whether it reads each cell of a table for what it is, so that none needs converting."""
        return False

    @property
    def _column_names(self) -> list[str]:
        """The columns that it reads by name. If there are any, a sample is a dict."""
        return []

    @property
    def _ignores_zero_columns(self) -> bool:
        """Whether a column in which both samples have 0 can be left out."""
        return False

    @property
    def _has_plain_form(self) -> bool:
        return type(self).sample_to_plain is not Kernel.sample_to_plain

    @property
    def _calls_function(self) -> bool:
        """Whether it runs a user's plain function, which has promised nothing about threads."""
        return False

    def _threads(self, n_jobs: int | None) -> int:
        return 1 if n_jobs is None and self._calls_function else count_threads(n_jobs)

    def _settle(self, X: SamplesLike) -> Samples:
        """Training samples, in the form in which this kernel gets them."""
        return settled(self, X)

    def _fitted(self, X: Samples, weights: Array | None = None) -> "Kernel":
        """Call `fit` on a copy, in case it works in place, with the weights where it wants them."""
        try:
            fitted = _caller_of_fit(type(self).fit)(self._replace(), X, weights)
        except KernregError:
            raise
        except Exception as error:
            raise KernelError(
                f"fit(X, sample_weight) of {self!r} failed with {error!r}."
            ) from error
        if not isinstance(fitted, Kernel):
            raise KernelError(f"fit() of {self!r} must return a kernel, not {fitted!r}.")
        return fitted

    def _evaluator(self, reference: Samples) -> Evaluator:
        """The route to real values against `reference`: the training rows or support vectors."""
        return compiled_evaluator(self, reference) if self._is_compiled else Evaluator(self)

    @property
    def _is_compiled(self) -> bool:
        """Whether `_emit` can write the steps that give the real part of its values."""
        return False

    @property
    def _is_real(self) -> bool:
        """Whether real samples are known to give real values."""
        return False

    def _emit(self, program: Program, view: View) -> None:
        raise NotImplementedError

    def _own_values(self, X: Samples, Z: Samples = None) -> Array:
        """Of samples whose form is settled, as for `_real`."""
        evaluator = Evaluator(self)
        A = evaluator.encode(X)
        if self._precomputed:
            return self.gram(A, None)
        return evaluator.own_values(A, A if Z is None or Z is X else evaluator.encode(Z))

    def _real(self, X: Samples, Z: Samples, threads: int = 1) -> Array:
        evaluator = self._evaluator(Z)
        B = evaluator.encode(Z)
        A = B if X is Z else evaluator.encode(X)
        values = evaluator.block(A, np.arange(count(X)), B, np.arange(count(Z)), threads)
        return require_finite(values, self)

    def _learn_gamma(self, rule: str, X: Samples, weights: Array | None) -> float:
        if isinstance(X, list):
            raise KernelError(
                f'gamma="{rule}" needs rows of numbers, and these samples are not. '
                f"Give {type(self).__name__} a number for gamma."
            )
        if rule == "auto":
            return float(1 / X.shape[1])
        with np.errstate(over="ignore", invalid="ignore"):
            mean, variance = moments(X, weights)
            spread = variance.sum() + np.sum(np.abs(mean - mean.mean()) ** 2)
        if not spread < 1e300 or (spread < 1e-300 and 0 < abs(X).max() < 1e-100):
            raise KernelError('The variance for gamma="scale" is beyond float64. Scale the data.')
        constant = np.sqrt(spread) <= 4 * np.finfo(float).eps * np.hypot.reduce(np.abs(mean))
        return 1.0 if constant else float(1 / spread)


def _is_real_table(X: Samples) -> bool:
    return is_table(X) and not is_complex(X)


@cache
def _caller_of_fit(fit: Callable[..., object]) -> Callable[[Any, Samples, Array | None], object]:
    """The weights go to `sample_weight`, or else to the first argument after X that is not `y`."""
    others = list(inspect.signature(fit).parameters.values())[2:]
    names = [other.name for other in others]
    target = (None,) if names[:1] == ["y"] else ()
    rest = others[len(target) :]
    by_name = "sample_weight" in names or (rest and rest[0].kind is rest[0].VAR_KEYWORD)
    if by_name and rest[0].kind is not rest[0].POSITIONAL_ONLY:
        return lambda kernel, X, weights: kernel.fit(X, *target, sample_weight=weights)
    if target and not rest:
        return lambda kernel, X, weights: kernel.fit(X, None)
    return lambda kernel, X, weights: kernel.fit(X, *target, weights)


def get_kernel(name: str, /, **params: object) -> Kernel:
    """Return a new kernel by its name.

    Parameters
    ----------
    name : str
        One of `list_kernels()`, or `distribution:name`.
    **params
        Values for the kernel's fields.

    Returns
    -------
    Kernel
        With its own defaults for the other fields.

    Examples
    --------
    >>> import kernreg
    >>> kernreg.get_kernel("rbf", gamma=0.5)
    Gaussian(gamma=0.5, metric='euclidean')
    """
    return registry.create("kernel", name, params)  # type: ignore[no-any-return]


def register_kernel(name: str, cls: type[Kernel] | str) -> None:
    """Give a kernel class a name in this process. Doing so again under one name replaces it.

    Parameters
    ----------
    name : str
        The name for `get_kernel`, for estimators and in model files.
    cls : subclass of Kernel, or str
        The class, or its path as "module:Class", which is imported on first use.

    Examples
    --------
    >>> import kernreg
    >>> class Dot(kernreg.Kernel):
    ...     def gram(self, X, Z):
    ...         return X @ Z.T
    >>> kernreg.register_kernel("my_dot", Dot)
    >>> kernreg.get_kernel("my_dot")([[1, 2]], [[3, 4]])
    array([[11.]])
    """
    registry.register("kernel", name, cls)

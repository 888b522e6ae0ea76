"""The base class of all kernels."""

from collections.abc import Iterable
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
)
from kernreg._kernel_api.compiled.formula_evaluator import compiled_evaluator
from kernreg._kernel_api.evaluator import Evaluator, require_finite
from kernreg._kernel_api.forms import alike, settled
from kernreg._kernel_api.gaussian_process import FixedKernel
from kernreg._kernel_api.kernel_gram import KernelGram
from kernreg._kernel_api.learning import caller_of_fit, gamma_by_rule, rows_for_gamma, widths_around
from kernreg._kernel_api.traits import Traits
from kernreg._kernel_api.unlisted import PICKLED, unlisted, unlisted_name
from kernreg._kernel_api.widths import in_column_order
from kernreg._plugins import registry
from kernreg._plugins.by_name import PickledByName


class Kernel(PickledByName, FixedKernel, Traits):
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
            return self._copied_with()
        rows = rows_for_gamma(self, as_samples(X), sample_weight)
        return self._copied_with(gamma=self._learn_gamma(gamma, rows, sample_weight))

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
        return widths_around(self.get_params(deep=False), X)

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
        kernel = in_column_order(self, X)
        X, Z = alike(kernel, X, Z)
        if kernel._is_compiled and kernel._is_real and all(map(_is_real_table, (X, Z))):
            values = kernel._real(X, Z, kernel._threads(None))
        else:
            values = require_finite(kernel._own_values(X, Z), kernel)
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
        kernel = in_column_order(self, X)
        return kernel._real(*alike(kernel, X, Z))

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
        kernel, X = in_column_order(self, X), self._settle(X)
        return KernelGram.of(kernel._evaluator(X), X).diagonal()

    def __add__(self, other: "Kernel | float") -> "Kernel":
        if isinstance(other, Kernel):
            return cast(Kernel, unlisted("sum").of(self, other))
        if not isinstance(other, Number):
            return NotImplemented
        return self._wrapped("shifted", other) if other else self._copied_with()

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
        return cast(Kernel, unlisted(name)(self._copied_with(), *arguments))

    @property
    def _proven(self) -> bool:
        """Whether validity is a theorem about our own code, and not a plugin's claim."""
        return bool(self.valid) and registry.is_built_in(type(self))

    @property
    def _learns(self) -> bool:
        """False only if `fit` is known to return an equal kernel, whatever the data."""
        return type(self).fit is not Kernel.fit or isinstance(getattr(self, "gamma", None), str)

    @property
    def _takes_vectors(self) -> bool:
        return (domain := self.domain) is not None and domain.vectors

    @property
    def _has_plain_form(self) -> bool:
        return type(self).sample_to_plain is not Kernel.sample_to_plain

    def _settle(self, X: SamplesLike) -> Samples:
        """Training samples, in the form in which this kernel gets them."""
        return settled(self, X)

    def _fitted(self, X: Samples, weights: Array | None = None) -> "Kernel":
        """Call `fit` on a copy, in case it works in place, with the weights where it wants them."""
        fit = type(self).fit
        try:
            fitted = caller_of_fit(fit)(
                self if fit is Kernel.fit else self._copied_with(), X, weights
            )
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

    def _own_values(self, X: Samples, Z: Samples = None) -> Array:
        """Of samples whose form is settled, as for `_real`."""
        evaluator = Evaluator(self)
        A = evaluator.encode(X)
        return evaluator.own_values(A, A if Z is None or Z is X else evaluator.encode(Z))

    def _real(self, X: Samples, Z: Samples, threads: int = 1) -> Array:
        if self._precomputed:
            return np.array(require_finite(self._own_values(X), self).real, dtype=float)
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
        return gamma_by_rule(rule, X, weights)


def _is_real_table(X: Samples) -> bool:
    return is_table(X) and not is_complex(X)

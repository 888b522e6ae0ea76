"""Any kernel as the step before an estimator that takes a precomputed matrix."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from kernreg._base.errors import InputError
from kernreg._base.memory import available_memory
from kernreg._base.samples import Array, Samples, SamplesLike, count, take
from kernreg._kernel_api.adapters import KernelLike, as_kernel
from kernreg._kernel_api.forms import detached
from kernreg._kernel_api.internals import Internals
from kernreg._kernel_api.widths import in_column_order
from kernreg._plugins.by_name import HoldsParts
from kernreg._svm.arguments import check_arguments, with_input_tags
from kernreg._svm.dataset import read_samples


class KernelMatrix(HoldsParts, ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Turns samples into the real part of a kernel's values against the training samples.

    Put it before an estimator with `kernel="precomputed"`. It serves where that estimator could
    not call the kernel itself: on strings, graphs or named columns, or if the kernel learns.

    Parameters
    ----------
    kernel : Kernel, str or callable, default="rbf"
        The kernel, its name, or a function `f(X, Z)`. A name has `get_kernel`'s defaults.
    n_jobs : int, optional
        Threads. By default, all cores; for a plain function, one.

    Attributes
    ----------
    kernel_ : Kernel
        The kernel, with what it learnt from the data.
    X_fit_ : ndarray, CSR matrix or list
        A copy of the training samples.
    n_features_in_ : int
        The number of columns seen in `fit`, if X was a table.
    feature_names_in_ : ndarray of str
        Their names, if X had names.

    Examples
    --------
    >>> import kernreg
    >>> letters = kernreg.Pairwise(lambda a, b: len(set(a) & set(b)))
    >>> kernreg.KernelMatrix(letters).fit(["tea", "milk"]).transform(["kale"])
    array([[2., 2.]])
    """

    __module__ = "kernreg"

    def __init__(self, kernel: KernelLike = "rbf", n_jobs: int | None = None) -> None:
        self.kernel = kernel
        self.n_jobs = n_jobs

    def fit(self, X: SamplesLike, y: object = None) -> Self:
        """Fit the kernel, and keep the samples.

        Parameters
        ----------
        X : array-like, sparse matrix, data frame, or sequence of objects
            The training samples.
        y : ignored
            For pipelines.

        Returns
        -------
        KernelMatrix
            This transformer, fitted.
        """
        check_arguments(self)
        self.__dict__.pop("kernel_", None)  # A failed fit must not leave half a model in use.
        kernel = in_column_order(as_kernel(self.kernel), X)
        samples = read_samples(self, kernel, X, reset=True)
        fitted = Internals(kernel).fitted(samples)
        self.X_fit_: Samples = detached(fitted, take(samples, np.arange(count(samples))))
        self.kernel_ = fitted
        return self

    def transform(self, X: SamplesLike) -> Array:
        """Return the kernel's values between X and the training samples.

        Parameters
        ----------
        X : array-like, sparse matrix, data frame, or sequence of objects
            The samples.

        Returns
        -------
        ndarray of shape (len(X), len(X_fit_))
            In float64.
        """
        check_is_fitted(self)
        kernel, training = self.kernel_, self.X_fit_
        samples = read_samples(self, kernel, X, reset=False, like=training)
        needed = 8 * count(samples) * count(training)
        if needed > 2**27 and needed > (available := available_memory()):
            raise InputError(
                f"{count(samples):,} x {count(training):,} kernel values need {needed / 1e9:.3g} "
                f"GB of memory; {available / 1e9:.1f} GB is available. Use fewer samples, or give "
                "the kernel to an SVM or to Nystroem."
            )
        return Internals(kernel).real(samples, training, Internals(kernel).threads(self.n_jobs))

    def set_params(self, **params: object) -> Self:
        """Change arguments.

        Parameters
        ----------
        **params
            New values by name. With `kernel__NAME`, a kernel given by name becomes an instance.
        """
        if any(key.startswith("kernel__") for key in params):
            kernel = params.get("kernel", self.kernel)
            params["kernel"] = as_kernel(kernel) if isinstance(kernel, str) else kernel
        super().set_params(**params)
        return self

    @property
    def _n_features_out(self) -> int:
        return count(self.X_fit_)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "kernel_")

    def __sklearn_tags__(self) -> Any:
        return with_input_tags(super().__sklearn_tags__(), self.kernel)

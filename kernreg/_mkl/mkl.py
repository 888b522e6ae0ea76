"""The estimator."""

import copy
import math
import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from numbers import Integral, Real
from typing import Any, NoReturn, Self, cast

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone
from sklearn.utils import get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from kernreg._base.errors import InputError
from kernreg._base.parameters import field_names
from kernreg._base.samples import Array, Samples
from kernreg._driver.readers import placed_for
from kernreg._kernel_api.adapters import as_kernel
from kernreg._kernel_api.algebra import Sum
from kernreg._kernel_api.internals import Internals, is_precomputed
from kernreg._kernel_api.kernel import Kernel
from kernreg._matrices.kinds import matrix_of
from kernreg._mkl.descent import Descent, relative_gap
from kernreg._mkl.parts import Parts, weighted_sum
from kernreg._plugins import registry
from kernreg._plugins.by_name import HoldsParts
from kernreg._svm.arguments import SHORTCUTS, choose_kernel, fit_kernel
from kernreg._svm.classifiers import KernelClassifier
from kernreg._svm.dataset import Dataset
from kernreg._svm.estimator import KernelMachine
from kernreg._svm.fitted import set_fitted
from kernreg._svm.posing import pose, read, settings_of
from kernreg._training.convergence import NotConverged
from kernreg._training.problems import Problems
from kernreg._training.train import train


def _fields(kernel: str) -> Sequence[str]:
    return field_names(registry.find("kernel", kernel))


def _inner_has(name: str) -> Callable[["MKL"], bool]:
    return lambda mkl: hasattr(getattr(mkl, "estimator_", mkl.estimator), name)


def _problems_for_any_weights(svm: KernelMachine, data: Dataset) -> Problems:
    """The machine's problems, if they are the same for all weights, and allow coefficients of 0.

    Only then is the optimal value convex in the weights and positive, as the relative gap needs.
    """

    def refuse(why: str) -> NoReturn:
        raise InputError(
            f"MKL cannot weigh kernels for {type(svm).__name__}, whose dual {why}. Use a machine "
            "such as a kernreg.SVC or a kernreg.SVR, or search over sums of kernels instead."
        )

    problems = pose(svm, replace(data, learn=lambda *_: refuse("depends on the kernel")))
    if problems.terms:
        refuse("has terms, or bounds that exclude 0")
    if problems.batch.b.any():
        refuse("has a total other than 0")
    return problems


class MKL(HoldsParts, MetaEstimatorMixin, BaseEstimator):  # type: ignore[misc]
    """Multiple kernel learning: an SVM on a weighted sum of kernels, whose weights are learnt.

    It minimises the SVM's optimal value over weights `d >= 0` of p-norm 1. With several classes,
    one set of weights serves all pairs. A kernel with larger values is favoured, so give the
    kernels a like scale, for instance with `normalized()`.

    Parameters
    ----------
    estimator : KernelMachine
        `SVC`, `SVR`, `QuantileSVR`, or another whose dual has a `total` of 0 or none, and no terms.
        Its kernel is replaced, and its other arguments apply. `cache_size` is for all kernels
        together, and `time_limit` also ends the search for weights.
    kernels : list of Kernel, str or callable
        The kernels to weigh. Each must be valid on the training data. A built-in that is given by
        name takes the estimator's `gamma`, `degree` and `coef0`. Any kernel given by name takes
        those of its `kernel_params` that it has.
    norm : float, default=1
        The p of the p-norm, from 1 up. 1 gives many weights of 0; `inf` gives the plain sum.
    tol : float, default=1e-3
        The relative duality gap at which to stop.
    max_iter : int, default=100
        The most sets of weights to try. If the gap is still open then, `fit` warns.

    Attributes
    ----------
    weights_ : ndarray of shape (n_kernels,)
        A weight for each kernel.
    estimator_ : KernelMachine
        An ordinary fitted model on the weighted sum, without the kernels of weight 0.
    duality_gap_ : float
        The largest share by which other weights could lower the objective.
    n_iter_ : int
        The number of sets of weights that were tried.
    classes_, n_features_in_, feature_names_in_
        Those of `estimator_`, if it has them.

    Examples
    --------
    >>> import kernreg
    >>> X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], ["low", "high", "low", "high"]
    >>> kernels = [kernreg.get_kernel("rbf", gamma=1).on_columns([j]) for j in (0, 1)]
    >>> mkl = kernreg.MKL(kernreg.SVC(C=10), kernels).fit(X, y)
    >>> mkl.weights_.tolist(), mkl.predict([[5, 0.9]]).tolist()
    ([0.0, 1.0], ['high'])
    """

    __module__ = "kernreg"

    def __init__(
        self,
        estimator: KernelMachine,
        kernels: Sequence[Kernel | str | Callable[..., ArrayLike]],
        norm: float = 1,
        *,
        tol: float = 1e-3,
        max_iter: int = 100,
    ) -> None:
        self.estimator, self.kernels, self.norm = estimator, kernels, norm
        self.tol, self.max_iter = tol, max_iter

    def fit(self, X: Samples, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Learn the weights, and train the SVM on them.

        Parameters
        ----------
        X : array-like, sparse matrix, data frame, or sequence of objects
            The samples, which every kernel gets.
        y : array-like of shape (n_samples,)
            Labels or targets.
        sample_weight : array-like of shape (n_samples,), optional
            As for the estimator.
        """
        kernels = self._checked_kernels()
        descent = self._start(kernels, X, y, sample_weight)
        descent.run(self.max_iter)
        best, parts = descent.best, descent.parts
        svm = self._svm_on(weighted_sum(kernels, best.weights))
        svm.tol = best.tol
        _, data = read(svm, X, y, sample_weight)
        problems = pose(svm, data)
        settings = settings_of(svm, problems)
        fitted = weighted_sum(parts.kernels, best.weights)
        matrix = matrix_of(fitted, data.X, data.intake, parts.threads)
        lower, n_iter, timed_out = descent.lower, descent.n_iter, not descent.time_left
        del descent, parts  # The last fit gets their memory.
        matrix = placed_for(matrix, problems.batch, settings, problems.refits)
        model = train(matrix, problems, settings, best.start)
        svm, found = set_fitted(svm, model), list(model.warnings)
        self.estimator_, self.weights_, self.n_iter_ = svm, best.weights, n_iter
        self.duality_gap_ = relative_gap(svm.certificate_, lower)
        if self.duality_gap_ > self.tol:
            found.append(self._open_gap("the estimator's time_limit" if timed_out else "max_iter"))
        for warning in found:
            warnings.warn(warning, stacklevel=2)
        return self

    def predict(self, X: Samples) -> Array:
        """Return the labels or targets that `estimator_` predicts.

        Parameters
        ----------
        X : array-like, sparse matrix, data frame, or sequence of objects
            Samples like those of `fit`.
        """
        return self._fitted.predict(X)  # type: ignore[no-any-return]

    @available_if(_inner_has("decision_function"))  # type: ignore[untyped-decorator]
    def decision_function(self, X: Samples) -> Array:
        """Return the decision values of `estimator_`, if it is a classifier.

        Parameters
        ----------
        X : array-like, sparse matrix, data frame, or sequence of objects
            Samples like those of `fit`.
        """
        return self._fitted.decision_function(X)  # type: ignore[no-any-return]

    @available_if(_inner_has("predict_proba"))  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Samples) -> Array:
        """Return a probability for each class, if the estimator has `probability=True`.

        Parameters
        ----------
        X : array-like, sparse matrix, data frame, or sequence of objects
            Samples like those of `fit`.
        """
        return self._fitted.predict_proba(X)  # type: ignore[no-any-return]

    def score(self, X: Samples, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Return the accuracy of a classifier, or the R^2 of a regressor.

        Parameters
        ----------
        X, y, sample_weight
            As for `fit`.
        """
        return float(self._fitted.score(X, y, sample_weight))

    @property
    def classes_(self) -> Array:
        """The labels, sorted."""
        return self._fitted.classes_  # type: ignore[no-any-return]

    @property
    def n_features_in_(self) -> int:
        """The number of columns, if the samples are a table."""
        return self._fitted.n_features_in_  # type: ignore[no-any-return]

    @property
    def feature_names_in_(self) -> Array:
        """Their names, if a data frame gave them."""
        return self._fitted.feature_names_in_  # type: ignore[no-any-return]

    def __sklearn_tags__(self) -> Any:
        if not isinstance(self.estimator, KernelMachine):
            return super().__sklearn_tags__()
        tags = get_tags(self.estimator)
        kernels = self.kernels if isinstance(self.kernels, list | tuple) else []
        tags.input_tags.pairwise = any(map(is_precomputed, kernels))
        tags.input_tags.sparse = not tags.input_tags.pairwise
        return tags

    @property
    def _fitted(self) -> Any:
        check_is_fitted(self)
        return self.estimator_

    def _svm_on(self, kernel: Kernel) -> Any:
        blank = SHORTCUTS | {"kernel": kernel, "kernel_params": None}
        return clone(self.estimator).set_params(**blank)

    def _start(self, kernels: list[Kernel], X: Samples, y: Any, sample_weight: Any) -> Descent:
        svm = self._svm_on(weighted_sum(kernels, np.ones(len(kernels))))
        if isinstance(svm, KernelClassifier):
            svm.set_params(probability=False)  # Only the last fit has probabilities.
        whole, data = read(svm, X, y, sample_weight)
        problems = _problems_for_any_weights(svm, data)
        whole = cast(Sum, fit_kernel(svm, whole, data.X, data.weights))
        threads, room = Internals(whole).threads(svm.n_jobs), svm.cache_size * 2**20
        parts = Parts(whole, data, threads, room, svm.mercer_check, problems.batch.fixed_sum)
        checks = svm.mercer_check and not parts.definite
        settings = replace(settings_of(svm, problems), room=parts.room, checks_matrix=checks)
        return Descent(parts, problems, settings, float(self.norm), self.tol)

    def _checked_kernels(self) -> list[Kernel]:
        """Refuse bad arguments."""
        if not isinstance(self.estimator, KernelMachine):
            raise InputError(
                f"MKL takes a machine such as a kernreg.SVC or a kernreg.SVR, not "
                f"{self.estimator!r}. In a pipeline, put MKL in the SVM's place."
            )
        if self.estimator.rank is not None:
            raise InputError(
                "MKL needs exact kernel values, and rank approximates them. Set rank=None; "
                "cache_size bounds the memory."
            )
        for name, kind, least, words in (
            ("norm", Real, 1, "a number from 1 up"),
            ("tol", Real, math.ulp(0), "a number above 0"),
            ("max_iter", Integral, 1, "a whole number from 1 up"),
        ):
            value = getattr(self, name)
            if not (isinstance(value, kind) and float(value) >= least):
                raise InputError(f"The {name!r} parameter of MKL must be {words}, not {value!r}.")
        if not isinstance(self.kernels, list | tuple) or not self.kernels:
            raise InputError(
                f'kernels must be a list of one or more, such as ["rbf", "linear"], '
                f"not {self.kernels!r:.60}."
            )
        if any(isinstance(k, np.ndarray) or k == "precomputed" for k in self.kernels):
            raise InputError(
                "MKL takes kernels, not their matrices. Let X be a column of row numbers, and give "
                "each matrix K as lambda X, Z: K[np.ix_(X[:, 0].astype(int), Z[:, 0].astype(int))]."
            )
        given = dict(self.estimator.kernel_params or {})
        taken = {key for k in self.kernels if isinstance(k, str) for key in _fields(k)}
        if unused := [key for key in given if key not in taken]:
            raise InputError(
                f"The estimator's kernel_params has {unused[0]!r}, which none of the kernels that "
                "are given by name takes. Set it on the kernel itself, with kernreg.get_kernel."
            )
        return [self._named(k, given) if isinstance(k, str) else as_kernel(k) for k in self.kernels]

    def _named(self, name: str, given: dict[str, object]) -> Kernel:
        own = {key: value for key, value in given.items() if key in _fields(name)}
        svm = copy.copy(self.estimator).set_params(kernel=name, kernel_params=own)
        return choose_kernel(svm, quiet=True)

    def _open_gap(self, limit: str) -> Warning:
        advice = f"Raise {limit}" if self.estimator_.fit_status_ == 0 else "Let the SVM converge"
        return NotConverged(
            f"MKL ended with a duality gap of {self.duality_gap_:.3g}, above tol={self.tol:g}, "
            f"after trying {self.n_iter_} sets of weights. The best of them is kept. {advice}, "
            "raise tol, or give the kernels a like scale."
        )

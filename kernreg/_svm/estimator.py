"""What all five estimators share: the way from data to a certified model, and back to values."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import clone

from kernreg._base.errors import InputError, as_input_error
from kernreg._base.samples import Array, Samples
from kernreg._driver.fitting import Fit
from kernreg._driver.readers import placed_for
from kernreg._gram.views import IndexedGram
from kernreg._kernel_api.internals import Internals
from kernreg._kernel_api.kernel import Kernel
from kernreg._mercer.report import MercerReport
from kernreg._qp.problem import Problem
from kernreg._qp.solver import Solver
from kernreg._svm import arguments
from kernreg._svm.any_width import at_one_width
from kernreg._svm.dataset import Dataset, read_samples
from kernreg._svm.fitted import like_vectors, model_of, set_fitted
from kernreg._svm.pickling import Pickled
from kernreg._svm.posing import matrix_for, pose, read, settings_of
from kernreg._training.problems import Problems
from kernreg._training.train import train


# A dataclass writes the keyword-only constructor that scikit-learn asks for.
@dataclass(kw_only=True, repr=False, eq=False)
class BaseSVM(Pickled):
    kernel: str | Kernel | Callable[..., ArrayLike] = "rbf"
    degree: float = 3
    gamma: float | Sequence[float] | Mapping[str, float] | Literal["scale", "auto"] = "scale"
    coef0: float = 0.0
    shrinking: bool = True
    tol: float = 1e-3
    cache_size: float = 200
    verbose: bool | int = False
    max_iter: int = -1
    kernel_params: Mapping[str, object] | None = None
    solver: str | Solver = "auto"
    working_set: int | Literal["auto"] | None = "auto"
    indefinite: Literal["auto", "flip", "clip", "shift", "keep", "raise"] = "auto"
    mercer_check: bool = True
    rank: int | None = None
    random_state: int | np.random.RandomState | np.random.Generator | None = None
    time_limit: float | None = None
    warm_start: bool = False
    n_jobs: int | None = None

    _has_target: ClassVar[bool] = True

    def fit(
        self, X: Samples, y: ArrayLike | None = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Train, and certify the result. A fit that fails leaves the earlier model whole.

        Parameters
        ----------
        X : array-like, sparse matrix, data frame, or sequence of objects
            The samples; for a precomputed kernel, the square matrix.
        y : array-like of shape (n_samples,)
            Labels or targets. `OneClassSVM` ignores it.
        sample_weight : array-like of shape (n_samples,), optional
            A row of weight 0 is left out, and a whole weight repeats a row.
        """
        kernel, data = read(self, X, y, sample_weight)
        problems = pose(self, data)
        settings = settings_of(self, problems)
        matrix = matrix_for(self, kernel, data)
        matrix = placed_for(matrix, problems.batch, settings, problems.refits)
        last = model_of(self).findings if self.warm_start and self.__sklearn_is_fitted__() else None
        start = replace(last.start, resumes=True) if last and last.start else None
        model = train(matrix, problems, settings, start)
        set_fitted(self, model)
        for warning in model.warnings:
            warnings.warn(warning, stacklevel=2)
        return self

    def build_problem(
        self, X: Samples, y: ArrayLike | None = None, sample_weight: ArrayLike | None = None
    ) -> Problem:
        """Return the dual QP that `fit` would solve, checked and repaired, without solving it.

        Parameters
        ----------
        X, y, sample_weight
            As for `fit`, with at most two classes.
        """
        kernel, data = read(self, X, y, sample_weight)
        problems = pose(self, data)
        settings, batch, intake = settings_of(self, problems), problems.batch, data.intake
        if len(batch) > 1:
            raise InputError("build_problem takes two classes. Pass the rows of one pair.")
        # Centred rows would give other multipliers than the rows as given.
        matrix = matrix_for(self, kernel, data).placed(0, centre=False)
        repaired = Fit(matrix, data.weights, batch, settings).repaired(0)
        gram = repaired.gram
        if len(intake.rows) < intake.total:  # Rows of weight 0 stay, as variables fixed at 0.
            gram = IndexedGram(gram, intake.widened(gram.everything), repeats=True)
            p, upper = intake.widened(batch.p), intake.widened(batch.upper)
            signs = np.where(intake.widened(batch.signs) < 0, -1.0, 1.0)
            batch = replace(batch, edges=np.array([0, len(p)]), signs=signs, p=p, upper=upper)
        return batch.problem(0, gram, repaired.convex, self.tol)

    @cached_property
    def alpha_(self) -> Array | list[Array] | None:
        """The QP's solution; with several classes, a list with an array for each pair."""
        findings = model_of(self).findings
        return findings.alpha.split() if findings else None

    @cached_property
    def intercept_(self) -> Array:
        """The constant of each decision function. A linear model's needs its weight vectors."""
        return model_of(self).expansion.intercepts_at_zero()

    @property
    def mercer_(self) -> MercerReport | None:
        """The Mercer report of the worst class pair, with the repair that was applied."""
        findings = model_of(self).findings
        return findings.report if findings else None  # A converted model was never checked.

    @property
    def coef_(self) -> Any:
        """The weight vectors, for the linear kernel."""
        expansion = model_of(self).expansion
        if not Internals(expansion.kernel).is_inner_product:
            raise AttributeError("coef_ is only available when using a linear kernel")
        weights = like_vectors(expansion, expansion.weight_vectors())
        # It is derived from `dual_coef_`, so a change to it would be lost in silence.
        (weights.data if sparse.issparse(weights) else weights).flags.writeable = False
        return weights

    def set_params(self, **params: object) -> Self:
        """Change arguments.

        Parameters
        ----------
        **params
            New values by name. `kernel__NAME` and `solver__NAME` reach their fields. For a kernel
            given by name, those go into `kernel_params`; a named solver becomes an instance.
        """
        params = arguments.with_fields_of_names(self, params)
        with as_input_error():
            super().set_params(**params)
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_model")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        return arguments.with_input_tags(tags, self.kernel, self.kernel_params)

    def _read_target(self, y: Array) -> Array:
        raise NotImplementedError

    def _formulate(self, data: Dataset) -> Problems:
        raise NotImplementedError

    def _predictions(self, values: Array) -> Array:
        """What `predict` returns, from decision values with a column for each problem."""
        return values[:, 0]

    def _decide(self, X: Samples, finish: Callable[[Array], Array]) -> Array:
        """`finish` reduces the decision values of each batch, so that they need not all be held."""
        model, reader = model_of(self), self
        if model.expansion.any_width:
            model, X = at_one_width(model, X)
            if model is not model_of(self):
                reader = set_fitted(clone(self), model)
        kernel = model.expansion.kernel
        X = read_samples(reader, kernel, X, reset=False)
        return model.decide(X, finish, Internals(kernel).threads(self.n_jobs))

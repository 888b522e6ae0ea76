"""A grid search whose fits share their kernel values."""

import time
import warnings
from collections import Counter
from numbers import Real
from typing import Any, Self

import numpy as np
from sklearn import clone, get_config
from sklearn.base import is_classifier
from sklearn.model_selection import GridSearchCV, ParameterGrid, check_cv
from sklearn.model_selection._validation import (
    _insert_error_scores,
    _warn_or_raise_about_fit_failures,
)
from sklearn.utils import indexable
from sklearn.utils.validation import _check_method_params

from kernreg._base.errors import InputError, as_input_error
from kernreg._base.threads import count_threads, using_threads
from kernreg._search.candidates import Candidates, find_svm


class KernelSearchCV(GridSearchCV):  # type: ignore[misc]
    """`GridSearchCV` for a kernreg estimator, or a Pipeline that ends in one.

    The arguments, `groups`, results and refit are scikit-learn's. Kernel values are computed once
    for all values of C, and once for all folds where nothing is learnt from data. Each fit starts
    from the solution at the next lower C.

    Parameters
    ----------
    n_jobs : int or None
        Threads; all cores by default. Under joblib's Dask backend, the cluster is used instead.
    cache_size : float
        Megabytes for stored kernel matrices. A matrix that does not fit is not stored.
    """

    multimetric_: bool
    cv_results_: dict[str, Any]

    def __init__(
        self,
        estimator: Any,
        param_grid: Any,
        *,
        scoring: Any = None,
        n_jobs: int | None = None,
        refit: Any = True,
        cv: Any = None,
        verbose: int = 0,
        pre_dispatch: int | str = "2*n_jobs",
        error_score: float | str = np.nan,
        return_train_score: bool = False,
        cache_size: float = 2000,
    ) -> None:
        super().__init__(
            estimator,
            param_grid,
            scoring=scoring,
            n_jobs=n_jobs,
            refit=refit,
            cv=cv,
            verbose=verbose,
            pre_dispatch=pre_dispatch,
            error_score=error_score,
            return_train_score=return_train_score,
        )
        self.cache_size = cache_size

    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        """Score every candidate on every fold, and refit the best, as `GridSearchCV` does."""
        with as_input_error():
            return self._search(X, y, params)

    def _search(self, X: Any, y: Any, params: dict[str, Any]) -> Self:
        self._validate_params()
        find_svm(self.estimator)
        if not (isinstance(self.cache_size, Real) and float(self.cache_size) >= 0):
            raise InputError(f"cache_size must be a number of megabytes, not {self.cache_size!r}.")
        scorers, metric = self._get_scorers()
        X, y = indexable(X, y)
        routed = self._get_routed_params_for_fit(_check_method_params(X, params=params))
        splitter = check_cv(self.cv, y, classifier=is_classifier(self.estimator))
        rows = np.arange(X.shape[0] if hasattr(X, "shape") else len(X))
        folds = [(rows[a], rows[b]) for a, b in splitter.split(X, y, **routed.splitter.split)]
        grid = list(ParameterGrid(self.param_grid))
        if not (grid and folds):
            raise InputError("No fits were performed: there are no candidates, or no folds.")
        if self.verbose:
            print(f"Fitting {len(folds)} folds for each of {len(grid)} candidates")
        arguments = {
            "scorer": scorers,
            "fit_params": routed.estimator.fit,
            "score_params": routed.scorer.score,
            "return_train_score": self.return_train_score,
            "return_n_test_samples": True,
            "return_times": True,
            "error_score": self.error_score,
            "verbose": self.verbose,
        }
        budget = float(self.cache_size) * 2**20
        candidates = Candidates(self.estimator, grid, X, y, folds, arguments, get_config(), budget)
        with using_threads(count_threads(self.n_jobs)):
            scores, found = candidates.evaluate()
        _warn_once_for_each_kind(found, len(scores))
        _warn_or_raise_about_fit_failures(scores, self.error_score)
        if callable(self.scoring):
            _insert_error_scores(scores, self.error_score)
        self.n_splits_, self.scorer_ = len(folds), getattr(scorers, "_scorers", scorers)
        self.multimetric_ = isinstance(scores[0]["test_scores"], dict)
        if callable(self.scoring) and self.multimetric_:
            self._check_refit_for_multimetric(scores[0]["test_scores"])
            metric = self.refit
        self.cv_results_ = self._format_results(grid, len(folds), scores)
        self._choose_best(metric)
        if self.refit:
            self._refit_best(X, y, routed.estimator.fit)
        return self

    def _choose_best(self, metric: str) -> None:
        if self.refit or not self.multimetric_:
            self.best_index_ = self._select_best_index(self.refit, metric, self.cv_results_)
            self.best_params_ = self.cv_results_["params"][self.best_index_]
            if not callable(self.refit):
                self.best_score_ = self.cv_results_[f"mean_test_{metric}"][self.best_index_]

    def _refit_best(self, X: Any, y: Any, fit_params: dict[str, Any]) -> None:
        began = time.perf_counter()
        best = clone(self.estimator).set_params(**clone(self.best_params_, safe=False))
        self.best_estimator_ = best.fit(X, y, **fit_params)
        self.refit_time_ = time.perf_counter() - began
        if hasattr(best, "feature_names_in_"):
            self.feature_names_in_ = best.feature_names_in_


def _warn_once_for_each_kind(found: list[Warning], fits: int) -> None:
    for kind, times in Counter(map(type, found)).items():
        first = next(warning for warning in found if type(warning) is kind)
        warnings.warn(f"In {times} of {fits} fits, such as this: {first}", kind, stacklevel=4)

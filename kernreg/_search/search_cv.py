"""A grid search whose fits share their kernel values."""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from numbers import Real
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn import clone
from sklearn.base import BaseEstimator, is_classifier
from sklearn.model_selection import BaseCrossValidator, GridSearchCV, ParameterGrid, check_cv
from sklearn.utils import indexable

from kernreg._base import foreign
from kernreg._base.errors import InputError, InputTypeError, as_input_error
from kernreg._base.samples import Array, Samples
from kernreg._held_out.engine import hold_out
from kernreg._held_out.job import FittedFold, Outcome
from kernreg._held_out.targets import innermost
from kernreg._plugins.by_name import HoldsParts
from kernreg._search.scoring import Scoring
from kernreg._search.splitting import splits_of
from kernreg._svm.estimator import KernelMachine

Grid = Mapping[str, Iterable[object]]
Scorer = str | Callable[..., object]


class KernelSearchCV(HoldsParts, GridSearchCV):  # type: ignore[misc]
    """`GridSearchCV` for a kernreg estimator, whose fits share their kernel values.

    Kernel values are computed once for all values of C, and once for all folds where nothing is
    learnt from data. Each fit starts from the solution at the next lower C. Results and refit are
    scikit-learn's.

    Parameters
    ----------
    estimator : estimator
        A kernreg estimator: alone, or inside a `Pipeline`, a `TransformedTargetRegressor`, a
        `OneVsRestClassifier` or a multi-output wrapper, whose targets then share one matrix.
    param_grid : dict or list of dicts
        The values to try for each parameter's name.
    scoring : str, callable, or a list or dict of them, optional
        By default, the estimator's `score`. Scorers given by name read stored kernel values. A
        callable gets an ordinary fitted estimator.
    n_jobs : int, optional
        Threads; all cores by default. Under joblib's Dask backend, the cluster is used instead.
    refit : bool, str or callable, default=True
        Whether to fit the best candidate on all rows; with several scorers, by which.
    cv : int, splitter or iterable of splits, optional
        By default five folds, stratified for a classifier.
    verbose : int, default=0
        From 1, print the number of fits; from 2, each score.
    pre_dispatch : int or str, default="2*n_jobs"
        It has no effect.
    error_score : float or "raise", default=nan
        The score of a fit that fails.
    return_train_score : bool, default=False
        Whether to score the training rows too.
    cache_size : float, default=2000
        Megabytes for stored kernel matrices. A matrix that does not fit is not stored.

    Attributes
    ----------
    cv_results_ : dict of ndarray
        Every candidate's parameters, scores and times, ready for a data frame.
    best_estimator_ : estimator
        The best candidate, fitted on all rows.
    best_params_ : dict
        Its parameters.
    best_score_ : float
        Its mean held-out score.
    best_index_ : int
        Its place in `cv_results_`.
    scorer_ : callable or dict
        The scorer, or several by name.
    multimetric_ : bool
        Whether there are several.
    n_splits_ : int
        The number of folds.
    refit_time_ : float
        The seconds that the last fit, on all rows, took.
    classes_, n_features_in_, feature_names_in_
        Those of `best_estimator_`, if it has them.

    Examples
    --------
    >>> import kernreg
    >>> from sklearn.datasets import load_iris
    >>> search = kernreg.KernelSearchCV(kernreg.SVC(), {"C": [0.01, 10]})
    >>> search.fit(*load_iris(return_X_y=True)).best_params_
    {'C': 10}
    """

    __module__ = "kernreg"

    def __init__(
        self,
        estimator: BaseEstimator,
        param_grid: Grid | Sequence[Grid],
        *,
        scoring: Scorer | Sequence[str] | Mapping[str, Scorer] | None = None,
        n_jobs: int | None = None,
        refit: bool | str | Callable[..., int] = True,
        cv: int | BaseCrossValidator | Iterable[tuple[Array, Array]] | None = None,
        verbose: int = 0,
        pre_dispatch: int | str = "2*n_jobs",
        error_score: float | Literal["raise"] = np.nan,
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

    def fit(self, X: Samples, y: ArrayLike | None = None, **params: object) -> Self:
        """Score every candidate on every fold, and refit the best, as `GridSearchCV` does.

        Parameters
        ----------
        X, y
            As for the estimator's `fit`.
        **params
            `groups` for the splitter, and such as `sample_weight` for the estimator.
        """
        run_search(self, X, y, params)
        return self


@as_input_error()
def run_search(
    search: KernelSearchCV,
    X: Any,
    y: Any,
    params: dict[str, Any],
    progress: Callable[[int], object] | None = None,
) -> None:
    """Fit the search. `progress` is told of each further number of fits, from any thread."""
    if search.scoring is None and not hasattr(search.estimator, "score"):
        raise InputTypeError(
            f"{type(innermost(search.estimator).svm).__name__} has no score method, so the search "
            'needs scoring. For outliers, pass scoring="roc_auc" and a y of 1 for normal rows '
            "and -1 for outliers, or a function scoring(estimator, X, y)."
        )
    X, y = indexable(X, y)
    scorers, metric, routed = foreign.begin_search(search, X, params)
    if not isinstance(svm := innermost(search.estimator).svm, KernelMachine):
        raise InputError(
            "KernelSearchCV takes a kernreg estimator, or a Pipeline that ends in one, not "
            f"{type(svm)!r}. For other estimators, use GridSearchCV."
        )
    if not (isinstance(search.cache_size, Real) and float(search.cache_size) >= 0):
        raise InputError(f"cache_size must be a number of megabytes, not {search.cache_size!r}.")
    splitter = check_cv(search.cv, y, classifier=is_classifier(search.estimator))
    splits = splits_of(splitter, X, y, routed.splitter.split)
    grid = list(ParameterGrid(search.param_grid))
    if not (grid and splits):
        raise InputError("No fits were performed: there are no candidates, or no folds.")
    if search.verbose:
        print(f"Fitting {len(splits)} folds for each of {len(grid)} candidates")
    scoring = Scoring(search.scoring, scorers, routed.scorer.score, search.error_score)
    both_sides = bool(search.return_train_score)
    done = hold_out(
        search.estimator,
        X,
        y,
        splits,
        partial(_score, scoring, both_sides, grid if search.verbose > 1 else None),
        grid=grid,
        fit_params=routed.estimator.fit,
        needs="values" if both_sides and scoring.needs == "labels" else scoring.needs,
        catches=search.error_score != "raise",
        cache_size=search.cache_size,
        n_jobs=search.n_jobs,
        progress=progress,
    )
    done.warn(stacklevel=4)
    scores = [_result(search, outcome) for row in done.outcomes for outcome in row]
    foreign.end_search(search, grid, scores, scorers, metric)
    if search.refit:
        _refit_best(search, X, y, routed.estimator.fit)


def _refit_best(search: KernelSearchCV, X: Any, y: Any, fit_params: dict[str, Any]) -> None:
    began = time.perf_counter()
    best = clone(search.estimator).set_params(**clone(search.best_params_, safe=False))
    search.best_estimator_ = best.fit(X, y, **fit_params)
    search.refit_time_ = time.perf_counter() - began
    if hasattr(best, "feature_names_in_"):
        search.feature_names_in_ = best.feature_names_in_


def _score(scoring: Scoring, both_sides: bool, printed: Any, fold: FittedFold) -> dict[str, Any]:
    """`printed` is the grid, if each score is to be shown."""
    began = time.perf_counter()
    result = {"test_scores": scoring(fold), "score_time": time.perf_counter() - began}
    if both_sides:
        result["train_scores"] = scoring.of(fold, held_out=False)
    if printed:
        print(f"[CV {fold.number + 1}] {printed[fold.candidate]}: score={result['test_scores']}")
    return result


def _result(search: KernelSearchCV, outcome: Outcome) -> dict[str, Any]:
    """As scikit-learn records one fit."""
    sides = ("test_scores", "train_scores")[: 2 if search.return_train_score else 1]
    scores = outcome.answer or dict.fromkeys(sides, search.error_score) | {"score_time": 0.0}
    return scores | {"fit_time": outcome.fit_time, "fit_error": outcome.error}

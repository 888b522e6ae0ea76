"""scikit-learn's three cross-validation functions, with fits that share their work."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from numbers import Real
from typing import Any, Literal, TypeAlias, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn import clone, get_config, model_selection
from sklearn.base import BaseEstimator, is_classifier
from sklearn.metrics import check_scoring
from sklearn.model_selection import BaseCrossValidator, check_cv
from sklearn.preprocessing import LabelEncoder
from sklearn.utils import Bunch, check_random_state, indexable
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing

from kernreg._base import foreign
from kernreg._base.errors import InputError, as_input_error
from kernreg._base.samples import Array, Samples, count
from kernreg._held_out.engine import Done, hold_out
from kernreg._held_out.families import can_share
from kernreg._held_out.job import FittedFold
from kernreg._held_out.splits import Split
from kernreg._held_out.targets import innermost
from kernreg._search.scoring import Scoring
from kernreg._search.splitting import Resplitter, splits_of

Folds: TypeAlias = int | BaseCrossValidator | Iterable[tuple[Array, Array]] | None
Scorer = str | Callable[..., float] | None
Method = Literal["predict", "decision_function", "predict_proba", "predict_log_proba"]
Function = TypeVar("Function", bound=Callable[..., Any])

INDICES_AT_ONCE = 2**23  # Of the permutations' splits, which bounds their memory.

PARAMETERS = """estimator : estimator
        A kernreg estimator: alone, or inside a `Pipeline`, a `TransformedTargetRegressor`, a
        `OneVsRestClassifier` or a multi-output wrapper. Any other goes to scikit-learn's function.
    X, y
        As for the estimator's `fit`.
    groups : array-like of shape (n_samples,), optional
        For the splitter. With metadata routing, pass it in `params` instead.
    cv : int, splitter or iterable of splits, optional
        By default five folds, stratified for a classifier.
    n_jobs : int, optional
        Threads, on which folds run side by side. By default they run in turn, each with the
        estimator's own threads. Under joblib's Dask backend, the cluster is used instead.
    verbose : int, default=0
        From 1, print the number of fits.
    params : dict, optional
        For the estimator's `fit`; with metadata routing, also for the splitter and the scorer."""
SCORING = """scoring : str or callable, optional
        By default, the estimator's `score`. A callable gets an ordinary fitted estimator, so a
        scorer's name is faster."""
PRE_DISPATCH = """pre_dispatch : int or str, default="2*n_jobs"
        It has an effect only in scikit-learn's function."""


def _documented(function: Function) -> Function:
    """Fill each `{part}` of the docstring."""
    parts = {"parameters": PARAMETERS, "scoring": SCORING, "pre_dispatch": PRE_DISPATCH}
    parts = {name: text.replace("\n    ", "\n") for name, text in parts.items()}
    function.__doc__ = inspect.cleandoc(function.__doc__ or "").format_map(parts)
    function.__module__ = "kernreg"
    return function


@_documented
def cross_val_score(
    estimator: BaseEstimator,
    X: Samples,
    y: ArrayLike | None = None,
    *,
    groups: ArrayLike | None = None,
    scoring: Scorer = None,
    cv: Folds = None,
    n_jobs: int | None = None,
    verbose: int = 0,
    params: Mapping[str, object] | None = None,
    pre_dispatch: int | str = "2*n_jobs",
    error_score: float | Literal["raise"] = np.nan,
) -> Array:
    """Return the score of each fold, as scikit-learn's function of this name does.

    Parameters
    ----------
    {parameters}
    {scoring}
    {pre_dispatch}
    error_score : float or "raise", default=nan
        The score of a fit that fails.

    Examples
    --------
    >>> import kernreg
    >>> from sklearn.datasets import load_iris
    >>> kernreg.cross_val_score(kernreg.SVC(), *load_iris(return_X_y=True), cv=3).round(2)
    array([0.96, 0.98, 0.94])
    """
    arguments = dict(locals())
    if not _is_ours(model_selection.cross_val_score, arguments):
        return model_selection.cross_val_score(**arguments)  # type: ignore[no-any-return]
    with as_input_error():
        call = Call.of("cross_val_score", arguments, check_scoring(estimator, scoring))
        ask = Scoring(scoring, call.scorer, call.routed.scorer.score, error_score)
        splits = call.splits(call.y)
        done = call.run(call.y, splits, ask, needs=ask.needs, catches=error_score != "raise")
        done.warn(stacklevel=2)
        (outcomes,) = done.outcomes
        foreign.report_failures([each.error for each in outcomes], error_score)
    return np.array([error_score if each.error else each.answer for each in outcomes])


@_documented
def cross_val_predict(
    estimator: BaseEstimator,
    X: Samples,
    y: ArrayLike | None = None,
    *,
    groups: ArrayLike | None = None,
    cv: Folds = None,
    n_jobs: int | None = None,
    verbose: int = 0,
    params: Mapping[str, object] | None = None,
    pre_dispatch: int | str = "2*n_jobs",
    method: Method = "predict",
) -> Array:
    """Return each row's prediction by the fold that held it out, as scikit-learn's function does.

    With `LeaveOneOut`, only the rows that can change the model are refitted.

    Parameters
    ----------
    {parameters}
    {pre_dispatch}
    method : str, default="predict"
        Or "decision_function", "predict_proba" or "predict_log_proba".

    Examples
    --------
    >>> import kernreg
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.model_selection import LeaveOneOut
    >>> X, y = load_iris(return_X_y=True)
    >>> predicted = kernreg.cross_val_predict(kernreg.SVC(gamma=0.5), X, y, cv=LeaveOneOut())
    >>> int((predicted != y).sum())
    5
    """
    arguments = dict(locals())
    if not _is_ours(model_selection.cross_val_predict, arguments):
        return model_selection.cross_val_predict(**arguments)  # type: ignore[no-any-return]
    with as_input_error():
        call = Call.of("cross_val_predict", arguments, None)
        splits = call.splits(call.y)
        order = np.concatenate([split.test for split in splits])
        if not np.array_equal(np.sort(order), np.arange(count(call.X))):
            raise InputError(
                "cross_val_predict only works for partitions: cv must hold out each row once."
            )
        targets, sizes = call.y, None
        if method != "predict" and targets is not None:
            targets, sizes = _encoded(np.asarray(targets))
        needs = "labels" if method == "predict" else "values"
        done = call.run(targets, splits, partial(_predict, method, sizes), needs=needs)
    done.warn(stacklevel=2)
    parts, places = [each.answer for each in done.outcomes[0]], order.argsort()
    if isinstance(parts[0], list):  # An array for each column of y.
        return [np.concatenate(own)[places] for own in zip(*parts, strict=True)]  # type: ignore[return-value]
    if sparse.issparse(parts[0]):
        return sparse.vstack(parts, format="csr")[places]  # type: ignore[no-any-return]
    return np.concatenate(parts)[places]


@_documented
def permutation_test_score(
    estimator: BaseEstimator,
    X: Samples,
    y: ArrayLike,
    *,
    groups: ArrayLike | None = None,
    cv: Folds = None,
    n_permutations: int = 100,
    n_jobs: int | None = None,
    random_state: int | np.random.RandomState | None = 0,
    verbose: int = 0,
    scoring: Scorer = None,
    params: Mapping[str, object] | None = None,
) -> tuple[float, Array, float]:
    """Return the mean held-out score, those with shuffled targets, and the p-value.

    The permutations and results are those of scikit-learn's function of this name. If `groups` is
    given, targets are shuffled within each group.

    Parameters
    ----------
    {parameters}
    n_permutations : int, default=100
        How often the targets are shuffled.
    random_state : int, RandomState or None, default=0
        Chooses the permutations.
    {scoring}

    Examples
    --------
    >>> import kernreg
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> score, shuffled, p = kernreg.permutation_test_score(kernreg.SVC(), X, y, n_permutations=19)
    >>> print(round(score, 2), p)
    0.97 0.05
    """
    arguments = dict(locals())
    if not _is_ours(model_selection.permutation_test_score, arguments):
        return model_selection.permutation_test_score(**arguments)  # type: ignore[no-any-return]
    with as_input_error():
        call = Call.of("permutation_test_score", arguments, check_scoring(estimator, scoring))
        ask = Scoring(scoring, call.scorer, call.routed.scorer.score, "raise")
        n, rng = count(call.X), check_random_state(random_state)
        resplitter = Resplitter(call.splitter, call.y, call.splits)
        outcomes, sizes, waiting = [], [], []
        for number in range(n_permutations + 1):
            own = resplitter.splits(_permutation(n, call.groups, rng) if number else None)
            sizes.append(len(own))
            waiting += own
            if number == n_permutations or len(waiting) * n >= INDICES_AT_ONCE:
                outcomes += call.run(call.y, waiting, ask, needs=ask.needs).outcomes[0]
                waiting = []
    Done([outcomes]).warn(stacklevel=2)
    by_fold = np.split(np.array([each.answer for each in outcomes]), np.cumsum(sizes)[:-1])
    means = np.array([np.mean(scores) for scores in by_fold])
    return means[0], means[1:], (np.sum(means[1:] >= means[0]) + 1.0) / (n_permutations + 1)


def _is_ours(function: Any, arguments: dict[str, Any]) -> bool:
    """Whether the fits can share work. If so, the arguments are checked as `function` would."""
    estimator = arguments["estimator"]
    # Cloning drops what a search has found, so that it does not pass for its best estimator.
    if not (hasattr(estimator, "get_params") and can_share(innermost(clone(estimator)).svm)):
        return False
    foreign.check_arguments_of(function, arguments)
    return True


@dataclass(frozen=True, eq=False)
class Call:
    """The arguments that the three functions have in common, checked and routed."""

    estimator: Any
    X: Any
    y: Any
    groups: Any
    splitter: Any
    scorer: Any
    routed: Any
    n_jobs: int | None
    verbose: int

    @classmethod
    def of(cls, name: str, arguments: dict[str, Any], scorer: Any) -> "Call":
        estimator, params = arguments["estimator"], dict(arguments["params"] or {})
        X, y, groups = indexable(arguments["X"], arguments["y"], arguments["groups"])
        splitter = check_cv(arguments["cv"], y, classifier=is_classifier(estimator))
        if not get_config()["enable_metadata_routing"]:
            routed = Bunch(estimator=Bunch(fit=params), splitter=Bunch(split={"groups": groups}))
            routed.scorer = Bunch(score={})
        elif groups is not None:
            raise InputError(
                "`groups` can only be passed if metadata routing is not enabled. Pass it as "
                'params={"groups": groups}.'
            )
        else:
            router = MetadataRouter(owner=name)
            users = {"fit": {"estimator": estimator}, "split": {"splitter": splitter}}
            for method, user in (users | ({"score": {"scorer": scorer}} if scorer else {})).items():
                router.add(**user, method_mapping=MethodMapping().add(caller="fit", callee=method))
            routed = process_routing(router, "fit", **params)
        running = arguments["n_jobs"], arguments["verbose"]
        return cls(estimator, X, y, groups, splitter, scorer, routed, *running)

    def splits(self, y: Any, permutation: Array | None = None) -> list[Split]:
        return splits_of(self.splitter, self.X, y, self.routed.splitter.split, permutation)

    def run(self, y: Any, splits: list[Split], ask: Any, **options: Any) -> Done:
        if not splits:
            raise InputError("No fits were performed: cv gave no folds.")
        if self.verbose:
            print(f"Fitting {len(splits)} folds")
        svm = innermost(self.estimator).svm
        return hold_out(
            self.estimator,
            self.X,
            y,
            splits,
            ask,
            fit_params=self.routed.estimator.fit,
            cache_size=svm.cache_size if isinstance(svm.cache_size, Real) else 0,  # type: ignore[arg-type]
            n_jobs=svm.n_jobs if self.n_jobs is None else self.n_jobs,
            side_by_side=self.n_jobs is not None,
            **options,
        )


def _permutation(n: int, groups: Any, rng: np.random.RandomState) -> Array:
    """scikit-learn's next one, without its checks where there are no groups."""
    return rng.permutation(n) if groups is None else foreign.shuffle(np.arange(n), groups, rng)


def _encoded(y: Array) -> tuple[Array, int | list[int]]:
    """Classes as numbers, so that each has its column, and how many there are in each target."""
    if y.ndim == 1:
        codes = LabelEncoder().fit_transform(y)
        return codes, int(codes.max()) + 1
    codes = np.column_stack([LabelEncoder().fit_transform(column) for column in y.T])
    return codes, (codes.max(axis=0) + 1).tolist()


def _predict(method: str, sizes: int | list[int] | None, fold: FittedFold) -> Any:
    """With a column for every class, also for one that the fold's training rows lack."""
    estimator, X, _ = fold.held_out()
    values = getattr(estimator, method)(X)
    if sizes is None:
        return values
    if isinstance(values, list) and isinstance(sizes, list):
        each = zip(estimator.classes_, values, sizes, strict=True)
        return [foreign.for_all_classes(*own, method) for own in each]
    size = len(sizes) if isinstance(sizes, list) else sizes
    if len(estimator.classes_) == size:
        return values
    return foreign.for_all_classes(estimator.classes_, values, size, method)

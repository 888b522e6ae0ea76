"""The private and undocumented names of scikit-learn, joblib and Dask that kernreg uses.

Check this module first when one of them changes. Nothing is imported until it is asked for.
"""

import pkgutil
import sys
from typing import Any

_NAMES = {
    "check_feature_names_in": "sklearn.utils.validation:_check_feature_names_in",
    "check_method_params": "sklearn.utils.validation:_check_method_params",
    "for_all_classes": "sklearn.model_selection._validation:_enforce_prediction_order",
    "safe_indexing": "sklearn.utils:_safe_indexing",
    "shuffle": "sklearn.model_selection._validation:_shuffle",
    "safe_split": "sklearn.utils.metaestimators:_safe_split",
    "score": "sklearn.model_selection._validation:_score",
}
# Attributes that a model file must carry, of TransformedTargetRegressor and of set_output().
TARGET_DIMENSIONS, OUTPUT_CONFIG = "_training_dim", "_sklearn_output_config"


def __getattr__(name: str) -> Any:
    if name not in _NAMES:
        raise AttributeError(name)
    return pkgutil.resolve_name(_NAMES[name])


def is_being_imported(module: object) -> bool:
    """Whether Python is still running the module's code."""
    return bool(getattr(getattr(module, "__spec__", None), "_initializing", False))


def joblib_context() -> tuple[Any, bool]:
    """The Dask client of joblib's active backend, if any, and whether this thread runs a task."""
    from joblib.parallel import get_active_backend

    backend, _ = get_active_backend()
    is_dask = type(backend).__name__ == "DaskDistributedBackend"
    return backend.client if is_dask else None, bool(backend.nesting_level) or _in_dask_task()


def _in_dask_task() -> bool:
    """joblib's nesting level does not tell: it starts each task on a worker from 0."""
    if "distributed" not in sys.modules:
        return False
    from distributed import get_worker

    try:
        get_worker()
    except ValueError:
        return False
    return True


def running_workers(client: Any) -> dict[str, int]:
    """As Dask's `Client.nthreads`, without workers that are paused or closing."""
    return dict(client.sync(client.scheduler.ncores_running))


def check_arguments_of(function: Any, arguments: dict[str, Any]) -> None:
    """Refuse the arguments that this function of scikit-learn would."""
    from sklearn.utils._param_validation import validate_parameter_constraints

    rules = function._skl_parameter_constraints
    validate_parameter_constraints(rules, arguments, caller_name=function.__name__)


def report_failures(errors: list[str | None], error_score: Any) -> None:
    """Warn if some fits have an error's traceback, and raise if all have."""
    from sklearn.model_selection import _validation

    results = [{"fit_error": error} for error in errors]
    _validation._warn_or_raise_about_fit_failures(results, error_score)


def begin_search(search: Any, X: Any, params: dict[str, Any]) -> tuple[Any, str, Any]:
    """As `GridSearchCV.fit` begins: the scorers, the refit's metric and the routed parameters."""
    search._validate_params()
    checked = __getattr__("check_method_params")(X, params=params)
    return *search._get_scorers(), search._get_routed_params_for_fit(checked)


def end_search(
    search: Any, grid: list[Any], results: list[dict[str, Any]], scorers: Any, metric: str
) -> None:
    """As `GridSearchCV.fit` ends, short of the refit. `results` go by candidate, then by fold."""
    from sklearn.model_selection import _validation

    report_failures([result["fit_error"] for result in results], search.error_score)
    _validation._insert_error_scores(results, search.error_score)
    search.n_splits_ = len(results) // len(grid)
    search.scorer_ = getattr(scorers, "_scorers", scorers)
    search.multimetric_ = isinstance(results[0]["test_scores"], dict)
    if callable(search.scoring) and search.multimetric_:
        search._check_refit_for_multimetric(results[0]["test_scores"])
        metric = search.refit
    table = search.cv_results_ = search._format_results(grid, search.n_splits_, results)
    if search.refit or not search.multimetric_:
        best = search.best_index_ = search._select_best_index(search.refit, metric, table)
        search.best_params_ = table["params"][best]
        if not callable(search.refit):
            search.best_score_ = table[f"mean_test_{metric}"][best]


def svm_class(name: str) -> Any:
    """scikit-learn's own class, whatever a patch such as Intel's has put into `sklearn.svm`."""
    return pkgutil.resolve_name(f"sklearn.svm._classes:{name}")


def svm_gamma(model: Any) -> float:
    """The gamma with which an estimator from `sklearn.svm` was fitted."""
    return float(model._gamma)


def svm_sigmoids(model: Any) -> tuple[Any, Any]:
    """A and B of such an estimator, if it has `predict_proba`. From 1.11 on, none has."""
    return model._probA, model._probB


def write_svm(
    model: Any, gamma: float, sigmoids: Any, sizes: Any, coefficients: Any, intercepts: Any
) -> None:
    """Set what such an estimator hands LIBSVM when it predicts, in LIBSVM's signs."""
    model._gamma, model._n_support, (model._probA, model._probB) = gamma, sizes, sigmoids
    model._dual_coef_, model._intercept_ = coefficients, intercepts
    model._sparse = hasattr(coefficients, "nnz")
    model._effective_probability = bool(model._probA.size)

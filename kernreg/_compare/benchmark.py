"""Backends over data sets and a parameter grid, as one tidy table."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import product
from numbers import Integral, Real
from typing import Any

import pandas as pd
from sklearn.base import BaseEstimator, clone
from sklearn.model_selection import ParameterGrid

from kernreg._base.errors import InputError
from kernreg._base.samples import Samples
from kernreg._compare.timed_fit import Solvers, Trial, final_step, labelled, run_trial, warning_once
from kernreg._svm.fitted import findings_of

_TIMES = ("time", "kernel_time", "check_time", "solve_time")
_OUTCOMES = ("n_iter", "objective", "kkt_gap", "n_support", "converged", "timed_out", "error")
_COUNTS = ("n_iter", "n_support", "largest_set")


def benchmark(
    estimator: BaseEstimator,
    datasets: Mapping[str, Sequence[Samples | None]],
    solvers: Solvers = None,
    *,
    param_grid: Mapping[str, Iterable[object]]
    | Sequence[Mapping[str, Iterable[object]]]
    | None = None,
    repeats: int = 1,
    time_limit: float | None = None,
) -> pd.DataFrame:
    """Time backends, and return a DataFrame with a row for each fit.

    Parameters
    ----------
    estimator : estimator
        Any `KernelMachine`, alone or inside a `Pipeline` (imbalanced-learn's too) or a
        `TransformedTargetRegressor`. It is left as it is. Only the SVM is timed.
    datasets : dict
        From a name to `(X, y)`, `(X, y, sample_weight)` or `(X, y, sample_weight, groups)`.
    solvers : list of str or Solver, default=None
        The backends, as names or configured instances. By default, all that are installed.
    param_grid : dict or list of dicts, default=None
        As for `GridSearchCV`.
    repeats : int, default=1
        How often each fit is timed.
    time_limit : float, default=None
        Seconds for each fit. By default, the estimator's own limit.

    Returns
    -------
    DataFrame
        Its columns are `dataset`, the grid's parameters, `solver`, `repeat`; the seconds `time`,
        which is `kernel_time + check_time + solve_time`; and `n_iter`, `objective`, `kkt_gap`,
        `n_support`, `converged`, `timed_out` and `error`. A fit that fails is a row too.

    Examples
    --------
    >>> import kernreg
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> grid = {"C": [1, 10]}
    >>> table = kernreg.benchmark(kernreg.SVC(), {"iris": (X, y)}, ["smo"], param_grid=grid)
    >>> table[["dataset", "C", "solver", "converged"]]
      dataset   C solver  converged
    0    iris   1    smo       True
    1    iris  10    smo       True
    """
    if not isinstance(repeats, Integral) or repeats < 1:
        raise InputError(f"repeats must be a whole number from 1 up, not {repeats!r}.")
    if time_limit is not None and not (isinstance(time_limit, Real) and time_limit >= 0):
        raise InputError(f"time_limit must be None or a number of seconds, not {time_limit!r}.")
    tables, backends = _tables(datasets), labelled(solvers)
    candidates = _candidates(estimator, param_grid)
    rows = []
    with warning_once():
        for (name, (X, y, *more)), (params, candidate) in product(tables.items(), candidates):
            svm, *delivered = final_step(candidate, X, y)
            if time_limit is not None:
                svm = clone(svm).set_params(time_limit=time_limit)
            # Backends take turns, so that a drift in the machine's speed touches them alike.
            for repeat, (label, solver) in product(range(repeats), backends.items()):
                trial = run_trial(svm, solver, (*delivered, *more))
                rows.append(
                    {
                        "dataset": name,
                        **params,
                        "solver": label,
                        "repeat": repeat,
                        **_measures(trial),
                    }
                )
    varied = dict.fromkeys(key for params, _ in candidates for key in params)
    frame = pd.DataFrame(
        rows, columns=["dataset", *varied, "solver", "repeat", *_TIMES, *_OUTCOMES, "largest_set"]
    )
    return frame.astype(dict.fromkeys(_COUNTS, "Int64"))


def _tables(datasets: object) -> dict[str, tuple[Any, ...]]:
    if not isinstance(datasets, Mapping) or not datasets:
        raise InputError('datasets must be a dict with some data, such as {"iris": (X, y)}.')
    for name, data in datasets.items():
        if not isinstance(data, tuple | list) or len(data) not in (2, 3, 4):
            raise InputError(
                f"The data set {name!r} must be (X, y) or (X, y, sample_weight), perhaps with "
                "groups after those. For an outlier detector, y is None."
            )
    return {name: tuple(data) for name, data in datasets.items()}


def _candidates(estimator: Any, param_grid: Any) -> list[tuple[dict[str, Any], Any]]:
    """Every point of the grid with its estimator, so that a misspelt key fails before any fit."""
    try:
        grid = list(ParameterGrid(param_grid or {}))
        candidates = [
            (params, clone(estimator).set_params(**clone(params, safe=False))) for params in grid
        ]
    except (TypeError, ValueError, AttributeError) as error:
        raise InputError(f"param_grid cannot be applied to {estimator!r}: {error}") from error
    if any("solver" in params for params in grid):
        raise InputError("param_grid must not hold solver. Pass the backends as solvers=[...].")
    return candidates


def _measures(trial: Trial) -> dict[str, Any]:
    if trial.error is not None:
        return {**trial.measures, "timed_out": False}
    limit, watch = trial.model.time_limit, findings_of(trial.model).watch
    times = {f"{account}_time": watch.seconds(account) for account in ("kernel", "check")}
    times["solve_time"] = max(trial.time - sum(times.values()), 0.0)
    return {**trial.measures, **times, "timed_out": limit is not None and trial.time >= limit}

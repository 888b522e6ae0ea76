"""Scoring every setting of a grid on the same folds."""

import warnings
from collections import Counter
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.exceptions import FitFailedWarning
from sklearn.metrics import get_scorer

from kernreg._base.errors import InputError, KernregError
from kernreg._base.samples import Array
from kernreg._cli import terminal
from kernreg._cli.grids import MODEL_AXES, Grid, kernel_values
from kernreg._cli.job import Job
from kernreg._cli.kernel_flags import as_arguments, describe_values, kernel_parameters
from kernreg._cli.scoring import make_folds
from kernreg._search.search_cv import KernelSearchCV
from kernreg._svm.arguments import check_arguments, choose_kernel
from kernreg._svm.wrappers import unwrap
from kernreg._tables.wording import count, quote


@dataclass(frozen=True)
class Candidate:
    values: dict[str, Any]  # By the names of the grid.
    arguments: dict[str, Any]  # The same, as the estimator takes them.
    score: float  # The mean over folds; NaN if a fit failed.
    spread: float


def metric_of(job: Job) -> str:
    if job.task == "outliers" or job.request.model.balanced:
        return "balanced_accuracy"
    return "r2" if job.task == "regression" else "accuracy"


def search(job: Job, grid: Grid, cv: int) -> list[Candidate]:
    """Return the settings in the order of the grid. At least one has a score."""
    settings = [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]
    arguments = _arguments(job, settings)
    y = _normal_or_not(job) if job.task == "outliers" else job.training.y
    folds = make_folds(
        job.rows, None if job.task == "regression" else y, cv, job.request.model.seed
    )
    if job.task == "outliers":
        y = np.where(y == "normal", 1, -1)
    pipeline, scorer = job.pipeline(), get_scorer(metric_of(job))
    prefix = unwrap(pipeline).prefix
    points = [{prefix + name: [value] for name, value in each.items()} for each in arguments]

    def evaluate(points: list[Any], scoring: Any, on_error: Any) -> Any:
        searcher: Any = KernelSearchCV(
            pipeline, points, scoring=scoring, cv=folds, refit=False, error_score=on_error
        )
        with warnings.catch_warnings():  # These hold tracebacks. Failures are explained below.
            warnings.simplefilter("ignore", FitFailedWarning)
            warnings.filterwarnings("ignore", "(?s).*(Scoring failed|scores are non-finite)")
            return searcher.fit(job.training.X, y).cv_results_

    what = f"Searching {count(len(points), 'setting')} of {', '.join(grid)} on {cv} folds."
    with terminal.warnings_summarised(), terminal.working(what, len(points) * cv) as advance:

        def score(model: Any, X: Any, y: Any) -> float:
            advance()
            return float(scorer(model, X, y))

        try:
            results = evaluate(points, score, np.nan)
        except ValueError:  # Every fit failed, and the first can say why.
            evaluate(points[:1], scorer, "raise")
            raise
    means, spreads = results["mean_test_score"].tolist(), results["std_test_score"].tolist()
    if failed := np.flatnonzero(np.isnan(means)).tolist():
        reason = "The score is undefined on some fold. Lower --cv."
        try:
            with warnings.catch_warnings(action="ignore"):
                evaluate([points[failed[0]]], scorer, "raise")
        except KernregError as error:
            reason = terminal.explained(error)
        if len(failed) == len(points):
            raise InputError(f"No setting could be scored. {reason}")
        first = describe_values(settings[failed[0]])
        terminal.note(f"Passed over {count(len(failed), 'setting')}, such as {first}: {reason}")
    return list(map(Candidate, settings, arguments, means, spreads))


def _arguments(job: Job, settings: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """A bad value is refused here, before any fit."""
    fixed, everything = kernel_parameters(job.request.parameters), []
    kernels: dict[str, dict[str, Any]] = {}
    for values in settings:
        own = kernel_values(values)
        # The search shares kernel values only where `kernel_params` is the very same object.
        arguments = kernels.setdefault(repr(own), as_arguments(fixed | own))
        everything.append(arguments | {name: values[name] for name in MODEL_AXES if name in values})
        estimator = clone(job.estimator).set_params(**everything[-1])
        check_arguments(estimator)
        choose_kernel(estimator)
    return everything


def _normal_or_not(job: Job) -> Array:
    """Without known outliers, no setting is better than another."""
    labels = Counter(job.outlier_labels)
    if len(labels) < 2 or "" in labels:
        raise InputError(
            "To tune for outliers, --target must label every row, and mark some as unusual. "
            "Without labels, use `kernreg fit --task outliers` and choose --nu."
        )
    ((normal, _),) = labels.most_common(1)
    terminal.note(f"For scoring, the commonest label, {quote(normal)}, marks the normal rows.")
    return np.where(np.array(job.outlier_labels) == normal, "normal", "unusual")

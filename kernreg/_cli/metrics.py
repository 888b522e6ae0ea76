"""The score that --scoring names, and whether it suits the target."""

import math
import re
import warnings
from collections import Counter
from contextlib import suppress
from typing import Any

from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.metrics import d2_pinball_score, get_scorer, get_scorer_names, make_scorer

from kernreg._base.errors import InputError, suggest
from kernreg._base.samples import Array
from kernreg._cli import terminal
from kernreg._cli.folds import Fold
from kernreg._cli.job import Job
from kernreg._tables import Task
from kernreg._tables.cells import to_number
from kernreg._tables.wording import quote

_OF_QUANTITIES = re.compile("^r2$|variance|error|deviance")
_OF_PROBABILITIES = re.compile("log_loss|brier|roc_auc_ov")
_OF_RANKS = re.compile("roc_auc|average_precision|top_k")
_OF_ONE_CLASS = re.compile("f1|precision|recall|jaccard|average_precision|.*likelihood_ratio")
_PINBALL = "d2_pinball_"  # The quantile follows.
_AFFIRMATIVE = {"yes", "y", "true", "t", "positive", "pos"}
_ABBREVIATIONS = {
    "auc": "roc_auc",
    "mae": "neg_mean_absolute_error",
    "mape": "neg_mean_absolute_percentage_error",
    "mcc": "matthews_corrcoef",
    "mse": "neg_mean_squared_error",
    "rmse": "neg_root_mean_squared_error",
}


def require_known(metric: str | None) -> None:
    if metric is not None and metric not in (names := get_scorer_names()):
        meant = _ABBREVIATIONS.get(metric.lower())
        hint = f"Its name is {meant}." if meant else suggest(metric, names)
        raise InputError(f"There is no score {metric!r} (--scoring). {hint}")


def choose_metric(job: Job, given: str | None) -> str:
    if given is None:
        if job.task == "outliers" or job.request.model.balanced:
            return "balanced_accuracy"
        if job.task != "regression":
            return "accuracy"
        # R^2 would choose the setting whose predictions are nearest to the mean.
        quantile = getattr(job.estimator, "quantile", None)
        return "r2" if quantile is None else f"{_PINBALL}{quantile}"
    if bool(_OF_QUANTITIES.search(given)) != (job.task == "regression"):
        usual = "r2" if job.task == "regression" else "balanced_accuracy"
        raise InputError(
            f"--scoring {given} does not apply to {job.task}. "
            f"Use such as --scoring {usual}, or change --task."
        )
    if job.task == "outliers" and needs_probabilities(given):
        raise InputError(
            f"An outlier model has no probabilities for {given}. Use --scoring roc_auc."
        )
    return given


def scorer(metric: str) -> Any:
    if metric.startswith(_PINBALL):
        return make_scorer(d2_pinball_score, alpha=float(metric.removeprefix(_PINBALL)))
    return get_scorer(metric)


def needs_probabilities(metric: str) -> bool:
    return bool(_OF_PROBABILITIES.search(metric))


def needs_decision_values(metric: str) -> bool:
    return bool(_OF_RANKS.search(metric))


def judges_labels(metric: str | None) -> bool:
    """Whether the user has chosen a score that says what each wrong label costs."""
    if metric is None or metric == "balanced_accuracy":
        return False
    return not (needs_probabilities(metric) or needs_decision_values(metric))


def trivial_model(task: Task, y: Array) -> Any:
    """Return the fitted model that gives the mean, or the classes' shares, whatever its input."""
    return (DummyRegressor() if task == "regression" else DummyClassifier()).fit(y, y)


def trivial_score(metric: str, model: Any, y: Array) -> float:
    with warnings.catch_warnings(
        action="ignore"
    ):  # That it never predicts most classes is no news.
        return float(scorer(metric)(model, y, y))


def require_defined(metric: str, task: Task, y: Array, folds: list[Fold]) -> None:
    """Refuse, before any fit, a score that the target or one of the folds leaves undefined."""
    try:
        overall = trivial_score(metric, trivial_model(task, y), y)
    except ValueError as error:
        if task == "regression":
            raise undefined(metric, error) from None
        names = get_scorer_names()
        other = next((n for n in (f"{metric}_macro", f"{metric}_ovr") if n in names), "f1_macro")
        raise InputError(
            f"--scoring {metric} is not defined for one target of {len(set(y.tolist()))} classes. "
            f"Use --scoring {other}."
        ) from None
    for fold in () if task == "regression" or math.isnan(overall) else folds:
        with suppress(ValueError):
            if not math.isnan(
                trivial_score(metric, trivial_model(task, y[fold.train]), y[fold.test])
            ):
                continue
        raise InputError(
            f"--scoring {metric} needs every class in every fold, and a class has too few rows or "
            "groups for that. Lower --cv, or use such as --scoring balanced_accuracy."
        )


def undefined(metric: str, error: ValueError) -> InputError:
    reason = str(error).rstrip(".")
    return InputError(f"--scoring {metric} is undefined here: {reason}. Choose another score.")


def positive_last(labels: Array, metric: str) -> list[str]:
    """Return two classes with the positive one last: the larger number, a yes, or the rarer."""
    sizes = Counter(labels.tolist())
    numeric = all(to_number(label, ".") is not None for label in sizes)

    def rank(label: str) -> tuple[object, ...]:
        if numeric:
            return to_number(label, "."), label
        return label.lower() in _AFFIRMATIVE, -sizes[label], label

    order = sorted(sizes, key=rank)
    if _OF_ONE_CLASS.fullmatch(metric):
        terminal.note(f"For {metric}, the positive class is {quote(order[1])}.")
    return order

"""What a model says about some rows, kept so that any of them can be scored without it."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from kernreg._base.samples import Array
from kernreg._cli import metrics
from kernreg._cli.tally import Tally
from kernreg._tables import Task


@dataclass(frozen=True, eq=False, repr=False)
class Answers(BaseEstimator):  # type: ignore[misc]
    """To scikit-learn's scorers, this is a fitted model that ignores its X."""

    predicted: Array
    values: Array | None  # Decision values or probabilities, if the score needs them.
    classes_: Array | None

    @classmethod
    def of(cls, model: Any, X: Any, metric: str | None, task: Task) -> "Answers":
        values = None
        if metrics.needs_probabilities(metric or ""):
            values = model.predict_proba(X)
        elif metrics.needs_decision_values(metric or ""):
            values = model.decision_function(X)
        classes = np.array([-1, 1]) if task == "outliers" else getattr(model, "classes_", None)
        return cls(model.predict(X), values, classes)

    def part(self, places: Array) -> "Answers":
        values = None if self.values is None else self.values[places]
        return replace(self, predicted=self.predicted[places], values=values)

    def with_positive(self, label: str) -> "Answers":
        """Return the same for two classes as 0 and 1, where `label` is 1."""
        values = self.values
        if values is not None and np.asarray(self.classes_)[0] == label:
            values = -values if values.ndim == 1 else values[:, ::-1]
        return Answers((self.predicted == label).astype(int), values, np.arange(2))

    def score(self, metric: str, truth: Array) -> float:
        """Raises ValueError where the score is undefined."""
        if metric in ("accuracy", "balanced_accuracy", "r2"):  # Scorers take ten times as long.
            task: Task = "regression" if metric == "r2" else "classification"
            return Tally.of(task, truth, self.predicted).scores()[metric]
        return float(metrics.scorer(metric)(self, truth, truth))

    def score_or_nan(self, metric: str, truth: Array) -> float:
        try:
            return self.score(metric, truth) if len(truth) else math.nan
        except ValueError:
            return math.nan

    def predict(self, X: object) -> Array:
        return self.predicted

    def decision_function(self, X: object) -> Array | None:
        return self.values

    predict_proba = decision_function

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.estimator_type = "regressor" if self.classes_ is None else "classifier"
        return tags

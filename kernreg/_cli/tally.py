"""Scores that add up over folds and batches."""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from kernreg._base.samples import Array
from kernreg._tables import Task
from kernreg._tables.cells import to_number

_SCORE_NAMES = {
    "balanced_accuracy": "balanced accuracy",
    "r2": "R^2",
    "rmse": "RMSE",
    "mae": "MAE",
    "outlier_share": "share of outliers",
}


def score_name(metric: str) -> str:
    return _SCORE_NAMES.get(metric, metric)


def score_text(score: float, digits: int = 4) -> str:
    """An error of thousands is written in full."""
    if math.isnan(score):
        return "-"
    return f"{score:.0f}" if 1e3 <= abs(score) < 1e12 else f"{score:.{digits}g}"


def describe_scores(scores: Mapping[str, float]) -> str:
    return ", ".join(f"{score_name(name)} {score_text(x)}" for name, x in scores.items())


@dataclass(frozen=True)
class ClassResult:
    label: str
    rows: int
    precision: float  # NaN if the class was never predicted.
    recall: float


class Tally:
    """Compares predictions with the truth, a batch at a time, without keeping the rows."""

    def __init__(self, task: Task) -> None:
        self.rows = 0
        self.pairs: Counter[tuple[str, str]] = Counter()  # The true class, then the predicted.
        self._task = task
        self._outliers = 0
        self._mean = self._variation = self._squared_error = self._absolute_error = 0.0

    @classmethod
    def of(cls, task: Task, truth: Array | None, predicted: Array) -> "Tally":
        tally = cls(task)
        tally.add(truth, predicted)
        return tally

    def add(self, truth: Array | None, predicted: Array) -> None:
        """Count a batch. Outliers need no truth; other batches without it are passed over."""
        if self._task == "outliers":
            self._outliers += int(np.sum(predicted < 0))
        elif truth is None or not len(truth):
            return
        elif self._task == "classification":
            self.pairs.update(zip(truth.tolist(), predicted.tolist(), strict=True))
        else:
            # Chan's update keeps the variance exact when the mean is large.
            share, step = len(truth) / (self.rows + len(truth)), truth.mean() - self._mean
            self._variation += len(truth) * truth.var() + self.rows * share * step**2
            self._mean += share * step
            self._squared_error += float(np.sum((truth - predicted) ** 2))
            self._absolute_error += float(np.sum(abs(truth - predicted)))
        self.rows += len(predicted)

    def scores(self) -> dict[str, float]:
        if self._task == "outliers":
            return {"outlier_share": self._outliers / self.rows}
        if self._task == "regression":
            unexplained = self._squared_error / self._variation if self._variation else math.nan
            return {
                "r2": 1 - unexplained,
                "rmse": math.sqrt(self._squared_error / self.rows),
                "mae": self._absolute_error / self.rows,
            }
        present = [each for each in self.classes() if each.rows]
        return {
            "accuracy": sum(self.pairs[each.label, each.label] for each in present) / self.rows,
            "balanced_accuracy": sum(each.recall for each in present) / len(present),
        }

    def classes(self) -> list[ClassResult]:
        """Return the result of every class that is true or predicted; [] for other tasks."""
        true, predicted = Counter[str](), Counter[str]()
        for (label, guess), rows in self.pairs.items():
            true[label] += rows
            predicted[guess] += rows

        def share(label: str, of: Counter[str]) -> float:
            return self.pairs[label, label] / of[label] if of[label] else math.nan

        return [
            ClassResult(label, true[label], share(label, predicted), share(label, true))
            for label in sorted(true | predicted, key=_in_order)
        ]

    def confusion(self) -> list[list[int]]:
        """Return a row for each true class and a column for each predicted, as in `classes`."""
        labels = [each.label for each in self.classes()]
        return [[self.pairs[label, guess] for guess in labels] for label in labels]


def _in_order(label: str) -> tuple[Any, ...]:
    """Class 10 comes after class 9."""
    number = to_number(str(label), ".")
    return (number is None, number or 0, label)

"""Folds, and scores that add up over batches."""

import math
import warnings
from collections import Counter
from typing import Any

import numpy as np
from sklearn.model_selection import KFold, StratifiedKFold

from kernreg._base.errors import InputError
from kernreg._base.samples import Array
from kernreg._cli import terminal
from kernreg._tables import Task
from kernreg._tables.wording import count, listing, quote

SCORE_NAMES = {
    "accuracy": "accuracy",
    "balanced_accuracy": "balanced accuracy",
    "r2": "R^2",
    "rmse": "RMSE",
    "outlier_share": "share of outliers",
}


def make_folds(rows: int, labels: Array | None, folds: int, seed: int) -> list[tuple[Array, Array]]:
    """Return shuffled folds, since files are often sorted. Each has its share of every label."""
    seed %= 2**32
    if labels is None:
        if rows < 2 * folds:
            raise InputError(
                f"{folds} folds need {2 * folds} rows, and there are {rows}. Lower --cv."
            )
        return list(KFold(folds, shuffle=True, random_state=seed).split(np.empty(rows)))
    sizes = Counter(labels.tolist())
    (_, most), (second, next_most) = sizes.most_common(2)
    if next_most < 2:
        raise InputError(
            f"Cross-validation needs two classes of several rows, and {quote(second)} has one. "
            "Check --target and --task, or add rows."
        )
    if most < folds:
        raise InputError(
            f"The largest class has {most} rows, too few for {folds} folds. Lower --cv."
        )
    if rare := [label for label, size in sizes.items() if size < folds]:
        terminal.note(f"With fewer than {count(folds, 'row')}, some folds lack {listing(rare)}.")
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # As just noted.
        return list(StratifiedKFold(folds, shuffle=True, random_state=seed).split(labels, labels))


class Tally:
    """Compares predictions with the truth, a batch at a time, in constant memory."""

    def __init__(self, task: Task) -> None:
        self.rows = 0
        self._task = task
        self._sizes: Counter[Any] = Counter()
        self._hits: Counter[Any] = Counter()
        self._mean = self._variation = self._squared_error = 0.0

    def add(self, truth: Array | None, predicted: Array) -> None:
        """Count a batch. Outliers need no truth; other batches without it are passed over."""
        if self._task == "outliers":
            self._sizes.update(predicted.tolist())
        elif truth is None or not len(truth):
            return
        elif self._task == "classification":
            self._sizes.update(truth.tolist())
            self._hits.update(truth[truth == predicted].tolist())
        else:
            # Chan's update keeps the variance exact when the mean is large.
            share, step = len(truth) / (self.rows + len(truth)), truth.mean() - self._mean
            self._variation += len(truth) * truth.var() + self.rows * share * step**2
            self._mean += share * step
            self._squared_error += float(np.sum((truth - predicted) ** 2))
        self.rows += len(predicted)

    def scores(self) -> dict[str, float]:
        if self._task == "outliers":
            return {"outlier_share": self._sizes[-1] / self.rows}
        if self._task == "regression":
            unexplained = self._squared_error / self._variation if self._variation else math.nan
            return {"r2": 1 - unexplained, "rmse": math.sqrt(self._squared_error / self.rows)}
        recalls = [self._hits[label] / size for label, size in self._sizes.items()]
        return {
            "accuracy": self._hits.total() / self.rows,
            "balanced_accuracy": sum(recalls) / len(recalls),
        }

    def __str__(self) -> str:
        return ", ".join(f"{SCORE_NAMES[name]} {x:.4g}" for name, x in self.scores().items())

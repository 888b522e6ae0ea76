"""Cross-validation: what a model, and the trivial one, make of rows that they have not seen."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sklearn.metrics import get_scorer

from kernreg._base.errors import InputError, KernregError
from kernreg._base.samples import Array
from kernreg._cli import metrics, terminal
from kernreg._cli.folds import Folds, make_folds
from kernreg._cli.job import Job
from kernreg._cli.tally import Tally
from kernreg._tables.wording import quote


@dataclass(frozen=True)
class Plan:
    """The folds, target and score that every setting is judged by."""

    folds: Folds
    metric: str | None  # None for outliers without labels.
    y: Array | None
    labels: dict[int, str] = field(default_factory=dict)  # Where y holds numbers for classes.

    @property
    def arguments(self) -> dict[str, Any]:
        """Probabilities take five more fits, so folds have them only if the score needs them."""
        return {"probability": True} if metrics.needs_probabilities(self.metric or "") else {}

    def spelt(self, y: Array) -> Array:
        return np.array([self.labels[code] for code in y.tolist()]) if self.labels else y


@dataclass(frozen=True)
class HeldOut:
    folds: int
    grouped: bool
    tally: Tally
    scores: dict[str, float]
    baseline: dict[str, float]  # The trivial model's scores.
    averaged: str | None  # The score that is a mean over folds; the others are of all rows at once.
    truth: Array | None
    predicted: Array


def make_plan(job: Job, cv: int, scoring: str | None, *, must_score: bool = False) -> Plan:
    """Outliers are scored against labels only if `scoring` or `must_score` asks for that."""
    groups, seed, y = job.training.groups, job.request.model.seed, job.training.y
    if job.task == "outliers" and not (scoring or must_score):
        return Plan(make_folds(job.rows, None, groups, cv, seed), None, None)
    metric = metrics.choose_metric(job, scoring)
    y = _normal_or_not(job) if y is None else y
    classes, labels = None if job.task == "regression" else y, {}
    folds = make_folds(job.rows, classes, groups, cv, seed)
    if job.task == "outliers":
        y, labels = np.where(y == "normal", 1, -1), {1: "normal", -1: "unusual"}
    elif scoring and len(job.training.step.schema.labels) == 2:
        # scikit-learn's scorers take 1 for the positive class, and have no rule for words.
        labels = dict(enumerate(metrics.positive_last(y, metric)))
        y = (y == labels[1]).astype(int)
    if scoring:
        metrics.require_defined(metric, job.task, y, folds)
    return Plan(folds, metric, y, labels)


def cross_validate(job: Job, plan: Plan, **settings: Any) -> HeldOut:
    rows, y = getattr(job.training.X, "iloc", job.training.X), plan.y
    kind = "classification" if plan.labels else job.task
    tally, trivial_tally = Tally(kind), Tally(kind)
    predictions, by_fold = [], []
    what = f"Scoring on {len(plan.folds)} folds."
    with terminal.warnings_summarised(), terminal.working(what, len(plan.folds)) as advance:
        for kept, held in plan.folds:
            model = job.pipeline(**settings, **plan.arguments)
            model.fit(rows[kept], None if y is None else y[kept])
            predictions.append(plan.spelt(model.predict(rows[held])))
            truth = None if y is None else plan.spelt(y[held])
            tally.add(truth, predictions[-1])
            if y is not None and plan.metric is not None:
                trivial = metrics.trivial_model(kind, y[kept])
                trivial_tally.add(truth, plan.spelt(trivial.predict(held)))
                if plan.metric not in tally.scores():
                    score = _score(plan.metric, model, rows[held], y[held])
                    by_fold.append((score, metrics.trivial_score(plan.metric, trivial, y[held])))
            advance()
    scores, baseline = tally.scores(), {} if y is None else trivial_tally.scores()
    averaged = plan.metric if by_fold else None
    if averaged is not None:
        ours, theirs = np.mean(by_fold, axis=0).tolist()
        scores, baseline = {averaged: ours} | scores, {averaged: theirs} | baseline
    order = np.concatenate([held for _, held in plan.folds])
    grouped, truth = job.training.groups is not None, None if y is None else plan.spelt(y[order])
    predicted = np.concatenate(predictions)
    return HeldOut(len(plan.folds), grouped, tally, scores, baseline, averaged, truth, predicted)


def _score(metric: str, model: Any, X: Any, y: Array) -> float:
    try:
        return float(get_scorer(metric)(model, X, y))
    except KernregError:
        raise
    except ValueError as error:  # Such as the logarithm of a negative prediction.
        raise metrics.undefined(metric, error) from None


def _normal_or_not(job: Job) -> Array:
    """Without known outliers, no setting is better than another."""
    labels = Counter(job.outlier_labels)
    if len(labels) < 2 or "" in labels:
        raise InputError(
            "To tune or score for outliers, --target must label every row, and mark some as "
            "unusual. Without labels, use `kernreg fit --task outliers` and choose --nu."
        )
    ((normal, _),) = labels.most_common(1)
    terminal.note(
        f"For scoring, the commonest label, {quote(normal)}, marks the normal rows. "
        "They are the positive class."
    )
    return np.where(np.array(job.outlier_labels) == normal, "normal", "unusual")

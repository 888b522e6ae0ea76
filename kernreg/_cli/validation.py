"""What a model, and the trivial one, make of rows that they have not seen."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from kernreg._base.samples import Array
from kernreg._cli import metrics, terminal
from kernreg._cli.answers import Answers
from kernreg._cli.importance import Importance, column_parts, losses
from kernreg._cli.intervals import ACROSS_FOLDS, Interval, for_all_rows, intervals
from kernreg._cli.job import Job
from kernreg._cli.plan import Plan
from kernreg._cli.tally import Tally
from kernreg._cli.thresholds import move_boundary, outlier_threshold
from kernreg._held_out.engine import hold_out
from kernreg._held_out.job import FittedFold
from kernreg._held_out.splits import Split
from kernreg._tables import Task


class Choice(NamedTuple):
    """A kernel's job, and the arguments to train it with."""

    job: Job
    settings: dict[str, Any]


class Part(NamedTuple):
    """Rows that one model has not seen."""

    answers: Answers
    truth: Array | None
    trained_on: Array | None  # The targets of the rows that it has seen.


@dataclass(frozen=True, eq=False)
class HeldOut:
    tally: Tally
    scores: dict[str, float]
    intervals: dict[str, Interval]
    baseline: dict[str, float]  # The trivial model's scores.
    averaged: str | None  # A score that is a mean over folds; the others are of all rows at once.
    truth: Array | None
    predicted: Array
    importances: Sequence[Importance] = ()


def cross_validate(plan: Plan, choices: Sequence[Choice], with_importances: bool) -> HeldOut:
    """Train each fold's choice as the final model is trained, and score it on that fold."""
    job, y, folds = choices[0].job, plan.y, plan.folds
    schema, seed = job.training.step.schema, job.request.model.seed
    names = list(column_parts(schema)) if with_importances and plan.metric else []
    found: dict[int, tuple[Answers, Array | None]] = {}

    def run(choice: Choice, numbers: list[int], advance: Any) -> None:
        cuts = [outlier_threshold(choice.job, folds[n].train, choice.settings) for n in numbers]

        def ask(fold: FittedFold) -> tuple[Answers, Array | None]:
            model, X, truth = fold.held_out()
            move_boundary(model, cuts[fold.number])
            lost = losses(model, X, truth, schema, str(plan.metric), seed) if names else None
            return Answers.of(model, X, plan.metric, job.task), lost

        pipeline = choice.job.pipeline(**choice.settings, **plan.arguments)
        splits = [Split.of(folds[n].train, folds[n].test, job.rows) for n in numbers]
        how = {"fit_params": job.fit_params(pipeline), "progress": advance}
        done = hold_out(pipeline, job.training.X, y, splits, ask, needs="models", **how)
        done.warn()
        found.update(zip(numbers, (outcome.answer for outcome in done.outcomes[0]), strict=True))

    keys = [(id(choice.job), repr(choice.settings)) for choice in choices]
    with terminal.warnings_summarised(), terminal.working("Scoring.", len(folds)) as advance:
        for key in dict.fromkeys(keys):
            run(choices[keys.index(key)], [n for n, own in enumerate(keys) if own == key], advance)
    parts = [
        Part(found[n][0], *((None, None) if y is None else (y[fold.test], y[fold.train])))
        for n, fold in enumerate(folds)
    ]
    inflation = 1.0 if plan.keeps_part_back else ACROSS_FOLDS
    held = judge(parts, plan.metric, plan.kind, plan.labels, _units(plan), inflation)
    lost = np.array([found[n][1] for n in range(len(folds))]).T if names else ()
    trained = float(np.mean([len(fold.train) for fold in folds])) / job.rows
    widened = {name: for_all_rows(name, each, trained) for name, each in held.intervals.items()}
    return replace(held, intervals=widened, importances=list(map(Importance, names, lost)))


def _units(plan: Plan) -> Array:
    """For each held-out row, a number that it shares with the rows that it depends on."""
    links, tests = plan.dealer.links, [fold.test for fold in plan.folds]
    if links.times is not None:
        return np.repeat(np.arange(len(tests)), list(map(len, tests)))
    rows = np.concatenate(tests)
    return rows if links.groups is None else links.groups[rows]


def judge(
    parts: Sequence[Part],
    metric: str | None,
    kind: Task,
    labels: dict[int, str],
    units: Array,
    inflation: float = 1.0,
) -> HeldOut:
    """Score the parts together. `labels` names the classes, if the parts hold numbers for them."""

    def joined(arrays: Any) -> Array:
        whole = np.concatenate(list(arrays))
        return np.array([labels[code] for code in whole.tolist()]) if labels else whole

    predicted = joined(part.answers.predicted for part in parts)
    truth = None if parts[0].truth is None else joined(part.truth for part in parts)
    tally = Tally.of(kind, truth, predicted)
    averaged = None if metric in tally.scores() else metric
    edges = np.cumsum([len(part.answers.predicted) for part in parts])[:-1]

    def scores_of(mask: Array) -> dict[str, float]:
        scores = Tally.of(kind, None if truth is None else truth[mask], predicted[mask]).scores()
        if averaged is None:
            return scores
        each = [
            part.answers.part(own).score_or_nan(averaged, np.asarray(part.truth)[own])
            for part, own in zip(parts, np.split(mask, edges), strict=True)
        ]
        return {averaged: float(np.nanmean(each))} | scores

    baseline: dict[str, float] = {}
    if truth is not None:
        pairs: Any = [
            (metrics.trivial_model(kind, np.asarray(p.trained_on)), p.truth) for p in parts
        ]
        baseline = Tally.of(kind, truth, joined(model.predict(y) for model, y in pairs)).scores()
        if averaged is not None:
            _require_defined(averaged, parts)
            theirs = np.mean([metrics.trivial_score(averaged, *pair) for pair in pairs])
            baseline = {averaged: float(theirs)} | baseline
    with warnings.catch_warnings(action="ignore"):  # Of rows that are left out only for this.
        scores = scores_of(np.ones(len(predicted), bool))
        found = intervals(scores_of, units, truth if kind == "classification" else None, inflation)
    return HeldOut(
        tally, scores, found, baseline, averaged if len(parts) > 1 else None, truth, predicted
    )


def _require_defined(metric: str, parts: Sequence[Part]) -> None:
    for part in parts:
        try:
            part.answers.score(metric, np.asarray(part.truth))
        except ValueError as error:  # Such as the logarithm of a negative prediction.
            raise metrics.undefined(metric, error) from None

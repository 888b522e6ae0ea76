"""`--test FILE`: the final model's score on a file that had no part in making it."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import clone

from kernreg._base.errors import InputError
from kernreg._base.samples import Array
from kernreg._cli import metrics, terminal
from kernreg._cli.answers import Answers
from kernreg._cli.job import Job
from kernreg._cli.unusual import Unusual, has_inputs
from kernreg._cli.validation import HeldOut, Part, judge
from kernreg._tables import Batch, ReadOptions, read_batches
from kernreg._tables.wording import count, quote


@dataclass(frozen=True, eq=False)
class KeptApart:
    source: str
    X: Any
    y: Array | None  # None for outliers.
    units: Array  # Equal for the rows of one group.
    scoring: str | None


def read_test(source: str, job: Job, scoring: str | None) -> KeptApart:
    """Read it before any training, so that a fault in it costs no time."""
    metrics.choose_metric(job, scoring)
    step = clone(job.training.step).fit(job.training.X)
    options, column = ReadOptions(**asdict(job.request.file)), job.links.group_column
    notes: list[str] = []

    def read(*keep: str) -> list[Batch]:
        with terminal.waiting():
            return list(read_batches(source, step, options, notes=notes, keep=keep))

    try:
        batches = read(column) if column else read()
    except InputError:  # It need not name its groups.
        batches = read()
    unusual = Unusual(step)
    for batch in batches:
        unusual.add(batch)
    terminal.note(*(f"In --test: {note}" for note in (*notes, *unusual.notes())))
    is_labelled = job.task != "outliers"
    known = np.concatenate([batch.labelled | (not is_labelled) for batch in batches])
    usable = known & np.concatenate([has_inputs(batch, step) for batch in batches])
    if not usable.any():
        target = quote(step.schema.target or "label")
        raise InputError(
            f"{source} (--test) has no row with inputs and a value of {target} to score against. "
            "For predictions alone, use `kernreg predict`."
        )
    if not known.all():
        terminal.note(f"In --test: Left out {count(int((~known).sum()), 'row')} with no target.")
    blocks = [batch.X for batch in batches]
    X = sparse.vstack(blocks, "csr") if step.schema.is_libsvm else pd.concat(blocks)
    y = np.concatenate([np.asarray(batch.y) for batch in batches])[usable] if is_labelled else None
    cells = [cell for batch in batches for kept in batch.kept.values() for cell in kept]
    units = _units(job, np.array(cells, dtype=object)) if cells else np.arange(len(usable))
    return KeptApart(source, X[usable], y, units[usable], scoring)


def _units(job: Job, cells: Array) -> Array:
    """Number the groups, and point out those that training has too."""
    if seen := sum(cell in job.links.group_names for cell in cells):
        terminal.note(
            f"In --test: {seen:,} of {count(len(cells), 'row')} have a "
            f"{quote(job.links.group_column or '')} that training has too, so the score may be "
            "better than that of new groups."
        )
    return np.where(cells == "", -1 - np.arange(len(cells)), pd.factorize(cells)[0])


def score_test(test: KeptApart, job: Job, model: Any) -> HeldOut:
    """An outlier model's test is the share of rows that it flags."""
    y, trained_on, scoring = test.y, job.training.y, test.scoring
    if y is None or trained_on is None:
        answers = Answers.of(model, test.X, None, job.task)
        return judge([Part(answers, None, None)], None, job.task, {}, test.units)
    metric = metrics.choose_metric(job, scoring)
    if metrics.needs_probabilities(metric) and not hasattr(model, "predict_proba"):
        terminal.note(f"Without --probabilities, --test has no {metric}.")
        metric = "accuracy"
    answers, labels = Answers.of(model, test.X, metric, job.task), {}
    if scoring and job.task == "classification" and len(np.union1d(y, trained_on)) == 2:
        labels = dict(enumerate(metrics.positive_last(trained_on, metric)))
        answers = answers.with_positive(labels[1])
        y, trained_on = ((each == labels[1]).astype(int) for each in (y, trained_on))
    if scoring and np.isnan(answers.score_or_nan(metric, y)):
        terminal.note(f"The classes or values in --test leave {metric} undefined.")
        metric = metrics.choose_metric(job, None)
    return judge([Part(answers, y, trained_on)], metric, job.task, labels, test.units)

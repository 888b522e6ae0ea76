"""Which rows choose a setting, which rows score it, and by what score."""

from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from kernreg._base.errors import InputError
from kernreg._base.samples import Array
from kernreg._cli import metrics, terminal
from kernreg._cli.folds import Dealer, Fold
from kernreg._cli.job import Job
from kernreg._tables import Task
from kernreg._tables.wording import count, quote

# One part is enough with this many groups or rows, and so many outside the commonest class.
_LARGE_PART, _LARGE_CLASS = 2000, 100


@dataclass(frozen=True, eq=False)
class Plan:
    dealer: Dealer
    folds: list[Fold]  # These give the held-out results.
    metric: str | None  # None for outliers without labels.
    y: Array | None
    kind: Task  # Outliers with labels are scored as classes.
    labels: dict[int, str] = field(default_factory=dict)  # Where y holds numbers for classes.
    choosing: list[Fold] = field(default_factory=list)  # They choose the final model's setting.
    inner: list[list[Fold]] = field(default_factory=list)  # They choose that of each of `folds`.

    @property
    def arguments(self) -> dict[str, Any]:
        """Probabilities take five more fits, so folds have them only if the score needs them."""
        return {"probability": True} if metrics.needs_probabilities(self.metric or "") else {}

    @property
    def keeps_part_back(self) -> bool:
        return len(self.folds) == 1

    def describe(self) -> str:
        """Return in one line how rows are held out, and why."""
        links, folds = self.dealer.links, self.folds
        how = count(len(folds), "nested fold" if self.inner else "fold")
        why = []
        if self.keeps_part_back:
            how, why = f"one part ({count(len(folds[0].test), 'row')})", ["the file is large"]
        if links.groups is not None:
            how, why = f"{how} of whole groups", [*why, links.why_groups]
        if links.times is not None:
            return f"{how}, forward in time, because {' and '.join([*why, links.why_times])}"
        why = why or ["no groups, copies or order in time are known"]
        return f"{how}, shuffled, because {' and '.join(why)}"


def make_plan(job: Job, cv: int, scoring: str | None, *, chooses: bool = False) -> Plan:
    """With `chooses`, the rows that score a setting are not those that choose it.

    Outliers are scored against labels only if `scoring` or `chooses` asks for that.
    """
    y, dealer = job.training.y, Dealer(job.rows, None, job.links, job.request.model.seed)
    if job.task == "outliers" and not (scoring or chooses):
        return Plan(dealer, dealer.folds(cv), None, None, job.task)
    metric, labels = metrics.choose_metric(job, scoring), {}
    y = _normal_or_not(job) if y is None else y
    dealer = dealer if job.task == "regression" else replace(dealer, labels=y)
    folds = dealer.folds(cv)
    if job.task == "outliers":
        y, labels = np.where(y == "normal", 1, -1), {1: "normal", -1: "unusual"}
    elif scoring and len(job.training.step.schema.labels) == 2:
        # scikit-learn's scorers take 1 for the positive class, and have no rule for words.
        labels = dict(enumerate(metrics.positive_last(y, metric)))
        y = (y == labels[1]).astype(int)
    if scoring:
        metrics.require_defined(metric, job.task, y, folds)
    plan = Plan(dealer, folds, metric, y, "classification" if labels else job.task, labels)
    if not chooses:
        return plan
    inner = dealer.nested(folds)
    if _is_large(dealer, folds[0].test):
        return replace(plan, folds=folds[:1], choosing=inner[0], inner=inner[:1])
    return replace(plan, choosing=folds, inner=inner)


def _is_large(dealer: Dealer, part: Array) -> bool:
    """Forward in time, one part would be one period, and nested folds cost no more."""
    groups, labels = dealer.links.groups, dealer.labels
    size = len(part if groups is None else np.unique(groups[part]))
    if dealer.links.times is not None or size < _LARGE_PART:
        return False
    if labels is None:
        return True
    sizes = np.unique(labels[part], return_counts=True)[1]
    return bool(len(sizes) > 1 and np.sort(sizes)[:-1].sum() >= _LARGE_CLASS)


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

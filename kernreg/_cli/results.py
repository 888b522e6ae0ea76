"""Held-out results as values and as tables, the same for the terminal, JSON and the report."""

import math
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from rich.cells import cell_len

from kernreg._cli import terminal
from kernreg._cli.intervals import CONFIDENCE
from kernreg._cli.job import Job
from kernreg._cli.plan import Plan
from kernreg._cli.tally import Tally, score_name, score_text
from kernreg._cli.validation import HeldOut
from kernreg._tables.wording import count, quote

Rows = list[list[str]]  # The first is the header.

MATRIX_CLASSES = 40  # With more, only the commonest mistakes are shown.
ONLY_TO_CHOOSE = "These scores chose the setting, so the best is too good. Trust the held-out one."
_MISTAKES = 10
_INTERVAL = f"{CONFIDENCE:.0%} interval"


@dataclass(frozen=True, eq=False)
class Results:
    """All that a command has measured on rows that the model has not seen."""

    job: Job
    plan: Plan | None = None
    held: HeldOut | None = None
    test: HeldOut | None = None
    test_source: str = ""

    def facts(self) -> dict[str, str]:
        facts = {}
        if self.plan and self.held:
            facts = {"held out": _headline(self.held, self.plan.metric)}
            facts["held out as"] = self.plan.describe()
        if self.test:
            headline = _headline(self.test, self.plan.metric if self.plan else None)
            facts["test"] = f"{headline}, on {count(self.test.tally.rows, 'row')}"
        return facts

    def values(self) -> dict[str, Any]:
        held, test = None, self.test and {"file": self.test_source} | _values(self.test)
        if self.plan and self.held:
            links = self.plan.dealer.links
            held = {
                "how": self.plan.describe(),
                "folds": len(self.plan.folds),
                "grouped": links.groups is not None,
                "groups": links.group_column,
                "time": links.time_column,
            } | _values(self.held)
        return {"held_out": held, "test": test}

    def titled(self) -> list[tuple[str, HeldOut]]:
        """The results that have true targets to compare with, each with where they come from."""
        both = ("held-out rows", self.held), (Path(self.test_source).name, self.test)
        return [(title, held) for title, held in both if held and held.baseline]

    def show(self) -> None:
        for title, held in self.titled():
            _show(self.job, f"On {title}", held)


def _headline(held: HeldOut, metric: str | None) -> str:
    name = metric if metric in held.scores else next(iter(held.scores))
    score, interval = held.scores[str(name)], _interval_text(held, str(name))
    return f"{score_name(str(name))} {score_text(score)} ({_INTERVAL} {interval})"


def _interval_text(held: HeldOut, name: str) -> str:
    low, high = held.intervals[name]
    return "unknown" if math.isnan(low) else f"{score_text(low, 3)} to {score_text(high, 3)}"


def _values(held: HeldOut) -> dict[str, Any]:
    values = {"rows": held.tally.rows, **held.scores, "intervals": held.intervals}
    return values | {"baseline": held.baseline or None} | class_values(held.tally)


def class_values(tally: Tally) -> dict[str, Any]:
    if not (classes := tally.classes()):
        return {}
    confusion = {"labels": [each.label for each in classes], "matrix": tally.confusion()}
    return {"per_class": list(map(asdict, classes)), "confusion": confusion}


def score_table(held: HeldOut) -> Rows:
    def name(metric: str) -> str:
        return score_name(metric) + (" (mean of folds)" if metric == held.averaged else "")

    rows = (
        [name(m), score_text(x), _interval_text(held, m), score_text(held.baseline[m])]
        for m, x in held.scores.items()
    )
    return [["score", "model", _INTERVAL, "trivial"], *rows]


def explain_scores(job: Job) -> str:
    if job.task != "regression":
        return "The trivial model always gives the commonest class."
    target = quote(job.training.step.schema.target or "label")
    return f"The trivial model always gives the mean. RMSE and MAE are in the units of {target}."


def class_table(tally: Tally) -> Rows:
    def share(value: float) -> str:
        return "-" if value != value else f"{value:.3f}"

    return [
        ["class", "rows", "precision", "recall"],
        *([c.label, f"{c.rows:,}", share(c.precision), share(c.recall)] for c in tally.classes()),
    ]


def confusion_table(tally: Tally, corner: str, room: int) -> Rows:
    """Columns go by number if their labels would take more than `room` characters."""
    labels = heads = [each.label for each in tally.classes()]
    widths = list(map(cell_len, labels))
    if max(widths) > 3 and (sum(widths) > room or max(widths) > room / 2):
        heads = [f"[{number}]" for number in range(1, len(labels) + 1)]
        labels = [f"{head} {label}" for head, label in zip(heads, labels, strict=True)]
    rows = zip(labels, tally.confusion(), strict=True)
    return [[corner, *heads], *([label, *map(str, row)] for label, row in rows)]


def mistake_table(tally: Tally) -> Rows:
    wrong = [[a, b, f"{rows:,}"] for (a, b), rows in tally.pairs.most_common() if a != b]
    return [["true", "predicted", "rows"], *wrong[:_MISTAKES]]


def _show(job: Job, title: str, held: HeldOut) -> None:
    terminal.show()
    terminal.show(title, "bold")
    terminal.show_table(score_table(held))
    terminal.show(explain_scores(job))
    if not (classes := held.tally.classes()):
        return
    terminal.show()
    terminal.show_table(class_table(held.tally))
    terminal.show()
    if len(classes) > MATRIX_CLASSES:
        terminal.show("The commonest mistakes", "bold")
        terminal.show_table(mistake_table(held.tally), left=2)
    else:
        terminal.show("Confusion matrix", "bold")
        terminal.show_wide_table(confusion_table(held.tally, "true \\ predicted", room=48))

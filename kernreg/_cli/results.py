"""Held-out results as values and as tables, the same for the terminal, JSON and the report."""

from dataclasses import asdict
from typing import Any

from rich.cells import cell_len

from kernreg._cli import terminal
from kernreg._cli.job import Job
from kernreg._cli.tally import Tally, score_name, score_text
from kernreg._cli.validation import HeldOut
from kernreg._tables.wording import quote

Rows = list[list[str]]  # The first is the header.

MATRIX_CLASSES = 40  # With more, only the commonest mistakes are shown.
_MISTAKES = 10


def held_out_values(held: HeldOut) -> dict[str, Any]:
    values = {"folds": held.folds, "grouped": held.grouped, **held.scores}
    return values | {"baseline": held.baseline or None} | class_values(held.tally)


def class_values(tally: Tally) -> dict[str, Any]:
    if not (classes := tally.classes()):
        return {}
    confusion = {"labels": [each.label for each in classes], "matrix": tally.confusion()}
    return {"per_class": list(map(asdict, classes)), "confusion": confusion}


def describe_folds(held: HeldOut) -> str:
    return f"{held.folds} folds{' of whole groups' if held.grouped else ''}"


def score_table(held: HeldOut) -> Rows:
    def name(metric: str) -> str:
        return score_name(metric) + (" (mean of folds)" if metric == held.averaged else "")

    return [
        ["score", "model", "trivial"],
        *([name(m), score_text(x), score_text(held.baseline[m])] for m, x in held.scores.items()),
    ]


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


def show_held_out(job: Job, held: HeldOut) -> None:
    if not held.baseline:
        return
    terminal.show()
    terminal.show(f"On held-out rows ({describe_folds(held)})", "bold")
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

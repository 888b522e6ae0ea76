"""The report's sections on held-out rows."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from kernreg._base.samples import Array
from kernreg._cli import results
from kernreg._cli.html_page import Section, picture
from kernreg._cli.job import Job
from kernreg._cli.tally import Tally, score_name
from kernreg._cli.validation import HeldOut
from kernreg._tables.wording import listing

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_AXIS_CHARACTERS = 30
_DRAWN_COLUMNS = 12
_PHONE_CLASSES = 6  # With more, a narrow screen shows only a part of the matrix at a time.


def result_sections(found: results.Results) -> list[Section]:
    sections = []
    for title, held in found.titled():
        remark = "The final model, on a file that had no part in making it."
        if held is found.held:
            remark = "Each row is predicted by a model that it had no part in making."
        sections += _sections(found.job, held, title, remark)
        if found.plan and held.importances:
            sections.append(_importances(held, str(found.plan.metric)))
    return sections


def _sections(job: Job, held: HeldOut, title: str, remark: str) -> list[Section]:
    remarks = [remark, results.explain_scores(job)]
    scores = Section(f"On {title}", table=results.score_table(held), left=1, remarks=remarks)
    if job.task == "regression":
        schema = job.training.step.schema
        name = ((schema.has_header and schema.target) or "value")[:_AXIS_CHARACTERS]
        drawn = picture(_predicted_against_true, held.truth, held.predicted, name)
        caption = f"Predicted against true, on {title}. On the line, they are equal."
        return [replace(scores, picture=drawn, caption=caption)]
    meaning = (
        "Precision is the share of right answers among the rows predicted as a class. "
        "Recall is the share of a class's rows that were found."
    )
    classes = Section("Classes", table=results.class_table(held.tally), left=1, remarks=[meaning])
    sections, size = [scores, classes], len(held.tally.classes())
    if size <= results.MATRIX_CLASSES:
        sections.append(_confusion(held.tally))
    if size > _PHONE_CLASSES and len(mistakes := results.mistake_table(held.tally)) > 1:
        sections.append(Section("The commonest mistakes", table=mistakes, left=2))
    return sections


def _importances(held: HeldOut, metric: str) -> Section:
    known = [(each.name, each.losses[np.isfinite(each.losses)]) for each in held.importances]
    ranked = sorted(((n, x) for n, x in known if len(x)), key=lambda each: -each[1].mean())
    name, shown = score_name(metric), ranked[:_DRAWN_COLUMNS]
    rows = ([n, f"{x.mean():.3g}", f"{np.sum(x > 0)} of {len(x)}"] for n, x in shown)
    remarks = [
        f"The {name} that held-out rows lose when one column is shuffled among them.",
        "Columns that carry the same information can stand in for each other, and each look minor.",
    ]
    if rest := [column for column, _ in ranked[_DRAWN_COLUMNS:]]:
        remarks.append(f"These matter less: {listing(rest, len(rest))}.")
    return Section(
        "Which columns matter",
        table=[["column", "loss", "folds that lose"], *rows],
        left=1,
        remarks=remarks,
        picture=picture(_losses, shown, name),
        caption="A bar is the mean over folds, and a dot is one fold.",
    )


def _losses(ranked: list[tuple[str, Array]], score: str, ax: "Axes") -> None:
    places = -np.arange(len(ranked))
    ax.barh(places, [losses.mean() for _, losses in ranked], color="#56B4E9")
    for place, (_, losses) in zip(places, ranked, strict=True):
        ax.plot(losses, np.full(len(losses), place), "o", color="#222222", markersize=2.5)
    ax.axvline(0, color="#555555", linewidth=1)
    ax.set_yticks(places, [name[:_AXIS_CHARACTERS] for name, _ in ranked], parse_math=False)
    ax.locator_params("x", nbins=5)
    ax.set_xlabel(f"loss of {score}")


def _confusion(tally: Tally) -> Section:
    """A table, unlike a picture, can be read at any width and with labels in any script."""
    shades = [[rows / max(sum(row), 1) for rows in row] for row in tally.confusion()]
    remark = "Rows are true classes, and columns predicted ones. Blue is right; orange is wrong."
    if len(shades) > _PHONE_CLASSES:
        remark += " On a narrow screen, the table scrolls sideways."
    table = results.confusion_table(tally, "true", room=24)
    return Section("Confusion matrix", table=table, left=1, shades=shades, remarks=[remark])


def _predicted_against_true(truth: Array, predicted: Array, name: str, ax: "Axes") -> None:
    ends = [min(truth.min(), predicted.min()), max(truth.max(), predicted.max())]
    ax.plot(ends, ends, color="#555555", linewidth=1)
    opacity = float(np.clip(15 / np.sqrt(len(truth)), 0.05, 0.8))
    ax.plot(truth, predicted, "o", color="#0072B2", markersize=4, markeredgewidth=0, alpha=opacity)
    ax.locator_params(nbins=5)
    # The user's words must not be read as mathematics.
    ax.set_xlabel(f"true {name}", parse_math=False)
    ax.set_ylabel(f"predicted {name}", parse_math=False)

"""The report's sections on held-out rows."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from kernreg._base.samples import Array
from kernreg._cli import results
from kernreg._cli.html_page import Section, picture
from kernreg._cli.job import Job
from kernreg._cli.tally import Tally
from kernreg._cli.validation import HeldOut

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_AXIS_CHARACTERS = 30
_PHONE_CLASSES = 6  # With more, a narrow screen shows only a part of the matrix at a time.


def held_out_sections(job: Job, held: HeldOut) -> list[Section]:
    remarks = [
        f"Each row is predicted by a model that has not seen it ({results.describe_folds(held)}).",
        results.explain_scores(job),
    ]
    scores = Section("Held-out scores", table=results.score_table(held), left=1, remarks=remarks)
    if job.task == "regression":
        schema = job.training.step.schema
        name = ((schema.has_header and schema.target) or "value")[:_AXIS_CHARACTERS]
        drawn = picture(_predicted_against_true, held.truth, held.predicted, name)
        caption = "Predicted against true, on held-out rows. On the line, they are equal."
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

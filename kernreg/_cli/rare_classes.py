"""Keeping a rare class from being ignored, and saying where its label begins."""

from collections import Counter
from typing import Any

import numpy as np
from scipy.special import expit

from kernreg._cli import metrics, terminal
from kernreg._cli.job import Job
from kernreg._svm.wrappers import unwrap
from kernreg._tables.wording import quote

_DOMINANT = 0.8  # With a class this common, accuracy often prefers the trivial model.


def weigh_rare_classes(job: Job, scoring: str | None, has_probabilities: bool) -> Job:
    """Return the job with balanced weights, if one class has most rows and no flag objects."""
    y, can_weigh = job.training.y, getattr(job.estimator, "class_weight", "absent") is None
    if y is None or not can_weigh or metrics.judges_labels(scoring):
        return job
    (common, most), *others = Counter(y.tolist()).most_common()
    if most < _DOMINANT * len(y):
        return job
    change = ""
    if len(others) == 1 and not has_probabilities:
        change = f" A row is labelled {quote(others[0][0])} from a probability of about "
        change += f"{1 - most / len(y):.2g}, not 0.5."
    terminal.note(
        f"{most / len(y):.1%} of the rows are {quote(common)}, so the classes are weighed equally, "
        f"as with --balanced.{change} --scoring accuracy leaves them as they are."
    )
    return job.balanced()


def label_change(pipeline: Any) -> dict[str, Any] | None:
    """Return a class, and its probability on the boundary, for two classes with probabilities."""
    svm = unwrap(pipeline).svm
    if len(getattr(svm, "probA_", ())) != 1 or not svm.probA_[0]:
        return None
    # At a decision value of 0, the first class has the probability 1 / (1 + exp(B)).
    chances = expit(np.array([-1, 1]) * svm.probB_[0])
    return {"class": str(svm.classes_[chances.argmin()]), "probability": float(chances.min())}


def describe_label_change(change: dict[str, Any]) -> str:
    return f"to {quote(change['class'])} where its probability passes {change['probability']:.2g}"

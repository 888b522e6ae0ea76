"""An outlier model's threshold, set on held-out rows so that its share holds for new ones."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from kernreg._base.samples import Array, count
from kernreg._cli import terminal
from kernreg._cli.folds import Dealer
from kernreg._cli.job import Job
from kernreg._held_out.engine import hold_out
from kernreg._held_out.job import FittedFold
from kernreg._held_out.splits import Split
from kernreg._svm.fitted import model_of, set_fitted
from kernreg._svm.outliers import FalseAlarms
from kernreg._svm.wrappers import unwrap

# Models of fewer rows find new rows stranger. Ten folds keep that small where rows are few.
_FEW_ROWS, _FOLDS_OF_FEW, _FOLDS_OF_MANY = 5000, 10, 3


def outlier_share(job: Job, settings: dict[str, Any]) -> float | None:
    """Return the share of new rows that the model should flag; None if it has no such aim."""
    share = settings.get("nu", getattr(job.estimator, "nu", None))
    return share if job.task == "outliers" else None


def ignore_false_alarms() -> None:
    """The estimator warns of its own boundary, which the command goes on to move."""
    warnings.simplefilter("ignore", FalseAlarms)


def outlier_threshold(job: Job, rows: Array, settings: dict[str, Any]) -> float:
    """Return the relative decision value below which the share `nu` of held-out rows lies.

    A one-class SVM's own boundary leaves out `nu` of its training rows, and far more of new ones.
    """
    if (share := outlier_share(job, settings)) is None:
        return 0.0
    dealer = Dealer(job.rows, None, job.links, job.request.model.seed)
    if not (
        folds := dealer.within(rows, _FOLDS_OF_FEW if len(rows) < _FEW_ROWS else _FOLDS_OF_MANY)
    ):
        terminal.note("No rows can be held out, so more new rows may be flagged than --nu says.")
        return 0.0

    def ask(fold: FittedFold) -> Any:
        model, X, _ = fold.held_out()
        return model.decision_function(X) / _unit(unwrap(model).svm)

    splits = [Split.of(fold.train, fold.test, job.rows) for fold in folds]
    done = hold_out(job.pipeline(**settings), job.training.X, None, splits, ask, needs="models")
    return lowest_share(np.concatenate([outcome.answer for outcome in done.outcomes[0]]), share)


def lowest_share(values: Array, share: float) -> float:
    """A further value falls below the k-th lowest of n with probability k / (n + 1)."""
    return float(np.quantile(values, share, method="weibull"))


def move_boundary(pipeline: Any, threshold: float) -> None:
    """Change the fitted intercept, so that the decision value is 0 at an `outlier_threshold`."""
    if not threshold:
        return
    svm = unwrap(pipeline).svm
    model, step = model_of(svm), threshold * _unit(svm)
    trial = model.expansion.vectors[:1]

    def lower_by(amount: float) -> float:
        moved = replace(model.expansion, intercepts=model.expansion.intercepts - amount)
        set_fitted(svm, replace(model, expansion=moved))
        return float(svm.decision_function(trial)[0]) if count(trial) else -amount

    # A decision value may hold a multiple of the intercept, as SVDD's 2 f(x) - k(x, x) does.
    unit = _unit(svm)
    if not (fall := lower_by(0) - lower_by(unit)):
        lower_by(0)
        terminal.note(
            f"The decision value of {type(svm).__name__} does not follow its intercept, so its "
            "boundary stays, and more new rows may be flagged than --nu says."
        )
        return
    lower_by(step * unit / fall)


def _unit(svm: Any) -> float:
    """Decision values grow with the number of rows, and so does the offset."""
    return float(np.abs(getattr(svm, "offset_", [1.0])[0])) or 1.0

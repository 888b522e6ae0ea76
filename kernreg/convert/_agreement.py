"""Checks that a converted model decides as its original does, and refuses it otherwise.

The two hold the same formula, but not the same arithmetic. Where large terms cancel, as for a
column of time stamps, rounding alone can change the predictions.
"""

import copy
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import is_classifier

from kernreg._base.errors import InputError, KernelError
from kernreg._base.samples import EPS, Array, Samples, count, densified
from kernreg.convert._in_sklearn import in_sklearn, with_int32
from kernreg.convert._portable import Portable

# Differences, as shares of the decision values' spread.
TOLERANCE = 1e-5  # A conversion is refused beyond this.
NEGLIGIBLE = 1e-9  # Beyond this, a linear model is exported as its weight vectors.
TRIAL_VECTORS, TRIAL_VALUES = 32, 2**21
MOST_COEFFICIENTS = 2**26  # For weight vectors, they grow as the cube of the number of classes.


def exported(ours: Any) -> Portable:
    """A kernreg model in a form with which LIBSVM's code decides as it does."""
    model, shape = Portable.of(ours), ours.shape_fit_
    trial = Trial(ours, model)
    theirs = in_sklearn(model, shape)
    fits = len(model.intercepts) * len(model.coefficients) <= MOST_COEFFICIENTS
    if model.kernel == "linear" and fits and trial.difference(theirs) > NEGLIGIBLE:
        # LIBSVM adds up c <x, z> over the support vectors x. Far from 0 those terms are huge and
        # cancel; in <w, z> they have cancelled already.
        model = model.with_weight_vectors(ours.coef_)
        theirs = in_sklearn(model, shape)
    trial.require_agreement(theirs, "Store it with kernreg.save, or centre")
    return model


class Trial:
    """What the `original` decides on some of its support vectors, and halfway between them."""

    def __init__(self, original: Any, model: Portable) -> None:
        self.rows = _trial_rows(model, original.n_features_in_)
        self.expected = expected = _decision_values(original, self.rows)
        self.spread = float(np.abs(expected - expected.mean(axis=0)).mean())
        if is_classifier(original):
            self.spread = min(self.spread, 1.0)  # The margin.
        # No arithmetic gets the last digits of a large value. Where all trial rows give one value,
        # as a one-class model's only support vector does, the intercept gives the terms' size.
        constant = np.ptp(expected, axis=0) == 0
        self.rounding = 16 * EPS * (np.abs(expected) + constant * np.abs(model.intercepts))

    def difference(self, converted: Any) -> float:
        """The largest difference beyond rounding, as a share of the values' spread."""
        excess = np.abs(_decision_values(converted, self.rows) - self.expected) - self.rounding
        if (largest := float(excess.max())) <= 0:
            return 0.0
        return largest / self.spread if self.spread > 0 and np.isfinite(largest) else np.inf

    def require_agreement(self, converted: Any, way_out: str = "Centre") -> None:
        if (difference := self.difference(converted)) > TOLERANCE:
            raise InputError(
                "This model cannot be converted: its predictions would change. On its own support "
                f"vectors, decision values move by {difference:.2g} times their spread. The usual "
                f"cause is rounding in large terms that cancel. {way_out} and scale the columns "
                "and fit again."
            )


def _trial_rows(model: Portable, width: int) -> Samples:
    most = int(np.clip(TRIAL_VALUES // len(model.intercepts), 4, TRIAL_VECTORS))
    if model.kernel == "precomputed":
        return np.random.default_rng(0).random((4, width))
    if not (size := count(model.vectors)):
        empty = sparse.csr_matrix((1, width))
        return empty if sparse.issparse(model.vectors) else densified(empty)
    rows = np.arange(0, size, -(-size // most))
    vectors = model.vectors[rows]
    # Most support vectors lie on a margin, so alone they would show too little spread.
    between = vectors / 2 + model.vectors[np.roll(rows, len(rows) // 2)] / 2
    if sparse.issparse(vectors):
        return with_int32(sparse.vstack([vectors, between], format="csr"))
    return np.vstack([vectors, between])


def _decision_values(estimator: Any, rows: Samples) -> Array:
    """Of an estimator of either library, with a column for each class pair."""
    estimator = copy.copy(estimator)
    vars(estimator).pop("feature_names_in_", None)  # The rows have no names.
    if is_classifier(estimator):
        estimator.decision_function_shape = "ovo"
    try:
        values: Array = getattr(estimator, "decision_function", estimator.predict)(rows)
    except KernelError as error:
        raise InputError(
            "This model cannot be converted: it overflows on its own support vectors. Scale the "
            "columns and fit again."
        ) from error
    return values.reshape(rows.shape[0], -1)

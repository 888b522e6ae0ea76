"""Scores from kernel values that a search already has."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.utils.metaestimators import available_if

from kernreg._base.samples import Array, count
from kernreg._gram.views import DenseGram, Gram
from kernreg._mercer.source import Source
from kernreg._svm.dataset import read_samples
from kernreg._svm.estimator import BaseSVM
from kernreg._svm.wrappers import StandIn


@dataclass(eq=False)
class Scored:
    """Rows of a fold that are scored. `known[places, columns]` is training rows x these.

    Without `known`, the values are computed on first use, if they fit in `room` bytes.
    """

    source: Source
    room: float
    places: Array
    known: Gram | None = None
    columns: Array | None = None

    def decide(self, svm: BaseSVM, X: Any, finish: Callable[[Array], Array]) -> Array:
        """X is these very rows, as the steps before the SVM deliver them."""
        source = self.source
        if self.known is None or self.columns is None:
            if 16 * source.size * count(X) > self.room:  # They are computed, and then turned.
                return svm._decide(X, finish)
            samples = read_samples(svm, source.kernel, X, reset=False)
            values = source.kernel._real(samples, source.X)
            self.known, self.columns = DenseGram(values.T), np.arange(len(values))
        support = self.places[np.searchsorted(source.labels, svm.support_)]
        return svm._expansion.decide_from(self.known, support, self.columns, finish)


@dataclass(repr=False, eq=False)
class HeldOut(StandIn):
    """Answers for a fitted SVM on one set of rows. Only scikit-learn's named scorers meet it."""

    rows: Scored

    @property
    def classes_(self) -> Array:
        return self.svm.classes_  # type: ignore[no-any-return]

    def predict(self, X: Any) -> Array:
        return self.rows.decide(self.svm, X, self.svm._predictions)

    @available_if(lambda self: hasattr(self.svm, "decision_function"))  # type: ignore[untyped-decorator]
    def decision_function(self, X: Any) -> Array:
        return self.rows.decide(self.svm, X, self.svm._decisions)

    @available_if(lambda self: hasattr(self.svm, "predict_proba"))  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Array:
        return self.rows.decide(self.svm, X, self.svm._probabilities)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> Any:
        return type(self.svm).score(self, X, y, sample_weight)

    def __sklearn_is_fitted__(self) -> bool:
        return True

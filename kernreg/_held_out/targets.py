"""The way to the SVMs inside wrappers that fit one for each class or each column of y."""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn import clone
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputClassifier, MultiOutputRegressor

from kernreg._base.samples import Array
from kernreg._svm.wrappers import StandIn, Unwrapped, rewrap, unwrap

# Not their subclasses, which may do anything with the fitted parts.
ONE_FOR_EACH_TARGET = (OneVsRestClassifier, MultiOutputClassifier, MultiOutputRegressor)


def innermost(model: Any) -> Unwrapped:
    """As `unwrap`, and through those wrappers too."""
    outer = unwrap(model)
    if type(outer.svm) not in ONE_FOR_EACH_TARGET:
        return outer
    svm, prefix, steps = innermost(outer.svm.estimator)
    return Unwrapped(svm, f"{outer.prefix}estimator__{prefix}", outer.steps + steps)


class TargetStandIn(StandIn):
    @property
    def classes_(self) -> Array:
        """`MultiOutputClassifier.fit` reads them."""
        return np.unique(self.given_[1])


@dataclass(frozen=True, eq=False)
class Wrappers:
    """Fitted wrappers, with the number of a target in the place of each SVM."""

    model: Any

    def around(self, svms: list[Any], unfitted: Any) -> Any:
        """A shallow copy with a fitted SVM for each target."""

        def swap(part: Any) -> Any:
            if isinstance(part, _Place):
                return unfitted if part.target is None else svms[part.target]
            return part  # The constant that stands for a label which never varies.

        return _swapped(self.model, swap)


@dataclass(frozen=True)
class _Place:
    target: int | None  # None for a wrapper's own argument, which is never fitted.


def fit_wrappers(model: Any, X: Any, y: Any, params: dict[str, Any]) -> tuple[Wrappers, list[Any]]:
    """Fit copies of the wrappers alone. Returns them, and the arguments of each SVM's `fit`."""
    given: list[Any] = []

    def take_out(part: Any) -> Any:
        if not isinstance(part, StandIn):
            return part
        if not hasattr(part, "given_"):
            return _Place(None)
        given.append(part.given_)
        return _Place(len(given) - 1)

    fitted = clone(_swapped(model, TargetStandIn)).fit(X, y, **params)
    return Wrappers(_swapped(fitted, take_out)), given


def _swapped(model: Any, swap: Callable[[Any], Any]) -> Any:
    """A shallow copy of the wrappers, fitted or not, with `swap` applied to what is inside."""
    inner = unwrap(model).svm
    if type(inner) not in ONE_FOR_EACH_TARGET:
        return rewrap(model, swap(inner))
    wrapper = copy.copy(inner)
    wrapper.estimator = _swapped(inner.estimator, swap)
    if hasattr(inner, "estimators_"):
        parts = wrapper.estimators_ = [_swapped(part, swap) for part in inner.estimators_]
        # What the wrapper's `fit` copies from its fitted parts.
        for name in ("n_features_in_", "feature_names_in_"):
            if hasattr(parts[0], name):
                setattr(wrapper, name, getattr(parts[0], name))
        if type(inner) is MultiOutputClassifier:
            wrapper.classes_ = [getattr(part, "classes_", None) for part in parts]
    return rewrap(model, wrapper)

"""The way to an SVM inside pipelines, target transformers and fitted searches."""

import copy
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

from sklearn.base import BaseEstimator, clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags


class Unwrapped(NamedTuple):
    svm: Any  # The innermost estimator, whatever it is.
    prefix: str  # Of its parameters.
    steps: list[Any]  # The transformers and resamplers that X passes on its way there.


def unwrap(model: Any) -> Unwrapped:
    """Of a fitted model, the fitted parts."""
    if hasattr(model, "best_estimator_"):
        return unwrap(model.best_estimator_)
    if isinstance(model, Pipeline):
        *before, (name, inner) = model.steps
    elif isinstance(model, TransformedTargetRegressor):
        before, name, inner = [], "regressor", getattr(model, "regressor_", model.regressor)
    else:
        return Unwrapped(model, "", [])
    svm, prefix, steps = unwrap(inner)
    used = [step for _, step in before if step not in (None, "passthrough")]
    return Unwrapped(svm, f"{name}__{prefix}", used + steps)


def rewrap(model: Any, svm: Any) -> Any:
    """A shallow copy of the wrappers, fitted or not, around another innermost estimator."""
    if isinstance(model, Pipeline):
        model, (*before, (name, inner)) = copy.copy(model), model.steps
        model.steps = [*before, (name, rewrap(inner, svm))]
    elif isinstance(model, TransformedTargetRegressor):
        model = copy.copy(model)
        for name in {"regressor", "regressor_"} & vars(model).keys():
            setattr(model, name, rewrap(getattr(model, name), svm))
    else:
        return svm
    return model


@dataclass(repr=False, eq=False)
class StandIn(BaseEstimator):  # type: ignore[misc]
    """Takes an SVM's place in its wrappers, and keeps what they would fit it on."""

    svm: Any

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, groups: Any = None) -> Self:
        self.given_ = X, y, sample_weight, groups
        return self

    def predict(self, X: Any) -> Any:
        """Wrappers insist on this method."""
        raise NotImplementedError

    def get_metadata_routing(self) -> Any:
        return self.svm.get_metadata_routing()

    def __sklearn_tags__(self) -> Any:
        return get_tags(self.svm)


def deliver(model: Any, X: Any, y: Any, **params: Any) -> tuple[Any, tuple[Any, ...]]:
    """Fit copies of the wrappers alone. Returns them, and the SVM's X, y, weights and groups."""
    model = getattr(model, "best_estimator_", model)
    wrappers = clone(rewrap(model, StandIn(unwrap(model).svm))).fit(X, y, **params)
    return wrappers, unwrap(wrappers).svm.given_

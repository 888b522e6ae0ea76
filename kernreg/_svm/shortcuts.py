"""What a caller with many small fits may take for granted of an estimator, and so skip."""

from typing import Any, TypeVar

from sklearn.base import ClassifierMixin, RegressorMixin

from kernreg._base.parameters import by_class

Declared = TypeVar("Declared")

METHODS = {"predict", "decision_function", "score_samples", "score"}
METHODS |= {"_decide", "_decisions", "_predictions", "_own_attributes"}
MIXINS = (ClassifierMixin, RegressorMixin)


def answers_from_values(cls: type[Declared]) -> type[Declared]:
    """Declare that the class's own methods hand X to `_decide`, and read nothing of the model but
    its classes and intercepts."""
    cls._answers_from_values = True  # type: ignore[attr-defined]
    return cls


def row_by_row(formulate: Declared) -> Declared:
    """Declare that a row's variables depend on that row alone, and no total does on the rows."""
    vars(formulate)["row_by_row"] = formulate  # Not True, which `functools.wraps` would pass on.
    return formulate


@by_class
def takes_decision_values(cls: type) -> bool:
    """Whether the methods can be given `DecisionValues` as X. A subclass's own may read X."""
    own = (vars(base) for base in cls.__mro__ if base not in MIXINS)
    return all("_answers_from_values" in names or METHODS.isdisjoint(names) for names in own)


def poses_row_by_row(estimator: Any) -> bool:
    """Whether the dual on some rows is the one on all, without the others' variables."""
    is_balanced = isinstance(getattr(estimator, "class_weight", None), str)
    formulate = type(estimator).formulate
    return getattr(formulate, "row_by_row", None) is formulate and not is_balanced

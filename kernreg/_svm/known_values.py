"""An estimator's methods, applied to decision values that were computed elsewhere."""

from typing import Any

from sklearn.base import ClassifierMixin, RegressorMixin

from kernreg._base.parameters import by_class
from kernreg._svm.classifiers import KernelClassifier
from kernreg._svm.estimator import KernelMachine
from kernreg._svm.outliers import OneClassSVM, OutlierDetector

METHODS = {"predict", "decision_function", "score_samples", "score"}
METHODS |= {"_decide", "_decisions", "_predictions", "_own_attributes"}
# Their methods hand X to `_decide`, and read nothing of the model but its classes and intercepts.
PLAIN = (KernelMachine, KernelClassifier, OutlierDetector, OneClassSVM)
MIXINS = (ClassifierMixin, RegressorMixin)


@by_class
def takes_decision_values(cls: type) -> bool:
    """Whether the methods can be given `DecisionValues` as X. A subclass's own may read X."""
    return all(base in PLAIN + MIXINS or METHODS.isdisjoint(vars(base)) for base in cls.__mro__)


def unfitted_copy(estimator: Any) -> Any:
    """Of an estimator that is not fitted. It shares the arguments, and takes no time."""
    other = object.__new__(type(estimator))
    vars(other).update(vars(estimator))
    return other

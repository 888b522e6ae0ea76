"""What a caller with many small fits may take for granted of an estimator, and so skip."""

from typing import Any

from sklearn.base import ClassifierMixin, RegressorMixin

from kernreg._base.parameters import by_class
from kernreg._svm.classifiers import SVC, KernelClassifier
from kernreg._svm.estimator import KernelMachine
from kernreg._svm.outliers import OneClassSVM, OutlierDetector
from kernreg._svm.regressors import SVR, QuantileSVR

METHODS = {"predict", "decision_function", "score_samples", "score"}
METHODS |= {"_decide", "_decisions", "_predictions", "_own_attributes"}
# Their methods hand X to `_decide`, and read nothing of the model but its classes and intercepts.
PLAIN = (KernelMachine, KernelClassifier, OutlierDetector, OneClassSVM, QuantileSVR)
MIXINS = (ClassifierMixin, RegressorMixin)


@by_class
def takes_decision_values(cls: type) -> bool:
    """Whether the methods can be given `DecisionValues` as X. A subclass's own may read X."""
    return all(base in PLAIN + MIXINS or METHODS.isdisjoint(vars(base)) for base in cls.__mro__)


def poses_row_by_row(estimator: Any) -> bool:
    """Whether a row's variables depend on that row alone, and no total does on the rows.

    The dual on some rows is then the one on all, without the others' variables.
    """
    is_balanced = isinstance(getattr(estimator, "class_weight", None), str)
    return type(estimator) in (SVC, SVR, QuantileSVR) and not is_balanced


def unfitted_copy(estimator: Any) -> Any:
    """Of an estimator that is not fitted. It shares the arguments, and takes no time."""
    other = object.__new__(type(estimator))
    vars(other).update(vars(estimator))
    return other

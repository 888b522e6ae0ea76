"""What a machine sees of the training data."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from kernreg._base.lazy import lazy
from kernreg._base.samples import Array


class TrainingData:
    """The argument of `formulate`: read-only arrays over the rows of positive weight.

    For a `KernelClassifier`, the rows of all class pairs lie end to end.

    Attributes
    ----------
    y : ndarray or None
        The targets: floats for a regressor, -1 and +1 for a `KernelClassifier`, None for an
        outlier detector, and otherwise the array that `fit` was given.
    weights : ndarray
        The sample weights, times any class weights. They are 1 by default.
    groups : ndarray of int, or None
        For each row, the number of its group, if `fit` was given `groups`.
    diagonal : ndarray
        k(x, x) for each row. It is computed only if asked for.

    Examples
    --------
    >>> import kernreg
    >>> class Mean(kernreg.KernelMachine):
    ...     def formulate(self, data):
    ...         share = data.weights / data.sum(data.weights)
    ...         return kernreg.Dual(p=0, lower=share, upper=share)
    >>> Mean(kernel="linear").fit([[1.0], [3.0]]).coef_.tolist()
    [[2.0]]
    """

    y: Array
    weights: Array
    groups: Array | None

    @lazy
    def diagonal(self) -> Array:
        return _read_only(self._diagonal())

    def sum(self, values: ArrayLike) -> Array:
        """Return the sum over the rows; for a `KernelClassifier`, one for each class pair.

        Parameters
        ----------
        values : array-like
            A number for each row.
        """
        values = np.asarray(values, float)
        return values.sum() if self._edges is None else np.add.reduceat(values, self._edges[:-1])

    _diagonal: Callable[[], Array]
    _edges: Array | None


def training_data(
    y: Array | None,
    weights: Array,
    groups: Array | None,
    diagonal: Callable[[], Array],
    edges: Array | None = None,
) -> TrainingData:
    """`edges` lie between class pairs. Users make none, so the class has no constructor."""
    data = TrainingData()
    arrays = {"y": y, "weights": weights, "groups": groups}
    vars(data).update({name: a if a is None else _read_only(a) for name, a in arrays.items()})
    data._diagonal, data._edges = diagonal, edges
    return data


def _read_only(array: Array) -> Array:
    view = array.view()
    view.flags.writeable = False
    return view

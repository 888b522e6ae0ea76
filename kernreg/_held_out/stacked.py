"""One matrix for folds whose kernels differ only in the number that gamma="scale" gives.

For a kernel of the distance, another gamma is the same as other units for the samples. So each fold
gets a copy of all rows in its own units, and the copies lie one below the other. The folds are then
a batch over that one tall data set, as if the kernel learnt nothing.
"""

from typing import Any

import numpy as np

from kernreg._held_out.posed import Given
from kernreg._held_out.splits import Split
from kernreg._kernel_api.internals import Internals
from kernreg._matrices.computed import Matrix
from kernreg._matrices.kinds import matrix_of
from kernreg._qp.batch import Batch

STACKED_NUMBERS = 2**19  # The most entries in all copies of X together.
# A stack computes kernel values as they are needed. Beyond this many operations for one pass over
# each of a fold's problems, that costs more than storing a matrix for the fold.
MOST_WORK = 2**22


def folds_in_a_stack(given: Given, sample: Batch, stores_nothing: bool) -> int:
    """0 if each fold is to have a matrix of its own.

    `sample` has the problems of one fit. `stores_nothing` says that such a matrix would not be
    stored either.
    """
    kernel: Any = given.kernel
    X, svms = given.data.X, [svm for chain in given.chains for _, svm in chain]
    is_scalable = Internals(kernel).gamma_power and kernel.gamma == "scale"
    if not (is_scalable and isinstance(X, np.ndarray) and X.dtype == float):
        return 0
    # A fit that stops early must take the very steps of the estimator's own.
    if not suits_a_stack(sample) or any(svm.max_iter != -1 for svm in svms):
        return 0
    is_little = len(svms) * len(sample.problem_rows) * X.size <= MOST_WORK
    return STACKED_NUMBERS // X.size if is_little or stores_nothing else 0


def suits_a_stack(batch: Batch) -> bool:
    """Other problems take their tolerance from the matrix's range, which must be their own."""
    return batch.balanced


def stacked_matrix(given: Given, splits: list[Split], threads: int) -> Matrix:
    """Among n rows, row i of the k-th split has the number `k * n + i`."""
    kernel, X = Internals(given.kernel), given.data.X
    stack = np.empty((len(splits), *X.shape))
    for split, copy in zip(splits, stack, strict=True):
        weights = given.weights * np.bincount(split.train, minlength=len(X))
        gamma = kernel.learn_gamma("scale", X, weights)  # Rows of weight 0 have no say.
        # Scaling far from the training rows would round their differences away.
        np.subtract(X, X[weights.argmax()], copy)
        copy *= gamma ** (kernel.gamma_power or 0)
    return matrix_of(kernel.replace(gamma=1.0), stack.reshape(-1, X.shape[1]), threads=threads)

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

STACKED_NUMBERS = 2**19
# Rows x variables x columns x candidates. Beyond this, a fold gains more from stored values.
MOST_WORK = 2**22


def folds_in_a_stack(given: Given, candidates: int, starts_near: bool) -> int:
    """0 if each fold is to have a matrix of its own."""
    kernel: Any = given.kernel
    X = given.data.X
    suits = Internals(kernel).gamma_power and kernel.gamma == "scale"
    if not (suits and isinstance(X, np.ndarray) and X.dtype == float):
        return 0
    is_little = candidates * given.variables * X.size <= MOST_WORK
    return STACKED_NUMBERS // X.size if is_little or (starts_near and candidates == 1) else 0


def stacked_matrix(given: Given, splits: list[Split], threads: int) -> Matrix:
    """Among n rows, row i of the k-th split has the number `k * n + i`."""
    kernel, X, gammas = Internals(given.kernel), given.data.X, []
    for split in splits:
        rows = split.train
        rows = rows[given.weights[rows] > 0]
        gammas.append(kernel.learn_gamma("scale", X.take(rows, axis=0), given.weights[rows]))
    # Scaling far from the origin would round the differences away.
    centred = X - np.median(X[given.weights > 0][:: len(X) // 16 + 1], axis=0)
    stack = np.multiply.outer(np.power(gammas, kernel.gamma_power or 0), centred)
    return matrix_of(kernel.replace(gamma=1.0), stack.reshape(-1, X.shape[1]), threads=threads)

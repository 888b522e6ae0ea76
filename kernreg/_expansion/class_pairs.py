"""The pairs of classes i < j, in scikit-learn's order."""

from functools import lru_cache

import numpy as np

from kernreg._base.samples import Array


@lru_cache(4)
def class_pairs(classes: int) -> tuple[Array, ...]:
    """The classes i and j of each pair."""
    return np.triu_indices(classes, 1)


@lru_cache(4)
def pairs_of_classes(k: int) -> Array:
    """For each class, the numbers of its k - 1 pairs."""
    i, j = class_pairs(k)
    pair_of = np.empty((k, k), np.intp)
    pair_of[i, j] = pair_of[j, i] = np.arange(len(i))
    return pair_of[~np.eye(k, dtype=bool)].reshape(k, k - 1)

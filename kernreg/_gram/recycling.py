"""Memory for a search's matrices. Touching fresh pages can cost more than computing the values."""

import weakref
from collections import defaultdict
from contextlib import suppress

import numpy as np

from kernreg._base.samples import Array

SLACK = 2  # Rows, by which the sizes of folds differ. Untouched pages cost nothing.


class Recycler:
    """Holds no more memory than was in use at one time."""

    def __init__(self) -> None:
        self._spare: dict[type, list[Array]] = defaultdict(list)

    def square(self, n: int, most: int, dtype: type) -> Array:
        """An uninitialised n x n matrix, whose memory comes back once nothing refers to it.

        New memory has room for later matrices of `most` rows.
        """
        spare, memory = self._spare[dtype], None
        with suppress(IndexError):
            memory = spare.pop()
        if memory is None or len(memory) < n * n:
            memory = np.empty((most + SLACK) ** 2, dtype)
        # Through a memoryview, so that `lent` and not `memory` is what every view keeps alive.
        lent = np.asarray(memory.data)
        weakref.finalize(lent, spare.append, memory)
        return lent[: n * n].reshape(n, n)

    def release(self) -> None:
        for spare in list(self._spare.values()):
            spare.clear()

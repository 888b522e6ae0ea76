"""A bounded store of whole rows, for matrices whose entries are expensive."""

from typing import Any

import numpy as np

from kernreg._gram.views import Gram, NativeGram
from kernreg._native import core


class CachedGram(NativeGram):
    """Keeps the rows that products used most recently, in `room` bytes."""

    def __init__(self, base: Gram, room: float, dtype: type) -> None:
        self.base, self.size, self.cost, self.threads = base, base.size, base.cost, base.threads
        self.room, self.dtype = room, dtype
        capacity = int(min(self.size, room / (self.size * np.dtype(dtype).itemsize)))
        self._store = core.cached_matrix(base.native(), capacity, dtype is np.float32)

    def __reduce__(self) -> tuple[Any, ...]:
        return CachedGram, (self.base, self.room, self.dtype)

    def native(self) -> core.Matrix:
        return self._store

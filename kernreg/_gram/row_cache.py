"""A bounded store of whole rows, for matrices whose entries are expensive."""

import numpy as np

from kernreg._base.jit import frozen
from kernreg._base.samples import Array, spans
from kernreg._gram.row_loops import combined_rows, gathered
from kernreg._gram.views import Gram


class CachedGram(Gram):
    """Keeps the rows that products used most recently. By symmetry, a row is a column."""

    def __init__(self, base: Gram, room: float, dtype: type) -> None:
        self.base, self.size, self.cost, self.threads = base, base.size, base.cost, base.threads
        row_bytes = self.size * np.dtype(dtype).itemsize
        capacity = int(min(self.size, room // row_bytes))
        self._room: Array = np.empty((capacity, self.size), dtype)  # Untouched pages cost nothing.
        self.store: Array = frozen(self._room)
        self.slot_of = np.full(self.size, -1)
        self.owner = np.full(capacity, -1)
        self.last_used = np.full(capacity, -1)
        self.clock = 0

    def block(self, rows: Array, columns: Array) -> Array:
        slots = self.slot_of[rows]
        known = slots >= 0
        if not known.any():
            return self.base.block(rows, columns)
        out = gathered(self.store, np.where(known, slots, slots.max()), columns, self.threads)
        new = np.flatnonzero(~known)
        if rows is columns:
            mirrored = out.take(new, axis=1)  # Several times as quick as indexing both axes.
            mirrored[new] = self.base.block(rows[new], rows[new])
            out[new] = mirrored.T
        else:
            out[new] = self.base.block(rows[new], columns)
        return out

    def product(self, rows: Array, columns: Array, weights: Array) -> Array:
        self.clock += 1
        slots = self.slot_of[columns]
        self.last_used[slots[slots >= 0]] = self.clock
        if 2 * len(rows) >= self.size:  # Otherwise most of a whole row would go to waste.
            self._admit(columns[slots < 0])
            slots = self.slot_of[columns]
        known = slots >= 0
        total = combined_rows(self.store, None, slots[known], weights[known], rows, self.threads)
        if not known.all():
            total += self.base.product(rows, columns[~known], weights[~known])
        return total

    def _admit(self, rows: Array) -> None:
        if not len(rows):
            return
        idle = np.flatnonzero(self.last_used < self.clock)
        slots = idle[np.argsort(self.last_used[idle], kind="stable")[: len(rows)]]
        rows = rows[: len(slots)]
        evicted = self.owner[slots]
        self.slot_of[evicted[evicted >= 0]] = -1
        for span in spans(len(rows), max(64, 2**23 // self.size)):
            self._room[slots[span]] = self.base.block(rows[span], self.everything)
        self.slot_of[rows], self.owner[slots], self.last_used[slots] = slots, rows, self.clock

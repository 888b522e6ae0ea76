"""A bounded store of whole rows, for matrices whose entries are expensive."""

import numpy as np

from kernreg._base.samples import Array, spans
from kernreg._gram.views import Gram

# Nanoseconds. Below this, computing an entry again is as quick as storing and fetching it.
WORTH_CACHING = 2.5


def with_cache(gram: Gram, megabytes: float) -> Gram:
    """Cache the precision that does most of the work, if its entries are expensive."""
    if gram.cost < WORTH_CACHING:
        return gram
    fast = gram.fast()
    if fast is gram:
        return CachedGram(gram, megabytes, np.float64)
    if fast.cost < WORTH_CACHING:
        return gram
    return _WithFast(gram, CachedGram(fast, megabytes, np.float32))


class _WithFast(Gram):
    def __init__(self, exact: Gram, fast: Gram) -> None:
        self.exact, self._fast = exact, fast
        self.size, self.cost = exact.size, exact.cost

    def block(self, rows: Array, columns: Array) -> Array:
        return self.exact.block(rows, columns)

    def product(self, rows: Array, columns: Array, weights: Array) -> Array:
        return self.exact.product(rows, columns, weights)

    def fast(self) -> Gram:
        return self._fast


class CachedGram(Gram):
    """Keeps the rows that products used most recently. By symmetry, a row is a column."""

    def __init__(self, base: Gram, megabytes: float, dtype: type) -> None:
        self.base, self.size, self.cost = base, base.size, base.cost
        row_bytes = self.size * np.dtype(dtype).itemsize
        capacity = int(min(self.size, megabytes * 2**20 // row_bytes))
        self.store: Array = np.empty((capacity, self.size), dtype)  # Untouched pages cost nothing.
        self.slot_of = np.full(self.size, -1)
        self.owner = np.full(capacity, -1)
        self.last_used = np.full(capacity, -1)
        self.clock = 0

    def block(self, rows: Array, columns: Array) -> Array:
        from kernreg._gram.stored import gather

        slots = self.slot_of[rows]
        known = slots >= 0
        if not known.any():
            return self.base.block(rows, columns)
        out = np.empty((len(rows), len(columns)), self.store.dtype)
        gather(self.store, np.where(known, slots, slots.max()), columns, out)
        new = np.flatnonzero(~known)
        if rows is columns:
            out[new] = out[:, new].T
            out[np.ix_(new, new)] = self.base.block(rows[new], rows[new])
        else:
            out[new] = self.base.block(rows[new], columns)
        return out

    def product(self, rows: Array, columns: Array, weights: Array) -> Array:
        from kernreg._gram.stored import combine_rows

        self.clock += 1
        slots = self.slot_of[columns]
        self.last_used[slots[slots >= 0]] = self.clock
        if 2 * len(rows) >= self.size:  # Otherwise most of a whole row would go to waste.
            self._admit(columns[slots < 0])
            slots = self.slot_of[columns]
        known = slots >= 0
        total = combine_rows(self.store, slots[known], weights[known], rows)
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
            self.store[slots[span]] = self.base.block(rows[span], self.everything)
        self.slot_of[rows], self.owner[slots], self.last_used[slots] = slots, rows, self.clock

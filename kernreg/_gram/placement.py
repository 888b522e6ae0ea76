"""The one decision on where a kernel's values live."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from kernreg._base.samples import Array
from kernreg._gram.recycling import Recycler
from kernreg._gram.row_cache import CachedGram
from kernreg._gram.sharded import ShardedGram, Workers, gains_from_workers
from kernreg._gram.views import DenseGram, Gram

SMALL_ROWS = 512  # Computing all of so small a matrix once beats computing parts again.
WORTH_CACHING = 2.5  # Nanoseconds. Below this, computing an entry is as quick as fetching it.
# Values under about 1e-38 become 0 in a split matrix, which must be far below their own rounding.
LEAST_SPLIT_MAGNITUDE = 1e-15


class Readers(Enum):
    ONE_SOLVER = auto()  # It comes back to some rows, and never asks for most.
    DENSE_SOLVER = auto()  # It forms the whole matrix anyway.
    MANY_PROBLEMS = auto()  # Between them, they read every entry, as far as there is room.


@dataclass(frozen=True, eq=False)
class Layout:
    """The order in which a matrix is stored, and for a search, the memory that it reuses."""

    recycler: Recycler | None
    order: Array  # The row for each place.
    places: Array  # The place of each row. Equal rows share one.

    @classmethod
    def of(cls, recycler: Recycler | None, copies: Array, groups: Array) -> "Layout":
        """With each group's rows side by side, a problem reads only its own stretches."""
        distinct, which, repeats = np.unique(copies, return_inverse=True, return_counts=True)
        order = np.argsort(np.where(repeats > 1, -1, groups[distinct]), kind="stable")
        return cls(recycler, distinct[order], np.argsort(order)[which])


def bytes_to_store(rows: int, checked: bool) -> int:
    """A kernel that needs a Mercer check takes more: its raw values and a repair are stored too."""
    return rows * rows * (32 if checked else 8)


def is_worth_caching(gram: Gram) -> bool:
    return gram.fast().cost >= WORTH_CACHING


def place(
    gram: Gram,
    readers: Readers,
    room: float,
    *,
    own_values: Callable[[], Array] | None = None,
    layout: Layout | None = None,
    workers: Workers | None = None,
) -> Gram:
    """Return the same matrix: stored whole, sharded, cached by row, or still in tiles.

    `room` is in bytes. `own_values` gives the whole matrix of a kernel that is checked, so that
    one evaluation serves the check too. `workers` can compute its products on a cluster.
    """
    shared = readers is Readers.MANY_PROBLEMS
    fits = bytes_to_store(gram.size, own_values is not None) <= room
    whole = (shared and fits) or readers is Readers.DENSE_SOLVER
    if gram.is_stored or not (whole or gram.cost):
        return gram
    if whole or gram.size <= SMALL_ROWS:
        if own_values:
            return DenseGram(own_values().real, threads=gram.threads)
        if layout is None:
            return DenseGram(gram.dense(), threads=gram.threads)
        return _stored(gram.subset(layout.order), gram.size, layout.recycler).subset(layout.places)
    if gram.latency:  # A cache here would bring the workers' share back to the client.
        return gram
    if workers and gains_from_workers(gram):
        return ShardedGram(gram, workers)
    if shared or not is_worth_caching(gram):
        return gram
    fast = gram.fast()
    # The precision that does most of the work gets the cache.
    if fast is gram:
        return CachedGram(gram, room, np.float64)
    return gram.with_fast(CachedGram(fast, room, np.float32))


def _stored(gram: Gram, most_rows: int, recycler: Recycler | None) -> Gram:
    """For a search in both precisions, unless the values are out of float32's range."""
    if recycler and gram.size > SMALL_ROWS and gram.magnitude >= LEAST_SPLIT_MAGNITUDE:
        rounded, rest = (recycler.square(gram.size, most_rows, t) for t in (np.float32, np.int32))
        if gram.write_split(rounded, rest):
            return DenseGram(rounded, np.float32, rest, gram.threads)
        del rounded, rest
    if recycler:
        recycler.release()
    return DenseGram(gram.dense(), threads=gram.threads)

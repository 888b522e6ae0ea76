"""Dealing rows into the folds on which probabilities are calibrated."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from kernreg._base.samples import Array
from kernreg._expansion.class_pairs import class_pairs
from kernreg._qp.batch import Batch

FOLDS = 5
# Groups of this type are periods. Unlike a flag, it stays with the rows through any wrapper.
PERIOD = np.dtype([("period", np.intp)])


def in_time(times: Any) -> Array:
    """The `groups` with which calibration goes forward in time, from a time for each row."""
    return np.unique(times, return_inverse=True)[1].astype(np.intp).view(PERIOD)


@dataclass(frozen=True, eq=False)
class Folds:
    of_row: Array  # The fold that holds each row out; -1 for the earliest rows, which none does.
    forward: bool = False  # If so, a fold trains only on the rows before its own.
    # Whether the user has said which rows belong together. If not, a class that a fold would
    # lack is too small to learn more about, and the values of its rows count as they are.
    is_strict: bool = False

    def __len__(self) -> int:
        return int(self.of_row.max()) + 1

    def training(self, fold: int) -> Array:
        """A mask of the rows."""
        return self.of_row < fold if self.forward else self.of_row != fold

    def lacking(self, labels: Array) -> Array:
        """For each fold and class, whether none of the fold's training rows has it."""
        k, folds = int(labels.max()) + 1, range(len(self))
        return np.array([np.bincount(labels[self.training(f)], minlength=k) == 0 for f in folds])

    def evidence(self, pairs: Batch, labels: Array) -> tuple[Array, Array]:
        """Marks the variables that a sigmoid is fitted to, and the pairs that the folds can test.

        A value counts if its row was held out from a model that had both classes. A pair without
        such values of both classes keeps all its variables, which give the classes' shares.
        """
        lacking, fold = self.lacking(labels), self.of_row[pairs.rows]
        first, second = (pairs.repeat(side) for side in class_pairs(lacking.shape[1]))
        is_fair = (fold >= 0) & ~lacking[fold, first] & ~lacking[fold, second]
        plus, minus = (pairs.reduce(np.logical_or, is_fair & (pairs.signs == s)) for s in (1, -1))
        return is_fair | ~pairs.repeat(plus & minus), plus & minus


def deal(labels: Array, seed: int, groups: Array | None = None, count: int = FOLDS) -> Array:
    """A fold for each row, with every group in one fold, and every class spread evenly."""
    groups = np.arange(len(labels)) if groups is None else np.unique(groups, return_inverse=True)[1]
    sizes, class_sizes = np.bincount(groups), np.bincount(labels)
    # A group counts for its rarest class. Within a class, the largest groups are dealt first.
    rarest = np.full(len(sizes), len(labels) * len(class_sizes))
    np.minimum.at(rarest, groups, (class_sizes[labels] - 1) * len(class_sizes) + labels)
    shuffled = np.random.default_rng(seed).permutation(len(sizes))
    order = shuffled[np.lexsort((-sizes[shuffled], rarest[shuffled] % len(class_sizes)))]
    folds = np.empty(len(sizes), np.intp)
    folds[order] = np.arange(len(sizes)) % count
    return folds[groups]


def deal_forward(periods: Array, count: int = FOLDS) -> Array:
    """Stretches of about as many rows each, which split no period. The first is numbered -1."""
    _, places, sizes = np.unique(periods, return_inverse=True, return_counts=True)
    middles = sizes.cumsum() - sizes / 2
    stretches = (middles * (count + 1) / len(periods)).astype(np.intp)
    return np.unique(stretches, return_inverse=True)[1][places] - 1

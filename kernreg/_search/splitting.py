"""A splitter's folds. Two common ones are not asked each time, as that outlasts a small fit."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.model_selection import LeaveOneOut, StratifiedKFold

from kernreg._base.lazy import lazy
from kernreg._base.samples import Array, count
from kernreg._held_out.job import targets_at
from kernreg._held_out.splits import Split


def splits_of(
    splitter: Any, X: Any, y: Any, params: dict[str, Any], permutation: Array | None = None
) -> list[Split]:
    n = count(X)
    if type(splitter) is LeaveOneOut and n > 1 and permutation is None:
        return [Split(row, n, None) for row in np.arange(n)[:, None]]
    return [Split.of(train, test, n, permutation) for train, test in splitter.split(X, y, **params)]


class Resplitter:
    """The folds of permuted targets. `split(y, permutation)` asks the splitter for them.

    Without shuffling, `StratifiedKFold` gives the k-th row of a class a fold that depends only on
    the classes' sizes and on the order in which they first appear. So it is asked once for each
    such order.
    """

    def __init__(self, splitter: Any, y: Any, split: Callable[[Any, Any], list[Split]]) -> None:
        self.y, self.split = y, split
        self.repeats = type(splitter) is StratifiedKFold and not splitter.shuffle
        self._folds_by_order: dict[bytes, Array] = {}

    def splits(self, permutation: Array | None) -> list[Split]:
        if permutation is None:
            return self.split(self.y, None)
        if not self.repeats:
            return self.split(targets_at(self.y, permutation), permutation)
        codes = self._codes[permutation]
        by_class, folds = codes.argsort(kind="stable"), np.empty(len(codes), np.intp)
        first_rows = by_class[self._starts]
        if (order := first_rows.argsort().tobytes()) not in self._folds_by_order:
            for k, split in enumerate(self.split(targets_at(self.y, permutation), permutation)):
                folds[split.test] = k
            self._folds_by_order[order] = folds[by_class]
        folds[by_class] = self._folds_by_order[order]
        held_out = folds == np.arange(folds.max() + 1)[:, None]
        return [Split(m.nonzero()[0], len(m), (~m).nonzero()[0], permutation) for m in held_out]

    @lazy
    def _codes(self) -> Array:
        return np.unique(np.ravel(self.y), return_inverse=True)[1]

    @lazy
    def _starts(self) -> Array:
        """Where each class begins, once the rows are sorted by class."""
        sizes = np.bincount(self._codes)
        return sizes.cumsum() - sizes  # type: ignore[no-any-return]

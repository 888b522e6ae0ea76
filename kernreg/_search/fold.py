"""One fold of a search, for candidates that differ only in what leaves the kernel alone."""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier

from kernreg._base.samples import Array
from kernreg._driver.shared import Shared
from kernreg._gram.placement import Layout, bytes_to_store
from kernreg._search.held_out import HeldOut, Scored
from kernreg._search.whole import Whole, is_worth_storing
from kernreg._svm.arguments import check_arguments
from kernreg._svm.estimator import BaseSVM
from kernreg._svm.wrappers import deliver, rewrap, unwrap


class Fold:
    """Fits the steps before the SVM once, and holds the kernel's values on what they deliver."""

    def __init__(self, estimator: Any, split: tuple[Array, Array], whole: Whole, reused: bool):
        self.estimator, self.split, self.whole, self.reused = estimator, split, whole, reused
        self.svm: BaseSVM
        self.svm, self.prefix, self.steps = unwrap(estimator)
        self.shared: Shared | None = None
        self.scored: list[Scored] = []  # For the training rows and the held-out ones.

    def fit(
        self, params: dict[str, Any], training: Callable[[], tuple[Any, Any]], fit_params: Any
    ) -> tuple[BaseSVM, list[Warning]]:
        """Return a candidate's fitted SVM. The first to get that far reads the `training` rows."""
        svm = clone(self.svm)
        for name, value in params.items():
            setattr(svm, name.removeprefix(self.prefix), clone(value, safe=False))
        if self.shared is None:
            self.wrappers, given = deliver(self.estimator, *training(), **fit_params)
            arguments = set(vars(svm))
            self.kernel, self.data = svm._read(*given)
            self.noted = {name: vars(svm)[name] for name in vars(svm).keys() - arguments}
            self.shared = self._share(svm)
        else:
            check_arguments(svm)
            vars(svm).update(self.noted)  # Such as the number of features.
        return svm, svm._train(self.kernel, self.data, self.shared)

    def model(self, svm: BaseSVM, side: int | None) -> Any:
        """The whole estimator: an ordinary one, or one for a `side` of the split alone."""
        if side is None:  # A scorer may do anything to it.
            return rewrap(copy.deepcopy(self.wrappers), svm)
        return rewrap(self.wrappers, HeldOut(svm, self.scored[side]) if self.scored else svm)

    def _share(self, svm: BaseSVM) -> Shared:
        data, whole = self.data, self.whole
        if not self.steps and whole.source:
            rows, known = self.split[0][data.rows], whole.source.gram
            source = whole.source.part(rows, data.rows)
            self.scored = [Scored(source, 0, rows, known, columns) for columns in self.split]
            return Shared(source, is_chain=True, keeps_matrices=True)
        source = svm._source(self.kernel, data, whole.threads)
        spare = whole.room - bytes_to_store(source.size, not source.kernel._proven)
        if self.reused and is_worth_storing(svm, source.kernel, source.X, whole.room):
            source.hold(whole.room, False, Layout.of(whole.recycler, source.copies, 0 * data.rows))
            self.scored = [Scored(source, spare / 2, np.arange(source.size)) for _ in self.split]
        elif svm.rank is None:
            source.hold(0, centre=svm._has_target)
        # A single problem's matrix is in memory during each fit anyway.
        single = not is_classifier(svm) or len(data.classes[0]) == 2
        return Shared(source, is_chain=True, keeps_matrices=single or spare >= 0)

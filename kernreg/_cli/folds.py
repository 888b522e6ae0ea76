"""Splitting rows for cross-validation: shuffled, in whole groups, or forward in time."""

import warnings
from collections import Counter
from dataclasses import dataclass

import numpy as np
from sklearn.model_selection import KFold, StratifiedKFold

from kernreg._base.errors import InputError
from kernreg._base.samples import Array
from kernreg._cli import terminal
from kernreg._cli.links import Links
from kernreg._tables.wording import count, listing, quote
from kernreg._training.folds import deal, deal_forward

_INNER_FOLDS = 4
_SHARED_UP_TO = 9  # Folds. With more, a fit for each pair costs more than four for each fold.


@dataclass(frozen=True, eq=False)
class Fold:
    train: Array  # Row numbers, sorted.
    test: Array


@dataclass(frozen=True, eq=False)
class Dealer:
    """Deals any of a file's rows into folds, always by the same rule."""

    rows: int
    labels: Array | None  # If given, each fold gets its share of every class.
    links: Links
    seed: int

    def folds(self, cv: int) -> list[Fold]:
        """Return folds of all rows, or say why there can be none."""
        self._require_enough(cv)
        folds = self.within(np.arange(self.rows), cv)
        if self.links.times is not None and len(folds) < 2:
            raise InputError(
                f"Too few rows or classes come early enough to train on. {self._or_else('--time')}"
            )
        if self.links.times is None and len(folds) < cv:
            raise InputError(
                f"The groups cannot be dealt into {cv} folds that each leave two classes to train "
                f"on. Lower --cv. {self._or_else('--groups')}"
            )
        return folds

    def within(self, rows: Array, cv: int) -> list[Fold]:
        """Return up to `cv` folds of these rows: as many as leave something to learn from."""
        if self.links.times is not None:
            return self._usable(self._forward(rows, 2 * cv)[-cv:])
        places = self._places(rows, cv)
        return self._usable([Fold(rows[places != k], rows[places == k]) for k in range(cv)])

    def nested(self, folds: list[Fold]) -> list[list[Fold]]:
        """Return for each fold the folds of its training rows, on which to choose its setting.

        The other folds serve where they can. A fit without folds i and j then scores j for i and
        i for j, and forward in time, the fit for one period scores it for all later ones.
        """
        if self.links.times is not None:
            others = self._forward(np.arange(self.rows), 2 * len(folds))
        elif 2 < len(folds) <= _SHARED_UP_TO:
            others = folds
        else:
            return [self.within(fold.train, _INNER_FOLDS) for fold in folds]
        inner = []
        for fold in folds:
            cut = [[np.intersect1d(s, fold.train) for s in (o.train, o.test)] for o in others]
            inner.append(self._usable([Fold(*sides) for sides in cut])[-len(folds) :])
        return inner

    def _places(self, rows: Array, cv: int) -> Array:
        """The number of each row's fold. They are shuffled, since files are often sorted."""
        groups = self.links.groups
        codes = np.zeros(len(rows), np.intp)
        if self.labels is not None:
            codes = np.unique(self.labels[rows], return_inverse=True)[1]
        if groups is not None or np.bincount(codes).max() < cv:
            return deal(codes, self.seed, None if groups is None else groups[rows], cv)
        kind = KFold if self.labels is None else StratifiedKFold
        splitter, places = kind(cv, shuffle=True, random_state=self.seed % 2**32), codes.copy()
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # On rare classes.
            for number, (_, test) in enumerate(splitter.split(codes, codes)):
                places[test] = number
        return places

    def _forward(self, rows: Array, stretches: int) -> list[Fold]:
        """Cut the rows' time into stretches, and hold out each but the first from all before it."""
        assert self.links.times is not None
        places = deal_forward(self.links.times[rows], stretches - 1)
        folds = [Fold(rows[places < k], rows[places == k]) for k in range(places.max() + 1)]
        if self.links.groups is None:
            return folds
        groups = np.unique(self.links.groups, return_inverse=True)[1]
        thirds = np.random.default_rng(self.seed).permutation(groups.max() + 1)[groups] % 3
        for number, fold in enumerate(folds):
            test, apart = fold.test, ~np.isin(groups[fold.train], groups[fold.test])
            if apart.mean() < 1 / 2:  # Most groups last, so they take turns to be held out.
                test = test[thirds[test] == number % 3]
                apart = ~np.isin(groups[fold.train], groups[test])
            folds[number] = Fold(fold.train[apart], test)
        return folds

    def _usable(self, folds: list[Fold]) -> list[Fold]:
        def can_train(rows: Array) -> bool:
            return len(rows if self.labels is None else np.unique(self.labels[rows])) > 1

        return [fold for fold in folds if len(fold.test) and can_train(fold.train)]

    def _require_enough(self, cv: int) -> None:
        groups, times = self.links.groups, self.links.times
        if times is not None and (size := len(np.unique(times))) < cv + 2:
            raise InputError(
                f"{cv} folds forward in time need {cv + 2} different times, and there are only "
                f"{size}. Lower --cv. {self._or_else('--time')}"
            )
        if times is None and groups is not None and (size := len(np.unique(groups))) < cv:
            raise InputError(
                f"{cv} folds need {cv} groups, and there are only {size}. "
                f"{'Lower --cv. ' if size > 1 else ''}{self._or_else('--groups')}"
            )
        if self.labels is not None:
            self._check_classes(self.labels, cv)
        elif self.rows < 2 * cv:
            raise InputError(
                f"{cv} folds need {2 * cv} rows, and there are {self.rows}. Lower --cv."
            )

    def _check_classes(self, labels: Array, cv: int) -> None:
        sizes, unit, groups = Counter(labels.tolist()), "row", self.links.groups
        if (most := max(sizes.values())) < cv:
            raise InputError(
                f"The largest class has {most} rows, too few for {cv} folds. Lower --cv."
            )
        if groups is not None:
            met = dict.fromkeys(zip(labels.tolist(), groups.tolist(), strict=True))
            sizes, unit = Counter(label for label, _ in met), "group"
        second, next_most = sizes.most_common(2)[1]
        if next_most < 2:
            way_out = "Check --target and --task, or add rows."
            raise InputError(
                f"Cross-validation needs two classes of several {unit}s, and {quote(second)} has "
                f"one. {way_out if groups is None else self._or_else('--groups')}"
            )
        if rare := [label for label, size in sizes.items() if size < cv]:
            terminal.note(f"With fewer than {count(cv, unit)}, some folds lack {listing(rare)}.")

    def _or_else(self, flag: str) -> str:
        if flag == "--time":
            return f"The folds go forward in time because {self.links.why_times}."
        return f"Rows are kept in groups because {self.links.why_groups}."

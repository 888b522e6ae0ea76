"""Splitting rows for cross-validation."""

import warnings
from collections import Counter

import numpy as np
from sklearn.model_selection import GroupKFold, KFold, StratifiedGroupKFold, StratifiedKFold

from kernreg._base.errors import InputError
from kernreg._base.samples import Array
from kernreg._cli import terminal
from kernreg._tables.wording import count, listing, quote

Folds = list[tuple[Array, Array]]


def make_folds(rows: int, labels: Array | None, groups: Array | None, cv: int, seed: int) -> Folds:
    """Return shuffled folds, since files are often sorted.

    Each has its share of every label, as far as keeping every group in one fold allows.
    """
    if groups is not None and (size := len(np.unique(groups))) < cv:
        way_out = "Lower --cv." if size > 1 else "Check --groups."
        raise InputError(f"{cv} folds need {cv} groups, and there are only {size}. {way_out}")
    if labels is None:
        if rows < 2 * cv:
            raise InputError(f"{cv} folds need {2 * cv} rows, and there are {rows}. Lower --cv.")
        kind = KFold if groups is None else GroupKFold
    else:
        _check_classes(labels, groups, cv)
        kind = StratifiedKFold if groups is None else StratifiedGroupKFold
    splitter = kind(cv, shuffle=True, random_state=seed % 2**32)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # Rare classes are noted.
        folds = list(splitter.split(np.empty(rows), labels, groups))
    for kept, held in folds:
        if not len(held) or (labels is not None and len(np.unique(labels[kept])) < 2):
            raise InputError(
                f"The groups cannot be dealt into {cv} folds that each leave two classes to train "
                "on. Lower --cv, or check --groups."
            )
    return folds


def _check_classes(labels: Array, groups: Array | None, cv: int) -> None:
    sizes, unit = Counter(labels.tolist()), "row"
    if (most := max(sizes.values())) < cv:
        raise InputError(f"The largest class has {most} rows, too few for {cv} folds. Lower --cv.")
    if groups is not None:
        met = dict.fromkeys(zip(labels.tolist(), groups.tolist(), strict=True))
        sizes, unit = Counter(label for label, _ in met), "group"
    second, next_most = sizes.most_common(2)[1]
    if next_most < 2:
        raise InputError(
            f"Cross-validation needs two classes of several {unit}s, and {quote(second)} has one. "
            f"Check --target and {'--task' if groups is None else '--groups'}, or add rows."
        )
    if rare := [label for label, size in sizes.items() if size < cv]:
        terminal.note(f"With fewer than {count(cv, unit)}, some folds lack {listing(rare)}.")

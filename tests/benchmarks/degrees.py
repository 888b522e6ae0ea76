"""Held-out accuracy of whole and fractional degrees, of the policies, and of low-rank fits.

Usage: python tests/benchmarks/degrees.py DATA_FOLDER

The folder holds NAME.npz files with the arrays X and y. The tables are printed as Markdown.
"""

import sys
from pathlib import Path

import numpy as np
from sklearn.model_selection import StratifiedShuffleSplit
from sklearn.preprocessing import StandardScaler

import kernreg

SETS = ("banana", "svmguide1", "magic", "spam", "heart_scale", "ionosphere", "sonar")
TRAINING_ROWS, TEST_ROWS, SPLITS = 1000, 3000, 5
DEGREES = {
    "1": {"degree": 1},
    "1.5 flip": {"degree": 1.5, "indefinite": "flip"},
    "2": {"degree": 2},
    "3": {"degree": 3},
    **{f"2.5 {p}": {"degree": 2.5, "indefinite": p} for p in ("flip", "clip", "shift", "keep")},
    "rbf": {"kernel": "rbf", "coef0": 0},
}
RANKS = {
    "exact": {"degree": 2.5, "indefinite": "flip"},
    **{str(m): {"degree": 2.5, "indefinite": "flip", "rank": m} for m in (30, 100, 300, 500)},
}


def accuracies(path, columns, training_rows, splits):
    """A row for each split, and a column for each setting."""
    with np.load(path) as data:
        X, y = data["X"].astype(float), data["y"]
    size = min(training_rows, 2 * len(y) // 3)
    splitter = StratifiedShuffleSplit(
        splits, train_size=size, test_size=min(TEST_ROWS, len(y) - size), random_state=0
    )
    common = {"kernel": "poly", "gamma": 2 / X.shape[1], "coef0": 1, "C": 10}
    scores = []
    for train, test in splitter.split(X, y):
        scaled = StandardScaler().fit(X[train]).transform(X)
        models = (kernreg.SVC(**common | settings) for settings in columns.values())
        scores.append([m.fit(scaled[train], y[train]).score(scaled[test], y[test]) for m in models])
    return 100 * np.array(scores)


def print_table(folder, names, columns, training_rows, splits):
    print(f"| set | {' | '.join(columns)} | s.e. |\n|{'---|' * (len(columns) + 2)}")
    for name in names:
        scores = accuracies(folder / f"{name}.npz", columns, training_rows, splits)
        means = " | ".join(f"{mean:.1f}" for mean in scores.mean(axis=0))
        error = scores.std(axis=0, ddof=1).max() / np.sqrt(splits)
        print(f"| {name} | {means} | {error:.1f} |", flush=True)
    print()


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    print_table(Path(sys.argv[1]), SETS, DEGREES, TRAINING_ROWS, SPLITS)
    print_table(Path(sys.argv[1]), ["banana"], RANKS, 2500, 3)

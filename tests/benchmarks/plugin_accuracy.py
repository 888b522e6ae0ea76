"""Accuracy of the sequence and time-series plugins, tuned on training data only.

The folder holds splice.csv (columns sequence and label), and gunpoint.npz and gunpoint_test.npz
(arrays X and y).
"""

import argparse
import csv
import tempfile
from pathlib import Path

import numpy as np
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_validate

import kernreg


def folds(n):
    return StratifiedKFold(n, shuffle=True, random_state=0)


def splice(folder):
    with (folder / "splice.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    X, y = [row["sequence"] for row in rows], [row["label"] for row in rows]
    grid = {"degree": [3, 10], "C": [0.03, 0.3]}
    search = GridSearchCV(kernreg.SVC(kernel="weighted_degree"), grid, cv=folds(2), n_jobs=2)
    result = cross_validate(search, X, y, cv=folds(5), return_estimator=True)
    scores = result["test_score"]
    print(f"splice, weighted_degree: {scores.mean():.1%}, by fold {scores.round(3)}", flush=True)
    print("  chosen:", *(each.best_params_ for each in result["estimator"]), flush=True)
    return scores.mean()


def gunpoint(folder, name, grid):
    train, test = np.load(folder / "gunpoint.npz"), np.load(folder / "gunpoint_test.npz")
    with tempfile.TemporaryDirectory() as store:
        kernel = kernreg.Cached(kernreg.get_kernel(name), store)
        model = kernreg.SVC(kernel=kernel, indefinite="flip")
        search = GridSearchCV(model, grid | {"C": [1, 10, 100]}, cv=folds(5), n_jobs=2)
        score = search.fit(train["X"], train["y"]).score(test["X"], test["y"])
    print(f"gunpoint, {name}: {score:.1%}, chosen: {search.best_params_}", flush=True)
    return score


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    on_series = [
        gunpoint(folder, "gak", {"kernel__sigma": [1, 2, 5, 10]}),
        gunpoint(folder, "dtw", {"kernel__gamma": [0.01, 0.1, 1], "kernel__window": [5, None]}),
    ]
    if splice(folder) < 0.95 or max(on_series) < 0.9:
        raise SystemExit("Below the targets: 95% on splice, and 90% on gunpoint.")


if __name__ == "__main__":
    main()

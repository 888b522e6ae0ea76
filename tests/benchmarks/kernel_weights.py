"""Multiple kernel learning: its time beside one SVC, and its accuracy beside the alternatives.

The folder holds NAME.npz, with the arrays X and y, for spam, sonar, ionosphere and heart_scale.
"""

import argparse
import timeit
from pathlib import Path

import numpy as np
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_val_score
from sklearn.preprocessing import scale

from kernreg import MKL, SVC, get_kernel

MOST_FITS = 30
COSTS = [1, 10, 100]


def read(folder, name, rows=None):
    with np.load(folder / f"{name}.npz") as data:
        X, y = data["X"].astype(float), data["y"]
    chosen = np.random.default_rng(0).permutation(len(y))[:rows]
    return scale(X[chosen]), y[chosen]


def widths(count, columns):
    return [get_kernel("rbf", gamma=g / columns) for g in np.geomspace(0.02, 20, count)]


def single_columns(count):
    return [get_kernel("rbf", gamma=0.5).on_columns([j]) for j in range(count)]


def speed(folder):
    """Whether each case closes a gap of 1% within the time of MOST_FITS fits on the sum."""
    X, y = read(folder, "spam", 2000)
    passed = True
    for name, kernels in (("widths", widths(50, X.shape[1])), ("columns", single_columns(50))):
        one = best_time(SVC(C=10, kernel=sum(kernels)), X, y)
        for norm in (1, 2):
            mkl = MKL(SVC(C=10), kernels, norm=norm, tol=0.01)
            seconds = best_time(mkl, X, y)
            print(
                f"50 {name}, p = {norm}: {seconds:.2f} s, {seconds / one:.1f} times one SVC "
                f"({one:.2f} s); {mkl.n_iter_} trials, gap {mkl.duality_gap_:.2%}, "
                f"{np.count_nonzero(mkl.weights_)} kernels kept",
                flush=True,
            )
            passed &= mkl.duality_gap_ <= 0.01 and seconds <= MOST_FITS * one
    return passed


def best_time(model, X, y):
    return min(timeit.repeat(lambda: model.fit(X, y), number=1, repeat=2))


def accuracy(folder):
    """C and the single kernel are chosen on inner folds, so no method sees its test rows."""
    inner, outer = (StratifiedKFold(n, shuffle=True, random_state=0) for n in (3, 5))
    for name in ("sonar", "ionosphere", "heart_scale"):
        X, y = read(folder, name)
        kernels = widths(7, X.shape[1]) + single_columns(X.shape[1])
        methods = {
            "best single": (SVC(), {"C": COSTS, "kernel": kernels}),
            "plain sum": (SVC(kernel=sum(kernels) * (1 / len(kernels))), {"C": COSTS}),
            "p = 1": (MKL(SVC(), kernels, norm=1, tol=0.01), {"estimator__C": COSTS}),
            # These weights add up to about the root of their number, and C makes up for it.
            "p = 2": (
                MKL(SVC(), kernels, norm=2, tol=0.01),
                {"estimator__C": np.divide(COSTS, np.sqrt(len(kernels)))},
            ),
        }
        for method, (model, grid) in methods.items():
            scores = cross_val_score(GridSearchCV(model, grid, cv=inner), X, y, cv=outer)
            error = scores.std(ddof=1) / np.sqrt(len(scores))
            print(
                f"{name}, {len(kernels)} kernels, {method}: {scores.mean():.1%} +- {error:.1%}",
                flush=True,
            )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", choices=["speed", "accuracy"])
    arguments = parser.parse_args()
    if arguments.only != "speed":
        accuracy(arguments.folder)
    if arguments.only != "accuracy" and not speed(arguments.folder):
        raise SystemExit(f"MKL left its gap open, or took longer than {MOST_FITS} fits.")


if __name__ == "__main__":
    main()

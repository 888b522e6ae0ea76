"""Times small, default fits beside scikit-learn's. It needs no data. Run it on an idle machine."""

import argparse
import time
from functools import partial
from pathlib import Path
from statistics import geometric_mean, median

import numpy as np
from cases import read
from contestant import objective
from sklearn import datasets, svm
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import cross_val_score
from sklearn.preprocessing import scale

import kernreg


def blobs(classes, rows, columns, spread):
    rng = np.random.default_rng(0)
    y = np.arange(classes * rows) % classes
    return rng.normal(size=(classes, columns))[y] + spread * rng.normal(size=(len(y), columns)), y


def bundled(name):
    return getattr(datasets, f"load_{name}")(return_X_y=True)


def from_folder(folder, name, rows):
    X, y = read(folder, name)
    chosen = np.random.default_rng(0).permutation(len(y))[:rows]
    return X[chosen], y[chosen]


def suite(folder):
    """Each case's estimator and data. Without a folder, generated rows stand in for two sets."""
    cases = {name: ("SVC", bundled(name)) for name in ("iris", "wine", "breast_cancer", "digits")}
    cases["100 classes of 20"] = "SVC", blobs(100, 20, 30, 1.0)
    cases["40 wide classes of 10"] = "SVC", blobs(40, 10, 4096, 3.0)
    if folder:
        cases["sonar"] = "SVC", from_folder(folder, "sonar", None)
        cases["letter, 1,500 rows"] = "SVC", from_folder(folder, "letter", 1500)
    else:
        cases["2 classes of 104"] = "SVC", blobs(2, 104, 60, 6.0)
        cases["26 classes of 58"] = "SVC", blobs(26, 58, 16, 1.2)
    cases["diabetes, SVR"] = "SVR", bundled("diabetes")
    cases["breast_cancer, one class"] = "OneClassSVM", bundled("breast_cancer")
    return cases


def lead(theirs, ours, seconds):
    """Our median time, and theirs over it, from calls in turn."""
    times = {theirs: [], ours: []}
    ours()  # Loads compiled code.
    while sum(map(sum, times.values())) < seconds:
        for action, own in times.items():
            began = time.perf_counter()
            action()
            own.append(time.perf_counter() - began)
    return median(times[ours]), median(times[theirs]) / median(times[ours])


def race(title, estimator, X, y, seconds, **params):
    """Print a row of the table, and return the lead in fitting."""
    ours = getattr(kernreg, estimator)(**params)
    params.pop("mercer_check", None)
    models = getattr(svm, estimator)(**params), ours
    spent, fit = lead(*(partial(model.fit, X, y) for model in models), seconds)
    predict = [
        lead(*(partial(model.predict, rows) for model in models), seconds / 4)[1]
        for rows in (X[:1], X[: 10**8 // len(np.ravel(ours.intercept_))])
    ]
    reference, found = (objective(model, X, y) for model in models)
    ahead = (found - reference) / abs(reference)
    void = "" if ours.certificate_.converged and ahead >= -1e-5 else " (void)"
    figures = f"{1e3 * spent:.3g} | {fit:.2f} | {predict[0]:.1f} | {predict[1]:.1f} | {ahead:+.0e}"
    print(f"| {title}{void} | {figures} |", flush=True)
    return fit


def further(seconds):
    X, y = blobs(1000, 5, 30, 1.0)
    race("1,000 classes of 5, rbf", "SVC", scale(X), y, seconds)
    X, y = blobs(2, 1000, 20, 3.0)
    K = rbf_kernel(scale(X))
    race("precomputed, 2,000 rows", "SVC", K, y, seconds, kernel="precomputed")
    unchecked = {"kernel": "precomputed", "mercer_check": False}
    race("the same, `mercer_check=False`", "SVC", K, y, seconds, **unchecked)
    X, y = bundled("digits")
    runs = (partial(cross_val_score, library.SVC(), scale(X), y) for library in (svm, kernreg))
    spent, ratio = lead(*runs, 4 * seconds)
    print(f"| `cross_val_score` on digits | {1e3 * spent:.3g} | {ratio:.2f} | | | |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", type=Path, help="a folder with sonar and letter")
    parser.add_argument("--seconds", type=float, default=1, help="for each comparison")
    parser.add_argument("--suite-only", action="store_true")
    arguments = parser.parse_args()
    print(f"| case | fit, ms | fit | predict one | predict all | objective |\n{'|---' * 6}|")
    leads = [
        race(f"{name}, {kernel}", estimator, scale(X), y, arguments.seconds, kernel=kernel)
        for name, (estimator, (X, y)) in suite(arguments.data).items()
        for kernel in ("rbf", "linear")
    ]
    if not arguments.suite_only:
        further(arguments.seconds)
    print(
        f"\nFit, over the suite: geometric mean {geometric_mean(leads):.2f}, least {min(leads):.2f}"
    )


if __name__ == "__main__":
    main()

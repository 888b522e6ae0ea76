"""Times kernreg's cross-validation functions beside scikit-learn's, each with its own SVC."""

import argparse
import time
from dataclasses import replace
from statistics import median

import numpy as np
from cases import CASES, Case
from sklearn import model_selection, svm
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import kernreg

LIBRARIES = {"kernreg": (kernreg, kernreg.SVC), "scikit-learn": (model_selection, svm.SVC)}


def leave_one_out(**arguments):
    def run(functions, SVC, X, y):
        options = {"cv": model_selection.LeaveOneOut(), "method": "decision_function"}
        return functions.cross_val_predict(SVC(**arguments), X, y, **options)

    return run


def permutations(scaled=False, **arguments):
    def run(functions, SVC, X, y):
        model = make_pipeline(StandardScaler(), SVC(**arguments)) if scaled else SVC(**arguments)
        return functions.permutation_test_score(model, X, y, n_permutations=200)[1]

    return run


def five_folds(functions, SVC, X, y):
    return functions.cross_val_score(make_pipeline(StandardScaler(), SVC()), X, y)


def noise(folder):
    return np.random.default_rng(0).normal(size=(100, 5000)), np.arange(100) % 2


MAGIC, SONAR = replace(CASES["magic"], rows=1000).load, Case("sonar").load
WORK = {
    "leave-one-out": (MAGIC, leave_one_out(gamma=0.1)),
    "leave-one-out-scale": (MAGIC, leave_one_out()),
    "permutations-linear": (noise, permutations(kernel="linear")),
    "permutations-sonar": (SONAR, permutations(gamma=1 / 60)),
    "permutations-sonar-scale": (SONAR, permutations()),
    "permutations-sonar-pipeline": (SONAR, permutations(scaled=True)),
    "five-folds-pipeline": (CASES["spam"].load, five_folds),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--work", nargs="+", choices=WORK, default=list(WORK))
    arguments = parser.parse_args()
    for name in arguments.work:
        load, run = WORK[name]
        X, y = load(arguments.data)
        times, results = {library: [] for library in LIBRARIES}, {}
        for functions, SVC in LIBRARIES.values():  # Imports what is needed.
            functions.cross_val_score(SVC(), X[::3], y[::3])
        for _ in range(arguments.repeats):
            for library, parts in LIBRARIES.items():
                began = time.perf_counter()
                results[library] = run(*parts, X, y)
                times[library].append(time.perf_counter() - began)
        ours, theirs = map(median, times.values())
        difference = np.abs(results["kernreg"] - results["scikit-learn"]).max()
        print(
            f"{name}: {ours:.3f} s; scikit-learn {theirs:.2f} s, {theirs / ours:.1f}x; "
            f"results within {difference:.1e}",
            flush=True,
        )


if __name__ == "__main__":
    main()

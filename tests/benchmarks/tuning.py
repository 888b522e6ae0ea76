"""Times KernelSearchCV beside GridSearchCV(n_jobs=2) on scikit-learn and intelex."""

import argparse
import importlib
import importlib.util
import time
from dataclasses import replace
from statistics import median

import numpy as np
from cases import CASES
from contestant import MODULES
from sklearn.model_selection import GridSearchCV, KFold, StratifiedKFold

import kernreg

COARSE = {"C": [0.25, 1, 4, 16], "gamma": [2**-5, 2**-3, 2**-1]}
PIXELS = {"C": [0.25, 1, 4, 16], "gamma": [2**-8, 2**-6, 2**-4]}
SEARCHES = {
    "spam": (
        CASES["spam"],
        {"C": 2.0 ** np.arange(-3, 8, 2), "gamma": 2.0 ** np.arange(-11, -2, 2)},
    ),
    "mnist5k, 10 classes": (replace(CASES["mnist5k"], target=lambda y: y, rows=2000), PIXELS),
    "cal_housing": (replace(CASES["cal_housing"], rows=4000), COARSE),
}


def search(library, case, grid):
    estimator = getattr(importlib.import_module(MODULES[library]), case.estimator)(cache_size=2000)
    cv = (KFold if case.estimator == "SVR" else StratifiedKFold)(5, shuffle=True, random_state=0)
    cls = kernreg.KernelSearchCV if library == "kernreg" else GridSearchCV
    return cls(estimator, grid, cv=cv, n_jobs=2)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--searches", nargs="+", choices=SEARCHES, default=list(SEARCHES))
    arguments = parser.parse_args()
    libraries = [
        name for name, module in MODULES.items() if importlib.util.find_spec(module.split(".")[0])
    ]
    for name in arguments.searches:
        case, grid = SEARCHES[name]
        X, y = case.load(arguments.data)
        times, scores = {library: [] for library in libraries}, {}
        for library in libraries:  # Starts the workers and loads compiled code.
            search(library, case, {"C": [1, 2]}).fit(X[::4], y[::4])
        for _ in range(arguments.repeats):
            for library in libraries:
                began = time.perf_counter()
                scores[library] = (
                    search(library, case, grid).fit(X, y).cv_results_["mean_test_score"]
                )
                times[library].append(time.perf_counter() - began)
        ours = median(times["kernreg"])
        ratios = ", ".join(f"{peer} {median(times[peer]) / ours:.1f}x" for peer in libraries[1:])
        difference = np.abs(scores["kernreg"] - scores["scikit-learn"]).max()
        print(f"{name}: {ours:.2f} s; {ratios}; mean scores within {difference:.1e}", flush=True)


if __name__ == "__main__":
    main()

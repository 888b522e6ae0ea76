"""Which backend suits which problem: a table of seconds, and two performance profiles.

Usage: python tests/benchmarks/profiles.py [--picture docs/images/backends.png] [--time-limit 3]
"""

import argparse

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from sklearn import datasets
from sklearn.preprocessing import scale

import kernreg
from kernreg import SVC, SVR

SOLVERS = ["smo", "cvxopt", "piqp", "daqp", "osqp", "clarabel", "highs", "scs", "proxqp"]


def standardised(X, y):
    return scale(X), y


def noisy(rows, columns):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, columns))
    return X, X[:, 0] + X[:, 1] * X[:, -1] + 0.5 * rng.normal(size=rows) > 0


def problems():
    wine, cancer, digits, diabetes = (
        getattr(datasets, f"load_{name}")(return_X_y=True)
        for name in ("wine", "breast_cancer", "digits", "diabetes")
    )
    moons = datasets.make_moons(300, noise=0.3, random_state=0)
    X, y = noisy(1500, 10)
    uneven = X * np.logspace(-1, 3, 10), y
    degree_7 = SVC(kernel="poly", degree=7, gamma=1, coef0=1, C=100)
    return {
        "well-conditioned": {
            "wine, 178 rows": (SVC(), standardised(*wine)),
            "breast_cancer, 569": (SVC(), standardised(*cancer)),
            "diabetes, 442, `SVR`": (SVR(), (scale(diabetes[0]), scale(diabetes[1]))),
            "digits, odd or even, 1,797": (SVC(), (digits[0], digits[1] % 2)),
            "noisy, 5,000": (SVC(), noisy(5000, 10)),
        },
        "ill-conditioned": {
            "breast_cancer unscaled, linear": (SVC(kernel="linear", C=100), cancer),
            "columns of 0.1 to 1,000, linear, 1,500": (SVC(kernel="linear", C=100), uneven),
            "moons, 300, degree 7": (degree_7, moons),
            "moons, 300, C = 1e6": (SVC(C=1e6), moons),
            "noisy, 1,500, C = 1e5": (SVC(C=1e5), noisy(1500, 3)),
        },
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--picture", default="docs/images/backends.png")
    parser.add_argument("--time-limit", type=float, default=3)
    given = parser.parse_args()
    figure = Figure(figsize=(10, 3.8), layout="constrained")
    print("| ms | " + " | ".join(SOLVERS) + " |\n|---|" + "--:|" * len(SOLVERS))
    for (kind, cases), ax in zip(problems().items(), figure.subplots(1, 2), strict=True):
        tables = []
        for name, (model, data) in cases.items():
            table = kernreg.benchmark(model, {name: data}, SOLVERS, time_limit=given.time_limit)
            cells = (
                f"{1e3 * row.time:,.0f}" if row.converged else "late" if row.timed_out else "fails"
                for row in table.itertuples()
            )
            print(f"| {name} | " + " | ".join(cells) + " |", flush=True)
            tables.append(table)
        kernreg.plot.performance_profile(pd.concat(tables), ax).set_title(kind)
        ax.get_legend().remove()
    figure.legend(ax.lines, SOLVERS, loc="outside right center")
    figure.savefig(given.picture, dpi=90)


if __name__ == "__main__":
    main()

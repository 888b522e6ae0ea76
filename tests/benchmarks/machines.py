"""Time, coverage and memory of the further machines, on cal_housing. Run it on an idle machine."""

import argparse
import resource
import time
from functools import partial
from pathlib import Path

import numpy as np
from cases import read
from everyday import lead
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import scale

import kernreg

QUANTILES = (0.1, 0.5, 0.9)


def survival(X, y):
    """The target serves as the time, and its cap at $500,000 and random others censor it."""
    rng = np.random.default_rng(0)
    censored_at = np.minimum(rng.uniform(y.min(), 2 * y.max(), len(y)), y.max())
    outcomes = np.column_stack([y < censored_at, np.minimum(y, censored_at)])
    X, X_test, outcomes, test = train_test_split(X, outcomes, train_size=20_000, random_state=0)
    for kernel in ("linear", "rbf"):
        began = time.perf_counter()
        model = kernreg.get_machine("survival_svm", kernel=kernel).fit(X, outcomes)
        spent = time.perf_counter() - began
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**10
        print(
            f"survival_svm, {kernel}: {spent:.1f} s for {len(model.alpha_):,} pairs, certified: "
            f"{model.certificate_.converged}, held-out concordance "
            f"{model.score(X_test, test):.3f}, peak of the process {peak:.0f} MB",
            flush=True,
        )


def times(X, y):
    rivals = [(kernreg.SVR(), kernreg.QuantileSVR(quantile=q)) for q in QUANTILES]
    rivals += [(kernreg.OneClassSVM(nu=0.1), kernreg.SVDD(nu=0.1))]
    rivals += [(kernreg.SVR(), kernreg.SVR(fit_intercept=False))]
    for pair in rivals:
        spent, ratio = lead(*(partial(model.fit, X, y) for model in pair), seconds=4)
        print(f"{pair[1]}: {spent:.2f} s, {1 / ratio:.2f} of the time of {pair[0]}", flush=True)


def coverage(X, y):
    X, X_test, y, y_test = train_test_split(X, y, random_state=0)
    low, high = (kernreg.QuantileSVR(quantile=q).fit(X, y).predict(X_test) for q in (0.1, 0.9))
    inside = np.mean((low <= y_test) & (y_test <= high))
    print(f"The 0.1 and 0.9 curves cover {inside:.1%} of {len(y_test):,} held-out rows.")


def main():
    parts = {part.__name__: part for part in (survival, times, coverage)}  # The peak comes first.
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with cal_housing")
    parser.add_argument("--only", nargs="+", default=parts, choices=parts)
    arguments = parser.parse_args()
    X, y = (scale(array * 1.0) for array in read(arguments.data, "cal_housing"))
    for name in arguments.only:
        parts[name](X, y)


if __name__ == "__main__":
    main()

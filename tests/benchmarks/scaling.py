"""How a fit scales: from one core to two, to a million rows, and to a thousand classes."""

import argparse
import resource
import time
from functools import partial
from statistics import median

import numpy as np
from cases import CASES
from contestant import count_kernel_entries
from everyday import blobs
from sklearn.preprocessing import scale
from threadpoolctl import threadpool_limits

import kernreg


def seconds(action):
    began = time.perf_counter()
    action()
    return time.perf_counter() - began


def cores(folder, repeats=9):
    square = np.random.default_rng(0).normal(size=(2000, 2000))

    def multiply(threads):
        with threadpool_limits(threads):
            square @ square

    def fit(X, y, threads):
        kernreg.SVC(C=10, cache_size=2000, n_jobs=threads).fit(X, y)

    work = {name: partial(fit, *CASES[name].load(folder)) for name in ("magic", "letter")}
    work["a matrix product"], gains = multiply, {}
    for _ in range(repeats):
        for name, action in work.items():
            gains.setdefault(name, []).append(
                seconds(partial(action, 1)) / seconds(partial(action, 2))
            )
        time.sleep(0.2)  # Until BLAS's threads have stopped spinning.
    for name, own in gains.items():
        share = median(own) / median(gains["a matrix product"])
        print(f"{name}: two cores are {median(own):.2f} times as fast as one ({share:.0%})")


def large(X, y, first):
    """Run it in a process of its own, so that the peak memory is this fit's."""
    model = kernreg.SVC().fit(X[:first], y[:first])  # Loads compiled code.
    entries = count_kernel_entries()
    spent = seconds(partial(model.fit, X, y))
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3
    share = entries.total() / (len(y) * len(model.support_))
    print(f"{spent:.1f} s, {megabytes:.0f} MB, {len(model.support_):,} support vectors")
    print(f"{share:.2f} times rows x support vectors in entries; {model.certificate_}")
    if len(model.classes_) == 2:
        some = X[: len(X) // 20]
        print(f"{spent / (20 * seconds(partial(model.decision_function, some))):.2f} passes")


def million():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(10**6, 10))
    large(X, X[:, 0] + X[:, 1] * X[:, 2] + 0.03 * rng.normal(size=len(X)) > 0, 5000)


def classes():
    X, y = blobs(1000, 5, 30, 1.0)
    large(scale(X), y, 30)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["cores", "million", "classes"])
    parser.add_argument("data", nargs="?", help="for cores: a folder with magic and letter")
    arguments = parser.parse_args()
    runs = {"cores": partial(cores, arguments.data), "million": million, "classes": classes}
    runs[arguments.what]()


if __name__ == "__main__":
    main()

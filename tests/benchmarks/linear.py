"""Times the linear kernel beside LinearSVC and LinearSVR, at their defaults. Use an idle machine.

python tests/benchmarks/linear.py folder [--only cases|growth|smo] [--match TEXT]

"growth" gives time and memory at ten times the rows. "smo" times both built-in backends around
the sizes at which "auto" changes from one to the other.
"""

import argparse
import time
import tracemalloc
import warnings
from functools import partial
from statistics import geometric_mean, median

import numpy as np
from cases import read
from scipy import sparse
from sklearn import svm
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.preprocessing import scale

import kernreg


def scores(X, rng):
    """A linear score of unit variance, plus noise of 0.5."""
    score = X @ rng.normal(size=X.shape[1])
    return (score - score.mean()) / score.std() + 0.5 * rng.normal(size=len(score))


def noisy(rows, columns):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, columns))
    return X, scores(X, rng)


def text(rows, columns, words=80):
    """TF-IDF of words that are drawn by Zipf's law."""
    rng, shares = np.random.default_rng(0), 1 / np.arange(1, columns + 1)
    drawn = rng.choice(columns, rows * words, p=shares / shares.sum()).astype(np.int32)
    places = np.arange(rows, dtype=np.int32).repeat(words), drawn
    X = TfidfTransformer().fit_transform(sparse.csr_matrix((np.ones(len(drawn)), places)))
    return X, scores(X, rng)


def labelled(make, *shape):
    X, score = make(*shape)
    return X, score > 0


def cases(folder):
    """Each case's loader and C."""

    def real(name, prepare=scale):
        X, y = read(folder, name)
        return prepare(X), y

    def generated(make, rows, columns):
        return f"{make.__name__}, {rows:,} x {columns:,}", (
            partial(labelled, make, rows, columns),
            1,
        )

    return {
        "magic": (partial(real, "magic"), 1),
        "magic, C = 100": (partial(real, "magic"), 100),
        "magic, unscaled": (partial(real, "magic", np.array), 1),
        "spam, unscaled": (partial(real, "spam", np.array), 1),
        "codrna": (partial(real, "codrna_standardized"), 1),
        "a9a, dense": (partial(real, "a9a", lambda X: X.toarray()), 1),
        **dict(generated(noisy, *shape) for shape in ((200_000, 20), (20_000, 384), (10**6, 10))),
        **dict(generated(text, rows, 30_000) for rows in (20_000, 100_000)),
        "w8a": (partial(read, folder, "w8a"), 1),
        "SVR, noisy, 200,000 x 20": (partial(noisy, 200_000, 20), 1),
    }


def in_turn(models, X, y, rounds=5, seconds=5):
    """Each model's median time. There are fewer rounds where they take long."""
    times = [[] for _ in models]
    while len(times[0]) < rounds and sum(map(sum, times)) < seconds:
        for model, own in zip(models, times, strict=True):
            began = time.perf_counter()
            model.fit(X, y)
            own.append(time.perf_counter() - began)
    return [median(own) for own in times]


def against_liblinear(arguments):
    print("| data | kernreg, s | LIBLINEAR, s | ratio | backend | KKT gap |\n" + "|---" * 6 + "|")
    dense = []
    for name, (load, C) in cases(arguments.folder).items():
        if arguments.match not in name:
            continue
        (X, y), kind = load(), "SVR" if name.startswith("SVR") else "SVC"
        ours = getattr(kernreg, kind)(kernel="linear", C=C)
        own, other = in_turn([ours, getattr(svm, f"Linear{kind}")(C=C)], X, y)
        assert ours.certificate_.converged, name
        dense += [own / other] if kind == "SVC" and not sparse.issparse(X) else []
        figures = f"{own:.3g} | {other:.3g} | {own / other:.2f} | {ours.solver_}"
        print(f"| {name} | {figures} | {ours.certificate_.kkt_gap:.1e} |", flush=True)
    if dense:
        print(f"\nOur time over LinearSVC's on dense data: {geometric_mean(dense):.2f}\n")


def growth(_):
    print("| data | s | data, MB | peak beyond it, MB |\n" + "|---" * 4 + "|")
    for rows, columns in ((100_000, 10), (1_000_000, 10), (20_000, 100), (200_000, 100)):
        (X, y), model = labelled(noisy, rows, columns), kernreg.SVC(kernel="linear")
        (seconds,) = in_turn([model], X, y, rounds=3)
        tracemalloc.start()
        model.fit(X, y)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        figures = f"{seconds:.3g} | {X.nbytes / 1e6:.0f} | {peak / 1e6:.0f}"
        print(f"| noisy, {rows:,} x {columns} | {figures} |", flush=True)


def against_smo(_):
    print("| data | linear, ms | smo, ms | auto picks |\n" + "|---" * 4 + "|")
    shapes = [(rows, 20) for rows in (500, 1000, 2000, 4000)] + [
        (3000, 100),
        (3000, 300),
        (3000, 1000),
    ]
    for make, shape in [(noisy, each) for each in shapes] + [
        (text, (n, 30_000)) for n in (700, 3000)
    ]:
        X, y = labelled(make, *shape)
        models = [kernreg.SVC(kernel="linear", solver=name) for name in ("linear", "smo", "auto")]
        linear, smo, _ = in_turn(models, X, y, rounds=3, seconds=2)
        figures = f"{1e3 * linear:.0f} | {1e3 * smo:.0f} | {models[2].solver_}"
        print(f"| {make.__name__}, {shape[0]:,} x {shape[1]:,} | {figures} |", flush=True)


def main():
    parts = {"cases": against_liblinear, "growth": growth, "smo": against_smo}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", help="that of speed.py")
    parser.add_argument("--only", choices=parts, nargs="+", default=list(parts))
    parser.add_argument("--match", default="", help="only the cases with this in their name")
    arguments = parser.parse_args()
    # LinearSVR stops at its iteration limit. That our fits converge is asserted.
    warnings.simplefilter("ignore", ConvergenceWarning)
    for kind in (kernreg.SVC, kernreg.SVR):  # Loads what a first fit loads.
        kind(kernel="linear").fit(*labelled(noisy, 3000, 3))
    for name in arguments.only:
        parts[name](arguments)


if __name__ == "__main__":
    main()

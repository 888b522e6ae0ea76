"""The cases of the speed benchmark, and how each data set is prepared."""

import lzma
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from sklearn.datasets import load_svmlight_file
from sklearn.preprocessing import scale


def read(folder, name):
    """`NAME.npz` with keys X and y, or LIBSVM text in `NAME.svm.xz`."""
    if (path := Path(folder, f"{name}.npz")).exists():
        with np.load(path) as arrays:
            return arrays["X"].astype(float), arrays["y"]
    with lzma.open(Path(folder, f"{name}.svm.xz")) as file:
        X, y = load_svmlight_file(file)
    X.indices, X.indptr = X.indices.astype(np.int32), X.indptr.astype(np.int32)
    return X, y


def pixels(X):
    X /= 255
    return X


def unchanged(values):
    return values


def largest_against_rest(y):
    labels, counts = np.unique(y, return_counts=True)
    return y == labels[counts.argmax()]


@dataclass(frozen=True)
class Case:
    source: str
    params: dict = field(default_factory=lambda: {"C": 10})
    columns: Callable = scale
    target: Callable = unchanged
    estimator: str = "SVC"
    rows: int | None = None

    def load(self, folder):
        X, y = read(folder, self.source)
        X, y = self.columns(X), self.target(y)
        if self.rows:
            chosen = np.random.default_rng(0).permutation(len(y))[: self.rows]
            X, y = X[chosen], y[chosen]
        return np.ascontiguousarray(X) if isinstance(X, np.ndarray) else X, y


SUITE = {
    "spam": Case("spam"),
    "magic": Case("magic"),
    "letter": Case("letter", target=lambda y: y <= "M"),
    "shuttle": Case("shuttle", target=largest_against_rest),
    "mnist5k": Case("mnist5k", columns=pixels, target=lambda y: y.astype(int) < 5),
    "a9a": Case("a9a", {"C": 1}, columns=lambda X: X.toarray()),
}
FURTHER = {
    "letter-26": Case("letter"),
    "cal_housing": Case("cal_housing", target=lambda y: scale(y * 1.0), estimator="SVR"),
    "w8a": Case("w8a", columns=unchanged),
    "basehock": Case("basehock", columns=unchanged),
    "codrna": Case("codrna_standardized"),
    "codrna-tenth": Case("codrna_standardized", rows=5953),
    "magic-cubic": Case("magic", {"kernel": "poly", "coef0": 1}),
    "magic-linear": Case("magic", {"kernel": "linear"}),
    "skin": Case("skin"),
    "mnist": Case("mnist", columns=pixels),
    "200-rows": Case("magic", rows=200),
}
CASES = SUITE | FURTHER
QUICK = ["spam", "shuttle", "mnist5k", "200-rows"]

"""One library on one case, in a process of its own so that its peak memory is its own."""

import importlib
import resource
import time
from itertools import combinations

import numpy as np
from cases import CASES
from scipy import sparse
from sklearn.metrics.pairwise import pairwise_kernels

MODULES = {"kernreg": "kernreg", "scikit-learn": "sklearn.svm", "intelex": "sklearnex.svm"}
PREDICTED_ROWS = 5000


def timed(action, at_least=0.3):
    """Median seconds of `action`, repeated while that is quick."""
    times = []
    while sum(times) < at_least:
        began = time.perf_counter()
        action()
        times.append(time.perf_counter() - began)
    return float(np.median(times))


def dense(matrix):
    return matrix.toarray() if sparse.issparse(matrix) else np.asarray(matrix)


def objective(model, X, y):
    """The dual objective from the public attributes, the same way for every library."""
    gamma = 1 / (
        X.shape[1] * (X.multiply(X).mean() - X.mean() ** 2 if sparse.issparse(X) else X.var())
    )
    params = {"gamma": gamma, "degree": model.degree, "coef0": model.coef0, "filter_params": True}
    support, coefficients = np.ravel(model.support_).astype(int), dense(model.dual_coef_)

    def squared_norm(rows, beta):
        rows, beta = X[rows[beta != 0]], beta[beta != 0]
        parts = (slice(at, at + 1000) for at in range(0, len(beta), 1000))
        return sum(
            beta[p] @ pairwise_kernels(rows[p], rows, model.kernel, **params) @ beta for p in parts
        )

    if not hasattr(model, "classes_"):
        beta = coefficients[0]
        return (
            y[support] @ beta - model.epsilon * np.abs(beta).sum() - squared_norm(support, beta) / 2
        )
    labels, total = np.searchsorted(model.classes_, y[support]), 0
    for i, j in combinations(range(len(model.classes_)), 2):
        beta = coefficients[j - 1] * (labels == i) + coefficients[i] * (labels == j)
        total += np.abs(beta).sum() - squared_norm(support, beta) / 2
    return total


def count_kernel_entries():
    from kernreg._kernel_api.compiled.formula import FormulaEvaluator

    counts, sweep = [], FormulaEvaluator._sweep

    def counting(self, wide, wide_rows, tall, tall_rows, *out):
        counts.append(len(wide_rows) * len(tall_rows))
        sweep(self, wide, wide_rows, tall, tall_rows, *out)

    FormulaEvaluator._sweep = counting
    return counts


def serve(pipe, library, name, folder):
    """Answer "fit" and "describe" until the pipe closes."""
    case = CASES[name]
    X, y = case.load(folder)
    cls = getattr(importlib.import_module(MODULES[library]), case.estimator)
    model = cls(cache_size=2000, **case.params)
    order = np.random.default_rng(0).permutation(len(y))
    model.fit(X[order[:1500]], y[order[:1500]]).predict(X[:50])  # Loads compiled code.
    entries = count_kernel_entries() if library == "kernreg" else []

    def fit():
        entries.clear()
        model.fit(X, y)

    pipe.send("ready")
    while pipe.recv() == "fit":
        pipe.send(timed(fit))
    share = sum(entries) / (len(y) * len(model.support_))
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3
    rows = X[order[:PREDICTED_ROWS]]
    pipe.send(
        {
            "predict": timed(lambda: model.predict(rows), 1),
            "predict one": timed(lambda: model.predict(rows[:1])),
            "peak MB": megabytes,
            "objective": float(objective(model, X, y)),
            "entries": share,
            "certified": model.certificate_.converged if library == "kernreg" else None,
        }
    )

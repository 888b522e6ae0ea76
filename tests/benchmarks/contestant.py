"""One library on one case, in a process of its own so that its peak memory is its own."""

import importlib
import resource
import sys
import time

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

    def values(rows, columns):
        if model.kernel == "precomputed":
            return X[np.ix_(rows, columns)]
        return pairwise_kernels(X[rows], X[columns], model.kernel, **params)

    labels = np.zeros(len(support), int)
    if hasattr(model, "classes_"):
        labels = np.searchsorted(model.classes_, y[support])
    # A vector's coefficient against class j is in row j, or j - 1 from its own class on.
    k, norm = labels.max() + 1, 0.0
    against = np.arange(k)[:, None]
    table = np.take_along_axis(coefficients, (against - (against >= labels)).clip(0), axis=0)
    table = table * (against != labels) if k > 1 else coefficients
    members = sparse.csr_array(labels == against, dtype=float)
    for own in range(k):
        for part in np.array_split(np.flatnonzero(labels == own), len(support) // k // 1000 + 1):
            K, beta = values(support[part], support), table[:, part]
            norm += np.sum(beta * (table[:, labels == own] @ K[:, labels == own].T))
            norm += np.sum(beta * (members @ (K * table[own]).T)) if k > 1 else 0
    if hasattr(model, "classes_"):
        return np.abs(coefficients).sum() - norm / 2
    if hasattr(model, "offset_"):
        return -norm / 2
    return y[support] @ table[0] - model.epsilon * np.abs(table).sum() - norm / 2


def count_kernel_entries():
    """A list that gains a count for each call from Python, and a timer for each matrix."""
    from kernreg._kernel_api.compiled.formula_evaluator import FormulaEvaluator
    from kernreg._native import core

    class Entries(list):
        def total(self):
            return sum(each if isinstance(each, int) else each.entries() for each in self)

    def counting(method):
        def counted(self, A, rows, B, columns, *more):
            entries.append(len(rows) * len(columns))
            return method(self, A, rows, B, columns, *more)

        return counted

    def listed_timer(make=core.Timer):
        entries.append(timer := make())
        return timer

    entries, core.Timer = Entries(), listed_timer
    for name in ("block", "product"):
        setattr(FormulaEvaluator, name, counting(getattr(FormulaEvaluator, name)))
    return entries


def serve(pipe, library, name, folder, checkout):
    """Answer "fit" and "describe" until the pipe closes. The library "other" is in `checkout`."""
    if library == "other":
        sys.path.insert(0, checkout)
    case = CASES[name]
    X, y = case.load(folder)
    cls = getattr(importlib.import_module(MODULES.get(library, "kernreg")), case.estimator)
    assert library != "other" or sys.modules["kernreg"].__file__.startswith(checkout)
    model = cls(cache_size=2000, **case.params)
    order = np.random.default_rng(0).permutation(len(y))
    model.fit(X[order[:1500]], y[order[:1500]]).predict(X[:50])  # Loads compiled code.
    entries = count_kernel_entries() if library == "kernreg" else []

    def fit():
        entries.clear()
        model.fit(X, y)

    pipe.send("ready")
    while pipe.recv() == "fit":
        time.sleep(0.15)  # Until the last contestant's threads have stopped spinning.
        pipe.send(timed(fit))
    share = (entries.total() if entries else 0) / (len(y) * len(model.support_))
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

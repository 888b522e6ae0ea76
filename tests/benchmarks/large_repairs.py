"""Held-out accuracy of degree 2.5 with flip, on both sides of the size where it stops being exact.

The reference is a full eigendecomposition and scikit-learn's SVC; at 10,000 rows it takes minutes.
The exit status is 1 if a model is over a point behind it and gave no warning.
"""

import argparse
import sys
import warnings

import numpy as np
from scipy.linalg import eigh
from sklearn import svm
from sklearn.datasets import make_classification
from sklearn.preprocessing import scale

import kernreg

TEST_ROWS, C = 5000, 10


def problem(columns, rows):
    X, y = make_classification(
        10_000 + TEST_ROWS,
        columns,
        n_informative=max(2, columns // 2),
        n_redundant=0,
        n_clusters_per_class=2 if columns == 2 else 10,
        class_sep=1.0 if columns == 2 else 2.0,
        random_state=0,
    )
    X = scale(X)
    return X[:rows], y[:rows], X[-TEST_ROWS:], y[-TEST_ROWS:]


def exact_accuracy(columns, rows, coef0):
    X, y, X_new, y_new = problem(columns, rows)

    def gram(A):
        return np.maximum(A @ X.T / columns + coef0, 0) ** 2.5

    values, V = eigh(gram(X), driver="evd", overwrite_a=True)
    negative = values < -1e-15 * values[-1]
    values, V = values[negative], V[:, negative]
    model = svm.SVC(kernel="precomputed", C=C).fit(gram(X) - 2 * (V * values) @ V.T, y)
    beta = np.zeros(rows)
    beta[model.support_] = model.dual_coef_[0]
    decisions = gram(X_new) @ (beta - 2 * V @ (beta @ V)) + model.intercept_
    return 100 * np.mean((decisions > 0) == y_new)


def compare(columns, rows, coef0):
    """Print a row of the table, and return whether the model is close or warns."""
    X, y, X_new, y_new = problem(columns, rows)
    model = kernreg.SVC(kernel="poly", degree=2.5, gamma=1 / columns, coef0=coef0, C=C)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model.set_params(indefinite="flip").fit(X, y)
    ours, exact = 100 * model.score(X_new, y_new), exact_accuracy(columns, rows, coef0)
    error = model.mercer_.approximation_error
    how = f"{model.rank_:,} landmarks" if model.rank_ else "negative part"
    how = "exact | " if error is None else f"{how} | {error:.1g}"
    figures = f"{exact:.1f} | {ours:.1f} | {how} | {'yes' if caught else ''}"
    print(f"| {columns} | {coef0:g} | {rows:,} | {figures} |", flush=True)
    return ours >= exact - 1 or bool(caught)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[2500, 2501, 10_000])
    parser.add_argument("--columns", type=int, nargs="+", default=[2, 30, 100])
    parser.add_argument("--coef0", type=float, default=1)
    arguments = parser.parse_args()
    print("| columns | coef0 | rows | exact flip | kernreg | repair | error | warning |")
    print(f"{'|---' * 8}|")
    cases = [(columns, rows) for columns in arguments.columns for rows in arguments.rows]
    fine = [compare(*case, arguments.coef0) for case in cases]
    return not all(fine)


if __name__ == "__main__":
    sys.exit(main())

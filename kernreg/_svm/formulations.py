"""Each kind of SVM as data for the one `Problem`, as in LIBSVM (Chang and Lin, 2011)."""

from functools import lru_cache

import numpy as np

from kernreg._base.errors import InputError
from kernreg._base.samples import Array
from kernreg._driver.solved import Solved
from kernreg._qp.batch import Batch
from kernreg._svm.pair_loops import merge_classes


@lru_cache(4)
def class_pairs(classes: int) -> tuple[Array, ...]:
    """The classes i and j of each pair i < j, in scikit-learn's order."""
    return np.triu_indices(classes, 1)


@lru_cache(4)
def pairs_of_classes(k: int) -> Array:
    """For each class, the numbers of its k - 1 pairs."""
    i, j = class_pairs(k)
    pair_of = np.empty((k, k), np.intp)
    pair_of[i, j] = pair_of[j, i] = np.arange(len(i))
    return pair_of[~np.eye(k, dtype=bool)].reshape(k, k - 1)


def c_classification(labels: Array, weights: Array, C: float) -> Batch:
    """A problem for each pair of classes i < j, over its rows in their order. Class j is +1."""
    sizes = np.bincount(labels)
    pairs, variables = len(sizes) * (len(sizes) - 1) // 2, len(labels) * (len(sizes) - 1)
    edges, rows = np.zeros(pairs + 1, np.intp), np.empty(variables, np.intp)
    signs, p, upper = np.empty((3, variables))
    merge_classes(labels.argsort(kind="stable"), sizes, C * weights, edges, rows, signs, p, upper)
    return Batch(edges, rows, signs, p, upper, np.zeros((pairs, 1)))


def nu_classification(labels: Array, weights: Array, nu: float) -> Batch:
    pairs, by_class = c_classification(labels, weights, 1.0), np.bincount(labels, weights)
    first, second = (by_class[side] for side in class_pairs(len(by_class)))
    most = 2 * np.minimum(first, second) / (first + second)
    if nu > most.min() * (1 + 1e-12):
        raise InputError(
            f"The specified nu is infeasible: {nu} is above twice the smaller class's share of "
            f'a pair of classes, {most.min():.6g}. Lower nu, or use class_weight="balanced".',
            way_out={"class_weight": "balanced"},
        )
    b = np.column_stack([pairs.b, np.minimum(nu, most) * (first + second)])
    return Batch(pairs.edges, pairs.rows, pairs.signs, 0 * pairs.upper, pairs.upper, b, 1, True)


def epsilon_regression(y: Array, weights: Array, C: float, epsilon: float) -> Batch:
    return _tube(y, C * weights, epsilon, [0.0])


def nu_regression(y: Array, weights: Array, C: float, nu: float) -> Batch:
    return _tube(y, C * weights, 0.0, [0.0, C * nu * weights.sum()])


def _tube(y: Array, upper: Array, epsilon: float, b: list[float]) -> Batch:
    n = len(y)
    rows, signs = np.arange(2 * n) % n, np.repeat([1.0, -1.0], n)
    p = epsilon - signs * y[rows]
    return Batch(np.array([0, 2 * n]), rows, signs, p, upper[rows], np.array([b]), runs=2)


def one_class(weights: Array, nu: float) -> Batch:
    n, b = len(weights), np.array([[nu * weights.sum()]])
    return Batch(np.array([0, n]), np.arange(n), np.ones(n), np.zeros(n), weights, b)


def intercepts_and_scales(batch: Batch, solved: Solved) -> tuple[Array, Array]:
    """For each problem: the intercept, and the factor for its decision function as a whole."""
    multipliers = solved.multipliers
    if not batch.balanced:
        # For one class, the end of the intercept's range that leaves rows on the boundary inside.
        # Only rows at their upper bound are then outliers, and those are at most nu of all.
        intercepts = np.maximum(multipliers, solved.highest)[:, 0]
        for_rounding = np.minimum(1e-12 * np.abs(intercepts), solved.tol / 4)
        return intercepts + for_rounding, np.ones(len(batch))
    intercepts = (multipliers[:, 0] + multipliers[:, -1]) / 2
    if not batch.per_margin:
        return intercepts, np.ones(len(batch))
    rho = np.abs(multipliers[:, 1] - multipliers[:, 0]) / 2  # 0 only if the fit stopped early.
    return intercepts, 1 / np.where(rho > 0, rho, 1)

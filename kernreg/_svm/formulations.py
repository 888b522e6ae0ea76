"""Each kind of SVM as data for the one `Problem`, as in LIBSVM (Chang and Lin, 2011)."""

import numpy as np

from kernreg._base.errors import InputError
from kernreg._base.samples import Array
from kernreg._expansion.class_pairs import class_pairs
from kernreg._expansion.pair_loops import merge_classes
from kernreg._qp.batch import Batch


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

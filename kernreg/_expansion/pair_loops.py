"""Compiled loops over the pairs of classes i < j, which come in scikit-learn's order.

Unsigned indices spare the test for negative ones.
"""

import numpy as np

from kernreg._base.jit import helper, jit
from kernreg._base.samples import Array


@helper
def _pair(own: int, row: int, k: int) -> int:
    """The pair that a class's support vectors serve with this row of their coefficients."""
    i, j = (own, row + 1) if row >= own else (row, own)
    return i * (2 * k - i - 3) // 2 + j - 1


@jit
def merge_classes(
    by_class: Array,
    sizes: Array,
    bounds: Array,
    edges: Array,
    rows: Array,
    signs: Array,
    p: Array,
    upper: Array,
) -> None:
    """Fill a batch with each pair's rows in their order. `by_class` has them class by class."""
    pair, v, first = 0, 0, 0
    for i in range(sizes.size):
        second = first + sizes[i]
        for j in range(i + 1, sizes.size):
            a, a_end, b, b_end = first, first + sizes[i], second, second + sizes[j]
            for _ in range(sizes[i] + sizes[j]):
                one = by_class[np.uint64(a)] if a < a_end else by_class.size
                other = by_class[np.uint64(b)] if b < b_end else by_class.size
                at, row = np.uint64(v), one if one < other else other
                rows[at], upper[at], p[at] = row, bounds[np.uint64(row)], -1.0
                signs[at] = 2.0 * (other < one) - 1
                a, b, v = a + (one < other), b + (other < one), v + 1
            pair, second = pair + 1, b_end
            edges[pair] = v
        first += sizes[i]


@jit
def add_by_pair(coefficients: Array, class_sizes: Array, terms: Array, out: Array) -> None:
    """Add to each pair's row its coefficients times the support vectors' rows of `terms`."""
    k, width = class_sizes.size, terms.shape[1]
    if width == 1:  # Nothing to vectorise. The time goes into reading the coefficients, in order.
        for row in range(k - 1):
            end = np.uint64(0)
            for own in range(k):
                start, end, total = end, end + np.uint64(class_sizes[own]), 0.0
                for s in range(start, end):
                    total += coefficients[row, s] * terms[s, 0]
                out[np.uint64(_pair(own, row, k)), 0] += total
        return
    end = np.uint64(0)
    for own in range(k):
        start, end = end, end + np.uint64(class_sizes[own])
        for row in range(k - 1):
            pair = np.uint64(_pair(own, row, k))
            for s in range(start, end):
                factor = coefficients[row, s]
                if factor != 0:
                    for column in range(width):
                        out[pair, column] += factor * terms[s, column]


@jit
def add_votes(values: Array, votes: Array, confidence: Array) -> None:
    """For each class, count the pairs that it wins; and sum its values, if there is room."""
    (k, width), pair = votes.shape, 0
    for i in range(k):
        if width == 1 and not confidence.size:  # Vectorised over the opponents instead.
            against, theirs, wins = values.ravel()[pair:], votes.ravel()[i + 1 :], 0
            for j in range(theirs.size):
                wins += against[j] > 0
                theirs[j] += not against[j] > 0
            votes[i, 0] += wins
            pair += theirs.size
            continue
        for j in range(i + 1, k):
            for column in range(width):
                won = 1.0 if values[pair, column] > 0 else 0.0
                votes[i, column] += won
                votes[j, column] += 1 - won
            for column in range(confidence.shape[1]):
                confidence[i, column] += values[pair, column]
                confidence[j, column] -= values[pair, column]
            pair += 1


@jit
def find_support(rows: Array, coefficients: Array, labels: Array, sizes: Array) -> Array:
    """The rows with a coefficient in any pair, by class. Their numbers are added to `sizes`."""
    used, starts = np.zeros(labels.size, np.bool_), np.zeros(sizes.size + 1, np.intp)
    for v in range(rows.size):
        used[np.uint64(rows[v])] |= coefficients[v] != 0
    for row in range(labels.size):
        sizes[labels[row]] += used[row]
    for own in range(sizes.size):
        starts[own + 1] = starts[own] + sizes[own]
    support = np.zeros(starts[-1], np.intp)
    for row in range(labels.size):
        if used[row]:
            support[starts[labels[row]]] = row
            starts[labels[row]] += 1
    return support


@jit
def fill_table(
    edges: Array, rows: Array, signs: Array, coefficients: Array, columns: Array, table: Array
) -> None:
    """Put each coefficient in its row's column of a table of zeros, as `Expansion` reads it."""
    k, pair = len(table) + 1, 0
    sign = 1.0 if k == 2 else -1.0  # Among several classes, a pair's first is the positive one.
    for i in range(k):
        for j in range(i + 1, k):
            for v in range(np.uint64(edges[pair]), np.uint64(edges[pair + 1])):
                if coefficients[v] != 0:
                    table[i if signs[v] > 0 else j - 1, columns[rows[v]]] = sign * coefficients[v]
            pair += 1


@jit
def measure_margins(
    edges: Array,
    signs: Array,
    upper: Array,
    alpha: Array,
    sums: Array,
    intercepts: Array,
    scales: Array,
    slacks: Array,
    margins: Array,
) -> tuple[float, bool]:
    """Fill `slacks` and `margins`. Return |w|^2 / 2 + C sum(slacks), and whether C is finite."""
    objective, soft = 0.0, True
    for pair in range(margins.size):
        norm = loss = 0.0
        for v in range(np.uint64(edges[pair]), np.uint64(edges[pair + 1])):
            short = 1 - signs[v] * (sums[v] + intercepts[pair]) * scales[pair]
            slacks[v] = 0.0 if short < 0 else short
            norm += signs[v] * alpha[v] * sums[v]
            loss += upper[v] * slacks[v] if upper[v] < np.inf else 0.0
            soft &= upper[v] < np.inf
        norm *= scales[pair] * scales[pair]
        margins[pair] = 2 / np.sqrt(norm)
        objective += norm / 2 + loss
    return objective, soft

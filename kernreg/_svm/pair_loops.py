"""Compiled loops over the pairs of classes i < j. Arrays have a row for each pair, in order."""

from kernreg._base.jit import jit
from kernreg._base.samples import Array


@jit
def add_by_pair(coefficients: Array, class_sizes: Array, terms: Array, out: Array) -> None:
    """Add to each pair's row its coefficients times the support vectors' rows of `terms`."""
    k, width, end = class_sizes.size, terms.shape[1], 0
    for own in range(k):
        start, end = end, end + class_sizes[own]
        for row in range(k - 1):
            i, j = (own, row + 1) if row >= own else (row, own)
            pair = i * (2 * k - i - 3) // 2 + j - 1
            factors, rows = coefficients[row, start:end], terms[start:end]
            if width == 1:  # Nothing to vectorise, and a test for 0 would cost more than it saves.
                total = out[pair, 0]
                for s in range(factors.size):
                    total += factors[s] * rows[s, 0]
                out[pair, 0] = total
                continue
            for s in range(factors.size):
                factor = factors[s]
                if factor != 0:
                    for column in range(width):
                        out[pair, column] += factor * rows[s, column]


@jit
def add_votes(values: Array, votes: Array, confidence: Array) -> None:
    """For each class, count the pairs that it wins; and sum its values, if there is room."""
    pair = 0
    for i in range(len(votes)):
        for j in range(i + 1, len(votes)):
            for column in range(votes.shape[1]):
                won = 1.0 if values[pair, column] > 0 else 0.0
                votes[i, column] += won
                votes[j, column] += 1 - won
            for column in range(confidence.shape[1]):
                confidence[i, column] += values[pair, column]
                confidence[j, column] -= values[pair, column]
            pair += 1

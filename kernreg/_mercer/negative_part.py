"""Flip or clip for a large matrix of high rank: K stays exact, and its negative part is estimated.

With V e V' the negative part of the landmarks' block and B their columns, the matrix to train on
is K + c F F', where F = B V |e|^-1/2, and c is 2 for a flip and 1 for a clip. That is the exact
repair if all rows are landmarks. Otherwise some negative eigenvalues may be left.
"""

from dataclasses import dataclass

import numpy as np

from kernreg._base.samples import EPS, Array
from kernreg._gram.cholesky import factorises
from kernreg._gram.views import FactoredGram, Gram
from kernreg._mercer.examiner import EXACT_ROWS
from kernreg._mercer.low_rank import CUTOFF, draw, features_of, most_features
from kernreg._mercer.matrix import typical_length
from kernreg._mercer.repair import Repaired, spectral_factors


@dataclass(frozen=True)
class NegativePart:
    landmarks: Array
    to_features: Array
    error: float  # The negative eigenvalue that is left, against a typical row's squared length.

    @classmethod
    def of(cls, gram: Gram, weights: Array, policy: str, seed: int, eps: float) -> "NegativePart":
        landmarks = draw(weights, EXACT_ROWS, seed)
        root = np.sqrt(weights[landmarks])
        block = gram.subset(landmarks).dense() * root * root[:, None]
        to_features = np.empty((len(landmarks), 0))
        if not factorises(block, eps, float(np.abs(block).max())):
            values, vectors = np.linalg.eigh(block)
            negative = np.count_nonzero(values < -max(CUTOFF, eps) * np.abs(values).max())
            values = values[: min(negative, most_features(gram.size))]
            loss = 1 - spectral_factors(values, policy)
            to_features = root[:, None] * vectors[:, : len(values)] * np.sqrt(loss / -values)
        rows = draw(weights, EXACT_ROWS, seed + 1)
        features = features_of(gram, rows, landmarks, to_features)
        block = gram.subset(rows).dense() + features @ features.T
        if factorises(block, eps, largest := float(np.abs(block).max())):
            return cls(landmarks, to_features, 0.0)
        typical = max(typical_length(block), EPS * largest)
        # An eigenvalue grows with the number of rows.
        left = max(-float(np.linalg.eigvalsh(block)[0]), 0.0) * gram.size / len(rows)
        return cls(landmarks, to_features, left / (left + typical) if left else 0.0)

    def repair(self, gram: Gram) -> Repaired:
        if not self.to_features.size:
            return Repaired(gram)
        features = features_of(gram, gram.everything, self.landmarks, self.to_features)

        def expand(beta: Array) -> tuple[Array, float]:
            coefficients = beta.copy()
            coefficients[self.landmarks] += self.to_features @ (beta @ features)
            return coefficients, 0.0

        return Repaired(_Sum(gram, FactoredGram(features, threads=gram.threads)), expand)


class _Sum(Gram):
    def __init__(self, base: Gram, addition: FactoredGram) -> None:
        self.base, self.addition = base, addition
        self.size, self.threads = base.size, base.threads
        self.cost = base.cost + 0.05 * addition.factor.shape[1]

    def block(self, rows: Array, columns: Array) -> Array:
        block = self.base.block(rows, columns)
        block += self.addition.block(rows, columns)
        return block

    def product(self, rows: Array, columns: Array, weights: Array) -> Array:
        first, second = (
            part.product(rows, columns, weights) for part in (self.base, self.addition)
        )
        return first + second

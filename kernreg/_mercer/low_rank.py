"""The Nystroem approximation for indefinite kernels, in memory of rows x landmarks.

With landmark columns B and landmark block W, the approximation is B pinv(W) B'. It is
diagonalised, so that each policy acts on its eigenvalues as it would on the whole matrix's.
"""

from dataclasses import dataclass

import numpy as np

from kernreg._base.samples import Array, spans
from kernreg._base.threads import spread
from kernreg._gram.views import FactoredGram, Gram, IndexedGram, ShiftedGram
from kernreg._mercer.repair import Repaired, spectral_factors

# Directions below this share of the largest eigenvalue are rounding, which an inverse magnifies.
CUTOFF = 1e-11
SLAB = 1024
MEASURED_ROWS = 500
FEATURE_BYTES = 2**31  # For a repair whose size the user did not choose.


@dataclass(frozen=True)
class Landmarks:
    rows: Array
    to_features: Array
    signs: Array
    error: float  # The mean share of another row's squared length that its features miss.

    @classmethod
    def of(cls, gram: Gram, weights: Array, rank: int, seed: int, eps: float) -> "Landmarks":
        rows = draw(weights, rank, seed)
        values, vectors = _significant(gram.subset(rows).dense(), max(CUTOFF, eps))
        to_features, signs = vectors / np.sqrt(np.abs(values)), np.sign(values)
        others = np.delete(gram.everything, rows)
        if not len(others):
            return cls(rows, to_features, signs, 0.0)
        others = others[draw(weights[others], MEASURED_ROWS, seed)]
        features = features_of(gram, others, rows, to_features)
        errors = np.abs(gram.block(others, others) - (features * signs) @ features.T)
        # A PSD matrix's error is largest on the diagonal; an indefinite one's need not be.
        missed = np.maximum(errors.diagonal(), np.median(errors, axis=1))
        whole = missed + np.square(features - np.median(features, axis=0)).sum(axis=1)
        shares = np.divide(missed, whole, np.zeros(len(whole)), where=whole > 0)
        return cls(rows, to_features, signs, float(shares.mean()))


def draw(weights: Array, count: int, seed: int) -> Array:
    """Up to `count` different rows, each as likely as its weight says."""
    n, share = len(weights), weights / weights.sum()
    return np.sort(np.random.default_rng(seed).choice(n, min(count, n), False, share))


def most_features(rows: int) -> int:
    return FEATURE_BYTES // (8 * rows)


def features_of(gram: Gram, rows: Array, landmarks: Array, to_features: Array) -> Array:
    features = np.empty((len(rows), to_features.shape[1]))

    def fill(span: slice) -> None:
        features[span] = gram.block(rows[span], landmarks) @ to_features

    if features.size:
        spread(fill, spans(len(rows), SLAB), gram.threads)
    return features


def approximate(
    gram: Gram, weights: Array, copies: Array, chosen: Landmarks, policy: str, centre: bool
) -> Repaired:
    """Return the matrix to train on. Rows with the same number in `copies` share their features.

    With `centre`, the mean is taken out in feature space first. That changes no problem whose
    signed variables sum to 0, and it leaves a conditionally PSD kernel nothing to repair.
    """
    landmarks, to_features, signs = chosen.rows, chosen.to_features, chosen.signs
    _, distinct, places = np.unique(copies, return_index=True, return_inverse=True)
    features, width = features_of(gram, distinct, landmarks, to_features), len(signs)
    merged, mean = np.bincount(places, weights), np.zeros(width)
    if centre:
        mean = merged / merged.sum() @ features
        features -= mean
    if policy != "keep" and (signs < 0).any():
        rotation, eigenvalues = _diagonalise(features, signs, merged)
        factors = np.sign(eigenvalues) * (
            1 if policy == "shift" else spectral_factors(eigenvalues, policy)
        )
        rotation, signs = rotation * np.abs(factors), np.where(factors < 0, -1.0, 1.0)
        # Columns that were dropped stay as zeros, so that the features turn in place.
        rotation = np.pad(rotation, ((0, 0), (0, width - len(signs))))
        signs = np.append(signs, np.ones(width - len(signs)))

        def turn(span: slice) -> None:
            features[span] = features[span] @ rotation

        spread(turn, spans(len(features), SLAB), gram.threads)
        to_features, mean = to_features @ rotation, mean @ rotation
    definite = bool((signs > 0).all())
    of_distinct = FactoredGram(features, 1.0 if definite else signs, gram.threads)
    factored = IndexedGram(of_distinct, places, repeats=len(distinct) < len(places))

    def expand(beta: Array) -> tuple[Array, float]:
        direction = signs * (np.bincount(places, beta) @ features)
        coefficients = np.zeros(len(beta))
        coefficients[landmarks] = to_features @ direction
        return coefficients, -float(mean @ direction)

    if policy == "shift" and not definite:
        shifted = ShiftedGram(factored, -eigenvalues[0] / weights)
        return Repaired(shifted, expand, rank=len(landmarks))
    return Repaired(factored, expand, None, definite, definite, len(landmarks))


def _significant(matrix: Array, cutoff: float) -> tuple[Array, Array]:
    values, vectors = np.linalg.eigh(matrix)
    keep = np.abs(values) > cutoff * np.abs(values).max(initial=0)
    return values[keep], vectors[:, keep]


def _diagonalise(features: Array, signs: Array, weights: Array) -> tuple[Array, Array]:
    """Return T and e, such that W^1/2 F T is V |e|^1/2 where W^1/2 F S F' W^1/2 = V e V'."""
    moments = np.zeros((len(signs), len(signs)))
    for span in spans(len(features), 8 * SLAB):
        weighted = features[span] * np.sqrt(weights[span, None])
        moments += weighted.T @ weighted
    # R'R = F'WF, as from a QR of the weighted features, without a second copy of them.
    lengths, axes = np.linalg.eigh(moments)
    R = np.sqrt(np.maximum(lengths, 0))[:, None] * axes.T
    eigenvalues, P = _significant((R * signs) @ R.T, CUTOFF / 100)
    return (signs[:, None] * R.T) @ P / np.sqrt(np.abs(eigenvalues)), eigenvalues

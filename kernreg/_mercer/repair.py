"""Exact repairs of an indefinite matrix, and the matching map for new rows."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.sparse.linalg import LinearOperator, eigsh

from kernreg._base.samples import EPS, Array
from kernreg._gram.views import DenseGram, Gram, ShiftedGram
from kernreg._mercer.matrix import Examined
from kernreg._mercer.report import MercerReport


def _unchanged(beta: Array) -> tuple[Array, float]:
    return beta, 0.0


@dataclass(frozen=True)
class Repaired:
    """A matrix to train on: the kernel's own, if it needed no repair.

    `expand` turns its signed solution into coefficients for the kernel's own values, and an
    addition to the intercept: this is where the map for new rows is folded in.
    """

    gram: Gram
    expand: Callable[[Array], tuple[Array, float]] = _unchanged
    report: MercerReport | None = None  # None if validity is a theorem.
    convex: bool | None = True
    definite: bool = True  # PSD as it stands, to float64's precision.
    rank: int | None = None


def spectral_factors(eigenvalues: Array, policy: str) -> Array:
    """What flip or clip multiplies each eigenvalue by."""
    return np.where(eigenvalues >= 0, 1.0, -1.0 if policy == "flip" else 0.0)


def repair_exactly(examined: Examined, weights: Array, policy: str) -> Repaired:
    """Repair W^1/2 K W^1/2, so that whole-number weights equal repeated rows."""
    K, root = examined.real, np.sqrt(weights)
    assert K is not None
    if examined.eigenvectors is not None and (weights == weights[0]).all():
        eigenvalues, vectors = examined.report.eigenvalues * weights[0], examined.eigenvectors
    else:
        eigenvalues, vectors = np.linalg.eigh(K * np.outer(root, root))
    if policy == "shift":
        return Repaired(ShiftedGram(DenseGram(K), -eigenvalues[0] / weights))
    # Only the negative part changes. An eigenvalue that is mere rounding has no sign to flip.
    negative = eigenvalues < -4 * EPS * np.abs(eigenvalues).max()
    values, vectors = eigenvalues[negative], vectors[:, negative]
    loss = 1 - spectral_factors(values, policy)
    addition = vectors * np.sqrt(-values * loss) / root[:, None]

    def expand(beta: Array) -> tuple[Array, float]:
        return beta - root * (vectors @ (loss * ((beta / root) @ vectors))), 0.0

    return Repaired(DenseGram(K + addition @ addition.T), expand)


def shift_without_matrix(gram: Gram, weights: Array, seed: int) -> Gram:
    """Shift by the smallest eigenvalue, which Lanczos finds from products alone."""
    root, rows = np.sqrt(weights), gram.everything
    start = np.random.default_rng(seed).normal(size=gram.size)

    def times(vector: Array) -> Array:
        return root * gram.product(rows, rows, root * vector.ravel())

    # Lanczos judges its error against the eigenvalue, so keep that away from 0.
    lift = 1e-3 * float(np.linalg.norm(times(start)) / np.linalg.norm(start))
    operator = LinearOperator((gram.size,) * 2, lambda v: times(v) - lift * v.ravel(), dtype=float)
    tol = 1e-4
    lowest = eigsh(operator, 1, which="SA", v0=start, tol=tol, return_eigenvectors=False)[0]
    return ShiftedGram(gram, max(0.0, -lowest * (1 + tol) - lift) / weights)

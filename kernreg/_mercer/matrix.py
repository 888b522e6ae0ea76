"""Judges one Gram matrix: how definite it is, and if it is indefinite, why."""

import math
from dataclasses import dataclass
from enum import Enum

import numpy as np

from kernreg._base.samples import EPS, Array, precision
from kernreg._gram.cholesky import factorises
from kernreg._mercer.report import MercerReport, Verdict, Witness
from kernreg._mercer.symmetry import Symmetry, decimal_step, symmetry_of

# A negative eigenvalue is negligible up to this share of a typical row's squared distance from
# the mean in feature space, since a ridge of that size leaves the model as it is.
NEGLIGIBLE = 1e-3
# Noise gives many negative eigenvalues of like size, and a formula a few large ones. Their
# effective number, (sum m)^2 / sum m^2, must reach both this share of the rows and this count.
NOISE_SHARE, NOISE_COUNT = 0.1, 3


class Cause(Enum):
    """Why a matrix is indefinite, in the words of the report."""

    ROUNDING = "The negative eigenvalues are negligible, as from rounding."
    NOISE = "The negative eigenvalues are many and of like size, as from noise."
    STRUCTURE = "The negative eigenvalues look like the kernel's own structure, not like noise."
    SIGN = "No eigenvalue is positive: the matrix is negative definite. Is its sign wrong?"
    DISTANCES = (
        "This looks like a matrix of distances (a zero diagonal, nothing negative), not of "
        'similarities. Use kernel="rbf" with kernel_params={"metric": "precomputed"}, '
        "or negate the distances."
    )


@dataclass(frozen=True)
class Examined:
    report: MercerReport
    real: Array | None = None  # The symmetric real part.
    eigenvectors: Array | None = None  # Computed only when the matrix is not PSD.
    eps: float = EPS  # The rounding unit of the values as they came.
    cause: Cause | None = None
    ridge: float = 0.0  # What cures rounding, on the vectors that sum to 0 at least.


def passed(symmetry: Symmetry, n: int, eps: float) -> MercerReport:
    """The report of a matrix that factorises, without its eigenvalues."""
    tolerance = n * eps * symmetry.largest
    return MercerReport(Verdict.PSD, symmetry.structure, tolerance=tolerance, n_examined=n)


def examine(
    values: Array, rows: Array, eps: float = EPS, spectrum: bool = True, fixed_sum: bool = True
) -> Examined:
    """`eps` is the rounding unit of the input, where that was coarser than `values` shows.

    Without `spectrum`, eigenvalues are computed only if the verdict needs them. Without
    `fixed_sum`, the coefficients' sum is free, so a conditionally PSD matrix is indefinite.
    """
    eps, n = max(eps, precision(values)), len(values)
    symmetry = symmetry_of(values, eps, rows)
    if isinstance(symmetry, MercerReport):
        return Examined(symmetry)
    K = symmetry.real_part(values)
    largest = symmetry.largest if symmetry.structure == "real" else float(np.abs(K).max())
    is_psd = factorises(K, eps, largest)
    if is_psd and not spectrum:
        return Examined(passed(symmetry, n, eps), K, None, eps)
    eigenvalues, vectors = (np.linalg.eigvalsh(K), None) if is_psd else np.linalg.eigh(K)
    # The most that rounding the entries moves an eigenvalue, and the eigensolver's own error.
    tolerance = n * eps * largest + (8 + math.sqrt(n)) * EPS * float(np.abs(eigenvalues).max())
    verdict = Verdict.PSD if is_psd else _verdict(K, eigenvalues, tolerance, fixed_sum)
    witness, cause, ridge = None, None, 0.0
    if vectors is not None and verdict is Verdict.INDEFINITE:
        witness = Witness(rows, vectors[:, 0].copy())
        cause, ridge = _cause(K, eigenvalues, decimal_step(values), fixed_sum)
    zeros, detail = 1 - np.count_nonzero(K) / K.size, cause.value if cause else ""
    report = MercerReport(
        verdict, symmetry.structure, eigenvalues, tolerance, True, n, zeros, witness, detail
    )
    return Examined(report, K, vectors, eps, cause, ridge)


def _verdict(K: Array, eigenvalues: Array, tolerance: float, fixed_sum: bool) -> Verdict:
    negative = np.count_nonzero(eigenvalues < -tolerance)
    if negative == 0:
        return Verdict.PSD
    # By interlacing, one constraint can hide only one negative eigenvalue.
    if fixed_sum and negative == 1 and violation(K) <= tolerance:
        return Verdict.CONDITIONALLY_PSD
    return Verdict.INDEFINITE


def centred(K: Array) -> Array:
    """With the mean taken out in feature space. K may be a stack."""
    moved: Array = K - K.mean(axis=-2, keepdims=True)
    moved -= moved.mean(axis=-1, keepdims=True)
    return moved


def violation(K: Array) -> Array:
    """The most that -v'Kv can be for a unit vector that sums to 0. K may be a stack."""
    return -np.linalg.eigvalsh(centred(K))[..., 0]


def typical_length(K: Array) -> float:
    """A typical row's squared distance from the mean in feature space."""
    means = K.mean(axis=0)
    return float(np.median(K.diagonal() - 2 * means + means.mean()))


def _cause(K: Array, eigenvalues: Array, step: float, fixed_sum: bool) -> tuple[Cause, float]:
    """The likely cause and, for rounding, the ridge that cures it."""
    n, least = len(K), float(eigenvalues[0])
    if K.min() >= 0 and K.diagonal().max() <= 1e-6 * K.max():
        return Cause.DISTANCES, 0.0
    # Rounding to a step moves the eigenvalues by about 0.6 sqrt(n) steps.
    negligible = max(NEGLIGIBLE * typical_length(K), math.sqrt(n) * step)
    if least >= -negligible:
        return Cause.ROUNDING, -least
    # A conditionally PSD matrix that was rounded keeps its one large negative eigenvalue.
    only_one = fixed_sum and n > 1 and eigenvalues[1] >= -negligible
    if only_one and (depth := violation(K)) <= negligible:
        return Cause.ROUNDING, float(depth)
    if eigenvalues[-1] <= -1e-6 * least:
        return Cause.SIGN, 0.0
    sizes = eigenvalues[eigenvalues < 0] / least
    many = sizes.sum() ** 2 / (sizes @ sizes) >= max(NOISE_SHARE * n, NOISE_COUNT)
    return Cause.NOISE if many and eigenvalues.sum() > 0 else Cause.STRUCTURE, 0.0

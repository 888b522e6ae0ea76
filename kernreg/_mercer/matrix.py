"""Judges one Gram matrix: finite, symmetric in some sense, and how definite."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from kernreg._base.samples import EPS, Array, precision, spans
from kernreg._mercer.report import MercerReport, Verdict, Witness

LOOKS_LIKE_DISTANCES = (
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
    looks_like_distances: bool = False


def structure_of(values: Array, eps: float, rows: Array) -> str | MercerReport:
    """Name the symmetry of `values`, or report why there is none. `rows` labels its rows."""
    n = len(values)
    largest, worst = 0.0, {"hermitian": (0.0, 0, 0), "complex_symmetric": (0.0, 0, 0)}
    imaginary = False
    for span in spans(n, max(64, 2**20 // n)):  # In slabs, as the matrix may fill the memory.
        slab = values[span]
        if not np.isfinite(slab).all():
            i, j = np.argwhere(~np.isfinite(slab))[0]
            detail = (
                f"The value for rows {rows[span][i]} and {rows[j]} is {slab[i, j]}. Check those "
                "rows; if the kernel overflows, scale the data or lower its parameters."
            )
            return MercerReport(Verdict.NON_FINITE, n_examined=n, detail=detail)
        largest = max(largest, float(np.abs(slab).max()))
        imaginary = imaginary or (np.iscomplexobj(slab) and bool(slab.imag.any()))
        mirror = values[:, span].T
        for name in worst if np.iscomplexobj(slab) else ("hermitian",):
            with np.errstate(invalid="ignore", over="ignore"):
                error = np.abs(slab - (mirror.conj() if name == "hermitian" else mirror))
            i, j = np.unravel_index(error.argmax(), error.shape)
            if error[i, j] > worst[name][0]:
                worst[name] = (float(error[i, j]), span.start + i, j)
    name = min(worst, key=lambda name: worst[name][0]) if imaginary else "hermitian"
    difference, i, j = worst[name]
    # Far above rounding in either precision, and far below a real mistake.
    if difference <= eps ** (2 / 3) * largest:
        return name if imaginary else "real"
    detail = (
        f"The worst pair is ({rows[i]}, {rows[j]}): {values[i, j]:.6g} one way and "
        f"{values[j, i]:.6g} the other. Mend the kernel, or use (K + K.T) / 2."
    )
    return MercerReport(Verdict.ASYMMETRIC, n_examined=n, detail=detail)


def examine(values: Array, rows: Array, eps: float = EPS) -> Examined:
    """`eps` is the rounding unit of the input, where that was coarser than `values` shows."""
    eps, n = max(eps, precision(values)), len(values)
    values = np.asarray(values, dtype=complex if np.iscomplexobj(values) else float)
    structure = structure_of(values, eps, rows)
    if isinstance(structure, MercerReport):
        return Examined(structure)
    K = values.real / 2
    K = K + K.T
    # Rounding the entries moves an eigenvalue by at most this much.
    tolerance = n * eps * float(np.abs(K).max())
    vectors = None
    if lapack.dpotrf(K + 2 * tolerance * np.eye(n), overwrite_a=True)[1] == 0:
        eigenvalues = np.linalg.eigvalsh(K)
    else:
        eigenvalues, vectors = np.linalg.eigh(K)
    # The eigensolver's own error.
    tolerance += (8 + math.sqrt(n)) * EPS * float(np.abs(eigenvalues).max())
    verdict = _verdict(K, eigenvalues, tolerance)
    witness, detail = None, ""
    if verdict is Verdict.INDEFINITE:
        vectors = np.linalg.eigh(K)[1] if vectors is None else vectors
        witness, detail = Witness(rows, vectors[:, 0].copy()), _diagnosis(K, eigenvalues)
    zeros = 1 - np.count_nonzero(K) / K.size
    report = MercerReport(
        verdict, structure, eigenvalues, tolerance, True, n, zeros, witness, detail
    )
    return Examined(report, K, vectors, eps, witness is not None and _are_distances(K))


def _verdict(K: Array, eigenvalues: Array, tolerance: float) -> Verdict:
    negative = np.count_nonzero(eigenvalues < -tolerance)
    if negative == 0:
        return Verdict.PSD
    # By interlacing, one constraint can hide only one negative eigenvalue.
    if negative == 1:
        centred = K - K.mean(axis=0)
        centred -= centred.mean(axis=1, keepdims=True)
        if np.linalg.eigvalsh(centred)[0] >= -tolerance:
            return Verdict.CONDITIONALLY_PSD
    return Verdict.INDEFINITE


def _are_distances(K: Array) -> bool:
    return bool(K.min() >= 0 and K.diagonal().max() <= 1e-6 * K.max())


def _diagnosis(K: Array, eigenvalues: Array) -> str:
    if _are_distances(K):
        return LOOKS_LIKE_DISTANCES
    if eigenvalues[-1] <= -1e-6 * eigenvalues[0]:
        return "No eigenvalue is positive: the matrix is negative definite. Is its sign wrong?"
    return ""

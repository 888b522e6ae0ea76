"""Newton steps on the free variables, which ill-conditioning does not slow.

Variables are signed here (`beta = A[0] * alpha`), so each equality fixes a plain sum.
"""

import numpy as np
from scipy.linalg import blas, lapack

from kernreg._base.samples import Array

# Shares of the largest entry. The second is for matrices that came in single precision.
RIDGES = (1e-12, 1e-6)


def descend(
    K: Array, score: Array, beta: Array, low: Array, high: Array, group: Array, most_steps: int
) -> tuple[Array, int]:
    """Maximise `score'd - d'Kd/2` over moves d that keep the bounds and each group's sum.

    Each step is an exact line search; a variable that meets its bound stays there. Returns the
    new `beta` and the number of steps, which is 0 if K is not convex on these variables.
    """
    members = [np.flatnonzero(group == label) for label in np.unique(group)]
    size = np.abs(K).max(initial=0) or 1.0
    K, score, beta = K / size, score / size, beta.copy()
    for own in members:  # Centring changes nothing on the feasible set, and removes any offset.
        K[own] -= K[own].mean(axis=0)
        K[:, own] -= K[:, own].mean(axis=1, keepdims=True)
        score[own] -= score[own].mean()
    root = _inverse_root(K) if len(beta) > len(members) else None
    if root is None:
        return beta, 0
    for own in members:
        _forbid(root, root[own].sum(axis=0))
    moving = np.ones(len(beta), bool)
    steps = whole_steps = 0
    while steps < most_steps and whole_steps < 2:
        direction = np.where(moving, root @ (score @ root), 0.0)
        for own in members:
            own = own[moving[own]]
            direction[own] -= direction[own].sum() / max(len(own), 1)
        slope, change = score @ direction, K @ direction
        if not slope > 0:
            break
        steps += 1
        length = slope / max(direction @ change, 1e-16 * (direction @ direction))
        bound = np.where(direction > 0, high, low)
        room = np.divide(bound - beta, direction, np.full(len(beta), np.inf), where=direction != 0)
        first = int(room.argmin())
        beta += min(length, room[first]) * direction
        score -= min(length, room[first]) * change
        if room[first] > length:
            whole_steps += 1
            continue
        beta[first], moving[first] = bound[first], False
        if all(np.count_nonzero(moving[own]) < 2 for own in members):
            break
        _forbid(root, root[first].copy())
    return np.clip(beta, low, high), steps


def _inverse_root(K: Array) -> Array | None:
    """M with M M' = inverse(K + ridge)."""
    for ridge in RIDGES:
        factor, failed = lapack.dpotrf(K + ridge * np.eye(len(K)), lower=False)
        if not failed:
            return np.ascontiguousarray(lapack.dtrtri(factor, lower=False)[0])
    return None


def _forbid(root: Array, normal: Array) -> None:
    """Keep later directions within one more constraint c'd = 0, where `normal` is M'c."""
    if normal.any():
        blas.dger(-1 / (normal @ normal), normal, root @ normal, a=root.T, overwrite_a=True)

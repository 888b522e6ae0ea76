"""The proof that a stored matrix is positive semidefinite."""

import numpy as np
from scipy.linalg import lapack

from kernreg._base.samples import EPS, Array


def factorises(K: Array, eps: float, largest: float) -> bool:
    """Whether a Cholesky factorisation proves `K` PSD, up to the rounding of its entries."""
    n = len(K)
    # The constant keeps the factor clear of subnormal numbers, on which processors crawl.
    work = np.add(K, EPS**3 * largest, order="C")
    # Each row is allowed its own rounding, so that a large one hides no fault among the others.
    work.flat[:: n + 1] += n * eps * np.maximum(K.diagonal(), EPS * largest)
    factor, failed = lapack.dpotrf(work.T, lower=True, clean=False, overwrite_a=True)
    return not failed and bool(np.isfinite(factor.diagonal()).all())

"""The public Mercer check."""

from typing import Any

import numpy as np

from kernreg._base.errors import InputError
from kernreg._base.samples import EPS, as_samples, count, densified, numeric_table, precision
from kernreg._kernel_api.adapters import Precomputed, as_kernel
from kernreg._mercer.report import MercerReport
from kernreg._mercer.source import EXACT_ROWS, Source


def check_mercer(
    kernel: Any, X: Any = None, *, max_rows: int = EXACT_ROWS, random_state: int | None = None
) -> MercerReport:
    """Check Mercer's condition numerically.

    Parameters
    ----------
    kernel : Kernel, name, callable or square matrix
        Real or complex.
    X : samples, optional
        The data. For a kernel without data, kernreg searches for a counterexample.
    max_rows : int
        Beyond this many rows, a seeded sample of this size is examined.
    random_state : int, optional
        Seeds the sample or the search; None is a fixed seed.
    """
    if not isinstance(max_rows, int | np.integer) or max_rows < 1:
        raise InputError(f"max_rows must be a whole number from 1 up, not {max_rows!r}.")
    seed = 0 if random_state is None else random_state
    if X is None and not (isinstance(kernel, str) or callable(kernel)):
        kernel, X = Precomputed(), kernel
    kernel = as_kernel(kernel)
    if X is None:
        from kernreg._mercer.counterexample import search

        return search(kernel, seed)
    eps = EPS
    if kernel._precomputed:
        matrix = numeric_table(densified(X)) if np.ndim(X) else None
        if matrix is None or matrix.shape[0] != matrix.shape[1]:
            raise InputError(
                "A precomputed matrix must be square and hold numbers. "
                "To check a kernel on data, call check_mercer(kernel, X)."
            )
        X, eps = matrix, precision(matrix)
    X = as_samples(X)
    if count(X) == 0:
        raise InputError("There are no samples to check the kernel on.")
    source = Source(kernel.fit(X, None), X, eps=eps)
    return source.examine(np.arange(source.size), max_rows, max_rows, seed).report

"""The public Mercer check."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import sparray, spmatrix

from kernreg._base.errors import InputError
from kernreg._base.samples import EPS, count, densified, numeric_table, precision
from kernreg._kernel_api.adapters import Precomputed, as_kernel
from kernreg._kernel_api.internals import Internals
from kernreg._kernel_api.kernel import Kernel
from kernreg._kernel_api.widths import in_column_order
from kernreg._matrices.computed import Intake
from kernreg._matrices.kinds import matrix_of
from kernreg._mercer.examiner import EXACT_ROWS, Examiner
from kernreg._mercer.report import MercerReport


def check_mercer(
    kernel: Kernel | str | Callable[[Any, Any], ArrayLike] | ArrayLike,
    X: ArrayLike | sparray | spmatrix | Sequence[Any] | None = None,
    *,
    max_rows: int = EXACT_ROWS,
    random_state: int | None = None,
) -> MercerReport:
    """Check numerically whether a kernel's Gram matrix is positive semidefinite.

    Parameters
    ----------
    kernel : Kernel, str, callable or array-like of shape (n_samples, n_samples)
        A kernel, its registered name, a function `f(X, Z)` of two sets of samples, or the Gram
        matrix itself. The values may be real or complex.
    X : array-like, sparse matrix or sequence of samples, default=None
        The data. For a kernel without data, kernreg searches for a small counterexample.
    max_rows : int, default=2500
        Beyond this many rows, a seeded sample of this size is examined.
    random_state : int, default=None
        Seeds the sample or the search; None is a fixed seed.

    Returns
    -------
    MercerReport
        The verdict, the eigenvalues and, for an indefinite matrix, a witness.

    Raises
    ------
    InputError
        If there are no samples, or the matrix is not square.
    KernelError
        If the kernel fails on the samples, or the search finds none that it takes.

    Examples
    --------
    >>> import kernreg
    >>> X = [[-2.0], [-1.0], [0.5], [1.0], [3.0]]
    >>> kernreg.check_mercer("rbf", X).verdict
    'psd'
    >>> kernreg.check_mercer(kernreg.get_kernel("poly", degree=1.5, coef0=1), X).verdict
    'indefinite'
    """
    if not isinstance(max_rows, int | np.integer) or max_rows < 1:
        raise InputError(f"max_rows must be a whole number from 1 up, not {max_rows!r}.")
    seed = 0 if random_state is None else random_state
    if X is None and not (isinstance(kernel, str) or callable(kernel)):
        kernel, X = Precomputed(), kernel
    kernel = in_column_order(as_kernel(kernel), X)
    if X is None:
        from kernreg._mercer.counterexample import search

        return search(kernel, seed)
    eps = EPS
    if Internals(kernel).is_precomputed:
        matrix = numeric_table(densified(X)) if np.ndim(X) else None
        if matrix is None or matrix.shape[0] != matrix.shape[1]:
            raise InputError(
                "A precomputed matrix must be square and hold numbers. "
                "To check a kernel on data, call check_mercer(kernel, X)."
            )
        X, eps = matrix, precision(matrix)
    X = Internals(kernel).settle(X)
    if count(X) == 0:
        raise InputError("There are no samples to check the kernel on.")
    examiner = Examiner(matrix_of(Internals(kernel).fitted(X), X, Intake.of_all(X, eps)))
    return examiner.examine(np.arange(count(X)), max_rows, max_rows, seed).report

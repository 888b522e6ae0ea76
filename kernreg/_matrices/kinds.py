"""The one place that reads from a kernel and its samples which kind of matrix they give."""

from typing import Any

from kernreg._base.samples import Samples
from kernreg._expansion.expansion import Expansion
from kernreg._kernel_api.internals import Internals
from kernreg._kernel_api.kernel import Kernel
from kernreg._matrices.computed import Intake, Matrix
from kernreg._matrices.features import FeatureMatrix
from kernreg._matrices.given import GivenMatrix


def matrix_of(kernel: Kernel, X: Samples, intake: Intake | None = None, threads: int = 1) -> Matrix:
    """`kernel` is fitted, and X is in the form that it has settled."""
    return matrix_type(kernel, X)(kernel, X, intake or Intake.of_all(X), threads)


def expansion_of(kernel: Kernel, vectors: Samples, *arrays: Any, **more: Any) -> Expansion:
    """A decision function that was read from a file. The arguments are those of `Expansion`."""
    return matrix_type(kernel, vectors).expansion_type(kernel, vectors, *arrays, **more)


def matrix_type(kernel: Kernel, X: Samples) -> type[Matrix]:
    internals = Internals(kernel)
    if internals.is_precomputed:
        return GivenMatrix
    return FeatureMatrix if internals.is_inner_product and X.dtype == float else Matrix

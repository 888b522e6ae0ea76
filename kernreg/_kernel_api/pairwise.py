"""Kernels given as a function of two single samples: plain Python, or compiled."""

from collections.abc import Callable
from dataclasses import dataclass
from numbers import Number
from typing import Any

import numpy as np

from kernreg._base.errors import InputError, KernelError
from kernreg._base.samples import Array, Samples, SamplesLike, densified, spans
from kernreg._base.threads import checkpoint
from kernreg._kernel_api.compiled.numba_loops import sample_loop
from kernreg._kernel_api.compiled.recording import formula_of, parameter_names
from kernreg._kernel_api.forms import for_function, listed
from kernreg._kernel_api.formula import formula_argument
from kernreg._kernel_api.kernel import Kernel

# Steps of a quadratic formula, such as an alignment, between two chances for Ctrl-C.
STEPS_IN_A_CALL = 2**26


@dataclass
class Pairwise(Kernel):
    """A kernel from a plain Python function of two samples.

    Parameters
    ----------
    function : callable
        `function(x, z)` returns a number. The samples are any objects; those of a table of
        numbers are one-dimensional arrays.

    Examples
    --------
    >>> import kernreg
    >>> jaccard = kernreg.Pairwise(lambda a, b: len(a & b) / len(a | b))
    >>> jaccard([{"tea", "milk"}], [{"tea"}, {"glue"}])
    array([[0.5, 0. ]])
    """

    function: Callable[[Any, Any], complex]

    accepts_missing = True
    _expensive = True
    _calls_function = True

    def __post_init__(self) -> None:
        if not callable(self.function):
            raise KernelError(f"Pairwise takes a function of two samples, not {self.function!r}.")

    def gram(self, X: Samples, Z: Samples) -> Array:
        rows = []
        for x in X:
            checkpoint()
            rows.append([self._value(x, z) for z in Z])
        values = np.array(rows).reshape(len(X), len(Z))
        return values if values.dtype.kind in "fc" else values.astype(float)

    def _settle(self, X: SamplesLike) -> Samples:
        return for_function(self, X, listed)

    def _value(self, x: Any, z: Any) -> Any:
        try:
            value: Any = self.function(x, z)
        except Exception as error:
            raise KernelError(
                f"{self!r} failed on the samples {x!r:.60} and {z!r:.60}: {error!r}"
            ) from error
        if isinstance(value, Number) or (getattr(value, "ndim", None) == 0):
            return value
        raise KernelError(
            f"{self!r} must return one number for two samples, not {value!r:.60}. "
            "A function that returns a whole matrix needs no Pairwise."
        )


class SampleKernel(Kernel):
    """A kernel f(x, z) of two samples, which kernreg compiles and tiles.

    Write a static method `formula(x, z, ...)` that returns a real number. x and z are read-only,
    one-dimensional float64 arrays: rows of a table, or series of any lengths. Its further
    arguments name attributes of the kernel, and arrive as floats.

    Examples
    --------
    >>> import kernreg
    >>> class Endpoints(kernreg.SampleKernel):
    ...     @staticmethod
    ...     def formula(x, z):
    ...         return x[0] * z[0] + x[-1] * z[-1]
    >>> Endpoints()([[1, 5, 2]], [[3, 4]])
    array([[11.]])
    """

    __module__ = "kernreg"

    def gram(self, X: Samples, Z: Samples) -> Array:
        name, formula = type(self).__name__, formula_of(self, "x, z")
        parameters = tuple(formula_argument(self, each) for each in parameter_names(formula, 2))
        (left, left_starts), (right, right_starts) = self._packed(X), self._packed(Z)
        lengths = np.unique(np.concatenate([np.diff(left_starts), np.diff(right_starts)]))
        if len(lengths) > 1 and self._takes_vectors:
            raise InputError(
                f"{self!r} got samples with {lengths[0]} and with {lengths[-1]} features."
            )
        try:
            loop = sample_loop(formula, len(parameters))
        except Exception as error:
            raise KernelError(
                f"The formula of {name} could not be compiled. It must be a @staticmethod of two "
                f"arrays and of numbers that Numba supports; otherwise use Pairwise.\n{error}"
            ) from error
        out = np.empty((len(left_starts) - 1, len(right_starts) - 1))
        step = STEPS_IN_A_CALL // max(len(right) * int(lengths.max(initial=1)), 1)
        for span in spans(len(out), step):
            checkpoint()
            starts = left_starts[span.start : span.stop + 1]
            try:
                loop(left, starts, right, right_starts, parameters, out[span])
            except Exception as error:
                raise KernelError(
                    f"The formula of {name} raised {error!r} on samples with {lengths[0]} to "
                    f"{lengths[-1]} numbers."
                ) from error
        return out

    @property
    def _expensive(self) -> bool:
        return not self._takes_vectors

    def _packed(self, X: Samples) -> tuple[Array, Array]:
        """All numbers in one array, and where each sample starts in it, then the end."""
        X = densified(X)
        if isinstance(X, np.ndarray) and X.ndim == 2 and X.dtype.kind in "biuf":
            return np.ascontiguousarray(X, float).ravel(), np.arange(len(X) + 1) * X.shape[1]
        series = [np.asarray(x) for x in X]
        for x in series:
            if x.ndim != 1 or x.dtype.kind not in "biuf":
                raise InputError(
                    f"{self!r} takes rows or one-dimensional arrays of real numbers, and got a "
                    f"sample of shape {x.shape} and type {x.dtype}."
                )
        return np.concatenate([np.empty(0), *series]), np.cumsum([0, *map(len, series)])

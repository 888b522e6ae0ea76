"""Kernels from kernels. Each step acts on own values, complex or not, and keeps a kernel valid."""

from dataclasses import dataclass
from numbers import Real

import numpy as np

from kernreg._base.errors import KernelError
from kernreg._base.parameters import require_number, require_whole
from kernreg._base.samples import Array, Samples, count, precision, spans, take
from kernreg._kernel_api.compiled.steps import OUTER_PRODUCT, Program, View
from kernreg._kernel_api.compiled.symbol import Symbol
from kernreg._kernel_api.composite import Bundle, Combination, Wrapper, values_of
from kernreg._kernel_api.kernel_gram import KernelGram


class Sum(Combination):
    """k1(x, z) + k2(x, z) + ..."""

    _join = np.add


class Product(Combination):
    """k1(x, z) k2(x, z) ..."""

    _join = np.multiply

    @property
    def _is_compiled(self) -> bool:
        complex_parts = sum(not part._is_real for part in self._members)
        return complex_parts <= 1 and super()._is_compiled


@dataclass
class Scaled(Wrapper):
    """factor k(x, z)"""

    factor: float

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(self.factor, Real) and self.factor < 0:
            raise KernelError(
                f"A negative factor, {self.factor!r}, turns a valid kernel into an invalid one. "
                "Use a factor from 0 up."
            )
        require_number(self, "factor", 0)

    def gram(self, X: Samples, Z: Samples) -> Array:
        values = values_of(self.kernel, X, Z)
        with np.errstate(over="ignore", invalid="ignore"):
            return float(self.factor) * values

    @property
    def valid(self) -> bool | None:
        return True if self.factor == 0 else self.kernel.valid

    def _emit(self, program: Program, view: View) -> Symbol:
        return float(self.factor) * super()._emit(program, view)


@dataclass
class Shifted(Wrapper):
    """k(x, z) + offset"""

    offset: float

    def __post_init__(self) -> None:
        super().__post_init__()
        require_number(self, "offset", 0)

    def gram(self, X: Samples, Z: Samples) -> Array:
        return values_of(self.kernel, X, Z) + float(self.offset)

    @property
    def valid(self) -> bool | None:
        return self.kernel.valid or None

    def _emit(self, program: Program, view: View) -> Symbol:
        return super()._emit(program, view) + float(self.offset)


@dataclass
class Raised(Wrapper):
    """k(x, z)^exponent"""

    exponent: int

    def __post_init__(self) -> None:
        super().__post_init__()
        require_whole(self, "exponent", 'For a fractional power, see the kernel "poly".')

    def gram(self, X: Samples, Z: Samples) -> Array:
        values = values_of(self.kernel, X, Z)
        with np.errstate(over="ignore", invalid="ignore"):
            return values ** int(self.exponent)

    @property
    def valid(self) -> bool | None:
        if self.exponent == 1:
            return self.kernel.valid
        return bool(self.exponent == 0 or self.kernel.valid) or None

    @property
    def _is_compiled(self) -> bool:
        return self.kernel._is_compiled and self._is_real

    def _emit(self, program: Program, view: View) -> Symbol:
        return super()._emit(program, view) ** float(self.exponent)


class Normalized(Wrapper):
    """k(x, z) / sqrt(k(x, x) k(z, z)), and 0 for a sample that the kernel maps to the origin"""

    _needs_samples = True

    def prepare(self, X: Samples) -> Bundle:
        encoded, rows = super().prepare(X), np.arange(count(X))
        blocks = (
            take(encoded, rows[span]) for span in spans(len(rows), 1 if self._expensive else 32)
        )
        parts = [values_of(self.kernel, block, block).diagonal() for block in blocks]
        return Bundle(encoded, self._lengths(np.concatenate(parts) if parts else np.empty(0)))

    def gram(self, X: Samples, Z: Samples) -> Array:
        (A, left), (B, right) = self._encodings(X), self._encodings(Z)
        values, lengths = values_of(self.kernel, A, B), np.outer(left, right)
        at_origin = lengths == 0
        if values[at_origin].any():
            raise KernelError(
                f"{self.kernel!r} cannot be normalized: k(x, x) is 0 where k(x, z) is not. "
                "Normalize the data instead."
            )
        with np.errstate(invalid="ignore"):
            return values / np.where(at_origin, 1, lengths)

    @property
    def _is_compiled(self) -> bool:
        return self.kernel._is_compiled and self._is_real

    def _emit(self, program: Program, view: View) -> Symbol:
        values = super()._emit(program, view)
        factors = program.outer(OUTER_PRODUCT, view.then(self._factors).read)
        # A sample at the origin has an infinite factor, and its zeros stay zeros.
        return program.steps.apply("where", values, values * factors, 0.0)

    def _factors(self, X: Samples) -> Array:
        inner = self._samples_for(self.kernel, X)
        lengths = self._lengths(KernelGram.of(self.kernel._evaluator(inner), inner).diagonal())
        if not (lengths.all() or self._proven):  # To say so, if such a sample has other values.
            self._own_values(take(X, np.flatnonzero(lengths == 0)[:1]), X)
        with np.errstate(divide="ignore"):
            return 1 / lengths

    def _lengths(self, own: Array) -> Array:
        unfit = (own.real < 0) | (np.abs(own.imag) > np.sqrt(precision(own)) * np.abs(own))
        if unfit.any():
            raise KernelError(
                f"{self.kernel!r} cannot be normalized: k(x, x) is {own[unfit][0]:.6g} for row "
                f"{unfit.argmax()}, and has no real root. Normalize the data instead."
            )
        return np.asarray(np.sqrt(own.real))

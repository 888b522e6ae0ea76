"""What the rest of kernreg may ask of a kernel, beyond its public methods.

On `Kernel` itself these names are private, so that they cannot clash with a plugin's fields.
"""

from typing import Any

from kernreg._base.samples import Array, Samples, SamplesLike
from kernreg._kernel_api.composite import Composite
from kernreg._kernel_api.evaluator import Evaluator
from kernreg._kernel_api.kernel import Kernel


class Internals:
    """`Traits` and the end of `Kernel` say what each answer means."""

    def __init__(self, kernel: Kernel) -> None:
        self.kernel = kernel

    @property
    def is_precomputed(self) -> bool:
        return self.kernel._precomputed

    @property
    def is_proven(self) -> bool:
        return self.kernel._proven

    @property
    def is_inner_product(self) -> bool:
        return self.kernel._is_inner_product

    @property
    def is_compiled(self) -> bool:
        return self.kernel._is_compiled

    @property
    def learns(self) -> bool:
        return self.kernel._learns

    @property
    def calls_function(self) -> bool:
        return self.kernel._calls_function

    @property
    def by_column(self) -> bool:
        return self.kernel._by_column

    @property
    def column_names(self) -> list[str]:
        return self.kernel._column_names

    @property
    def has_plain_form(self) -> bool:
        return self.kernel._has_plain_form

    @property
    def gamma_power(self) -> float | None:
        return self.kernel._gamma_power

    def threads(self, n_jobs: int | None) -> int:
        return self.kernel._threads(n_jobs)

    def settle(self, X: SamplesLike) -> Samples:
        return self.kernel._settle(X)

    def fitted(self, X: Samples, weights: Array | None = None) -> Kernel:
        return self.kernel._fitted(X, weights)

    def learn_gamma(self, rule: str, X: Samples, weights: Array | None) -> float:
        return self.kernel._learn_gamma(rule, X, weights)

    def replace(self, **fields: Any) -> Kernel:
        return self.kernel._copied_with(**fields)

    def evaluator(self, reference: Samples) -> Evaluator:
        return self.kernel._evaluator(reference)

    def own_values(self, X: Samples, Z: Samples = None) -> Array:
        return self.kernel._own_values(X, Z)

    def real(self, X: Samples, Z: Samples, threads: int = 1) -> Array:
        return self.kernel._real(X, Z, threads)

    def samples_for(self, member: Kernel, X: Samples) -> Samples:
        assert isinstance(self.kernel, Composite)
        return self.kernel._samples_for(member, X)


def is_precomputed(argument: object) -> bool:
    """Of an argument that may be anything."""
    return isinstance(argument, Kernel) and argument._precomputed

"""What the core asks a kernel in order to choose a route, with the answers that are always safe."""

from kernreg._base.threads import count_threads
from kernreg._kernel_api.compiled.steps import Program, View
from kernreg._kernel_api.compiled.symbol import Symbol


class Traits:
    @property
    def _precomputed(self) -> bool:
        """Whether a row of data holds relations to the training rows, instead of features.

        `gram(X, Z)` then maps X entry by entry, and ignores Z.
        """
        return False

    @property
    def _is_inner_product(self) -> bool:
        """Whether the samples are their own features, so that a model has a weight vector."""
        return False

    @property
    def _expensive(self) -> bool:
        """Whether a value costs much more than a call, so that none should be wasted."""
        return False

    @property
    def _by_column(self) -> bool:
        """Whether it reads each cell of a table for what it is, so that none needs converting."""
        return False

    @property
    def _column_names(self) -> list[str]:
        """The columns that it reads by name. If there are any, a sample is a dict."""
        return []

    @property
    def _ignores_zero_columns(self) -> bool:
        """Whether a column in which both samples have 0 can be left out."""
        return False

    @property
    def _calls_function(self) -> bool:
        """Whether it runs a user's plain function, which has promised nothing about threads."""
        return False

    @property
    def _gamma_power(self) -> float | None:
        """The p with k(x, z) = k1(gamma^p (x - c), gamma^p (z - c)) for every c, or None.

        k1 is this kernel with a gamma of 1.
        """
        return None

    def _threads(self, n_jobs: int | None) -> int:
        return 1 if n_jobs is None and self._calls_function else count_threads(n_jobs)

    @property
    def _is_compiled(self) -> bool:
        """Whether `_emit` can write the steps that give the real part of its values."""
        return False

    @property
    def _is_real(self) -> bool:
        """Whether real samples are known to give real values."""
        return False

    def _emit(self, program: Program, view: View) -> Symbol:
        raise NotImplementedError

"""A trained model, as a value. Estimators, pickles, model files and conversions all map to it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from kernreg._base.samples import Array, Samples
from kernreg._base.stopwatch import Stopwatch
from kernreg._driver.start import Start
from kernreg._expansion.expansion import Expansion, Finish
from kernreg._mercer.deferred import DeferredReport
from kernreg._mercer.report import MercerReport
from kernreg._qp.certificate import Certificate


class PerProblem(NamedTuple):
    """An array for each problem, laid end to end between `edges`."""

    values: Array
    edges: Array

    @classmethod
    def of(cls, arrays: Array | Sequence[Array]) -> "PerProblem":
        """The reverse of `split`."""
        if isinstance(arrays, np.ndarray):
            return cls(arrays, np.array([0, len(arrays)]))
        return cls(np.concatenate(arrays), np.cumsum([0, *map(len, arrays)]))

    def split(self) -> Array | list[Array]:
        """The one problem's array, or a list for several."""
        return self.values if len(self.edges) == 2 else np.split(self.values, self.edges[1:-1])


@dataclass(frozen=True, eq=False)
class Classes:
    labels: Array  # Sorted.
    sigmoids: Array | None = None  # The rows A and B, if the model has probabilities.
    libsvm_order: Array | None = None  # Of the classes, if the model was read from LIBSVM's file.


@dataclass(frozen=True, eq=False)
class Primal:
    """A classifier's primal quantities."""

    class_weights: Array
    margins: Array
    slacks: PerProblem
    objective: float


@dataclass(frozen=True, eq=False)
class Findings:
    """What only training finds out."""

    certificate: Certificate
    solver: str
    mercer: MercerReport | DeferredReport
    rank: int | None
    n_iter: Array
    alpha: PerProblem  # A single problem's has zeros for the rows of weight 0.
    primal: Primal | None = None
    # Model files do not hold the rest.
    start: Start | None = None
    working_set: int | None = None  # The size that the sets reached, if there were any.
    watch: Stopwatch = field(default_factory=Stopwatch)
    warnings: tuple[Warning, ...] = ()  # For the caller to give.

    @property
    def report(self) -> MercerReport:
        """A deferred check is made now."""
        report = self.mercer if isinstance(self.mercer, MercerReport) else self.mercer.report
        return report if report.rank == self.rank else replace(report, rank=self.rank)


@dataclass(frozen=True, eq=False)
class Model:
    expansion: Expansion
    n_rows: int  # Of the training data.
    n_features: int | None
    feature_names: Array | None
    classes: Classes | None
    route: str  # How the model came about.
    findings: Findings | None  # None if another tool trained it.

    @property
    def warnings(self) -> tuple[Warning, ...]:
        return self.findings.warnings if self.findings else ()

    def decide(self, X: Samples, finish: Finish, threads: int) -> Array:
        """Apply `finish` to the decision values of X, batch by batch."""
        return self.expansion.decide_anywhere(X, finish, threads)

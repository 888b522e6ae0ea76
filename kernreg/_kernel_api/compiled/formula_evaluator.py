"""Evaluates a kernel whose parts are all formulas, in compiled tiles and in either precision."""

from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Any

import numpy as np

from kernreg._base.errors import InputError, KernelError
from kernreg._base.lazy import lazy
from kernreg._base.parameters import shallow_copy
from kernreg._base.samples import (
    Array,
    Samples,
    canonical_csr,
    count,
    densified,
    is_complex,
    is_sparse,
)
from kernreg._kernel_api.compiled.steps import (
    DISTANCE,
    FOR_SPARSE,
    OUTER_PRODUCT,
    OUTER_SUM,
    SHIFT_INVARIANT,
    Program,
    View,
)
from kernreg._kernel_api.evaluator import Evaluator
from kernreg._native import core

# Wide data with at most this share of non-zeros is quicker as a sparse matrix.
SPARSE_DENSITY = 0.3
SPARSE_WIDTH = 48
FEWEST_ACROSS = 24  # Samples that are worth laying across the vector lanes.


def compiled_evaluator(kernel: Any, reference: Samples) -> Evaluator:
    """The compiled route, unless the data needs the general one."""
    program = Program.of(kernel, reference)
    tables = program.tables
    if any(map(is_complex, tables)):  # Only distances ignore which part of a number is which.
        suitable = all(part._geometry == DISTANCE for part, _ in program.parts) and len(tables) == 1
    elif any(is_sparse(table) and _is_mostly_zeros(table) for table in tables):
        suitable = len(tables) == 1 and all(
            part._geometry in FOR_SPARSE for part, _ in program.parts
        )
    else:
        suitable = True
    return FormulaEvaluator(kernel, program) if suitable else Evaluator(kernel)


def formula_values(kernel: Any, X: Samples, Z: Samples) -> Array:
    evaluator = FormulaEvaluator(kernel, Program.of(kernel, Z), is_complex(X))
    A, B = evaluator.encode(X), evaluator.encode(Z)
    return evaluator.block(A, np.arange(count(X)), B, np.arange(count(Z)))


@dataclass(eq=False)
class Encoded:
    """Samples as the core reads them, with the program's views side by side."""

    arrays: tuple[Any, ...]  # The arguments of `core.Table`.

    def __post_init__(self) -> None:
        self.table = core.Table(*self.arrays)

    def __reduce__(self) -> tuple[Any, ...]:
        return Encoded, (self.arrays,)


class FormulaEvaluator(Evaluator):
    """`compiled` is the program as the core runs it, on `Encoded` samples."""

    def __init__(self, kernel: Any, program: Program, as_complex: bool = False) -> None:
        super().__init__(kernel)
        self.program, tables, first = program, program.tables, program.tables[0]
        self.features = [table.shape[1] for table in tables]
        self.is_complex = as_complex or is_complex(first)
        self.edges = [0, *accumulate(size * (1 + self.is_complex) for size in self.features)]
        self.width = self.edges[-1]
        geometries = {part._geometry for part, _ in program.parts}
        plain = len(tables) == 1 and program.views[0].origin is None and not self.is_complex
        self.is_sparse = plain and geometries <= FOR_SPARSE and _is_mostly_zeros(first)
        summed = 0.1 * _mean_nonzeros(first) if self.is_sparse else 0.05 * self.width
        self.cost = len(program.parts) + summed * (len(geometries) if len(tables) == 1 else 1)
        self.views = [self._anchored(number, table) for number, table in enumerate(tables)]
        steps = [
            (operation, operands, *self._range_of(operation, source), parameters, address)
            for operation, operands, source, parameters, address in program.steps
        ]
        self.compiled = core.Program(steps, self.width, self.is_sparse, self.cost)
        self._encoded = self._packed(program.reference, tables)

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy records the kernel again, as an address means nothing to another process."""
        single = self.dtype == np.float32
        return _rebuilt, (self.kernel, self.program.reference, self.is_complex, single)

    def fast(self) -> Evaluator:
        return self if self.dtype == np.float32 else self._single

    @lazy
    def _single(self) -> Evaluator:
        centre = np.zeros(0 if self.is_sparse else self.width)
        for number in range(0 if self.is_sparse else len(self.views)):
            # Distances ignore a shift, and single precision needs the data near the origin.
            if self._ignores_shifts(number):
                own = slice(*self.edges[number : number + 2])
                some = _some_rows(self._encoded.arrays[0])
                centre[own] = np.add.reduce(some[:, own]) / max(len(some), 1)
        single = shallow_copy(self, dtype=np.float32, cost=self.cost / 2.5)
        single.compiled = self.compiled.in_single_precision(centre, single.cost)
        return single

    def encode(self, X: Samples) -> Encoded:
        if X is self.program.reference:
            return self._encoded
        tables = self.program.tables_of(X)
        for table, features in zip(tables, self.features, strict=True):
            if table.shape[1] != features:
                raise InputError(
                    f"{self.kernel!r} got samples with {table.shape[1]} and with {features} "
                    "features."
                )
        return self._packed(X, tables)

    def block(self, A: Encoded, rows: Array, B: Encoded, columns: Array, threads: int = 1) -> Array:
        return self.compiled.block(A.table, rows, B.table, columns, threads)

    def transposed_block(
        self, A: Encoded, rows: Array, B: Encoded, columns: Array, threads: int
    ) -> Array:
        """A formula is symmetric, so the sides can swap if there are rows to fill the lanes."""
        if len(rows) < FEWEST_ACROSS:
            return super().transposed_block(A, rows, B, columns, threads)
        return self.block(B, columns, A, rows, threads)

    def product(
        self, A: Encoded, rows: Array, B: Encoded, columns: Array, weights: Array, threads: int = 1
    ) -> Array:
        return self.compiled.product(A.table, rows, B.table, columns, weights, threads)

    def _range_of(self, operation: str, source: int | None) -> tuple[int, int]:
        """What a step reads of a table: some features, or one row of per-sample values."""
        if source is None or operation in (OUTER_SUM, OUTER_PRODUCT):
            return source or 0, 0
        return self.edges[source], self.edges[source + 1]

    def _ignores_shifts(self, view: int) -> bool:
        return all(k._geometry in SHIFT_INVARIANT for k, read in self.program.parts if read == view)

    def _anchored(self, number: int, table: Samples) -> View:
        """Scaling far from the origin would round the differences away."""
        view = self.program.views[number]
        if (
            view.scale is None
            or self.is_sparse
            or not (count(table) and self._ignores_shifts(number))
        ):
            return view
        return replace(view, origin=np.nan_to_num(np.median(densified(_some_rows(table)), axis=0)))

    def _packed(self, X: Samples, tables: list[Samples]) -> Encoded:
        if any(map(is_complex, tables)) and not (self.is_complex and self._ignores_shifts(0)):
            raise KernelError(
                f"{self.kernel!r} cannot take these complex samples. Train on complex data with "
                "the linear, integer-degree poly, fidelity or a distance kernel."
            )
        functions = self.program.per_sample
        per_sample = np.array([each(X) for each in functions], float) if functions else None
        if self.is_sparse:
            values, features, starts = _compressed(tables[0])
            if (scale := self.views[0].scale) is not None:
                values = values * scale[features]
            return Encoded((values, features, starts, self.width, per_sample))
        placed = list(map(_placed, self.views, tables))
        joined = placed[0] if len(placed) == 1 else np.hstack(placed)
        dense = np.ascontiguousarray(joined, complex if self.is_complex else float)
        return Encoded((dense.view(float), per_sample))


def _rebuilt(kernel: Any, reference: Samples, as_complex: bool, single: bool) -> Evaluator:
    evaluator = FormulaEvaluator(kernel, Program.of(kernel, reference), as_complex)
    return evaluator.fast() if single else evaluator


def _placed(view: View, table: Samples) -> Any:
    table = densified(table) if view.origin is None else densified(table) - view.origin
    return table if view.scale is None else table * view.scale


def _some_rows(X: Samples) -> Samples:
    return X[:: max(1, X.shape[0] // 256)]


def _is_mostly_zeros(X: Samples) -> bool:
    return bool(X.shape[1] >= SPARSE_WIDTH and _mean_nonzeros(X) <= SPARSE_DENSITY * X.shape[1])


def _mean_nonzeros(X: Samples) -> float:
    if is_sparse(X):
        return float(X.nnz / max(X.shape[0], 1))
    some = X[:: max(1, len(X) // 64)]
    return float(np.count_nonzero(some != 0) / max(len(some), 1))


def _compressed(X: Samples) -> tuple[Array, Array, Array]:
    if is_sparse(X):
        X = canonical_csr(X)
        return X.data, X.indices, X.indptr
    return core.compressed(X)  # SciPy's own conversion goes through coordinates, and is slow.

"""Evaluates a kernel whose parts are all formulas, in compiled tiles and in either precision."""

import copy
from dataclasses import replace
from itertools import accumulate
from typing import Any

import numpy as np
from scipy import sparse

from kernreg._base.errors import InputError, KernelError
from kernreg._base.lazy import lazy
from kernreg._base.samples import Array, Samples, canonical_csr, count, densified, is_complex, spans
from kernreg._base.threads import spread, usable
from kernreg._kernel_api.compiled.steps import (
    AFFINE,
    DISTANCE,
    FOR_SPARSE,
    FORMULA,
    SHIFT_INVARIANT,
    Program,
    View,
)
from kernreg._kernel_api.evaluator import Evaluator
from kernreg._plugins.registry import is_built_in

# Wide data with at most this share of non-zeros is quicker as a sparse matrix.
SPARSE_DENSITY = 0.3
SPARSE_WIDTH = 48
# Nanoseconds in one task: enough to be worth waking a thread for, and little enough for Ctrl-C.
SHORTEST_TASK, LONGEST_TASK = 1.5e5, 5e7
# Read-only, as all parts of a table are.
_NO_INDICES, _NO_STARTS = np.frombuffer(b"", np.int32), np.frombuffer(b"", np.int64)
_NOTHING = np.frombuffer(b"").reshape(0, 0)


def compiled_evaluator(kernel: Any, reference: Samples) -> Evaluator:
    """The compiled route, unless the data needs the general one."""
    program, tables = _read(kernel, reference)
    if any(map(is_complex, tables)):  # Only distances ignore which part of a number is which.
        suitable = all(part._geometry == DISTANCE for part, _ in program.parts) and len(tables) == 1
    elif any(sparse.issparse(table) and _is_mostly_zeros(table) for table in tables):
        suitable = len(tables) == 1 and all(
            part._geometry in FOR_SPARSE for part, _ in program.parts
        )
    else:
        suitable = True
    return FormulaEvaluator(kernel, program, reference, tables) if suitable else Evaluator(kernel)


def formula_values(kernel: Any, X: Samples, Z: Samples) -> Array:
    program, tables = _read(kernel, Z)
    evaluator = FormulaEvaluator(kernel, program, Z, tables, is_complex(X))
    A, B = evaluator.encode(X), evaluator.encode(Z)
    return evaluator.block(A, np.arange(count(X)), B, np.arange(count(Z)))


class FormulaEvaluator(Evaluator):
    """Encoded data is a table as `tiles.sweep` reads it, with the program's views side by side."""

    def __init__(
        self,
        kernel: Any,
        program: Program,
        reference: Samples,
        tables: list[Samples],
        as_complex: bool = False,
    ) -> None:
        super().__init__(kernel)
        self.program, first = program, tables[0]
        self.features = [table.shape[1] for table in tables]
        self.is_complex = as_complex or is_complex(first)
        self.edges = [0, *accumulate(size * (1 + self.is_complex) for size in self.features)]
        self.width = self.edges[-1]
        geometries = {part._geometry for part, _ in program.parts}
        plain = len(tables) == 1 and program.views[0].origin is None and not self.is_complex
        self.is_sparse = plain and geometries <= FOR_SPARSE and _is_mostly_zeros(first)
        self.centre = np.zeros(0 if self.is_sparse else self.width)
        summed = 0.1 * _mean_nonzeros(first) if self.is_sparse else 0.05 * self.width
        self.cost = len(program.parts) + summed * (len(geometries) if len(tables) == 1 else 1)
        self.views = [self._anchored(number, table) for number, table in enumerate(tables)]
        self._compile()
        self._reference, self._encoded = reference, self._packed(reference, tables)

    def fast(self) -> Evaluator:
        return self._single

    @lazy
    def _single(self) -> Evaluator:
        single = copy.copy(self)
        single.dtype, single.cost = np.float32, self.cost / 2.5
        if not (self.is_sparse or self.is_complex):
            # Distances ignore a shift, and single precision needs the data near the origin.
            free = [self._ignores_shifts(number) for number in range(len(self.views))]
            mean = _some_rows(self._encoded[0].reshape(-1, self.width)).mean(axis=0)
            single.centre = np.where(np.repeat(free, self.features), mean, 0)
        single._compile()
        with np.errstate(over="ignore"):
            single.parameters = single.parameters.astype(np.float32)
        return single

    def encode(self, X: Samples) -> Any:
        if X is self._reference:
            return self._encoded
        tables = _tables(self.program, X)
        for table, features in zip(tables, self.features, strict=True):
            if table.shape[1] != features:
                raise InputError(
                    f"{self.kernel!r} got samples with {table.shape[1]} and with {features} "
                    "features."
                )
        return self._packed(X, tables)

    def block(self, A: Any, rows: Array, B: Any, columns: Array, threads: int = 1) -> Array:
        out = np.empty((len(rows), len(columns)), self.dtype)

        def fill(span: slice) -> None:
            if by_columns:
                self._sweep(B, columns[span], A, rows, block=out, block_at=span.start)
            else:
                self._sweep(B, columns, A, rows[span], block=out[span])

        # Each task lays out all of the side that is not cut, so that is the shorter one.
        by_columns = len(columns) > 2 * len(rows)
        cut, whole = out.shape[:: -1 if by_columns else 1]
        spread(fill, self._tasks(cut, whole, threads), threads)
        return out

    def product(
        self, A: Any, rows: Array, B: Any, columns: Array, weights: Array, threads: int = 1
    ) -> Array:
        if len(rows) <= 8:  # Too few to fill the vector lanes.
            return weights @ self.block(A, rows, B, columns, threads).T
        with np.errstate(over="ignore"):  # The caller sees it in the result.
            weights = np.array(weights, self.dtype, order="C")

        def add(span: slice) -> Array:
            return self._sweep(A, rows[span], B, columns, weights=weights)

        parts = spread(add, self._tasks(len(rows), len(columns), threads), threads)
        return parts[0] if len(parts) == 1 else np.hstack(parts)

    def blocks(self, A: Any, rows: Array, edges: Array) -> Array:
        """As `Gram.blocks`, in one compiled call."""
        out = np.empty((len(rows), (edges[1:] - edges[:-1]).max()), self.dtype)
        self._sweep(A, rows, A, rows, np.array([edges, edges]), block=out)
        return out

    def products(self, A: Any, rows: Array, edges: Array, weights: Array) -> Array:
        """As `Gram.products`, in one compiled call."""
        used = (weights != 0).nonzero()[0]
        with np.errstate(over="ignore"):
            weights = weights[None, used].astype(self.dtype, "C")
        edges = np.array([used.searchsorted(edges), edges])
        return self._sweep(A, rows, A, rows[used], edges, weights=weights)[0]  # type: ignore[no-any-return]

    def _tasks(self, rows: int, columns: int, threads: int) -> list[slice]:
        row_cost = self.cost * (columns + 16)
        if 0 < rows * row_cost <= SHORTEST_TASK:
            return [slice(0, rows)]
        threads = usable(threads)
        share = rows * row_cost / threads  # In several parts, as a helper wakes late.
        parts = 1 if threads == 1 else min(max(share // (3 * SHORTEST_TASK), 1), 4)
        time = min(max(share / parts, SHORTEST_TASK), LONGEST_TASK)
        return list(spans(rows, 64 * (int(time / row_cost / 64) + 1)))

    def _sweep(
        self,
        wide: Any,
        wide_rows: Array,
        tall: Any,
        tall_rows: Array,
        edges: Array | None = None,
        *,
        weights: Array | None = None,
        block: Array | None = None,
        block_at: int = 0,
    ) -> Array:
        from kernreg._kernel_api.compiled.tiles import sweep

        if edges is None:
            edges = np.array([[0, len(tall_rows)], [0, len(wide_rows)]])
        nothing = np.empty((0, 0), self.dtype)
        weights, block = (nothing if given is None else given for given in (weights, block))
        sides, sums = (wide, wide_rows, tall, tall_rows), np.zeros((len(weights), len(wide_rows)))
        layout = self.width, self.centre, np.empty(self.width, np.int32) if self.is_sparse else None
        sweep(*sides, edges, *layout, self.steps, self.parameters, weights, block, block_at, sums)
        return sums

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

    def _packed(self, X: Samples, tables: list[Samples]) -> tuple[Array, ...]:
        from kernreg._base.jit import frozen

        if any(map(is_complex, tables)) and not (self.is_complex and self._ignores_shifts(0)):
            raise KernelError(
                f"{self.kernel!r} cannot take these complex samples. Train on complex data with "
                "the linear, integer-degree poly, fidelity or a distance kernel."
            )
        if self.is_sparse:
            values, indices, starts = _compressed(tables[0])
            if (scale := self.views[0].scale) is not None:
                values = values * scale[indices]
            arrays = values, indices.astype(np.int32, copy=False), starts.astype(np.int64)
            parts = tuple(frozen(np.ascontiguousarray(array)) for array in arrays)
        else:
            placed = list(map(_placed, self.views, tables))
            joined = placed[0] if len(placed) == 1 else np.hstack(placed)
            dense = np.ascontiguousarray(joined, complex if self.is_complex else float)
            parts = frozen(dense.view(float).ravel()), _NO_INDICES, _NO_STARTS
        normalizers = self.program.normalizers
        factors = frozen([each(X) for each in normalizers]) if normalizers else _NOTHING
        return (*parts, factors)

    def _compile(self) -> None:
        """Write the steps as numbers: the operation, its tile, and two operands."""
        rows = []
        parameters: list[float] = []
        for operation, tile, source, given in self.program.without_repeats():
            if operation < FORMULA:
                rows.append((operation, tile, self.edges[source], self.edges[source + 1]))
            elif operation == FORMULA:
                address, names = _address(given, self.dtype)
                rows.append((operation, tile, address, len(parameters)))
                parameters += given._arguments(names, self.features[source])
            else:
                rows.append((operation, tile, source, len(parameters)))
                parameters += given if operation == AFFINE else ()
        self.steps = np.array(rows, np.int64)
        self.parameters = np.array([*parameters, 0.0])


def _read(kernel: Any, reference: Samples) -> tuple[Program, list[Samples]]:
    program = Program()
    kernel._emit(program, View())
    return program, _tables(program, reference)


def _tables(program: Program, X: Samples) -> list[Samples]:
    tables = [view.read(X) for view in program.views]
    for part, view in program.parts:
        part._require_table(tables[view])
    return tables


def _placed(view: View, table: Samples) -> Any:
    table = densified(table) if view.origin is None else densified(table) - view.origin
    return table if view.scale is None else table * view.scale


def _address(kernel: Any, dtype: Any) -> tuple[int, tuple[str, ...]]:
    """Of the kernel's compiled formula, with the names of its parameters."""
    from kernreg._base.jit import require_compiler
    from kernreg._kernel_api.compiled.compiler import formula_address, parameter_names

    formula = kernel._formula()
    require_compiler()
    try:
        address = formula_address(formula, dtype.__name__, is_built_in(type(kernel)))
    except Exception as error:
        raise KernelError(
            f"The formula of {type(kernel).__name__} could not be compiled. It must be a "
            f"@staticmethod of numbers that Numba supports; otherwise write gram().\n{error}"
        ) from error
    return address, parameter_names(formula)


def _some_rows(X: Samples) -> Samples:
    return X[:: max(1, X.shape[0] // 256)]


def _is_mostly_zeros(X: Samples) -> bool:
    return bool(X.shape[1] >= SPARSE_WIDTH and _mean_nonzeros(X) <= SPARSE_DENSITY * X.shape[1])


def _mean_nonzeros(X: Samples) -> float:
    if sparse.issparse(X):
        return float(X.nnz / max(X.shape[0], 1))
    some = _some_rows(X)
    return float(np.count_nonzero(some) / max(len(some), 1))


def _compressed(X: Samples) -> tuple[Array, Array, Array]:
    if sparse.issparse(X):
        X = canonical_csr(X)
        return X.data, X.indices, X.indptr
    # Several times as quick as SciPy's own conversion, which goes through coordinates.
    n, width = X.shape
    places = np.flatnonzero(X != 0)
    starts = np.searchsorted(places, np.arange(n + 1) * width)
    return X.ravel()[places], np.remainder(places, width, out=places), starts

from collections.abc import Callable
from typing import Any, TypeVar, overload

import numpy as np
from numpy.typing import NDArray

_Array = NDArray[Any]
_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

FEW_LEFT_OUT: float

def instruction_set() -> str: ...
def descend_by_coordinates(
    starts: _Array,
    columns: _Array,
    values: _Array,
    rows: _Array,
    signs: _Array,
    p: _Array,
    upper: _Array,
    curvatures: _Array,
    scale: float,
    penalty: float,
    alpha: _Array,
    w: _Array,
    multipliers: _Array,
    excesses: _Array,
    gap: float,
    sweeps: int,
    visits: int,
    seed: int,
) -> int: ...

# Threads

class Abandoned(BaseException): ...

class Undoing:
    def __init__(self, act: Callable[[], None], undo: Callable[[], None]) -> None: ...
    def __enter__(self) -> None: ...
    def __exit__(self, *exception: object) -> None: ...

class Timer:
    def seconds(self) -> dict[int, float]: ...
    def entries(self) -> int: ...

def spread(work: Callable[[_Item], _Result], items: list[_Item], threads: int) -> list[_Result]: ...
def usable(threads: int) -> int: ...
def keep_serial(serial: bool) -> bool: ...
def checkpoint() -> None: ...

# Tiles

def function_names() -> list[str]: ...
def all_finite(values: _Array) -> bool: ...
def moments(rows: _Array, shares: _Array) -> tuple[_Array, _Array]: ...
def compressed(rows: _Array) -> tuple[_Array, _Array, _Array]: ...
def first_copies(table: Table, threads: int) -> _Array: ...

class Table:
    @overload
    def __init__(self, values: _Array, per_sample: _Array | None = None) -> None: ...
    @overload
    def __init__(
        self,
        values: _Array,
        features: _Array,
        starts: _Array,
        width: int,
        per_sample: _Array | None = None,
    ) -> None: ...

class Program:
    def __init__(self, steps: list[Any], width: int, is_sparse: bool, cost: float) -> None: ...
    def in_single_precision(self, origin: _Array, cost: float) -> Program: ...
    def block(
        self, left: Table, rows: _Array, right: Table, columns: _Array, threads: int
    ) -> _Array: ...
    def product(
        self,
        left: Table,
        rows: _Array,
        right: Table,
        columns: _Array,
        weights: _Array,
        threads: int,
    ) -> _Array: ...

# Matrices

class Matrix:
    @property
    def size(self) -> int: ...
    def block(self, rows: _Array, columns: _Array, threads: int) -> _Array: ...
    def product(
        self, rows: _Array, columns: _Array, weights: _Array, threads: int
    ) -> NDArray[np.float64]: ...
    def products(
        self, rows: _Array, edges: _Array, weights: _Array, threads: int
    ) -> NDArray[np.float64]: ...
    def products_at(
        self,
        rows: _Array,
        row_edges: _Array,
        columns: _Array,
        edges: _Array,
        weights: _Array,
        threads: int,
        /,
    ) -> NDArray[np.float64]: ...
    def write_whole(self, out: _Array, threads: int) -> None: ...
    def write_split(self, rounded: _Array, rest: _Array, threads: int) -> bool: ...

class PythonMatrix(Matrix):
    def __init__(self, gram: Any) -> None: ...

def stored_matrix(values: _Array) -> Matrix: ...
def split_matrix(rounded: _Array, rest: _Array) -> Matrix: ...
def computed_matrix(
    program: Program, table: Table, rows: _Array, timer: Timer, refuse: Callable[[int], object]
) -> Matrix: ...
def factored_matrix(factor: Table, signs: _Array) -> Matrix: ...
def indexed_matrix(base: Matrix, index: _Array, repeats: bool) -> Matrix: ...
def padded_matrix(base: Matrix) -> Matrix: ...
def shifted_matrix(base: Matrix, shift: _Array) -> Matrix: ...
def cached_matrix(base: Matrix, capacity: int, is_single: bool) -> Matrix: ...
def smo(
    edges: _Array,
    signs: _Array,
    p: _Array,
    upper: _Array,
    b: _Array,
    rows: _Array,
    start: _Array,
    tol: _Array,
    most_steps: _Array,
    *,
    matrix: Matrix,
    exact: Matrix,
    magnitude: float,
    single: bool,
    block_size: int,
    newton_size: int,
    shrinking: bool,
    threads: int,
    sums: _Array | None = None,
    watch: Callable[[int, float, int], bool] | None = None,
) -> tuple[_Array, _Array, _Array]: ...
def choose_violators(
    scores: _Array,
    rises: _Array,
    falls: _Array,
    chosen: _Array,
    count: int,
    eligible: float,
    seed: int,
    /,
) -> _Array: ...
def newton_steps(
    K: _Array, scores: _Array, beta: _Array, low: _Array, high: _Array, split: int, most_steps: int
) -> _Array: ...
def measure(
    edges: _Array,
    signs: _Array,
    p: _Array,
    upper: _Array,
    b: _Array,
    alpha: _Array,
    gradient: _Array,
    best_multipliers: bool,
    threads: int,
    /,
) -> tuple[_Array, _Array]: ...
def restore(
    edges: _Array, signs: _Array, p: _Array, upper: _Array, b: _Array, alpha: _Array, threads: int
) -> None: ...
def check_variables(
    p: _Array, lower: _Array, upper: _Array, costs: _Array, /
) -> tuple[bool, int]: ...
def fold_signs(
    signs: _Array, p: _Array, lower: _Array, upper: _Array, costs: _Array, /
) -> tuple[_Array, _Array, bool]: ...
def list_pairs(by_class: _Array, class_sizes: _Array, /) -> tuple[_Array, _Array, _Array]: ...
def arrange_pairs(
    edges: _Array,
    rows: _Array,
    signs: _Array,
    coefficients: _Array,
    labels: _Array,
    classes: int,
    /,
) -> tuple[_Array, _Array, _Array]: ...
def sum_by_pair(table: _Array, class_sizes: _Array, terms: _Array, /) -> _Array: ...
def count_votes(
    values: _Array, classes: int, with_confidence: bool, /
) -> tuple[_Array, _Array]: ...
def couple(shares: _Array, order: _Array, /) -> _Array: ...

class Decisions:
    def __init__(
        self,
        edges: _Array,
        signs: _Array,
        p: _Array,
        upper: _Array,
        b: _Array,
        alpha: _Array,
        sums: _Array,
        intercepts: _Array,
        scales: _Array,
        threads: int,
        /,
    ) -> None: ...
    def margins(self) -> tuple[float, bool, _Array, _Array]: ...
    def trial_rows(
        self, rows: _Array, data_rows: int, ridges: _Array, rho: _Array, count: int, /
    ) -> tuple[_Array, _Array]: ...
    def errors(
        self, rows: _Array, data_rows: int, ridges: _Array, trial: _Array, predicted: _Array, /
    ) -> _Array: ...

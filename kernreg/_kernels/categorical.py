"""A kernel on categories."""

import math
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from numbers import Real
from typing import Any

import numpy as np

from kernreg._base.errors import InputError
from kernreg._base.samples import Array, Domain, Samples, count, densified, is_complex, is_table
from kernreg._kernel_api.cached.fingerprint import Digester
from kernreg._kernel_api.compiled.formula_evaluator import formula_values
from kernreg._kernel_api.compiled.steps import MATCHES, Program, View
from kernreg._kernel_api.compiled.symbol import Symbol
from kernreg._kernel_api.forms import is_missing, listed
from kernreg._kernel_api.formula import Value, follows_formula
from kernreg._kernels.featurewise import Featurewise


def _draw_categories(rng: np.random.Generator, n: int) -> Array:
    return rng.integers(3, size=(n, int(rng.integers(1, 9))))


CATEGORIES = Domain("rows of categories", _draw_categories)


@dataclass
class Overlap(Featurewise):
    """The kernel "overlap": the share of columns in which two rows have the same category.

    Categories are strings, numbers or other hashable values. Missing values are one more.

    Examples
    --------
    >>> import kernreg
    >>> kernreg.get_kernel("overlap")([["red", 4]], [["red", 2], ["red", 4.0]])
    array([[0.5, 1. ]])
    """

    _geometry = MATCHES
    domain = CATEGORIES
    accepts_missing = True
    _by_column = True
    _ignores_zero_columns = False

    @staticmethod
    def formula(matches: Value, columns: float) -> Value:
        return matches / columns

    @follows_formula
    def gram(self, X: Samples, Z: Samples) -> Array:
        return (
            formula_values(self, X, Z) if count(X) and count(Z) else np.empty((count(X), count(Z)))
        )

    def _arguments(self, names: tuple[str, ...], features: int) -> list[float]:
        return [features]

    def _emit(self, program: Program, view: View) -> Symbol:
        return super()._emit(program, view.then(_codes, "categories"))


def _codes(X: Samples) -> Array:
    """A number for each cell, which depends on that cell alone."""
    if is_table(X) and not is_complex(X):
        X = densified(X)
        return np.where(np.isnan(X), _code(None), X)
    rows = [row if isinstance(row, list | tuple | np.ndarray) else [row] for row in listed(X)]
    if len(lengths := sorted(set(map(len, rows)))) > 1:
        raise InputError(
            f'"overlap" compares rows of one length, and got {lengths[0]} and {lengths[-1]} '
            "columns. Fill the short rows up with None."
        )
    try:
        cells = (row.tolist() if isinstance(row, np.ndarray) else row for row in rows)
        return np.array([[_code(cell) for cell in row] for row in cells], ndmin=2)
    except TypeError as error:
        raise InputError(
            f'"overlap" cannot take one of these cells for a category ({error}). '
            "Use strings or numbers."
        ) from error


@lru_cache(maxsize=2**14, typed=True)
def _code(cell: Any) -> float:
    """A float that equals the cell, or else 58 bits of a digest, as a float from 2^60 up."""
    if is_missing(cell):
        cell = None
    elif isinstance(cell, Real | np.bool_):
        number: Any = cell.item() if isinstance(cell, np.generic) else cell
        with suppress(OverflowError):
            if float(number) == number:
                return float(number)
    bits = int.from_bytes(Digester().digest(cell), "little")
    return math.ldexp(2**52 + bits % 2**52, 8 + (bits >> 52) % 64)

"""From a machine's `Dual` to the one kind of QP that solvers take, with `0 <= a <= upper`.

A variable b of one sign becomes `a = |b|`. If any can take both, each becomes two, `b = a - a'`.
Bounds that exclude 0 are first moved there, and the nearer bound becomes a fixed part of b.
"""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from kernreg._base.errors import InputError
from kernreg._base.samples import Array
from kernreg._native import core
from kernreg._qp.batch import Batch
from kernreg._training.dual import Dual
from kernreg._training.problems import (
    InterceptRule,
    Labels,
    Problems,
    Terms,
    at_highest,
    at_multiplier,
    at_unit_margin,
)

ROUNDING = 1e-12  # The share by which a total may exceed the sum of its bounds.


class Flaw(InputError):
    """What is wrong with a dual, as the end of a sentence that names its machine."""


def one_problem(dual: Dual, weights: Array) -> Problems:
    """For the dual of a machine on rows with these weights."""
    matrix = None if dual.terms is None else _terms(dual.terms, len(weights))
    n = len(weights) if matrix is None else matrix.shape[0]
    p, lower, upper, cost = _vectors(dual, n)
    b = _equalities(dual, 1)
    terms = None
    if (fixed := np.clip(0.0, lower, upper)).any() or matrix is not None:
        matrix = sparse.eye_array(n, format="csr") if matrix is None else matrix
        constant, sums = float(p @ fixed + np.sum(cost * np.abs(fixed))), matrix.sum(axis=1)
        differences = not sums.any()
        total = 0.0 if differences else float(b[0, 0]) if b.size and (sums == 1).all() else None
        terms = Terms(matrix, matrix.T @ fixed, constant, total, differences)
        lower, upper = lower - fixed, upper - fixed
        b = b - np.array([fixed.sum(), np.abs(fixed).sum()])[: b.shape[1]]
    if ((lower < 0) & (upper > 0)).any():
        rows, signs = np.arange(2 * n) % n, np.repeat([1.0, -1.0], n)
        p, upper = np.concatenate([cost + p, cost - p]), np.abs(np.concatenate([upper, lower]))
    else:
        rows, signs = np.arange(n), np.where(lower < 0, -1.0, 1.0)
        p, upper = cost + signs * p, upper - lower
    batch = Batch(np.array([0, len(p)]), rows, signs, p, upper, b, len(p) // n)
    return _checked(dual, batch, weights, terms)


def pair_problems(
    dual: Dual, edges: Array, rows: Array, signs: Array, weights: Array, labels: Labels
) -> Problems:
    """For the dual of a classifier. The rows and the signs of all class pairs lie end to end."""
    p, upper, is_one_sided = core.fold_signs(signs, *_vectors(dual, len(rows)))
    if dual.terms is not None or not is_one_sided:
        raise Flaw(
            "is misshapen: a classifier has no terms, and each variable runs from 0 towards the "
            "sign of its label, data.y"
        )
    batch = Batch(edges, rows, signs, p, upper, _equalities(dual, len(edges) - 1))
    return _checked(dual, batch, weights, labels=labels)


def _checked(
    dual: Dual,
    batch: Batch,
    weights: Array,
    terms: Terms | None = None,
    labels: Labels | None = None,
) -> Problems:
    if np.count_nonzero(batch.b):
        _require_feasible(batch)
    rule: InterceptRule = at_multiplier
    if dual.intercept == "margin" and dual.absolute_total is not None:
        rule, batch = at_unit_margin, replace(batch, per_margin=True)
    elif dual.intercept == "highest" and dual.total is not None and dual.absolute_total is None:
        rule = partial(at_highest, scores=float(np.abs(batch.p).max()))
    elif dual.intercept != "multiplier":
        raise Flaw(
            f'is misshapen: intercept is {dual.intercept!r}. It must be "multiplier", "highest" '
            'with a total alone, or "margin" with an absolute_total'
        )
    return Problems(batch, weights, rule, labels, terms=terms)


def _require_feasible(batch: Batch) -> None:
    above, below = (
        batch.reduce(np.add, np.where(batch.signs == sign, batch.upper, 0)) for sign in (1, -1)
    )
    total = batch.b[:, 0]
    if batch.b.shape[1] == 1:
        rise, fall = np.maximum(total, 0), np.maximum(-total, 0)
    else:
        rise, fall = (batch.b[:, 1] + total) / 2, (batch.b[:, 1] - total) / 2
    slack = ROUNDING * np.abs(batch.b).max(axis=1)
    if (np.maximum(rise - above, fall - below) > slack).any() or (
        np.minimum(rise, fall) < -slack
    ).any():
        which = "total" if batch.b.shape[1] == 1 else "total and absolute_total"
        raise Flaw(f"is infeasible: no variables within lower and upper add up to its {which}")


def _terms(terms: Any, rows: int) -> Any:
    try:
        matrix = sparse.csr_array(terms, dtype=float)
    except (TypeError, ValueError) as error:
        raise Flaw(f"is misshapen: terms is no matrix of numbers ({error})") from error
    if matrix.ndim != 2 or matrix.shape[1] != rows or not matrix.shape[0]:
        raise Flaw(
            f"is misshapen: terms has the shape {matrix.shape}. It needs a row for each of one or "
            f"more variables, and a column for each of the {rows} training rows"
        )
    if not np.isfinite(matrix.data).all():
        raise Flaw("is misshapen: terms holds NaN or infinity")
    return matrix


def _vectors(dual: Dual, n: int) -> tuple[Array, Array, Array, Array]:
    p, lower, upper = (_numbers(dual, name, n, "variable") for name in ("p", "lower", "upper"))
    cost = np.atleast_1d(_numbers(dual, "absolute_cost", n, "variable", spread=False))
    are_costs_sound, first = core.check_variables(p, lower, upper, cost)
    if not are_costs_sound:
        raise Flaw("is misshapen: p must be finite, and absolute_cost finite and not negative")
    if first < n:
        raise Flaw(
            f"is infeasible: no number lies between lower={lower[first]:g} and "
            f"upper={upper[first]:g}, the bounds of variable {first}"
        )
    return p, lower, upper, cost


def _equalities(dual: Dual, problems: int) -> Array:
    """A row for each problem, and a column for each equality."""
    if dual.total is None and dual.absolute_total is not None:
        raise Flaw("is misshapen: absolute_total needs a total")
    names = [name for name in ("total", "absolute_total") if getattr(dual, name) is not None]
    b = np.empty((problems, len(names)))
    for column, name in enumerate(names):
        b[:, column] = _numbers(dual, name, problems, "problem", spread=False)
    if not core.all_finite(b):
        raise Flaw(f"is misshapen: {' and '.join(names)} must be finite")
    return b


def _numbers(dual: Dual, name: str, size: int, unit: str, spread: bool = True) -> Array:
    """A field as floats. With `spread`, one number is repeated `size` times."""
    try:
        values = np.asarray(getattr(dual, name)).astype(float, casting="same_kind", copy=False)
    except (TypeError, ValueError) as error:
        raise Flaw(f"is misshapen: {name} must hold real numbers") from error
    if values.shape not in ((), (size,)):
        raise Flaw(
            f"is misshapen: {name} has the shape {values.shape}. It needs one number, or one for "
            f"each {unit}, of which there {'is' if size == 1 else 'are'} {size}"
        )
    return np.full(size, values) if spread and not values.ndim else values

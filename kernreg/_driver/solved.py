"""The answers to a batch of problems."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import NamedTuple

import numpy as np

from kernreg._base.samples import Array
from kernreg._mercer.report import MercerReport
from kernreg._qp.certificate import Certificate
from kernreg._qp.solver import Limit

PER_VARIABLE = 4  # The first fields of `Solved`.


class Note(NamedTuple):
    """How some of the problems were solved."""

    solver: str
    route: str
    convex: bool | None
    report: MercerReport | None
    rank: int | None = None
    status: str = ""
    limit: Limit | None = None
    kkt_gap: float = 0.0
    working_set: int | None = None


@dataclass(frozen=True, eq=False)
class Solved:
    # For each variable:
    alpha: Array
    sums: Array  # Its row of the matrix that was trained on, times the signed alpha.
    ridges: Array  # The part of `sums` that a shift of the diagonal added. Predictions lack it.
    coefficients: Array  # For the kernel's own values, with a repair's map for new rows folded in.
    # For each problem:
    highest: Array  # This and the next have a column for each equality, as in `Measures`.
    multipliers: Array
    additions: Array  # To the intercept, from a repair.
    objective: Array
    magnitude: Array  # Of a large kernel value.
    tol: Array  # What `kkt_gap` had to reach.
    kkt_gap: Array
    duality_gap: Array  # NaN where the problem is not convex.
    converged: Array
    n_iter: Array
    notes: list[Note]

    @classmethod
    def joined(cls, parts: Sequence["Solved"]) -> "Solved":
        if len(parts) == 1:
            return parts[0]
        names = [field.name for field in fields(cls)][:-1]
        arrays = {name: np.concatenate([getattr(part, name) for part in parts]) for name in names}
        return cls(**arrays, notes=[note for part in parts for note in part.notes])

    def put(self, problems: Array | slice, variables: Array | slice, later: "Solved") -> None:
        """Replace some problems by what going on from them gave."""
        spent = self.n_iter[problems].copy()
        for number, field in enumerate(fields(self)[:-1]):
            place = variables if number < PER_VARIABLE else problems
            getattr(self, field.name)[place] = getattr(later, field.name)
        self.n_iter[problems] += spent
        self.notes.extend(later.notes)

    @property
    def certificate(self) -> Certificate:
        """One for all problems."""
        claims, distance = {note.convex for note in self.notes}, float(self.duality_gap.sum())
        return Certificate(
            objective=float(self.objective.sum()),
            kkt_gap=float(self.kkt_gap.max()),
            duality_gap=None if math.isnan(distance) else distance,
            converged=bool(self.converged.all()),
            is_global=False if False in claims else None if None in claims else True,
        )

"""The one record of judged answers. A single problem's answer is a batch of one."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from kernreg._base.lazy import lazy
from kernreg._base.parameters import field_names
from kernreg._base.samples import Array
from kernreg._driver.route import Route
from kernreg._qp.batch import Batch
from kernreg._qp.certificate import Certificate, Measures, Verdict, margins_of

Places = Array | slice


@dataclass(frozen=True, eq=False)
class Solved:
    """Feasible points, in the units in which their problems were posed."""

    # For each variable:
    alpha: Array
    sums: Array  # Its row of the matrix that was trained on, times the signed alpha.
    ridges: Array  # The part of `sums` that a shift of the diagonal added. Predictions lack it.
    # For each row of each problem, with a repair's map for new rows folded in:
    coefficients: Array
    # For each problem:
    highest: Array  # This and the next three are as in `Measures`.
    multipliers: Array
    gap: Array
    objective: Array
    duality_gap: Array  # NaN where the problem is not convex.
    kkt_gap: Array  # This and the next are as in `Verdict`.
    converged: Array
    tol: Array  # What `kkt_gap` had to reach.
    magnitude: Array  # Of a large kernel value.
    additions: Array  # To the intercept, from a repair.
    n_iter: Array
    routes: Array  # Of `Route` objects.

    @classmethod
    def of(
        cls,
        alpha: Array,
        sums: Array,
        coefficients: Array,
        found: Measures,
        verdict: Verdict,
        tol: Array,
        magnitude: float,
        n_iter: Array,
        route: Route,
    ) -> "Solved":
        """For problems that took one route, before any repair is accounted for."""
        count = len(tol)
        return cls(
            alpha=alpha,
            sums=sums,
            ridges=np.zeros(len(alpha)),
            coefficients=coefficients,
            highest=found.highest,
            multipliers=found.multipliers,
            gap=found.gap,
            objective=found.objective,
            duality_gap=np.full(count, np.nan) if route.convex is False else found.duality_gap,
            kkt_gap=verdict.kkt_gap,
            converged=verdict.converged,
            tol=tol,
            magnitude=np.full(count, magnitude),
            additions=np.zeros(count),
            n_iter=n_iter,
            routes=np.full(count, route, object),
        )

    @classmethod
    def joined(cls, parts: Sequence["Solved"]) -> "Solved":
        if len(parts) == 1:
            return parts[0]
        return cls(
            *(np.concatenate([getattr(part, f.name) for part in parts]) for f in fields(cls))
        )

    def at(self, problems: Places, variables: Places, rows: Places) -> "Solved":
        """Some of the entries."""
        places = _places(problems, variables, rows)
        return Solved(**{name: getattr(self, name)[own] for name, own in places.items()})

    def part(self, batch: Batch, problems: slice) -> "Solved":
        """The answers to a run of the batch's problems."""
        variables = batch.spanned(problems)
        rows = slice(variables.start // batch.runs, variables.stop // batch.runs)
        return self.at(problems, variables, rows)

    def continued(self, batch: Batch, problems: Array, later: "Solved") -> "Solved":
        """With the problems that a mask marks replaced by what going on from them gave.

        A large batch is slow to copy, so the result takes over the arrays of the variables and
        the rows. Nothing else may refer to those.
        """
        places = _places(problems, batch.repeat(problems), problems.repeat(batch.row_counts))
        arrays = {name: getattr(self, name) for name in places}
        for name, own in places.items():
            arrays[name] = arrays[name].copy() if own is problems else arrays[name]
            arrays[name][own] = getattr(later, name)
        arrays["n_iter"][problems] += self.n_iter[problems]
        return Solved(**arrays)

    @property
    def all_converged(self) -> bool:
        return bool(np.count_nonzero(self.converged) == len(self.converged))  # Quicker than all().

    @lazy
    def distinct_routes(self) -> list[Route]:
        return list(dict.fromkeys(self.routes.tolist()))

    @property
    def route(self) -> Route:
        """The route of the problem that needed most help."""
        return max(self.distinct_routes, key=lambda route: route.effort)

    @property
    def rank(self) -> int | None:
        """The largest of any low-rank matrices that were trained on."""
        return max(route.rank or 0 for route in self.distinct_routes) or None

    @property
    def margins(self) -> Array:
        return margins_of(self.multipliers)

    @lazy
    def certificate(self) -> Certificate:
        """One for all problems."""
        claims = {route.convex for route in self.distinct_routes}
        distance = float(self.duality_gap.sum())
        return Certificate(
            objective=float(self.objective.sum()),
            kkt_gap=float(self.kkt_gap.max()),
            duality_gap=None if math.isnan(distance) else distance,
            converged=self.all_converged,
            is_global=False if False in claims else None if None in claims else True,
        )

    # The rest is for the answer to a single problem.

    @property
    def steps(self) -> int:
        return int(self.n_iter.item())

    def after(self, steps: int | None = None, **route: Any) -> "Solved":
        """The same answer with its count of steps, or some fields of its route, set anew."""
        n_iter = self.n_iter if steps is None else np.array([steps])
        return replace(self, n_iter=n_iter, routes=np.array([replace(self.route, **route)]))


def _places(problems: Places, variables: Places, rows: Places) -> dict[str, Places]:
    others = {"alpha": variables, "sums": variables, "ridges": variables, "coefficients": rows}
    return dict.fromkeys(field_names(Solved), problems) | others

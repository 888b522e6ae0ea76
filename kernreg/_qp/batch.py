"""Problems over one Gram matrix, as arrays laid end to end.

Class pairs and folds are the same thing: some rows of the matrix, with bounds of their own.
"""

from dataclasses import dataclass, replace

import numpy as np

from kernreg._base.samples import Array
from kernreg._gram.views import Gram, IndexedGram
from kernreg._qp.hessian import Hessian
from kernreg._qp.problem import Problem


@dataclass(frozen=True, eq=False)
class Batch:
    """Everything of some problems but their matrix. Problem k has the variables in `span(k)`."""

    edges: Array
    rows: Array  # Each variable's row of the matrix.
    signs: Array
    p: Array
    upper: Array
    b: Array  # A row for each problem: the sum of signs * a, and in the nu forms the sum of a.
    runs: int = 1  # Regression goes through its rows twice, with either sign.
    per_margin: bool = False

    def __len__(self) -> int:
        return len(self.b)

    @property
    def balanced(self) -> bool:
        """Whether the signed variables sum to 0, so that a shift in feature space is harmless."""
        return bool(self.b[0, 0] == 0)

    @property
    def sizes(self) -> Array:
        return self.edges[1:] - self.edges[:-1]

    def span(self, k: int) -> slice:
        return slice(self.edges[k], self.edges[k + 1])

    def rows_of(self, k: int) -> Array:
        rows = self.rows[self.span(k)]
        return rows[: len(rows) // self.runs]

    def reduce(self, operation: np.ufunc, values: Array) -> Array:
        """From a value for each variable to one for each problem."""
        return operation.reduceat(values, self.edges[:-1])

    def repeat(self, values: Array) -> Array:
        """From a value for each problem to one for each variable."""
        return values.repeat(self.sizes)

    def part(self, problems: slice) -> "Batch":
        edges = self.edges[problems.start : problems.stop + 1]
        own = {
            name: getattr(self, name)[edges[0] : edges[-1]]
            for name in ("rows", "signs", "p", "upper")
        }
        return replace(self, edges=edges - edges[0], b=self.b[problems], **own)

    def problem(self, k: int, gram: Gram, convex: bool | None, tol: float) -> Problem:
        """`gram` is the matrix of `rows_of(k)`."""
        if self.runs > 1:
            gram = IndexedGram(gram, np.tile(gram.everything, self.runs), repeats=True)
        span, b = self.span(k), self.b[k]
        signs = self.signs[span]
        A = np.array([signs, np.ones(len(signs))][: len(b)])
        # One class's gradient shrinks with its total, and below 1 an absolute gap says nothing.
        tol *= min(1.0, b[0]) or 1.0
        Q = Hessian(gram, signs)
        return Problem(Q, self.p[span], self.upper[span], A, b, convex, tol, self.per_margin)

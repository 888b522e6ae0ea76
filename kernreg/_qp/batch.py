"""Problems over one Gram matrix, as arrays laid end to end.

Class pairs and folds are the same thing: some rows of the matrix, with bounds of their own.
"""

from dataclasses import dataclass

import numpy as np

from kernreg._base.lazy import lazy
from kernreg._base.samples import Array
from kernreg._gram.views import Gram, IndexedGram
from kernreg._qp.hessian import Hessian
from kernreg._qp.problem import Problem

# `tol` is absolute where the scores range over at least this, and shrinks with a smaller range.
ORDINARY_RANGE = 0.25
# But no further than the default would, nor to where the scores' own rounding stands in the way.
USUAL_TOL, RESOLUTION = 1e-3, 2e-12


def tightened(tol: float, size: float, varies: float) -> float:
    """The KKT gap to reach where the scores are about `size`, and range over `varies`."""
    useful = max(tol, USUAL_TOL) * varies / ORDINARY_RANGE
    return min(tol, max(useful, RESOLUTION * size)) if varies else tol


@dataclass(frozen=True, eq=False)
class Batch:
    """Problems over one `Gram`, with their variables laid end to end. `solve_batch` gets one.

    Within a problem, `Q[i, j]` is `signs[i] * signs[j] * gram[rows[i], rows[j]]`.

    Attributes
    ----------
    edges : ndarray of int
        Problem k has the variables `edges[k]:edges[k + 1]`. `len(batch)` counts the problems.
    rows : ndarray of int
        Each variable's row of the matrix.
    signs, p, upper : ndarray
        For each variable, as in `Problem`.
    b : ndarray
        A row for each problem: the sum of `signs * a`, and in the nu forms the sum of `a`.
    runs : int
        2 in regression, which goes through its rows twice, with either sign. Otherwise 1.
    per_margin : bool
        As in `Problem`. The `tol` that `solve_batch` gets allows for it already.

    Examples
    --------
    >>> import kernreg, numpy as np
    >>> rows, signs, ones = np.array([0, 1, 0, 2]), np.array([-1.0, 1, -1, 1]), np.ones(4)
    >>> batch = kernreg.Batch(np.array([0, 2, 4]), rows, signs, -ones, ones, np.zeros((2, 1)))
    >>> len(batch), batch.rows[batch.span(1)]
    (2, array([0, 2]))
    """

    edges: Array
    rows: Array
    signs: Array
    p: Array
    upper: Array
    b: Array
    runs: int = 1
    per_margin: bool = False

    def __len__(self) -> int:
        return len(self.b)

    @property
    def balanced(self) -> bool:
        """Whether the signed variables sum to 0, so that a shift in feature space is harmless."""
        return bool(self.b.size and self.b[0, 0] == 0)

    @lazy
    def sizes(self) -> Array:
        return self.edges[1:] - self.edges[:-1]

    def span(self, k: int) -> slice:
        """Return the variables of one problem.

        Parameters
        ----------
        k : int
            The problem's number.
        """
        return slice(self.edges[k], self.edges[k + 1])

    def spanned(self, problems: slice) -> slice:
        return slice(self.edges[problems.start], self.edges[problems.stop])

    def rows_of(self, k: int) -> Array:
        rows = self.rows[self.span(k)]
        return rows[: len(rows) // self.runs]

    def reduce(self, operation: np.ufunc, values: Array) -> Array:
        """From a value for each variable to one for each problem."""
        return operation.reduceat(values, self.edges[:-1])

    def repeat(self, values: Array) -> Array:
        """From a value for each problem to one for each variable."""
        return values.repeat(self.sizes)

    def by_row(self, beta: Array) -> Array:
        """Sum the signed variables of each row. Only a single problem has several runs."""
        return beta if self.runs == 1 else beta.reshape(self.runs, -1).sum(axis=0)

    def part(self, problems: slice) -> "Batch":
        if problems.stop - problems.start == len(self):
            return self
        edges = self.edges[problems.start : problems.stop + 1]
        return self._of(self.spanned(problems), edges - edges[0], self.b[problems])

    def take(self, problems: Array) -> tuple["Batch", Array]:
        """The problems that a mask marks, and the mask of their variables."""
        variables = self.repeat(problems)
        edges = np.concatenate([[0], self.sizes[problems].cumsum()])
        return self._of(variables, edges, self.b[problems]), variables

    def neighbourhoods(self, rows: int) -> Array:
        """A number for each row, the same for those that belong to the same problems."""
        return np.bincount(self.rows, self.repeat(np.arange(len(self))), rows)

    def _of(self, variables: Array | slice, edges: Array, b: Array) -> "Batch":
        rows, signs, p, upper = (a[variables] for a in (self.rows, self.signs, self.p, self.upper))
        return Batch(edges, rows, signs, p, upper, b, self.runs, self.per_margin)

    def parts(self, variables: int) -> list[slice]:
        """Runs of problems with about so many variables each."""
        if len(self.rows) <= variables:
            return [slice(0, len(self))]
        starts = np.unique(self.edges[:-1] // variables, return_index=True)[1].tolist()
        return list(map(slice, starts, [*starts[1:], len(self)]))

    def tolerance(self, tol: float, gram: Gram) -> float:
        """`tol`, tightened where the scores vary so little that any point would meet it.

        The scores range over `ptp(signs p) + |total| ptp(K)`, whatever the machine.
        """
        linear = self.signs * self.p
        low, high = float(linear.min()), float(linear.max())
        size = max(-low, high)
        if not self.b.size:  # With no intercept to take up a constant, scores are measured from 0.
            return tightened(tol, size, size)
        if not (total := abs(float(self.b[0, 0]))):
            return tightened(tol, size, high - low)
        # Without a linear term, the scores are in proportion to the variables.
        tol *= min(1.0, max(high - low, min(total, float(self.upper.max()))))
        varies = high - low + total * float(np.ptp(gram.probe[1]))
        return tightened(tol, size + total * gram.magnitude, varies)

    def problem(self, k: int, gram: Gram, convex: bool | None, tol: float) -> Problem:
        """`gram` is the matrix of `rows_of(k)`."""
        if self.runs > 1:
            gram = IndexedGram(gram, np.tile(gram.everything, self.runs), repeats=True)
        span, b = self.span(k), self.b[k]
        signs = self.signs[span]
        A = np.array([signs, np.ones(len(signs))][: len(b)])
        Q, tol = Hessian(gram, signs), self.tolerance(tol, gram)
        return Problem(Q, self.p[span], self.upper[span], A, b, convex, tol, self.per_margin)

"""Problems over one Gram matrix, as arrays laid end to end.

Class pairs and folds are the same thing: some rows of the matrix, with bounds of their own.
"""

from dataclasses import dataclass, replace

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


def tightened(tol: Array | float, size: Array | float, varies: Array | float) -> Array:
    """The KKT gap to reach where the scores are about `size`, and range over `varies`."""
    useful = np.maximum(tol, USUAL_TOL) * varies / ORDINARY_RANGE
    return np.where(varies > 0, np.minimum(tol, np.maximum(useful, RESOLUTION * size)), tol)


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

    @lazy
    def balanced(self) -> bool:
        """Whether the signed variables sum to 0, so that a shift in feature space is harmless."""
        return self.fixed_sum and not np.count_nonzero(self.b[:, 0])

    @property
    def fixed_sum(self) -> bool:
        """Whether the signed variables have a given sum, so that conditionally PSD is enough."""
        return bool(self.b.size)

    @property
    def arrays(self) -> tuple[Array, Array, Array, Array, Array]:
        """The problems as the compiled core takes them."""
        return self.edges, self.signs, self.p, self.upper, self.b

    @lazy
    def sizes(self) -> Array:
        return self.edges[1:] - self.edges[:-1]

    @lazy
    def largest(self) -> int:
        """The most variables in one problem."""
        return int(self.sizes.max())

    @property
    def row_counts(self) -> Array:
        return self.sizes if self.runs == 1 else self.sizes // self.runs

    @property
    def row_edges(self) -> Array:
        return self.edges if self.runs == 1 else self.edges // self.runs

    @property
    def problem_rows(self) -> Array:
        """Each problem's rows once, between `row_edges`."""
        if self.runs == 1:
            return self.rows
        rows = np.empty(len(self.rows) // self.runs, self.rows.dtype)
        rows[self._row_places] = self.rows
        return rows

    @lazy
    def _row_places(self) -> Array:
        """Where each variable's row is in `problem_rows`."""
        within = np.arange(len(self.rows)) - self.repeat(self.edges[:-1])
        return self.repeat(self.row_edges[:-1]) + within % self.repeat(self.row_counts)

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

    def by_row(self, values: Array) -> Array:
        """From a value for each variable to their sum for each of `problem_rows`."""
        return values if self.runs == 1 else np.bincount(self._row_places, values)

    def by_variable(self, values: Array) -> Array:
        """From a value for each of `problem_rows` to one for each variable."""
        return values if self.runs == 1 else values[self._row_places]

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
        return replace(self, edges=edges, rows=rows, signs=signs, p=p, upper=upper, b=b)

    def parts(self, variables: int) -> list[slice]:
        """Runs of problems with about so many variables each."""
        if len(self.rows) <= variables:
            return [slice(0, len(self))]
        starts = np.unique(self.edges[:-1] // variables, return_index=True)[1].tolist()
        return list(map(slice, starts, [*starts[1:], len(self)]))

    def tolerance(self, tol: float, gram: Gram) -> Array:
        """Each problem's `tol`, tightened where its scores vary so little that any point meets it.

        The scores range over at most `ptp(signs p) + |total| ptp(K)`, whatever the machine.
        """
        linear, tols = self.signs * self.p, np.full(len(self), tol, float)
        low, high = self.reduce(np.minimum, linear), self.reduce(np.maximum, linear)
        size, varies = np.maximum(-low, high), high - low
        if not self.b.size:  # With no intercept to take up a constant, scores are measured from 0.
            return tightened(tols, size, size)
        if self.balanced:
            return tols if varies.min() >= ORDINARY_RANGE else tightened(tols, size, varies)
        # Without a linear term, the scores are in proportion to the variables.
        total = np.abs(self.b[:, 0])
        largest = np.minimum(total, self.reduce(np.maximum, self.upper))
        tols *= np.where(total > 0, np.minimum(np.maximum(varies, largest), 1), 1)
        K = gram.probe[1]
        ranges = varies + total * np.ptp(K)
        if varies.any():
            # Far from the origin, a linear term such as SVDD's cancels most of K's range. What
            # is left for the solver to settle are the squared distances in feature space.
            left = total * np.abs(np.add.outer(K.diagonal(), K.diagonal()) - 2 * K).mean()
            ranges = np.where((varies > 0) & (left > 0), np.minimum(ranges, left), ranges)
        return tightened(tols, size + total * gram.magnitude, ranges)

    def hessian(self, k: int, gram: Gram) -> Hessian:
        """Problem k's matrix, where `gram` is the one that `rows` refers to."""
        span = self.span(k)
        return Hessian(IndexedGram(gram, self.rows[span], self.runs > 1), self.signs[span])

    def problem(self, k: int, gram: Gram, convex: bool | None, tol: float) -> Problem:
        """`gram` is the matrix of `rows_of(k)`."""
        if self.runs > 1:
            gram = IndexedGram(gram, np.tile(gram.everything, self.runs), repeats=True)
        one = self.part(slice(k, k + 1))
        A = np.array([one.signs, np.ones(len(one.signs))][: one.b.size])
        Q, tol = Hessian(gram, one.signs), one.tolerance(tol, gram).item()
        return Problem(Q, one.p, one.upper, A, one.b[0], convex, tol, self.per_margin)

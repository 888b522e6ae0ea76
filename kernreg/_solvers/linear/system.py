"""The linear system of a Newton step."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from scipy.linalg import blas

from kernreg._base.samples import Array, densified, spans
from kernreg._solvers.linear.rows import Rows

SLAB_ENTRIES = 2**18
RIDGES = (1e-15, 1e-12, 1e-9, 1e-6, 1.0)  # Shares of the diagonal, tried until one factorises.
FEW_COLUMNS = 64  # So small a system is always solved as it stands.


@dataclass
class System:
    """`D + V' diag(sigma) V`, summed over the free variables.

    D is diagonal: 1 for the features, and a ridge for the multipliers.
    """

    V: Rows
    sigma: Array
    last: tuple[Array, Array] | None = None  # The last step's free variables, and their sum.

    def solve(self, is_free: Array, ridge: float, vector: Array) -> Array:
        d, free = self.V.columns, np.flatnonzero(is_free)
        unit = np.append(np.ones(d), np.full(len(vector) - d, ridge**-0.5))  # It turns D into I.
        vector = vector * unit
        if d > FEW_COLUMNS and len(free) < 0.8 * d:  # Woodbury's identity gives a smaller system.
            B = self.V.slab(free, np.sqrt(self.sigma[free]), unit[-1])
            vector -= _solve_plus_identity(densified(B @ B.T), B @ vector) @ B
            return vector * unit
        moments = self._moments(is_free, free).copy()
        moments[d:] *= unit[-1]
        moments[:, d:] *= unit[-1]
        return _solve_plus_identity(moments, vector) * unit

    def _moments(self, is_free: Array, free: Array) -> Array:
        """The sum over the free variables: from the last step's, if few of many have changed."""
        if self.last and len(free) > 2 * self.V.columns > FEW_COLUMNS:
            was_free, moments = self.last
            changed = np.flatnonzero(is_free != was_free)
            if 2 * len(changed) < len(free):
                joined = is_free[changed]
                moments += self._sum(changed[joined])
                moments -= self._sum(changed[~joined])
                self.last = is_free, moments
                return moments
        self.last = is_free, self._sum(free)
        return self.last[1]

    def _sum(self, chosen: Array) -> Array:
        V = self.V
        moments = np.zeros((V.columns + len(V.A),) * 2)
        for span in spans(len(chosen), max(int(SLAB_ENTRIES / V.entries_per_row), 1024)):
            B = V.slab(chosen[span], np.sqrt(self.sigma[chosen[span]]))
            moments += densified(B.T @ B)
        return moments


def _solve_plus_identity(matrix: Array, vector: Array) -> Array:
    """Solve `(I + matrix) x = vector`. Rounding can leave a huge PSD matrix slightly indefinite."""
    diagonal = matrix.diagonal() + 1
    for ridge in RIDGES if len(vector) else ():
        np.fill_diagonal(matrix, diagonal * (1 + ridge))
        # SciPy's LAPACK has threads of its own, which would fight NumPy's for the cores.
        with suppress(np.linalg.LinAlgError):
            upper = np.linalg.cholesky(matrix.T).T
            return np.asarray(blas.dtrsv(upper, blas.dtrsv(upper, vector, trans=1)))
    return np.asarray(vector / diagonal)

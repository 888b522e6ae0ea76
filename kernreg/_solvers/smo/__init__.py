"""Block SMO: decomposition outside, second-order pair steps inside."""

from dataclasses import dataclass

from kernreg._base.samples import Array
from kernreg._gram.views import Gram
from kernreg._qp.batch import Batch
from kernreg._qp.problem import Problem
from kernreg._qp.solver import Capabilities, Options, Solution, Solver

LARGEST_BLOCK = 2048


@dataclass
class SMO(Solver):
    """Sequential minimal optimisation on blocks. It never forms the whole matrix.

    Parameters
    ----------
    block_size : int or None
        The most variables in one working set, from 8 to 2,048. By default 1,024, or 1,536 if the
        matrix is in memory.
    shrinking : bool
        Whether to put off the gradient of variables that are stuck at a bound.

    Examples
    --------
    >>> import kernreg
    >>> smo = kernreg.get_solver("smo", block_size=64)
    >>> kernreg.SVC(solver=smo).fit([[0], [1]], [0, 1]).solver_
    'smo'
    """

    block_size: int | None = None
    shrinking: bool = True

    capabilities = Capabilities(needs_dense=False, convex_only=False, warm_start=True)

    def __post_init__(self) -> None:
        if self.block_size is not None and self.block_size not in range(8, LARGEST_BLOCK + 1):
            raise self._error(f"block_size must be from 8 to 2048, not {self.block_size!r}.")

    def solve(self, problem: Problem, options: Options) -> Solution:
        from kernreg._solvers.smo.rounds import Rounds

        return Rounds(problem, options, self.block_size, self.shrinking).run()

    @property
    def batch_limit(self) -> int:
        """One block. A subclass with a `solve` of its own is handed every problem there."""
        return self.block_size or LARGEST_BLOCK if type(self).solve is SMO.solve else 0

    def solve_batch(
        self, batch: Batch, gram: Gram, start: Array, tol: Array, max_iter: Array | None
    ) -> tuple[Array, Array, Array]:
        from kernreg._solvers.smo.batches import solve_batch

        return solve_batch(batch, gram, start, tol, max_iter)

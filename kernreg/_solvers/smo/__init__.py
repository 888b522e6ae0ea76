"""Block SMO: decomposition outside, second-order pair steps inside."""

from dataclasses import dataclass

from kernreg._qp.problem import Problem
from kernreg._qp.solver import Capabilities, Options, Solution, Solver

LARGEST_BLOCK = 2048  # An index has to fit the low bits of a selection key.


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

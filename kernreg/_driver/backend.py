"""A solver as a fit has chosen it: its name, how much it is handed, and whether that fits."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any, Literal

from scipy import sparse

from kernreg._base.errors import InputError, KernregError, SolverError, UnsolvableError
from kernreg._base.memory import available_memory
from kernreg._gram.views import Gram
from kernreg._plugins import registry
from kernreg._qp.solver import Solver, get_solver

WorkingSet = int | Literal["auto"] | None

# Under working_set="auto", a dense backend gets up to 800 variables whole, and else sets of 200.
WHOLE_UP_TO, FIRST_SIZE = 800, 200
# The matrix, its check, the backend's copies and its factorisation.
DENSE_BYTES_PER_ENTRY = 80
# The backend "linear" beats SMO beyond so many variables, if dense columns are few beside them.
LINEAR_BEYOND, VARIABLES_PER_COLUMN = 2000, 10


@dataclass(frozen=True)
class Backend:
    solver: Solver
    name: str
    automatic: bool = False
    working_set: WorkingSet = "auto"
    lacks_factor: bool = False  # It needs one, so the core forms the matrix and decomposes it.

    @property
    def is_dense(self) -> bool:
        return self.solver.capabilities.needs_dense or self.lacks_factor

    def reads_factor(self, gram: Gram, variables: int) -> bool:
        """Whether a problem over this matrix goes whole to a backend that works on its factor."""
        if not (self.automatic or self.solver.capabilities.needs_factor):
            return False
        factor = gram.factored()
        return factor is not None and self.reads_features(factor[0], variables)

    def reads_features(self, features: Any, variables: int) -> bool:
        """The same for the matrix `features @ features.T`."""
        if self.at_once(variables) < variables:
            return False
        if not self.automatic:
            return self.solver.capabilities.needs_factor
        is_tall = variables >= VARIABLES_PER_COLUMN * features.shape[1]
        return variables > LINEAR_BEYOND and (is_tall or sparse.issparse(features))

    def at_once(self, variables: int) -> int:
        """The size of its first working set, or `variables` if it gets the whole problem."""
        if isinstance(self.working_set, str):
            return FIRST_SIZE if self.is_dense and variables > WHOLE_UP_TO else variables
        return min(int(self.working_set or variables), variables)

    def forms_matrix(self, variables: int) -> bool:
        return self.is_dense and self.at_once(variables) == variables


def choose_backend(solver: object, shrinking: bool, working_set: WorkingSet = "auto") -> Backend:
    if isinstance(solver, Solver):
        unregistered = getattr(solver, "name", type(solver).__name__)
        name = registry.name_of("solver", type(solver)) or str(unregistered)
        return Backend(solver, name, working_set=working_set)
    if not isinstance(solver, str):
        raise InputError(f'solver must be "auto", a name or a Solver instance, not {solver!r}.')
    if solver in ("auto", "smo"):
        return Backend(get_solver("smo", shrinking=shrinking), "smo", solver == "auto", working_set)
    return Backend(get_solver(solver), solver, working_set=working_set)


def require_room(backend: Backend, variables: int) -> None:
    """Refuse a dense matrix that would not fit, before any memory is taken."""
    needed = DENSE_BYTES_PER_ENTRY * variables**2
    if needed >= 2**28 and needed > (available := available_memory()):
        raise UnsolvableError(
            f"The solver {backend.name!r} needs a dense {variables:,} x {variables:,} matrix: "
            f"about {needed / 1e9:,.0f} GB with its workspace, and {available / 1e9:,.0f} GB of "
            f"memory is available. These need no such matrix: {', '.join(_matrix_free())}. Nor "
            'does any solver with working_set="auto".',
            way_out={"working_set": "auto"},
        )


def _matrix_free() -> Iterator[str]:
    for name in registry.list_solvers():
        with suppress(KernregError):
            if not registry.find("solver", name).capabilities.needs_dense:
                yield repr(name)


@contextmanager
def blamed_on(name: str) -> Iterator[None]:
    """Turn whatever a solver raises into an error that names it."""
    try:
        yield
    except KernregError:
        raise
    except ModuleNotFoundError as error:
        raise registry.missing_dependency(f"The solver {name!r}", error) from error
    except Exception as error:
        raise SolverError(f"The solver {name!r} failed with {error!r}. Try another.") from error

"""From an estimator's arguments and its data to the arguments of `train`. Nothing is changed.

The steps come in this order, so that all that can be refused without calling the kernel is
refused first.
"""

import time
from typing import Any

from kernreg._base.errors import InputError
from kernreg._driver.backend import choose_backend, require_room
from kernreg._driver.settings import Settings
from kernreg._kernel_api.internals import Internals
from kernreg._kernel_api.kernel import Kernel
from kernreg._kernel_api.widths import in_column_order
from kernreg._matrices.computed import Matrix
from kernreg._matrices.kinds import matrix_of
from kernreg._svm.arguments import check_arguments, choose_kernel, seed_from
from kernreg._svm.dataset import Dataset, read_dataset
from kernreg._training.problems import Problems
from kernreg._training.standard_form import Flaw


def read(
    estimator: Any, X: Any, y: Any, sample_weight: Any = None, groups: Any = None
) -> tuple[Kernel, Dataset]:
    """The kernel, before it has seen data, and the checked data."""
    check_arguments(estimator)
    kernel = in_column_order(choose_kernel(estimator), X)
    return kernel, read_dataset(estimator, kernel, X, y, sample_weight, groups)


def pose(estimator: Any, data: Dataset) -> Problems:
    """The estimator's dual on this data, as problems for the solvers."""
    try:
        return estimator._pose(data)  # type: ignore[no-any-return]
    except Flaw as flaw:
        raise InputError(f"The dual of {type(estimator).__name__} {flaw}.") from flaw.__cause__


def settings_of(estimator: Any, problems: Problems) -> Settings:
    backend = choose_backend(estimator.solver, estimator.shrinking, estimator.working_set)
    if backend.is_dense:
        require_room(backend, backend.at_once(problems.batch.largest))
    return Settings(
        backend=backend,
        tol=estimator.tol,
        max_iter=None if estimator.max_iter == -1 else int(estimator.max_iter),
        time_limit=estimator.time_limit,
        began=time.time(),
        room=estimator.cache_size * 2**20,
        policy=estimator.indefinite,
        rank=estimator.rank,
        seed=seed_from(estimator.random_state),
        checks_matrix=bool(estimator.mercer_check),
        verbose=bool(estimator.verbose),
        machine=type(estimator).__name__,
    )


def matrix_for(estimator: Any, data: Dataset, threads: int | None = None) -> Matrix:
    """The matrix of the kernel once it is fitted, not yet placed."""
    threads = threads or Internals(data.kernel).threads(estimator.n_jobs)
    matrix = matrix_of(data.kernel, data.X, data.intake, threads)
    matrix.require_repeatable()
    return matrix

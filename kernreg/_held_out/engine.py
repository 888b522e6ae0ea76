"""Fits every candidate on every split, in the order that lets them share work."""

import math
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from sklearn import config_context, get_config

from kernreg._base.errors import KernregError
from kernreg._base.samples import count, spans
from kernreg._base.threads import count_threads, serial_blas, spread
from kernreg._gram.placement import bytes_to_store
from kernreg._gram.recycling import Recycler
from kernreg._held_out.batched import Batched, suits
from kernreg._held_out.families import Family, families_of, plugin_names
from kernreg._held_out.fold import Fold
from kernreg._held_out.group import leave_few_out
from kernreg._held_out.job import FittedFold, Job, Needs, Outcome
from kernreg._held_out.splits import Split
from kernreg._held_out.targets import innermost
from kernreg._held_out.whole import Whole
from kernreg._kernel_api.adapters import as_kernel
from kernreg._kernel_api.internals import Internals
from kernreg._plugins.cluster import active_client, capacity, distribute
from kernreg._svm.arguments import choose_kernel

Outcomes = dict[tuple[int, int], Outcome]  # By candidate and split.
Task = tuple[Family, list[int]]  # With the numbers of some splits.
Progress = Callable[[int], object]


@dataclass(frozen=True)
class Resources:
    room: float  # Bytes for stored matrices.
    threads: int
    side_by_side: bool  # Whether folds may run at the same time. If not, each fit has the threads.


@dataclass(frozen=True, eq=False)
class Done:
    outcomes: list[list[Outcome]]  # For each candidate, and in it for each split.

    @property
    def warnings(self) -> list[Warning]:
        return [found for row in self.outcomes for outcome in row for found in outcome.warnings]

    def warn(self, stacklevel: int = 1) -> None:
        """Give each kind of warning once, with the number of fits that had it."""
        kinds = [{type(found) for found in each.warnings} for row in self.outcomes for each in row]
        times = Counter(kind for own in kinds for kind in own)
        first: dict[type[Warning], Warning] = {}
        for found in self.warnings:
            first.setdefault(type(found), found)
        for kind, found in first.items():
            message = f"In {times[kind]} of {len(kinds)} fits, such as this: {found}"
            warnings.warn(message, kind, stacklevel=stacklevel + 1)


def hold_out(
    estimator: Any,
    X: Any,
    y: Any,
    splits: Sequence[Split],
    ask: Callable[[FittedFold], Any],
    *,
    grid: Sequence[dict[str, Any]] = ({},),
    fit_params: dict[str, Any] | None = None,
    needs: Needs = "values",
    catches: bool = False,
    cache_size: float = 2000,
    n_jobs: int | None = None,
    side_by_side: bool = True,
    progress: Progress | None = None,
) -> Done:
    """Fit the estimator with each of the `grid`'s parameters on each split, and `ask` about it.

    With `catches`, a fit that fails gives an outcome with its error. `cache_size` is in megabytes.
    `progress` is told of each further number of fits. It and `ask` may be called from any thread,
    and under joblib's Dask backend, `ask` runs on the workers.
    """
    job = Job(X, y, list(splits), ask, dict(fit_params or {}), needs, catches, get_config())
    # Grids tend to rise towards the costlier kernels. With those first, workers end together.
    families, room = families_of(estimator, list(grid))[::-1], float(cache_size) * 2**20
    if client := active_client():
        # A family's splits stay together, to share a matrix, as long as all workers get tasks.
        pieces = 1 if len(families) >= 2 * capacity(client) else max(4 * capacity(client), 5)
        tasks = [(family, own) for family in families for own in _cut(range(len(splits)), pieces)]
        parts = distribute(client, _run_on_worker, (job, room), tasks, plugin_names(families))
        found = {key: outcome for part in parts for key, outcome in part.items()}
        if progress:
            progress(len(found))
    else:
        resources = Resources(room, _threads(families, n_jobs), side_by_side)
        tasks = [(family, list(range(len(splits)))) for family in families]
        found = _run(job, tasks, resources, progress)
    return Done([[found[k, number] for number in range(len(splits))] for k in range(len(grid))])


def _run_on_worker(shared: tuple[Job, float], task: Task, threads: int) -> Outcomes:
    job, room = shared
    return _run(job, [task], Resources(room, threads, True), None)


def _run(job: Job, tasks: list[Task], resources: Resources, progress: Progress | None) -> Outcomes:
    room, threads = resources.room, resources.threads
    # Left-out rows cost mainly float64 products, which are quicker on a matrix that is not split.
    recycler = None if leave_few_out(job) else Recycler()
    # Each running fold holds at most one matrix.
    matrices = max(1.0, room / _matrix_bytes(job, (family for family, _ in tasks), room))
    most = min(threads, sum(len(numbers) for _, numbers in tasks), matrices)
    at_once = int(most) if resources.side_by_side else 1
    pending: list[Any] = []
    for family, numbers in tasks:
        svm = innermost(family.estimator).svm
        whole = Whole(svm, job.X, job.splits, recycler, room / at_once, threads)
        if suits(job, family):
            batched = Batched(job, family, whole)
            pieces = math.ceil(2 * at_once / len(tasks)) if at_once > 1 else 1
            with config_context(**job.config):
                together = batched.splits_to_keep_together() if pieces > 1 else 1
            pending += [(family, own, whole, batched) for own in _cut(numbers, pieces, together)]
            del batched
        else:
            pending += [(family, [number], whole, None) for number in numbers]
        del whole
    found: Outcomes = {}

    def note(candidate: int, number: int, outcome: Outcome) -> None:
        found[candidate, number] = outcome
        if progress:
            progress(1)

    def run_one(position: int) -> None:
        # A matrix is freed with the last task that refers to it.
        (family, numbers, whole, batched), pending[position] = pending[position], None
        with config_context(**job.config):
            for fit in batched.outcomes(numbers) if batched else ():
                note(*fit)
            for number in numbers:
                if not all((k, number) in found for chain in family.chains for k, _ in chain):
                    for candidate, outcome in Fold(job, family, number, whole).outcomes(found):
                        note(candidate, number, outcome)

    if at_once > 1 or threads == 1:
        with serial_blas():
            spread(run_one, range(len(pending)), at_once)
    else:
        for position in range(len(pending)):
            run_one(position)
    return found


def _cut(numbers: Sequence[int], pieces: int, together: int = 1) -> list[list[int]]:
    step = together * math.ceil(len(numbers) / pieces / together)
    return [list(numbers[own]) for own in spans(len(numbers), step)]


def _threads(families: list[Family], n_jobs: int | None) -> int:
    """One, if a candidate's kernel is a plain function and `n_jobs` does not ask for more."""
    kernels = (getattr(innermost(family.estimator).svm, "kernel", None) for family in families)
    given = (as_kernel(k) for k in kernels if callable(k) and not isinstance(k, type))
    return min(
        (Internals(kernel).threads(n_jobs) for kernel in given), default=count_threads(n_jobs)
    )


def _matrix_bytes(job: Job, families: Iterable[Family], room: float) -> int:
    """The largest matrix that a fold may store."""
    rows, sizes = {count(job.X), *(split.n_train for split in job.splits)}, [1]
    for family in families:
        # A faulty candidate fails in its own fit.
        with suppress(KernregError, TypeError, AttributeError):
            kernel = choose_kernel(innermost(family.estimator).svm, quiet=True)
            sizes += [bytes_to_store(n, not Internals(kernel).is_proven) for n in rows]
    return max(size for size in sizes if size <= max(room, 1))

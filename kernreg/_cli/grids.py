"""Which values `tune` tries."""

import math
from itertools import pairwise
from typing import Any

from kernreg._base.errors import InputError, suggest
from kernreg._base.samples import as_samples
from kernreg._cli.job import Job
from kernreg._cli.kernel_flags import (
    kernel_parameters,
    make_kernel,
    parameter_names,
    parse_value,
    split_assignments,
)
from kernreg._cli.machine_flags import own_fields

Grid = dict[str, list[Any]]

_FLAG_AXES = ("C", "nu", "epsilon", "indefinite")  # Each has a flag of its own.
_OF_KERNEL = "kernel__"
_MOST_CANDIDATES = 10_000
_COSTS = [0.1, 1, 10, 100]
_OUTLIER_SHARES = [0.05, 0.1, 0.2, 0.5]


def parse_grid(assignments: list[str]) -> Grid:
    """Return the axes of --grid NAME=A,B."""
    grid = {}
    for name, text in split_assignments(assignments, "--grid").items():
        values = [parse_value(part) for part in text.split(",") if part.strip()]
        if not values:
            raise InputError(f"--grid {name} has no values. Write them as in C=1,10,100.")
        grid[name] = [value for at, value in enumerate(values) if value not in values[:at]]
    if math.prod(map(len, grid.values())) > _MOST_CANDIDATES:
        raise InputError(f"The grid has over {_MOST_CANDIDATES:,} settings. Give fewer values.")
    return grid


def choose_grids(jobs: list[Job], given: Grid) -> list[Grid]:
    """Return for each kernel its part of the user's grid, or its default less what flags fix."""
    everything = {name for job in jobs for name in _axes(job)}
    for name in given:
        if name not in everything:
            raise InputError(f"This model has no {name!r} to search. {suggest(name, everything)}")
        if any(name in _fixed(job) for job in jobs):
            raise InputError(f"{name} is both fixed by a flag and in --grid. Leave out one.")
    grids = [
        {name: values for name, values in (given or _default(job)).items() if name in free}
        for job, free in ((job, _axes(job) - _fixed(job)) for job in jobs)
    ]
    if grids == [{}]:
        raise InputError(
            "The flags leave nothing to search. Name values with --grid, or use `kernreg fit "
            "--cv 5` to score this one model."
        )
    return grids


def extended(values: list[Any], end: Any) -> list[Any] | None:
    """Return an axis with one more step beyond its `end`, unless that would not be above 0."""
    ordered = sorted(values, reverse=end == min(values))
    before, last = ordered[-2:]
    evenly = all(math.isclose(b - a, last - before) for a, b in pairwise(ordered))
    if not evenly and min(values) <= 0:
        return None
    new = 2 * last - before if evenly else last * last / before
    new = float(f"{new:.3g}") if new % 1 or not isinstance(last, int) else int(new)
    if new <= 0 or new in values:
        return None
    # The order stays, since it runs from the smoothest model and settles ties.
    return [new, *values] if end == values[0] else [*values, new]


def split_setting(job: Job, values: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return a setting's part for the model, and that for the kernel under the kernel's names."""
    of_model = {name: values[name] for name in _model_axes(job) if name in values}
    return of_model, {k.removeprefix(_OF_KERNEL): v for k, v in values.items() if k not in of_model}


def _model_axes(job: Job) -> list[str]:
    named = job.request.model.machine is not None
    return [*_FLAG_AXES, *(own_fields(type(job.estimator)) if named else ())]


def _axes(job: Job) -> set[str]:
    of_model = {name for name in _model_axes(job) if hasattr(job.estimator, name)}
    return of_model | {_axis(job, name) for name in parameter_names(job.request.kernel)}


def _fixed(job: Job) -> set[str]:
    flags = job.request.model
    of_model = {name for name in _FLAG_AXES if getattr(flags, name) is not None} | set(flags.fields)
    return of_model | {_axis(job, name) for name in kernel_parameters(job.request.parameters)}


def _axis(job: Job, parameter: str) -> str:
    """The Matern kernel has a nu, and so may the model."""
    return _OF_KERNEL + parameter if parameter in _model_axes(job) else parameter


def _default(job: Job) -> Grid:
    grid: Grid = {"nu": _OUTLIER_SHARES} if job.task == "outliers" else {"C": _COSTS}
    X = as_samples(job.prepared()[0])
    of_kernel = make_kernel(job.request.kernel, job.request.parameters, X).default_grid(X)
    # A kernel may suggest values of C as well as of its own parameters.
    own = parameter_names(job.request.kernel)
    return grid | {_axis(job, k) if k in own else k: values for k, values in of_kernel.items()}

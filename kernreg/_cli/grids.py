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

Grid = dict[str, list[Any]]

MODEL_AXES = ("C", "nu", "epsilon", "indefinite")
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


def kernel_values(values: dict[str, Any]) -> dict[str, Any]:
    """Return the part of a setting that is the kernel's, under the kernel's own names."""
    return {k.removeprefix(_OF_KERNEL): v for k, v in values.items() if k not in MODEL_AXES}


def _axes(job: Job) -> set[str]:
    of_model = {name for name in MODEL_AXES if hasattr(job.estimator, name)}
    return of_model | set(map(_axis, parameter_names(job.request.kernel)))


def _fixed(job: Job) -> set[str]:
    of_model = {name for name in MODEL_AXES if getattr(job.request.model, name) is not None}
    return of_model | set(map(_axis, kernel_parameters(job.request.parameters)))


def _axis(parameter: str) -> str:
    """The Matern kernel has a nu, and so may the model."""
    return _OF_KERNEL + parameter if parameter in MODEL_AXES else parameter


def _default(job: Job) -> Grid:
    grid: Grid = {"nu": _OUTLIER_SHARES} if job.task == "outliers" else {"C": _COSTS}
    X = as_samples(job.prepared()[0])
    return grid | make_kernel(job.request.kernel, job.request.parameters, X).default_grid(X)

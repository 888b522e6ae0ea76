"""Which values `tune` tries."""

import math
from typing import Any

from kernreg._base.errors import InputError, suggest
from kernreg._base.samples import as_samples
from kernreg._cli.job import Job
from kernreg._cli.kernel_flags import (
    kernel_parameters,
    make_kernel,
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


def choose_grid(job: Job, given: Grid) -> Grid:
    """Return the user's grid, or the kernel's default without what flags have fixed."""
    request = job.request
    fixed = set(map(_axis, kernel_parameters(request.parameters)))
    fixed |= {name for name in MODEL_AXES if getattr(request.model, name) is not None}
    known = [name for name in MODEL_AXES if hasattr(job.estimator, name)]
    known += map(_axis, make_kernel(request.kernel, request.parameters).get_params(deep=False))
    for name in given:
        if name not in known:
            raise InputError(f"This model has no {name!r} to search. {suggest(name, known)}")
        if name in fixed:
            raise InputError(f"{name} is both fixed by a flag and in --grid. Leave out one.")
    grid = given or {
        name: values for name, values in _default(job).items() if name in set(known) - fixed
    }
    if not grid:
        raise InputError(
            "The flags leave nothing to search. Name values with --grid, or use `kernreg fit "
            "--cv 5` to score this one model."
        )
    return grid


def kernel_values(values: dict[str, Any]) -> dict[str, Any]:
    """Return the part of a setting that is the kernel's, under the kernel's own names."""
    return {k.removeprefix(_OF_KERNEL): v for k, v in values.items() if k not in MODEL_AXES}


def _axis(parameter: str) -> str:
    """The Matern kernel has a nu, and so may the model."""
    return _OF_KERNEL + parameter if parameter in MODEL_AXES else parameter


def _default(job: Job) -> Grid:
    grid: Grid = {"nu": _OUTLIER_SHARES} if job.task == "outliers" else {"C": _COSTS}
    X = as_samples(job.prepared()[0])
    return grid | make_kernel(job.request.kernel, job.request.parameters, X).default_grid(X)

"""Which values `tune` tries."""

import math
from typing import Any

from kernreg._contracts.errors import InputError, suggest
from kernreg._front.cli.job import Job
from kernreg._front.cli.kernels import (
    kernel_parameters,
    make_kernel,
    parse_value,
    plain_parameters,
    split_assignments,
)

Grid = dict[str, list[Any]]

MODEL_AXES = ("C", "nu", "epsilon", "indefinite")
_MOST_CANDIDATES = 10_000
_COSTS = [0.1, 1, 10, 100]
_OUTLIER_SHARES = [0.05, 0.1, 0.2, 0.5]
# A parameter that sets a kernel's width is tried at these multiples of its usual value.
_WIDTHS = ("gamma", "scale", "length_scale", "sigma")
_MULTIPLES = (1 / 16, 1 / 4, 1, 4, 16)
# These replace the search over widths.
_BY_KERNEL: dict[str, Grid] = {
    "linear": {"C": [0.001, 0.01, 0.1, 1, 10]},
    "poly": {"C": [0.01, 0.1, 1, 10], "degree": [2, 3, 4], "coef0": [0, 1]},
}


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
    fixed = set(kernel_parameters(request.parameters))
    fixed |= {name for name in MODEL_AXES if getattr(request.model, name) is not None}
    known = [name for name in MODEL_AXES if hasattr(job.estimator, name)]
    known += make_kernel(request.kernel, request.parameters).get_params(deep=False)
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


def _default(job: Job) -> Grid:
    grid: Grid = {"nu": _OUTLIER_SHARES} if job.task == "outliers" else {"C": _COSTS}
    name = job.request.kernel.rpartition(":")[2]
    if name in _BY_KERNEL:
        return grid | _BY_KERNEL[name]
    kernel = make_kernel(job.request.kernel, job.request.parameters, job.prepared()[0])
    for key, usual in plain_parameters(kernel).items():
        if key in _WIDTHS and not isinstance(usual, str) and usual > 0:
            # Rounded, so that the printed value is the very one that was tried.
            grid[key] = [float(f"{usual * multiple:.2g}") for multiple in _MULTIPLES]
    return grid

"""Which values `tune` tries."""

import math
from typing import Any

from kernreg._contracts.errors import InputError, suggest
from kernreg._contracts.samples import moments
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
_OF_KERNEL = "kernel__"
_MOST_CANDIDATES = 10_000
_COSTS = [0.1, 1, 10, 100]
_OUTLIER_SHARES = [0.05, 0.1, 0.2, 0.5]
# Parameters that set a kernel's width, and the multiples of their usual value, widest first.
_LENGTHS = (4, 2, 1, 1 / 2, 1 / 4)
_WIDTHS = {
    "gamma": (1 / 16, 1 / 4, 1, 4, 16),
    "length_scale": _LENGTHS,
    "scale": _LENGTHS,
    "sigma": _LENGTHS,
}
# These replace the search over widths.
_BY_KERNEL: dict[str, Grid] = {
    "linear": {"C": [0.001, 0.01, 0.1, 1, 10]},
    "poly": {"C": [0.01, 0.1, 1, 10], "degree": [2, 3, 4], "coef0": [0, 1]},
    "arccos": {"order": [0, 1, 2]},
    "power": {"beta": [0.5, 1, 1.5]},
    # Those of kernreg-sequences are counts, whose size calls for a small C.
    "spectrum": {"C": [0.001, 0.01, 0.1], "k": [2, 3, 4, 5]},
    "mismatch": {"C": [0.0001, 0.001, 0.01], "k": [4, 5]},
    "weighted_degree": {"C": [0.01, 0.1, 1], "degree": [1, 3, 6]},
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
    name = job.request.kernel.rpartition(":")[2]
    if name in _BY_KERNEL:
        return grid | _BY_KERNEL[name]
    X = job.prepared()[0]
    kernel = make_kernel(job.request.kernel, job.request.parameters, X)
    for key, usual in plain_parameters(kernel).items():
        if key in _WIDTHS and not isinstance(usual, str) and usual > 0:
            if key == "length_scale" and not isinstance(X, list):
                usual *= math.sqrt(moments(X, None)[1].sum()) or 1  # The data's own radius.
            # Rounded, so that the printed value is the very one that was tried.
            grid[key] = [float(f"{usual * multiple:.2g}") for multiple in _WIDTHS[key]]
    return grid

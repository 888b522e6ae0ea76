"""Scoring every setting of a grid on the same folds, and following the score past its edges."""

import math
import warnings
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import product
from numbers import Real
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.exceptions import FitFailedWarning

from kernreg._base.errors import InputError, KernregError
from kernreg._cli import terminal
from kernreg._cli.grids import Grid, extended, split_setting
from kernreg._cli.job import Job
from kernreg._cli.kernel_flags import as_arguments, brief, describe_values, kernel_parameters
from kernreg._cli.tally import score_name
from kernreg._cli.validation import Plan
from kernreg._search.search_cv import KernelSearchCV, run_search
from kernreg._svm.arguments import check_arguments, choose_kernel
from kernreg._svm.wrappers import unwrap
from kernreg._tables.wording import count

_MOST_EXTENSIONS = 3
_LEAST_GAIN = 1e-4  # Relative. A score that has levelled off is not worth fits at a larger C.


@dataclass(frozen=True)
class Candidate:
    values: dict[str, Any]  # By the names of the grid.
    arguments: dict[str, Any]  # The same, as the estimator takes them.
    score: float  # The mean over folds; NaN if a fit failed.
    spread: float

    @property
    def cells(self) -> list[str]:
        size = abs(self.score)
        form = ".3g" if size < 1e-2 else ".4f" if size < 1e3 else ".6g"
        return [format(self.score, form), format(self.spread, form)]


@dataclass
class Search:
    """One kernel's grid, and the scores so far."""

    job: Job
    metric: str
    grid: Grid
    scored: dict[str, Candidate] = field(default_factory=dict)  # By the repr of their values.

    @property
    def kernel(self) -> str:
        return self.job.request.kernel

    @property
    def candidates(self) -> list[Candidate]:
        return [self.scored[repr(values)] for values in _settings(self.grid)]

    @property
    def ranked(self) -> list[Candidate]:
        """Of equal scores the earliest wins, which in a default grid is the smoothest model."""
        scored = (each for each in self.candidates if not math.isnan(each.score))
        return sorted(scored, key=lambda each: -each.score)

    @property
    def best(self) -> Candidate:
        return self.ranked[0]

    def table(self) -> list[list[str]]:
        rows = ([*map(brief, each.values.values()), *each.cells] for each in self.ranked)
        return [[*self.grid, score_name(self.metric), "std"], *rows]

    def edges(self) -> dict[str, Any]:
        """Return the best value of each axis along which the score still rises where it ends."""
        ranked, found = self.ranked, {}
        floor = ranked[0].score - _LEAST_GAIN * abs(ranked[0].score)
        for name, values in self.grid.items():
            if len(values) < 3 or not all(isinstance(v, Real) and math.isfinite(v) for v in values):
                continue
            value = ranked[0].values[name]
            rising = all(each.score < floor for each in ranked if each.values[name] != value)
            if rising and value in (min(values), max(values)):
                found[name] = value
        return found


def search(job: Job, grid: Grid, plan: Plan, extend: bool) -> Search:
    """Score the grid, and with `extend` what lies beyond it. At least one setting has a score."""
    found = Search(job, str(plan.metric), grid)
    _score_new(found, plan, f"of {job.request.kernel} ({', '.join(grid) or 'as it is'})")
    for _ in range(_MOST_EXTENSIONS if extend else 0):
        if not (longer := _extensions(found)):
            break
        added = {name: (set(axis) - set(found.grid[name])).pop() for name, axis in longer.items()}
        found.grid = found.grid | longer
        _score_new(found, plan, f"beyond the grid's edge ({describe_values(added)})")
    for name, value in found.edges().items():
        if extend and name not in _extensions(found):
            continue  # There is nothing beyond it.
        end = "highest" if value == max(found.grid[name]) else "lowest"
        terminal.note(
            f"The best {name}, {brief(value)}, is the {end} that was tried for {found.kernel}"
            f"{f', after {_MOST_EXTENSIONS} extensions of the grid' if extend else ''}. "
            "--grid can search beyond it."
        )
    return found


def _settings(grid: Grid) -> list[dict[str, Any]]:
    return [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]


def _extensions(found: Search) -> Grid:
    """Return the axes that can take another step, with that step."""
    longer = {}
    for name, value in found.edges().items():
        if axis := extended(found.grid[name], value):
            with suppress(KernregError):  # The parameter's range ends here.
                _arguments(found.job, [found.best.values | {name: each} for each in axis])
                longer[name] = axis
    return longer


def _score_new(found: Search, plan: Plan, which: str) -> None:
    job = found.job
    settings = [values for values in _settings(found.grid) if repr(values) not in found.scored]
    arguments = _arguments(job, settings)
    pipeline = job.pipeline(**plan.arguments)
    prefix = unwrap(pipeline).prefix
    points = [{prefix + name: [value] for name, value in each.items()} for each in arguments]

    def evaluate(points: list[Any], on_error: Any, progress: Any = None) -> Any:
        searcher: Any = KernelSearchCV(
            pipeline, points, scoring=found.metric, cv=plan.folds, refit=False, error_score=on_error
        )
        with warnings.catch_warnings():  # These hold tracebacks. Failures are explained below.
            warnings.simplefilter("ignore", FitFailedWarning)
            warnings.filterwarnings("ignore", "(?s).*(Scoring failed|scores are non-finite)")
            run_search(searcher, job.training.X, plan.y, {}, progress)
        return searcher.cv_results_

    what = f"Searching {count(len(points), 'setting')} {which} on {len(plan.folds)} folds."
    fits = len(points) * len(plan.folds)
    with terminal.warnings_summarised(), terminal.working(what, fits) as advance:
        try:
            results = evaluate(points, np.nan, advance)
            means, spreads = (results[f"{kind}_test_score"].tolist() for kind in ("mean", "std"))
        except ValueError:  # Every fit failed, and the first can say why.
            if not found.scored:
                evaluate(points[:1], "raise")
                raise
            means = spreads = [math.nan] * len(points)
    if failed := np.flatnonzero(np.isnan(means)).tolist():
        reason = "The score is undefined on some fold. Lower --cv, or change --scoring."
        try:
            with warnings.catch_warnings(action="ignore"):
                evaluate([points[failed[0]]], "raise")
        except KernregError as error:
            reason = terminal.explained(error)
        if len(failed) == len(points) and not found.scored:
            raise InputError(f"No setting could be scored. {reason}")
        first = describe_values(settings[failed[0]])
        terminal.note(f"Passed over {count(len(failed), 'setting')}, such as {first}: {reason}")
    for candidate in map(Candidate, settings, arguments, means, spreads):
        found.scored[repr(candidate.values)] = candidate


def _arguments(job: Job, settings: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """A bad value is refused here, before any fit."""
    fixed, everything = kernel_parameters(job.request.parameters), []
    kernels: dict[str, dict[str, Any]] = {}
    for values in settings:
        of_model, own = split_setting(job, values)
        # The search shares kernel values only where `kernel_params` is the very same object.
        arguments = kernels.setdefault(repr(own), as_arguments(fixed | own))
        everything.append(arguments | of_model)
        estimator = clone(job.estimator).set_params(**everything[-1])
        check_arguments(estimator)
        choose_kernel(estimator)
    return everything

"""Scoring every setting of a grid on the same folds, and following the score past its edges."""

import math
import warnings
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import product
from numbers import Real
from typing import Any

import numpy as np
from sklearn.base import clone

from kernreg._base.errors import InputError, KernregError
from kernreg._cli import terminal
from kernreg._cli.answers import Answers
from kernreg._cli.folds import Fold
from kernreg._cli.grids import Grid, extended, split_setting
from kernreg._cli.job import Job
from kernreg._cli.kernel_flags import as_arguments, brief, describe_values, kernel_parameters
from kernreg._cli.plan import Plan
from kernreg._cli.prepared_rows import PreparedRows
from kernreg._cli.tally import score_name
from kernreg._cli.thresholds import lowest_share, outlier_share
from kernreg._held_out.engine import hold_out
from kernreg._held_out.job import FittedFold
from kernreg._held_out.splits import Split
from kernreg._svm.arguments import check_arguments, choose_kernel
from kernreg._svm.wrappers import unwrap
from kernreg._tables.wording import count

Setting = dict[str, Any]  # By the names of the grid.

_MOST_EXTENSIONS = 3
_LEAST_GAIN = 1e-4  # Relative. A score that has levelled off is not worth fits at a larger C.


@dataclass(frozen=True)
class Candidate:
    values: Setting
    arguments: dict[str, Any]  # The same, as the estimator takes them.
    score: float  # The mean over folds; NaN if a fit failed.
    spread: float

    @property
    def cells(self) -> list[str]:
        size = abs(self.score)
        form = ".3g" if size < 1e-2 else ".4f" if size < 1e3 else ".6g"
        return [format(self.score, form), format(self.spread, form)]


@dataclass
class Scores:
    """One kernel's score for each setting and fold so far. All its searches draw on them."""

    job: Job
    plan: Plan
    step: PreparedRows
    known: dict[tuple[str, Fold], float] = field(default_factory=dict)  # By a setting's repr.
    arguments: dict[str, dict[str, Any]] = field(default_factory=dict)
    failed: set[str] = field(default_factory=set)  # Settings that a fold of the plan cannot fit.

    def add(self, searches: list["Search"], what: str) -> None:
        """Make the fits that these searches still lack."""
        settings = {repr(values): values for each in searches for values in each.settings}
        wanted: dict[str, dict[Fold, None]] = defaultdict(dict)
        for each in searches:
            for key in map(repr, each.settings):
                wanted[key] |= {fold: None for fold in each.folds if (key, fold) not in self.known}
        new = [key for key in settings if key not in self.arguments]
        self.arguments.update(
            zip(new, _arguments(self.job, [settings[k] for k in new]), strict=True)
        )
        together: dict[tuple[Fold, ...], list[str]] = defaultdict(list)
        for key, folds in wanted.items():
            together[tuple(folds)].append(key)
        fits = sum(len(keys) * len(_by_training_rows(folds)) for folds, keys in together.items())
        with terminal.warnings_summarised(), terminal.working(what, fits) as advance:
            for own, keys in together.items():
                if own:
                    self.fit(keys, own, advance)

    def fit(self, keys: list[str], folds: Any, progress: Any = None, catches: bool = True) -> None:
        job, plan, y = self.job, self.plan, np.asarray(self.plan.y)
        shared, metric = _by_training_rows(folds), str(plan.metric)
        tests = [np.unique(np.concatenate([fold.test for fold in own])) for own in shared]
        splits = [Split.of(o[0].train, t, job.rows) for o, t in zip(shared, tests, strict=True)]

        def ask(fitted: FittedFold) -> list[float]:
            (model, X, _), number = fitted.held_out(), fitted.number
            model, X = model[-1], model[0].transform(X)
            answers = Answers.of(model, X, metric, job.task)
            if (share := outlier_share(job, self.arguments[keys[fitted.candidate]])) is not None:
                # The final model's threshold will also come from held-out rows.
                values = model.decision_function(X)
                flagged = values < lowest_share(values, share)
                answers = replace(answers, predicted=np.where(flagged, -1, 1))
            return [
                answers.part(tests[number].searchsorted(f.test)).score_or_nan(metric, y[f.test])
                for f in shared[number]
            ]

        pipeline = job.pipeline(**plan.arguments).set_params(prepare=self.step)
        prefix = unwrap(pipeline).prefix
        grid = [{prefix + name: value for name, value in self.arguments[k].items()} for k in keys]
        how: Any = {
            "fit_params": job.fit_params(pipeline),
            "progress": progress,
            "catches": catches,
        }
        done = hold_out(pipeline, np.arange(job.rows), y, splits, ask, grid=grid, **how)
        done.warn()
        for key, outcomes in zip(keys, done.outcomes, strict=True):
            for own, outcome in zip(shared, outcomes, strict=True):
                scores = outcome.answer or [math.nan] * len(own)
                self.known.update(((key, f), x) for f, x in zip(own, scores, strict=True))
                if outcome.error and any(fold in plan.folds for fold in own):
                    self.failed.add(key)


@dataclass
class Search:
    """One kernel's grid, and the folds that choose from it."""

    scores: Scores
    grid: Grid
    folds: list[Fold]
    skipped: set[str] = field(default_factory=set)  # The reprs of settings that are not tried.

    @property
    def settings(self) -> list[Setting]:
        return [values for values in _settings(self.grid) if repr(values) not in self.skipped]

    def grow(self, axes: Grid) -> None:
        """Take longer axes. Only the new settings next to the best are worth their fits."""
        best, before = self.best.values, set(map(repr, _settings(self.grid)))
        self.grid = self.grid | axes
        for values in _settings(self.grid):
            steps = (
                abs(a.index(values[name]) - a.index(best[name])) for name, a in self.grid.items()
            )
            if repr(values) not in before and max(steps) > 1:
                self.skipped.add(repr(values))

    @property
    def job(self) -> Job:
        return self.scores.job

    @property
    def metric(self) -> str:
        return str(self.scores.plan.metric)

    @property
    def kernel(self) -> str:
        return self.job.request.kernel

    @property
    def candidates(self) -> list[Candidate]:
        """A fold on which no setting has a score, as when it lacks a class, does not count."""
        settings, scores = self.settings, self.scores
        table = np.array([[scores.known[repr(s), fold] for fold in self.folds] for s in settings])
        table = table[:, ~np.isnan(table).all(axis=0)]
        table = table if table.size else np.full((len(settings), 1), np.nan)
        table[[repr(values) in scores.failed for values in settings]] = np.nan
        arguments = [scores.arguments[repr(values)] for values in settings]
        return list(
            map(Candidate, settings, arguments, table.mean(1).tolist(), table.std(1).tolist())
        )

    @property
    def ranked(self) -> list[Candidate]:
        """Of equal scores the earliest wins, which in a default grid is the smoothest model."""
        scored = (each for each in self.candidates if not math.isnan(each.score))
        return sorted(scored, key=lambda each: -each.score)

    @property
    def best(self) -> Candidate:
        """Where the rows are too few to score any setting, the first that can be fitted."""
        usable = (each for each in self.candidates if repr(each.values) not in self.scores.failed)
        return next(iter(self.ranked), None) or replace(next(usable), score=-math.inf)

    def table(self) -> list[list[str]]:
        rows = ([*map(brief, each.values.values()), *each.cells] for each in self.ranked)
        return [[*self.grid, score_name(self.metric), "std"], *rows]

    def edges(self) -> dict[str, Any]:
        """Return the best value of each axis along which the score still rises where it ends."""
        if not (ranked := self.ranked):
            return {}
        floor, found = ranked[0].score - _LEAST_GAIN * abs(ranked[0].score), {}
        for name, values in self.grid.items():
            if len(values) < 3 or not all(isinstance(v, Real) and math.isfinite(v) for v in values):
                continue
            value = ranked[0].values[name]
            rising = all(each.score < floor for each in ranked if each.values[name] != value)
            if rising and value in (min(values), max(values)):
                found[name] = value
        return found


def search(job: Job, grid: Grid, plan: Plan, extend: bool) -> list[Search]:
    """Return the final model's search, in which some setting has a score, then each fold's own.

    With `extend`, each follows its own scores past the grid's edges, since held-out rows may not
    even say where to look.
    """
    scores = Scores(job, plan, PreparedRows.of(job))
    searches = [Search(scores, grid, own) for own in (plan.choosing, *plan.inner)]
    final = searches[0]
    which = f"of {job.request.kernel} ({', '.join(grid) or 'as it is'})"
    scores.add(searches, f"Searching {count(len(_settings(grid)), 'setting')} {which}.")
    _explain_failures(final)
    for _ in range(_MOST_EXTENSIONS if extend else 0):
        if not (growing := [(each, axes) for each in searches if (axes := _extensions(each))]):
            break
        for each, axes in growing:
            each.grow(axes)
        scores.add([each for each, _ in growing], "Searching beyond the grid's edge.")
        _explain_failures(final)
    for name, value in final.edges().items():
        if extend and name not in _extensions(final):
            continue  # There is nothing beyond it.
        end = "highest" if value == max(final.grid[name]) else "lowest"
        terminal.note(
            f"The best {name}, {brief(value)}, is the {end} that was tried for {final.kernel}"
            f"{f', after {_MOST_EXTENSIONS} extensions of the grid' if extend else ''}. "
            "--grid can search beyond it."
        )
    return searches


def _settings(grid: Grid) -> list[Setting]:
    return [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]


def _by_training_rows(folds: Any) -> list[list[Fold]]:
    """Folds with the same training rows need only one fit."""
    shared = defaultdict(list)
    for fold in folds:
        shared[fold.train.tobytes()].append(fold)
    return list(shared.values())


def _extensions(found: Search) -> Grid:
    """Return the axes that can take another step, with that step."""
    longer = {}
    for name, value in found.edges().items():
        if axis := extended(found.grid[name], value):
            with suppress(KernregError):  # The parameter's range ends here.
                _arguments(found.job, [found.best.values | {name: each} for each in axis])
                longer[name] = axis
    return longer


def _explain_failures(found: Search) -> None:
    """Note why settings have no score, by fitting the first again. If none has one, stop."""
    if not (failed := [each.values for each in found.candidates if math.isnan(each.score)]):
        return
    reason = "The score is undefined on some fold. Lower --cv, or change --scoring."
    try:
        with warnings.catch_warnings(action="ignore"):
            found.scores.fit(
                [repr(failed[0])], [*found.folds, *found.scores.plan.folds], None, False
            )
    except KernregError as error:
        if not found.ranked:
            raise
        reason = terminal.explained(error)
    if not found.ranked:
        raise InputError(f"No setting could be scored. {reason}")
    first = describe_values(failed[0])
    terminal.note(f"Passed over {count(len(failed), 'setting')}, such as {first}: {reason}")


def _arguments(job: Job, settings: list[Setting]) -> list[dict[str, Any]]:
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

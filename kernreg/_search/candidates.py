"""Runs a search's fits in the order that lets them share work."""

import itertools
import time
import traceback
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from numbers import Real
from typing import Any

from sklearn import clone, config_context

from kernreg._base import foreign
from kernreg._base.errors import KernregError
from kernreg._base.parameters import field_names
from kernreg._base.samples import Array, count
from kernreg._base.threads import checkpoint, count_threads, serial_blas, spread
from kernreg._gram.placement import bytes_to_store
from kernreg._gram.recycling import Recycler
from kernreg._kernel_api.adapters import as_kernel
from kernreg._kernel_api.internals import Internals
from kernreg._plugins import registry
from kernreg._plugins.cluster import active_client, capacity, distribute
from kernreg._plugins.discovery import Kind
from kernreg._search.fold import Fold, Trained
from kernreg._search.whole import Whole
from kernreg._svm.arguments import choose_kernel
from kernreg._svm.estimator import KernelMachine
from kernreg._svm.wrappers import unwrap

# Arguments that leave the kernel's values alone. Along the last, fits start from each other.
SAME_KERNEL = (
    *("indefinite", "solver", "class_weight", "tol", "max_iter", "shrinking", "cache_size"),
    *("break_ties", "decision_function_shape", "probability", "mercer_check"),
    *("working_set", "epsilon", "nu", "C"),
)
PARTS: tuple[Kind, ...] = ("kernel", "solver")
Scores = dict[tuple[int, int], dict[str, Any]]  # By candidate and fold.


@dataclass(frozen=True, eq=False)
class Family:
    """Candidates with one kernel. Those of a chain differ only in C, which rises."""

    estimator: Any  # With the parameters that they have in common.
    chains: list[list[tuple[int, dict[str, Any]]]]  # Each one's number, and its other parameters.


@dataclass(frozen=True, eq=False)
class Candidates:
    search: Any
    grid: list[dict[str, Any]]
    X: Any
    y: Any
    folds: list[tuple[Array, Array]]
    scorers: Any
    routed: Any  # Parameters for fits and scorers, as scikit-learn routes them.
    config: dict[str, Any]
    progress: Callable[[int], object] | None = None  # Told of each further number of fits.

    def threads(self, n_jobs: int | None) -> int:
        """One, if a candidate's kernel is a plain function and `n_jobs` does not ask for more."""
        kernels = (unwrap(family.estimator).svm.kernel for family in self._families())
        given = (as_kernel(k) for k in kernels if callable(k) and not isinstance(k, type))
        return min(
            (Internals(kernel).threads(n_jobs) for kernel in given), default=count_threads(n_jobs)
        )

    def evaluate(self, threads: int) -> tuple[list[dict[str, Any]], list[Warning]]:
        """Every candidate's result on every fold, in GridSearchCV's order, and the warnings."""
        # Grids tend to rise towards the costlier kernels. With those first, workers end together.
        families, folds = self._families()[::-1], list(range(len(self.folds)))
        tasks = [(family, folds) for family in families]
        if client := active_client():
            if len(tasks) < 2 * capacity(client):
                tasks = [(family, [fold]) for family in families for fold in folds]
            batches, names = [[task] for task in tasks], _plugin_names(families)
            silent = replace(self, progress=None)
            scores, found = _merged(distribute(client, Candidates.run, silent, batches, names))
            if self.progress:
                self.progress(len(scores))
        else:
            scores, found = self.run(tasks, threads)
        return [scores[key] for key in sorted(scores)], found

    def run(
        self, tasks: list[tuple[Family, list[int]]], threads: int
    ) -> tuple[Scores, list[Warning]]:
        budget, recycler = float(self.search.cache_size) * 2**20, Recycler()
        # Each running fold holds at most one matrix.
        fitting = max(1.0, budget / self._matrix_bytes((family for family, _ in tasks), budget))
        side_by_side = int(min(threads, sum(len(folds) for _, folds in tasks), fitting))
        pending: list[Any] = []
        for family, folds in tasks:
            svm = unwrap(family.estimator).svm
            whole = Whole(svm, self.X, self.folds, recycler, budget / side_by_side, threads)
            pending += [(family, fold, whole) for fold in folds]
        del whole

        def run_one(position: int) -> tuple[Scores, list[Warning]]:
            # A matrix is freed with the last fold that refers to it.
            task, pending[position] = pending[position], None
            with config_context(**self.config):
                return self._run_fold(*task)

        if side_by_side > 1 or threads == 1:
            with serial_blas():
                return _merged(spread(run_one, range(len(pending)), side_by_side))
        return _merged([run_one(position) for position in range(len(pending))])

    def _run_fold(self, family: Family, index: int, whole: Whole) -> tuple[Scores, list[Warning]]:
        reused = sum(map(len, family.chains)) > 1
        fold = Fold(family.estimator, self.folds[index], whole, reused)
        scores, found = {}, []
        for chain in family.chains:
            fold.begin_chain()
            for number, params in chain:
                checkpoint()
                began, model, error = time.perf_counter(), None, None
                try:
                    model, warned = self._fit(fold, params)
                    found += warned
                except Exception:
                    if self.search.error_score == "raise":
                        raise
                    error = traceback.format_exc()
                fitted, result = time.perf_counter(), {"test_scores": self._score(fold, model, 1)}
                result |= {"fit_time": fitted - began, "score_time": time.perf_counter() - fitted}
                if self.search.return_train_score:
                    result["train_scores"] = self._score(fold, model, 0)
                if self.search.verbose > 1:
                    print(f"[CV {index + 1}] {self.grid[number]}: score={result['test_scores']}")
                scores[number, index] = result | {"fit_error": error}
                if self.progress:
                    self.progress(1)
        return scores, found

    def _fit(self, fold: Fold, params: dict[str, Any]) -> tuple[Any, list[Warning]]:
        given = foreign.check_method_params(self.X, self.routed.estimator.fit, fold.split[0])
        if _can_share(fold.svm):
            trained = fold.train(params, partial(self._rows, fold, 0), given)
            return trained, list(trained.model.warnings)
        model = clone(fold.estimator).set_params(**clone(params, safe=False))
        return model.fit(*self._rows(fold, 0), **given), []

    def _score(self, fold: Fold, model: Any, side: int) -> Any:
        if model is None:
            return self.search.error_score
        if isinstance(model, Trained):
            model = fold.estimator_for(model, side if _is_named(self.search.scoring) else None)
        given = foreign.check_method_params(self.X, self.routed.scorer.score, fold.split[side])
        X, y = self._rows(fold, side)
        return foreign.score(model, X, y, self.scorers, given, self.search.error_score)

    def _rows(self, fold: Fold, side: int) -> Any:
        """New copies of X and y for the training side (0) or the held-out side (1)."""
        return foreign.safe_split(fold.estimator, self.X, self.y, fold.split[side], fold.split[0])

    def _families(self) -> list[Family]:
        svm, prefix, _ = unwrap(self.search.estimator)
        harmless = {prefix + name for name in SAME_KERNEL if name in field_names(type(svm))}
        families: dict[Any, dict[Any, list[int]]] = defaultdict(lambda: defaultdict(list))
        for number, params in enumerate(self.grid):
            keys = {(name, _identity(params[name])) for name in params if name != f"{prefix}C"}
            # A candidate that replaces the SVM, or a wrapper, may have other arguments.
            replaces = any(prefix.startswith(f"{name}__") for name in params)
            # A solver is set together with its fields.
            parents = {name.rpartition("__")[0] for name in params}
            common = frozenset(params.keys() - (() if replaces else harmless - parents))
            family = frozenset((name, _identity(params[name])) for name in common)
            families[common, family][frozenset(keys)].append(number)

        def bound(number: int) -> Any:
            C = self.grid[number].get(f"{prefix}C")
            return C if isinstance(C, Real) else 0

        def own(number: int, common: frozenset[str]) -> tuple[int, dict[str, Any]]:
            return number, {k: v for k, v in self.grid[number].items() if k not in common}

        found = []
        for (common, _), chains in families.items():
            first = self.grid[next(iter(chains.values()))[0]]
            params = clone({name: first[name] for name in first if name in common}, safe=False)
            ordered = [[own(n, common) for n in sorted(c, key=bound)] for c in chains.values()]
            found.append(Family(clone(self.search.estimator).set_params(**params), ordered))
        return found

    def _matrix_bytes(self, families: Iterable[Family], budget: float) -> int:
        """The largest matrix that a fold may store."""
        rows, sizes = {count(self.X), *(len(train) for train, _ in self.folds)}, [1]
        for family in families:
            # A faulty candidate fails in its own fit.
            with suppress(KernregError, TypeError, AttributeError):
                kernel = choose_kernel(unwrap(family.estimator).svm, quiet=True)
                sizes += [bytes_to_store(n, not Internals(kernel).is_proven) for n in rows]
        return max(size for size in sizes if size <= max(budget, 1))


def _can_share(svm: Any) -> bool:
    """Whether the search may call `train` in place of `fit`. A subclass's own is not bypassed."""
    own = (
        getattr(type(svm), name) is getattr(KernelMachine, name) for name in ("fit", "set_params")
    )
    return isinstance(svm, KernelMachine) and all(own)


def _is_named(scoring: Any) -> bool:
    """Whether all scorers are scikit-learn's own, which only ask for the rows' predictions."""
    if isinstance(scoring, dict | list | tuple | set):
        return all(map(_is_named, scoring.values() if isinstance(scoring, dict) else scoring))
    return scoring is None or isinstance(scoring, str)


def _plugin_names(families: list[Family]) -> list[tuple[Kind, str]]:
    """The kernels and solvers that candidates name and that exist here."""
    named = set()
    for family in families:
        svm, prefix, _ = unwrap(family.estimator)
        for kind, (_, params) in itertools.product(PARTS, itertools.chain(*family.chains)):
            if isinstance(name := params.get(prefix + kind, getattr(svm, kind, None)), str):
                named.add((kind, name))
    known = {"kernel": registry.list_kernels(), "solver": registry.list_solvers()}
    return sorted((kind, name) for kind, name in named if name in known[kind] or ":" in name)


def _merged(parts: list[tuple[Scores, list[Warning]]]) -> tuple[Scores, list[Warning]]:
    scores = {key: value for part, _ in parts for key, value in part.items()}
    return scores, [warning for _, found in parts for warning in found]


def _identity(value: Any) -> Any:
    """Equal for the same grid value, whether or not that value can be hashed."""
    return (type(value), value) if isinstance(value, str | Real | None) else id(value)

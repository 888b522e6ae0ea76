"""Runs a search's fits in the order that lets them share work."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from numbers import Real
from typing import Any

from sklearn import clone, config_context
from sklearn.model_selection._validation import _fit_and_score

from kernreg._base.errors import InputError, KernregError
from kernreg._base.samples import Array, count
from kernreg._base.threads import (
    allowed_threads,
    checkpoint,
    serial_blas,
    spread,
    using_threads,
)
from kernreg._gram.recycling import Recycler
from kernreg._plugins import registry
from kernreg._plugins.cluster import active_client, capacity, distribute
from kernreg._plugins.discovery import KINDS, Kind
from kernreg._svm.arguments import choose_kernel
from kernreg._svm.estimator import BaseSVM
from kernreg._svm.stored_kernel import Whole, matrix_bytes
from kernreg._svm.workspace import Workspace
from kernreg._svm.wrappers import unwrap

# Arguments that leave the kernel's values alone. Along the last, fits start from each other.
SAME_KERNEL = (
    *("indefinite", "solver", "class_weight", "tol", "max_iter", "shrinking", "cache_size"),
    *("break_ties", "decision_function_shape", "epsilon", "nu", "C"),
)
Scores = dict[tuple[int, int], dict[str, Any]]  # By candidate and fold.
Task = tuple[list[list[int]], list[int]]  # Chains of candidates with one kernel, and folds.


def find_svm(estimator: Any) -> tuple[BaseSVM, str]:
    """The kernreg estimator at the end of a pipeline, and the prefix of its parameters."""
    svm, prefix, _ = unwrap(estimator)
    if not isinstance(svm, BaseSVM):
        raise InputError(
            "KernelSearchCV takes a kernreg estimator, or a Pipeline that ends in one, not "
            f"{type(svm).__module__}.{type(svm).__name__}. For other estimators, use GridSearchCV."
        )
    return svm, prefix


@dataclass(frozen=True, eq=False)
class Candidates:
    estimator: Any
    candidates: list[dict[str, Any]]
    X: Any
    y: Any
    folds: list[tuple[Array, Array]]
    arguments: dict[str, Any]  # For scikit-learn's fit-and-score.
    config: dict[str, Any]
    budget: float

    def evaluate(self) -> tuple[list[dict[str, Any]], list[Warning]]:
        """Every candidate's result on every fold, in GridSearchCV's order, and the warnings."""
        folds = list(range(len(self.folds)))
        # Grids tend to rise towards the costlier kernels. With those first, workers end together.
        tasks: list[Task] = [(chains, folds) for chains in reversed(self._families())]
        if client := active_client():
            if len(tasks) < 2 * capacity(client):
                tasks = [(chains, [fold]) for chains, _ in tasks for fold in folds]
            batches = [[task] for task in tasks]
            scores, found = _merged(
                distribute(client, Candidates.run, self, batches, self._plugin_names())
            )
        else:
            scores, found = self.run(tasks)
        return [scores[key] for key in sorted(scores)], found

    def run(self, tasks: Iterable[Task]) -> tuple[Scores, list[Warning]]:
        pending: list[Any] = []
        recycler = Recycler()
        for chains, folds in tasks:
            whole = Whole(self.X, self.folds, recycler)
            pending += [(chains, fold, whole) for fold in folds]
        del whole

        def run_one(position: int) -> tuple[Scores, list[Warning]]:
            # A matrix is freed with the last fold that refers to it.
            (chains, fold, whole), pending[position] = pending[position], None
            return self._run_fold(chains, fold, whole, self.budget / side_by_side)

        # Each running fold holds at most one matrix.
        room = max(1.0, self.budget / self._matrix_bytes())
        side_by_side = int(min(allowed_threads(), len(pending), room))
        if side_by_side == 1:
            with serial_blas() if allowed_threads() == 1 else nullcontext():
                return _merged([run_one(position) for position in range(len(pending))])
        with using_threads(side_by_side):
            return _merged(spread(run_one, range(len(pending))))

    def _run_fold(
        self, chains: list[list[int]], fold: int, whole: Whole, budget: float
    ) -> tuple[Scores, list[Warning]]:
        train, test = self.folds[fold]
        workspace = Workspace(whole, train, test, budget, sum(map(len, chains)) > 1)
        scores = {}
        with workspace.active(), config_context(**self.config):
            for chain in chains:
                workspace.begin_chain()
                for number in chain:
                    checkpoint()
                    scores[number, fold] = self._run_one(number, fold, workspace)
        return scores, workspace.warnings

    def _run_one(self, number: int, fold: int, workspace: Workspace) -> Any:
        estimator = clone(self.estimator)
        # Looked up during the fit, as a candidate may replace it and a wrapper may clone it.
        workspace.find_owner = lambda: find_svm(estimator)[0]
        return _fit_and_score(
            estimator,
            self.X,
            self.y,
            train=workspace.train,
            test=workspace.test,
            parameters=self.candidates[number],
            split_progress=(fold, len(self.folds)),
            candidate_progress=(number, len(self.candidates)),
            **self.arguments,
        )

    def _families(self) -> list[list[list[int]]]:
        """Candidates by kernel, then by all but C; each chain rises in C."""
        prefix = find_svm(self.estimator)[1]
        harmless = {prefix + name for name in SAME_KERNEL}
        families: dict[Any, dict[Any, list[int]]] = defaultdict(lambda: defaultdict(list))
        for number, params in enumerate(self.candidates):
            keys = {
                (name, _identity(value)) for name, value in params.items() if name != f"{prefix}C"
            }
            family = frozenset(key for key in keys if key[0] not in harmless)
            families[family][frozenset(keys)].append(number)

        def bound(number: int) -> Any:
            C = self.candidates[number].get(f"{prefix}C")
            return C if isinstance(C, Real) else 0

        return [
            [sorted(chain, key=bound) for chain in chains.values()] for chains in families.values()
        ]

    def _svm(self, params: dict[str, Any]) -> BaseSVM:
        return find_svm(clone(self.estimator).set_params(**clone(params, safe=False)))[0]

    def _matrix_bytes(self) -> int:
        """The largest matrix that a fold may store."""
        rows, sizes = {count(self.X), *(len(train) for train, _ in self.folds)}, [1]
        for chains in self._families():
            svm = self._svm(self.candidates[chains[0][0]])
            with suppress(KernregError, TypeError):  # A faulty candidate fails in its own fit.
                kernel = choose_kernel(svm, quiet=True)
                sizes += [matrix_bytes(kernel, n) for n in rows]
        return max(size for size in sizes if size <= max(self.budget, 1))

    def _plugin_names(self) -> list[tuple[Kind, str]]:
        """The kernels and solvers that candidates name and that exist here."""
        svms = [self._svm(params) for params in self.candidates]
        named = {
            (kind, getattr(svm, kind))
            for svm in svms
            for kind in KINDS
            if isinstance(getattr(svm, kind), str)
        }
        known = {"kernel": registry.list_kernels(), "solver": registry.list_solvers()}
        return sorted((kind, name) for kind, name in named if name in known[kind] or ":" in name)


def _merged(parts: list[tuple[Scores, list[Warning]]]) -> tuple[Scores, list[Warning]]:
    scores = {key: value for part, _ in parts for key, value in part.items()}
    return scores, [warning for _, found in parts for warning in found]


def _identity(value: Any) -> Any:
    """Equal for the same grid value, whether or not that value can be hashed."""
    return (type(value), value) if isinstance(value, str | Real | None) else id(value)

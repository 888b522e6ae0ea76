"""What all five estimators share: the way from data to a certified model, and back to values."""

import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from kernreg._base.errors import Advising, IndefiniteKernelWarning, InputError, as_input_error
from kernreg._base.samples import Array, take
from kernreg._base.threads import allowed_threads, count_threads, using_threads
from kernreg._driver.routing import choose_backend, require_room
from kernreg._gram.views import IndexedGram
from kernreg._kernel_api.kernel import Kernel
from kernreg._mercer.policy import (
    DeferredReport,
    Plan,
    describe_violation,
    worst,
)
from kernreg._mercer.report import MercerReport
from kernreg._mercer.source import Source
from kernreg._plugins import registry
from kernreg._qp.certificate import combined
from kernreg._qp.problem import Problem
from kernreg._svm import arguments, workspace
from kernreg._svm.dataset import Dataset, read_dataset, read_samples
from kernreg._svm.expansion import Expansion
from kernreg._svm.fitting import Fit, Outcome
from kernreg._svm.formulations import Formulation


class NotConverged(Advising, ConvergenceWarning):  # type: ignore[misc]
    """A fit ended without its certificate."""


# A dataclass writes the keyword-only constructor that scikit-learn asks for.
@dataclass(kw_only=True, repr=False, eq=False)
class BaseSVM(BaseEstimator):  # type: ignore[misc]
    kernel: Any = "rbf"
    degree: float = 3
    gamma: float | str = "scale"
    coef0: float = 0.0
    shrinking: bool = True
    tol: float = 1e-3
    cache_size: float = 200
    verbose: bool | int = False
    max_iter: int = -1
    kernel_params: dict[str, Any] | None = None
    solver: Any = "auto"
    indefinite: str = "auto"
    rank: int | None = None
    random_state: Any = None
    time_limit: float | None = None
    warm_start: bool = False
    n_jobs: int | None = None

    _has_target: ClassVar[bool] = True

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Train on X and y. A row of weight 0 is left out, and a whole weight repeats a row."""
        arguments.check_arguments(self)
        before = dict(vars(self))
        try:
            with using_threads(self._threads()):
                data, fit = self._pose(X, y, sample_weight, workspace.claim(self))
                self._adopt(data, fit, fit.solve())
        except BaseException:  # A failed or interrupted fit leaves the earlier model whole.
            self.__dict__ = before
            raise
        shared = workspace.current.get()
        for warning in self._warnings():
            if shared:  # A search says each thing once, also for fits on other machines.
                shared.warnings.append(warning)
            else:
                warnings.warn(warning, stacklevel=2)
        return self

    def build_problem(self, X: Any, y: Any = None, sample_weight: Any = None) -> Problem:
        """Return the dual QP that `fit` would solve, checked and repaired, without solving it."""
        twin = type(self)(**self.get_params(deep=False))
        arguments.check_arguments(twin)
        with using_threads(twin._threads()):
            data, fit = twin._pose(X, y, sample_weight)
            formulation, *others = fit.formulations
            if others:
                raise InputError("build_problem takes two classes. Pass the rows of one pair.")
            training = fit.training(0)
        gram = training.matrix.gram
        if len(data.rows) < data.total:  # Rows of weight 0 stay, as variables fixed at 0.
            gram = IndexedGram(gram, data.widened(gram.everything), repeats=True)
            formulation = replace(
                formulation,
                signs=np.where(data.widened(formulation.signs) < 0, -1.0, 1.0),
                p=data.widened(formulation.p),
                upper=data.widened(formulation.upper),
            )
        return formulation.problem(gram, training.convex, self.tol)

    @property
    def mercer_(self) -> MercerReport:
        """The Mercer report of the worst class pair, with the repair that was applied."""
        check_is_fitted(self)
        report = self._mercer
        report = report.report if isinstance(report, DeferredReport) else report
        return report if report.rank == self.rank_ else replace(report, rank=self.rank_)

    @property
    def coef_(self) -> Any:
        """The weight vectors, for the linear kernel."""
        check_is_fitted(self)
        if not self.kernel_._is_inner_product:
            raise AttributeError("coef_ is only available when using a linear kernel")
        return self._like_input(self._expansion.weight_vectors.copy())

    def set_params(self, **params: Any) -> Self:
        """Change arguments, and through `kernel__name` those of a kernel instance."""
        for key in params:
            name, _, inner = key.partition("__")
            if inner and isinstance(params.get(name, getattr(self, name, None)), str):
                raise InputError(
                    f"{key} needs an instance, such as kernreg.get_{name}(...), but the {name} is "
                    "a name. For a named kernel, use gamma, degree, coef0 or kernel_params."
                )
        with as_input_error():
            super().set_params(**params)
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_expansion")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        params = self.kernel_params if isinstance(self.kernel_params, dict) else {}
        named = isinstance(self.kernel, str) and "precomputed" in (
            self.kernel,
            params.get("metric"),
        )
        tags.input_tags.pairwise = named or getattr(self.kernel, "_precomputed", False)
        tags.input_tags.sparse = not tags.input_tags.pairwise
        return tags

    def __getstate__(self) -> dict[str, Any]:
        # An unfitted estimator may be on its way to a worker that has not seen our notebook.
        carried = None if self.__sklearn_is_fitted__() else registry.export_local()
        return dict(super().__getstate__(), **({"_registered": carried} if carried else {}))

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "_registered" in state:
            registry.inherit(*state.pop("_registered"))
        super().__setstate__(state)

    def _read_target(self, y: Array) -> Array:
        raise NotImplementedError

    def _formulate(self, data: Dataset) -> list[Formulation]:
        raise NotImplementedError

    def _arrange(
        self, data: Dataset, formulations: Sequence[Formulation], outcomes: Sequence[Outcome]
    ) -> tuple[Array, Array, Array, Array]:
        """The support's rows in `data`, its size by class, its coefficients, and the intercepts."""
        (outcome,) = outcomes
        support = np.flatnonzero(outcome.coefficients)
        sizes = np.array([len(support)])
        return support, sizes, outcome.coefficients[None, support], np.array([outcome.intercept])

    def _threads(self) -> int:
        in_search = workspace.current.get() and self.n_jobs is None
        return allowed_threads() if in_search else count_threads(self.n_jobs)

    def _pose(
        self, X: Any, y: Any, sample_weight: Any, shared: workspace.Workspace | None = None
    ) -> tuple[Dataset, Fit]:
        """Everything that can be refused without calling the kernel is refused first."""
        stop_at = None if self.time_limit is None else time.time() + self.time_limit
        kernel = arguments.choose_kernel(self)
        data = read_dataset(self, kernel, X, y, sample_weight)
        data = shared.recognise(data) if shared else data
        formulations, backend = self._formulate(data), choose_backend(self.solver, self.shrinking)
        require_room(backend, max(len(formulation.p) for formulation in formulations))
        seed, dense = (
            arguments.seed_from(self.random_state),
            backend.solver.capabilities.needs_dense,
        )
        plan = Plan(self.indefinite, self.rank, seed, dense, formulations[0].balanced)
        make_source = partial(self._source, kernel, data)
        source = shared.source(make_source, kernel, plan) if shared else make_source()
        max_iter = None if self.max_iter == -1 else int(self.max_iter)
        limits = self.tol, max_iter, stop_at, self.cache_size, bool(self.verbose)
        starts = self._starts(formulations, shared)
        return data, Fit(source, data.weights, formulations, starts, plan, backend, *limits, shared)

    def _source(self, kernel: Kernel, data: Dataset) -> Source:
        fitted = arguments.fit_kernel(self, kernel, data.X, data.weights)
        source = Source(fitted, data.X, data.rows, data.eps)
        source.require_repeatable()
        return source

    def _starts(
        self, formulations: Sequence[Formulation], shared: workspace.Workspace | None
    ) -> list[Array | None]:
        """The last solution, carried over to the new bounds."""
        last = getattr(self, "_solutions", []) if self.warm_start else []
        if shared and self.max_iter == -1:
            last = shared.solutions
        if [len(alpha) for alpha, _ in last] != [len(each.p) for each in formulations]:
            return [None] * len(formulations)
        return [each.carry_over(*before) for each, before in zip(formulations, last, strict=True)]

    def _adopt(self, data: Dataset, fit: Fit, outcomes: Sequence[Outcome]) -> None:
        """Set the fitted attributes."""
        kernel, formulations = fit.source.kernel, fit.formulations
        support, sizes, coefficients, intercepts = self._arrange(data, formulations, outcomes)
        vectors = np.empty((0, 0)) if kernel._precomputed else take(data.X, support)
        support, sizes = data.rows[support].astype(np.int32), sizes.astype(np.int32)
        expansion = Expansion(kernel, vectors, support, sizes, coefficients, intercepts)
        if outcomes[0].origin is not None:
            # With the very weights that predict, so that their rounding cancels.
            origins = np.array([outcome.origin for outcome in outcomes])
            intercepts -= np.sum(expansion.weight_vectors * origins, axis=1)
        self._install(expansion)
        reports = [outcome.report for outcome in outcomes if outcome.report]
        pairs = [formulation.rows for formulation in formulations]
        deferred = partial(DeferredReport.of, fit.source, pairs, fit.plan.seed)
        self._mercer = worst(reports) if reports else fit.once("report", deferred)
        self.rank_ = max(outcome.rank or 0 for outcome in outcomes) or None
        self.certificate_ = combined([outcome.certificate for outcome in outcomes])
        self.fit_status_ = int(not self.certificate_.converged)
        self.solver_ = "+".join(dict.fromkeys(outcome.solver for outcome in outcomes))
        self.route_ = max((outcome.route for outcome in outcomes), key=len)
        self._status = max(outcomes, key=lambda outcome: outcome.certificate.kkt_gap).status
        self.shape_fit_ = (
            data.total,
            *([self.n_features_in_] if hasattr(self, "n_features_in_") else []),
        )
        alphas = [outcome.alpha for outcome in outcomes]
        self.alpha_ = data.widened(alphas[0]) if len(alphas) == 1 else alphas
        self._solutions = [
            (a, float(f.upper.max())) for a, f in zip(alphas, formulations, strict=True)
        ]
        if fit.shared:
            fit.shared.solutions = self._solutions
        self._describe(data, formulations, outcomes)

    def _describe(
        self, data: Dataset, formulations: Sequence[Formulation], outcomes: Sequence[Outcome]
    ) -> None:
        """Set the attributes that differ between kinds of estimator."""
        self.n_iter_: Any = outcomes[0].n_iter

    def _install(self, expansion: Expansion) -> None:
        self._expansion = expansion
        self.kernel_, self.support_ = expansion.kernel, expansion.support
        self.support_vectors_, self.n_support_ = expansion.vectors, expansion.class_sizes
        self.dual_coef_ = self._like_input(expansion.coefficients)
        self.intercept_ = expansion.intercepts

    def _like_input(self, array: Array) -> Any:
        vectors = self._expansion.vectors
        return type(vectors)(array) if sparse.issparse(vectors) else array

    def _warnings(self) -> Iterator[Warning]:
        report = self._mercer
        flipped = isinstance(report, MercerReport) and report.repair and self.indefinite == "auto"
        if flipped:
            how = f" on {self.rank_} landmarks" if self.rank_ else ""
            yield IndefiniteKernelWarning(
                f"{describe_violation(self.kernel_, self.mercer_)} The negative eigenvalues were "
                f'flipped{how}. Name a policy, such as indefinite="flip", to silence this.',
                way_out={"indefinite": "flip"},
            )
        if not self.certificate_.converged:
            limited = self._status in ("max_iter", "time_limit")
            advice = f"Raise {self._status}" if limited else "Scale the data, lower C, raise tol"
            yield NotConverged(
                f"The solver {self.solver_!r} ended with a KKT gap of "
                f"{self.certificate_.kkt_gap:.3g}, above tol={self.tol:g} (status: "
                f"{self._status or 'none given'}; {self.route_}). The model is feasible but not "
                f"optimal. {advice}, or try another solver.",
                way_out={self._status: ...} if limited else None,
            )

    def _decide(self, X: Any, finish: Callable[[Array], Array]) -> Array:
        """`finish` reduces the decision values of each batch, so that they need not all be held."""
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        expansion, X = self._expansion, read_samples(self, self.kernel_, X, reset=False)
        if shared := workspace.current.get():
            expansion, X = shared.recall(expansion, X)
        with using_threads(self._threads()):
            return expansion.decide_anywhere(X, finish)

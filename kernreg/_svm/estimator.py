"""What all five estimators share: the way from data to a certified model, and back to values."""

import time
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from kernreg._base.errors import Advising, InputError, as_input_error
from kernreg._base.samples import Array, Samples, take
from kernreg._driver.backend import choose_backend, require_room
from kernreg._driver.fitting import Fit
from kernreg._driver.shared import Shared, Solutions, carried_over
from kernreg._driver.solved import Solved
from kernreg._gram.views import IndexedGram
from kernreg._kernel_api.forms import detached
from kernreg._kernel_api.kernel import Kernel
from kernreg._kernel_api.widths import in_column_order
from kernreg._mercer.deferred import report_of_fit
from kernreg._mercer.policy import Plan, repair_warnings
from kernreg._mercer.report import MercerReport
from kernreg._mercer.source import Source
from kernreg._qp.batch import Batch
from kernreg._qp.problem import Problem
from kernreg._qp.solver import Solver
from kernreg._svm import arguments
from kernreg._svm.converted import at_one_width
from kernreg._svm.dataset import Dataset, read_dataset, read_samples
from kernreg._svm.delivery import undelivered
from kernreg._svm.expansion import Expansion
from kernreg._svm.formulations import intercepts_and_scales
from kernreg._svm.pickling import Pickled


class NotConverged(Advising, ConvergenceWarning):  # type: ignore[misc]
    """A fit ended without its certificate."""


# A dataclass writes the keyword-only constructor that scikit-learn asks for.
@dataclass(kw_only=True, repr=False, eq=False)
class BaseSVM(Pickled):
    kernel: str | Kernel | Callable[..., ArrayLike] = "rbf"
    degree: float = 3
    gamma: float | Sequence[float] | Mapping[str, float] | Literal["scale", "auto"] = "scale"
    coef0: float = 0.0
    shrinking: bool = True
    tol: float = 1e-3
    cache_size: float = 200
    verbose: bool | int = False
    max_iter: int = -1
    kernel_params: Mapping[str, object] | None = None
    solver: str | Solver = "auto"
    working_set: int | Literal["auto"] | None = "auto"
    indefinite: Literal["auto", "flip", "clip", "shift", "keep", "raise"] = "auto"
    mercer_check: bool = True
    rank: int | None = None
    random_state: int | np.random.RandomState | np.random.Generator | None = None
    time_limit: float | None = None
    warm_start: bool = False
    n_jobs: int | None = None

    _has_target: ClassVar[bool] = True

    def fit(
        self, X: Samples, y: ArrayLike | None = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Train, and certify the result. A fit that fails leaves the earlier model whole.

        Parameters
        ----------
        X : array-like, sparse matrix, data frame, or sequence of objects
            The samples; for a precomputed kernel, the square matrix.
        y : array-like of shape (n_samples,)
            Labels or targets. `OneClassSVM` ignores it.
        sample_weight : array-like of shape (n_samples,), optional
            A row of weight 0 is left out, and a whole weight repeats a row.
        """
        before = dict(vars(self))
        try:
            found = self._train(*self._read(X, y, sample_weight))
        except BaseException:
            self.__dict__ = before
            raise
        for warning in found:
            warnings.warn(warning, stacklevel=2)
        return self

    def build_problem(
        self, X: Samples, y: ArrayLike | None = None, sample_weight: ArrayLike | None = None
    ) -> Problem:
        """Return the dual QP that `fit` would solve, checked and repaired, without solving it.

        Parameters
        ----------
        X, y, sample_weight
            As for `fit`, with at most two classes.
        """
        fresh = type(self)(**self.get_params(deep=False))
        kernel, data = fresh._read(X, y, sample_weight)
        fit = fresh._pose(kernel, data)
        if len(batch := fit.batch) > 1:
            raise InputError("build_problem takes two classes. Pass the rows of one pair.")
        fit.hold(0)
        training = fit.training(0)
        gram = training.gram
        if len(data.rows) < data.total:  # Rows of weight 0 stay, as variables fixed at 0.
            gram = IndexedGram(gram, data.widened(gram.everything), repeats=True)
            p, upper = data.widened(batch.p), data.widened(batch.upper)
            signs = np.where(data.widened(batch.signs) < 0, -1.0, 1.0)
            batch = replace(batch, edges=np.array([0, len(p)]), signs=signs, p=p, upper=upper)
        return batch.problem(0, gram, training.convex, self.tol)

    @cached_property
    def alpha_(self) -> Array | list[Array]:
        """The QP's solution; with several classes, a list with an array for each pair."""
        alpha, edges, _ = self._solutions
        return np.split(alpha, edges[1:-1])

    @cached_property
    def intercept_(self) -> Array:
        """The constant of each decision function. A linear model's needs its weight vectors."""
        check_is_fitted(self)
        return self._expansion.intercepts_at_zero()

    @property
    def mercer_(self) -> MercerReport | None:
        """The Mercer report of the worst class pair, with the repair that was applied."""
        check_is_fitted(self)
        report = self._mercer
        if report is None:  # A converted model was never checked.
            return None
        report = report if isinstance(report, MercerReport) else report.report
        return report if report.rank == self.rank_ else replace(report, rank=self.rank_)

    @property
    def coef_(self) -> Any:
        """The weight vectors, for the linear kernel."""
        check_is_fitted(self)
        if not self.kernel_._is_inner_product:
            raise AttributeError("coef_ is only available when using a linear kernel")
        weights = self._like_input(self._expansion.weight_vectors())
        # It is derived from `dual_coef_`, so a change to it would be lost in silence.
        (weights.data if sparse.issparse(weights) else weights).flags.writeable = False
        return weights

    def set_params(self, **params: object) -> Self:
        """Change arguments.

        Parameters
        ----------
        **params
            New values by name. `kernel__NAME` and `solver__NAME` reach their fields. For a kernel
            given by name, those go into `kernel_params`; a named solver becomes an instance.
        """
        params = arguments.with_fields_of_names(self, params)
        with as_input_error():
            super().set_params(**params)
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_expansion")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        return arguments.with_input_tags(tags, self.kernel, self.kernel_params)

    def _read_target(self, y: Array) -> Array:
        raise NotImplementedError

    def _formulate(self, data: Dataset) -> Batch:
        raise NotImplementedError

    def _read(self, X: Samples, y: Any, sample_weight: Any) -> tuple[Kernel, Dataset]:
        """The kernel, before it has seen data, and the checked data."""
        arguments.check_arguments(self)
        kernel = in_column_order(arguments.choose_kernel(self), X)
        return kernel, read_dataset(self, kernel, X, y, sample_weight)

    def _train(self, kernel: Kernel, data: Dataset, shared: Shared | None = None) -> list[Warning]:
        """Set the fitted attributes, and return the warnings to give."""
        fit = self._pose(kernel, data, shared)
        solved = fit.solve()
        self._adopt(data, fit, solved)
        return [*self._warnings(solved), *self._calibrate(data, fit, solved)]

    def _calibrate(self, data: Dataset, fit: Fit, solved: Solved) -> list[Warning]:
        """Fit what turns decision values into probabilities, and return the warnings to give."""
        return []

    def _pose(self, kernel: Kernel, data: Dataset, shared: Shared | None = None) -> Fit:
        """Everything that can be refused without calling the kernel is refused first."""
        stop_at = None if self.time_limit is None else time.time() + self.time_limit
        batch, backend = self._formulate(data), choose_backend(self.solver, self.shrinking)
        backend, most = replace(backend, working_set=self.working_set), int(batch.sizes.max())
        if backend.is_dense:
            require_room(backend, backend.at_once(most))
        seed = arguments.seed_from(self.random_state)
        dense, check = backend.forms_matrix(most), bool(self.mercer_check)
        plan = Plan(self.indefinite, self.rank, seed, dense, batch.balanced, check)
        if shared is None:
            last = getattr(self, "_solutions", None) if self.warm_start else None
            shared = Shared(self._source(kernel, data, kernel._threads(self.n_jobs)), last)
        shared.follow(plan)
        max_iter = None if self.max_iter == -1 else int(self.max_iter)
        start = (
            None if shared.is_chain and max_iter is not None else carried_over(shared.last, batch)
        )
        limits = self.tol, max_iter, stop_at, self.cache_size * 2**20, bool(self.verbose)
        return Fit(shared, data.weights, batch, start, plan, backend, *limits)

    def _source(self, kernel: Kernel, data: Dataset, threads: int) -> Source:
        fitted = arguments.fit_kernel(self, kernel, data.X, data.weights)
        source = Source(fitted, data.X, data.rows, data.eps, threads)
        source.require_repeatable()
        return source

    def _adopt(self, data: Dataset, fit: Fit, solved: Solved) -> None:
        batch, source, notes = fit.batch, fit.shared.source, solved.notes
        intercepts, scales = intercepts_and_scales(batch, solved)
        coefficients = solved.coefficients * batch.repeat(scales)
        self._install(
            self._assemble(data, fit, coefficients, (intercepts + solved.additions) * scales)
        )
        reports = [note.report for note in notes if note.report]
        report = partial(report_of_fit, reports, source, batch, fit.plan)
        self._mercer = fit.shared.once("report", report)
        self.rank_ = max(note.rank or 0 for note in notes) or None
        self.certificate_ = solved.certificate
        delivered = self._expansion, data, batch, solved, intercepts, scales, fit.plan.check
        # A search scores its candidates from stored kernel values, and delivers only its refit.
        to_check = self.certificate_.converged and not fit.shared.is_chain
        if to_check and (error := source.watch.time("kernel", undelivered, *delivered)):
            self.certificate_ = replace(self.certificate_, kkt_gap=2 * error, converged=False)
        self.fit_status_ = int(not self.certificate_.converged)
        self.solver_ = "+".join(dict.fromkeys(note.solver for note in notes))
        self.route_ = max((note.route for note in notes), key=len)
        self._largest_set = max(note.working_set or 0 for note in notes) or None
        features = [self.n_features_in_] if hasattr(self, "n_features_in_") else []
        self.shape_fit_, self._watch = (data.total, *features), source.watch
        self._solutions: Solutions = (
            solved.alpha,
            batch.edges,
            batch.reduce(np.maximum, batch.upper),
        )
        fit.shared.last = self._solutions
        self.__dict__.pop("alpha_", None)
        if len(batch) == 1:
            self.alpha_ = data.widened(solved.alpha)
        self._describe(data, batch, solved, intercepts, scales)

    def _assemble(
        self, data: Dataset, fit: Fit, coefficients: Array, intercepts: Array
    ) -> Expansion:
        """From a coefficient for each variable, and an intercept for each problem."""
        source = fit.shared.source
        support, sizes, table, intercepts = self._arrange(data, fit.batch, coefficients, intercepts)
        vectors = np.empty((0, 0)) if source.kernel._precomputed else take(data.X, support)
        vectors = detached(source.kernel, vectors)
        support, sizes = data.rows[support].astype(np.int32), sizes.astype(np.int32, copy=False)
        origin = source.origin if fit.batch.balanced else None
        return Expansion(source.kernel, vectors, support, sizes, table, intercepts, origin)

    def _arrange(
        self, data: Dataset, batch: Batch, coefficients: Array, intercepts: Array
    ) -> tuple[Array, Array, Array, Array]:
        """The support's rows in `data`, its size by class, its coefficients, and the intercepts."""
        by_row = np.bincount(batch.rows, coefficients)
        support = by_row.nonzero()[0]
        return support, np.array([len(support)]), by_row[None, support], intercepts

    def _describe(
        self, data: Dataset, batch: Batch, solved: Solved, intercepts: Array, scales: Array
    ) -> None:
        """Set the attributes that differ between kinds of estimator."""
        self.n_iter_: Any = int(solved.n_iter[0])

    def _install(self, expansion: Expansion) -> None:
        self._expansion = expansion
        self.kernel_, self.support_ = expansion.kernel, expansion.support
        self.support_vectors_, self.n_support_ = expansion.vectors, expansion.class_sizes
        self.dual_coef_ = self._like_input(expansion.coefficients)
        self.__dict__.pop("intercept_", None)
        if expansion.origin is None:
            self.intercept_ = expansion.intercepts

    def _like_input(self, array: Array) -> Any:
        vectors = self._expansion.vectors
        return type(vectors)(array) if sparse.issparse(vectors) else array

    def _warnings(self, solved: Solved) -> Iterator[Warning]:
        if isinstance(self._mercer, MercerReport) and (report := self.mercer_):
            yield from repair_warnings(self.kernel_, report, self.indefinite, self.rank)
        if self.certificate_.converged:
            return
        if not solved.converged.all():
            yield self._not_converged(solved)
            return
        yield NotConverged(
            f"The solver reached {self._aim(solved)}, but the model's predictions may be "
            f"{self.certificate_.kkt_gap / 2:.3g} away from that solution. The usual cause is "
            "rounding in large terms. Centre and scale the data and any targets, lower C, or "
            "raise tol."
        )

    def _aim(self, solved: Solved) -> str:
        least = float(solved.tol.min())
        tightened = f", tightened to {least:.3g} at this data's scale" if least < self.tol else ""
        return f"tol={self.tol:g}{tightened}"

    def _not_converged(self, solved: Solved, opening: str = "") -> Warning:
        note = max(solved.notes, key=lambda note: note.kkt_gap)
        advice = f"Raise {note.limit}" if note.limit else "Scale the data, lower C, raise tol"
        if note.limit:  # In scikit-learn's words, which warning filters match from the start.
            opening = (
                f"Solver terminated early ({note.limit}={getattr(self, note.limit)}). {opening}"
            )
        return NotConverged(
            f"{opening}The solver {note.solver!r} ended with a KKT gap of "
            f"{solved.certificate.kkt_gap:.3g}, above {self._aim(solved)} (status: "
            f"{note.status or 'none given'}; {note.route}). The model is feasible but not "
            f"optimal. {advice}, or try another solver.",
            way_out={note.limit: ...} if note.limit else None,
        )

    def _predictions(self, values: Array) -> Array:
        """What `predict` returns, from decision values with a column for each problem."""
        return values[:, 0]

    def _decide(self, X: Samples, finish: Callable[[Array], Array]) -> Array:
        """`finish` reduces the decision values of each batch, so that they need not all be held."""
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        model, X = at_one_width(self, X) if self._expansion.any_width else (self, X)
        X = read_samples(model, self.kernel_, X, reset=False)
        return model._expansion.decide_anywhere(X, finish, self.kernel_._threads(self.n_jobs))

"""What all machines share: the way from data to a certified model, and back to values."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import ClassifierMixin, OutlierMixin, RegressorMixin, clone

from kernreg._base.errors import InputError, KernregError, PluginError, as_input_error
from kernreg._base.samples import Array, Samples
from kernreg._driver.fitting import Fit
from kernreg._driver.readers import placed_for
from kernreg._gram.views import IndexedGram
from kernreg._kernel_api.internals import Internals
from kernreg._kernel_api.kernel import Kernel
from kernreg._mercer.report import MercerReport
from kernreg._plugins import registry
from kernreg._plugins.discovery import Kind
from kernreg._qp.problem import Problem
from kernreg._qp.solver import Solver
from kernreg._svm import arguments
from kernreg._svm.any_width import at_one_width
from kernreg._svm.dataset import Dataset, read_samples
from kernreg._svm.docstrings import documented
from kernreg._svm.fitted import like_vectors, model_of, set_fitted
from kernreg._svm.pickling import Pickled
from kernreg._svm.posing import matrix_for, pose, read, settings_of
from kernreg._svm.shortcuts import answers_from_values
from kernreg._svm.training_data import TrainingData, training_data
from kernreg._training.dual import Dual
from kernreg._training.model import Model
from kernreg._training.problems import Problems
from kernreg._training.standard_form import one_problem
from kernreg._training.terms import in_variables
from kernreg._training.train import train


@dataclass(frozen=True, eq=False)
class DecisionValues:
    """Stands for samples whose decision values are known, with a column for each problem."""

    values: Array


# A dataclass writes the keyword-only constructor that scikit-learn asks for.
@answers_from_values
@documented
@dataclass(kw_only=True, repr=False, eq=False)
class KernelMachine(Pickled):
    """A kind of SVM. Subclass it as a dataclass of its own arguments, and write `formulate`.

    Put scikit-learn's `RegressorMixin` or `OutlierMixin` before it, where one applies. For classes,
    subclass `KernelClassifier`.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    n_iter_ : int
        The backend's own count of iterations.
    {attributes}

    Examples
    --------
    >>> from dataclasses import dataclass
    >>> from sklearn.base import RegressorMixin
    >>> import kernreg
    >>> @dataclass(kw_only=True, repr=False, eq=False)
    ... class Median(RegressorMixin, kernreg.KernelMachine):
    ...     C: float = 1.0
    ...
    ...     def formulate(self, data):
    ...         most = self.C * data.weights / 2
    ...         return kernreg.Dual(p=-data.y, lower=-most, upper=most, total=0)
    >>> Median(kernel="linear", C=10).fit([[0], [1], [2]], [1, 3, 5]).predict([[3]]).round(2)
    array([7.])
    """

    __module__ = "kernreg"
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

    _kind: ClassVar[Kind] = "machine"
    # Groups that are routed to a splitter reach `fit` too, as if they had been requested.
    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": True}
    _error: ClassVar[type[KernregError]] = InputError

    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        # scikit-learn would not see such a mixin's tags, and so would split and score wrongly.
        for late in cls.__mro__[cls.__mro__.index(KernelMachine) :]:
            if late in (ClassifierMixin, OutlierMixin, RegressorMixin):
                raise PluginError(
                    f"{cls.__name__} lists {late.__name__} after its machine. Put the mixin first."
                )

    def formulate(self, data: TrainingData) -> Dual:
        """Return the dual to solve. It must not change the estimator.

        Parameters
        ----------
        data : TrainingData
            The targets, weights and groups, and k(x, x).
        """
        raise PluginError(f"{type(self).__name__} must define formulate(self, data).")

    def fit(
        self,
        X: Samples,
        y: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Train, and certify the result. A fit that fails leaves the earlier model whole.

        Parameters
        ----------
        X : array-like, sparse matrix, data frame, or sequence of objects
            The samples; for a precomputed kernel, the square matrix.
        y : array-like of shape (n_samples,)
            Labels or targets. Outlier detectors ignore it.
        sample_weight : array-like of shape (n_samples,), optional
            A row of weight 0 is left out, and a whole weight repeats a row.
        groups : array-like of shape (n_samples,), optional
            Rows that belong together, such as one patient's. The folds behind probabilities keep
            them so, and `formulate` sees them.
        """
        _, data = read(self, X, y, sample_weight, groups)
        problems = pose(self, data)
        settings = settings_of(self, problems)
        matrix = matrix_for(self, data)
        matrix = placed_for(matrix, problems.on_rows, settings, problems.refits)
        last = model_of(self).findings if self.warm_start and self.__sklearn_is_fitted__() else None
        start = replace(last.start, resumes=True) if last and last.start else None
        model = train(matrix, problems, settings, start)
        set_fitted(self, model)
        for warning in (*model.warnings, *self._cautions(data, model)):
            warnings.warn(warning, stacklevel=2)
        return self

    def predict(self, X: Samples) -> Array:
        """Return f(x), the value of the model's function, for each sample.

        Parameters
        ----------
        X : array-like, sparse matrix, data frame, or sequence of objects
            For a precomputed kernel, a row of values against all training rows for each sample.
        """
        return self._decide(X, _only_output)

    def diagonal(self, X: Samples) -> Array:
        """Return k(x, x) of the fitted kernel for each sample.

        Parameters
        ----------
        X : array-like, sparse matrix, data frame, or sequence of objects
            Samples like those of `fit`. A precomputed kernel has no such values for new samples.
        """
        kernel = model_of(self).expansion.kernel
        require_diagonal(self, kernel)
        return kernel.diag(read_samples(self, kernel, X, reset=False))

    def build_problem(
        self,
        X: Samples,
        y: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Problem:
        """Return the dual QP that `fit` would solve, checked and repaired, without solving it.

        Parameters
        ----------
        X, y, sample_weight, groups
            As for `fit`, with at most two classes.
        """
        _, data = read(self, X, y, sample_weight, groups)
        problems = pose(self, data)
        settings, batch, intake = settings_of(self, problems), problems.batch, data.intake
        if len(batch) > 1:
            raise InputError("build_problem takes two classes. Pass the rows of one pair.")
        # Centred rows would give other multipliers than the rows as given.
        matrix = matrix_for(self, data).factored(centre=False)
        repaired = Fit(matrix, data.weights, problems.on_rows, settings).repaired(0)
        gram = repaired.gram
        if problems.terms:
            gram, batch, _ = in_variables(gram, batch, problems.terms)
        elif len(intake.rows) < intake.total:  # Rows of weight 0 stay, as variables fixed at 0.
            gram = IndexedGram(gram, intake.widened(gram.everything), repeats=True)
            p, upper = intake.widened(batch.p), intake.widened(batch.upper)
            signs = np.where(intake.widened(batch.signs) < 0, -1.0, 1.0)
            batch = replace(batch, edges=np.array([0, len(p)]), signs=signs, p=p, upper=upper)
        return batch.problem(0, gram, repaired.convex, self.tol)

    @cached_property
    def alpha_(self) -> Array | list[Array] | None:
        """The QP's solution; with several classes, a list with an array for each pair."""
        findings = model_of(self).findings
        return findings.alpha.split() if findings else None

    @cached_property
    def intercept_(self) -> Array:
        """The constant of each decision function. A linear model's needs its weight vectors."""
        return model_of(self).expansion.intercepts_at_zero()

    @property
    def mercer_(self) -> MercerReport | None:
        """The Mercer report of the worst class pair, with the repair that was applied."""
        findings = model_of(self).findings
        return findings.report if findings else None  # A converted model was never checked.

    @property
    def coef_(self) -> Any:
        """The weight vectors, for the linear kernel."""
        expansion = model_of(self).expansion
        if not Internals(expansion.kernel).is_inner_product:
            raise AttributeError("coef_ is only available when using a linear kernel")
        weights = like_vectors(expansion, expansion.weight_vectors())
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
        return hasattr(self, "_model")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        return arguments.with_input_tags(tags, self.kernel, self.kernel_params)

    def _pose(self, data: Dataset) -> Problems:
        seen = training_data(data.y, data.weights, data.groups, lambda: data.kernel.diag(data.X))
        return one_problem(self._dual(seen), data.weights)

    def _dual(self, data: TrainingData) -> Dual:
        """Call `formulate`, and name the machine in whatever goes wrong there."""
        name = type(self).__name__
        try:
            dual = self.formulate(data)
        except (KernregError, MemoryError):
            raise
        except ValueError as error:
            raise InputError(f"{name} cannot be formulated on this data: {error}") from error
        except Exception as error:
            hint = " It was given no y." if data.y is None else ""
            raise PluginError(f"formulate() of {name} failed with {error!r}.{hint}") from error
        if not isinstance(dual, Dual):
            raise PluginError(
                f"formulate() of {name} must return a kernreg.Dual, not {dual!r:.60}."
            )
        return dual

    def _cautions(self, data: Dataset, model: Model) -> list[Warning]:
        """Warnings about a model that is delivered, which the folds of a search do not need."""
        return []

    def _own_attributes(self, model: Model) -> dict[str, Any]:
        """Fitted attributes that only this kind of machine has."""
        return {}

    def _decide(self, X: Samples, finish: Callable[[Array], Array]) -> Array:
        """`finish` reduces the decision values of each batch, so that they need not all be held."""
        if isinstance(X, DecisionValues):
            return finish(X.values)
        model, reader = model_of(self), self
        if model.expansion.any_width:
            model, X = at_one_width(model, X)
            if model is not model_of(self):
                reader = set_fitted(clone(self), model)
        kernel = model.expansion.kernel
        X = read_samples(reader, kernel, X, reset=False)
        return model.decide(X, finish, Internals(kernel).threads(self.n_jobs))


def require_diagonal(machine: KernelMachine, kernel: Kernel) -> None:
    if Internals(kernel).is_precomputed:
        raise InputError(
            f"{type(machine).__name__} needs k(x, x) for new samples, which a precomputed matrix "
            "does not hold. Pass the kernel itself, as a name, a Kernel or a function."
        )


def _only_output(values: Array) -> Array:
    return values[:, 0]


def get_machine(name: str, /, **params: object) -> KernelMachine:
    """Return a new, unfitted machine by its name, or by `distribution:name`.

    Parameters
    ----------
    name : str
        One of `list_machines()`.
    **params
        Its arguments.

    Examples
    --------
    >>> import kernreg
    >>> kernreg.get_machine("quantile_svr", quantile=0.9)
    QuantileSVR(quantile=0.9)
    """
    return registry.create("machine", name, params)  # type: ignore[no-any-return]


def register_machine(name: str, cls: type[KernelMachine] | str) -> None:
    """Give a machine's class a name in this process. Doing so again under one name replaces it.

    Parameters
    ----------
    name : str
        The name for model files and for the command's `--machine`.
    cls : subclass of KernelMachine, or str
        The class, or its path as "module:Class", which is imported on first use.

    Examples
    --------
    >>> import kernreg
    >>> class Mine(kernreg.SVR): ...
    >>> with kernreg.testing.registered():  # Forgets the name afterwards.
    ...     kernreg.register_machine("mine", Mine)
    ...     "mine" in kernreg.list_machines()
    True
    """
    registry.register("machine", name, cls)

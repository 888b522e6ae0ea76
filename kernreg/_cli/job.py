"""From flags to prepared data and an unfitted model, the same way for every command."""

from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from kernreg._base.errors import ArgumentError, InputError
from kernreg._base.parameters import field_names
from kernreg._cli import terminal
from kernreg._cli.flags import ColumnFlags, FileFlags, ModelFlags, Request, ValidationFlags
from kernreg._cli.kernel_flags import kernel_arguments, make_kernel, require_suited
from kernreg._cli.links import Links, find_links
from kernreg._cli.machine_flags import named_task, takes_any_units
from kernreg._cli.preparation import describe_preparation
from kernreg._plugins import registry
from kernreg._svm.arguments import check_arguments
from kernreg._svm.classifiers import SVC, NuSVC
from kernreg._svm.outliers import OneClassSVM
from kernreg._svm.regressors import SVR, NuSVR
from kernreg._svm.wrappers import deliver, unwrap
from kernreg._tables import (
    ReadOptions,
    Selection,
    SparseSet,
    Table,
    Task,
    TrainingSet,
    guess_task,
    prepare,
    read_data,
    target_cells,
)
from kernreg._tables.wording import count, quote

_OUTLIER_SHARE = 0.05
# For each task, the usual estimator and the one that --nu chooses.
_ESTIMATORS: dict[Task, tuple[Any, Any]] = {
    "classification": (SVC, NuSVC),
    "regression": (SVR, NuSVR),
    "outliers": (OneClassSVM, OneClassSVM),
}


@dataclass
class Job:
    request: Request
    training: TrainingSet
    estimator: Any
    outlier_labels: list[str]  # The target's cells, which an outlier model does not train on.
    column_links: Links  # What columns say about the rows.

    @property
    def task(self) -> Task:
        return self.training.step.schema.task

    @property
    def rows(self) -> int:
        return int(self.training.X.shape[0])

    @cached_property
    def links(self) -> Links:
        """With the copies of rows, which take some time to find."""
        has_columns = self.training.step.schema.kind != "precomputed"
        return self.column_links.with_copies(self.prepared()[0], self.training.y, has_columns)

    @cached_property
    def scales_target(self) -> bool:
        if self.task != "regression":
            return False
        is_ours = registry.is_built_in(type(self.estimator))
        return is_ours or takes_any_units(self.estimator, np.asarray(self.training.y))

    def balanced(self) -> "Job":
        """Return the job that --balanced would have given."""
        request = replace(self.request, model=replace(self.request.model, balanced=True))
        estimator = clone(self.estimator).set_params(class_weight="balanced")
        return replace(self, request=request, estimator=estimator)

    def with_kernel(self, request: Request) -> "Job":
        """Return the same data and model with the kernel of this request."""
        name, flags = request.kernel, request.parameters
        require_suited(name, make_kernel(name, flags), request.columns.text is not None)
        estimator = clone(self.estimator).set_params(**kernel_arguments(name, flags))
        return replace(self, request=request, estimator=estimator)

    def pipeline(self, **settings: Any) -> Any:
        """Return an unfitted model that takes the file's rows and answers in the file's units."""
        model = clone(self.estimator).set_params(**settings)
        if self.scales_target:
            model = TransformedTargetRegressor(regressor=model, transformer=StandardScaler())
        return Pipeline([("prepare", clone(self.training.step)), ("model", model)])

    def fit_params(self, pipeline: Any) -> dict[str, Any]:
        """Return what its `fit` needs, to calibrate on folds like those of the scores."""
        svm, prefix, _ = unwrap(pipeline)
        if getattr(svm, "probability", False) is not True:
            return {}
        groups = self.column_links.for_calibration(self.rows)
        return {} if groups is None else {f"{prefix}groups": groups}

    def prepared(self) -> tuple[Any, Any]:
        """Return X and y as the estimator inside `pipeline` gets them."""
        return deliver(self.pipeline(), self.training.X, self.training.y)[1][:2]

    def describe_task(self) -> str:
        schema = self.training.step.schema
        named = schema.target is not None and self.task != "outliers"
        target = f" of {quote(schema.target or '')}" if named else ""
        classes = f", {len(schema.labels):,} classes" if schema.labels else ""
        return f"{self.task}{target}{classes}, {count(self.rows, 'row')}"

    def summary(self) -> dict[str, Any]:
        """Return what the JSON of every command with a model starts with."""
        schema = self.training.step.schema
        return {
            "task": self.task,
            "rows": self.rows,
            "target": schema.target,
            "classes": schema.labels or None,
            "inputs": schema.inputs or None,
            "preparation": describe_preparation(self.training.step),
            "estimator": type(self.estimator).__name__,
        }


def start(
    request: Request,
    solver: str = "auto",
    *,
    nu_form: bool = False,
    validation: ValidationFlags | None = None,
) -> Job:
    """Read the data and set up the model. Names are looked up before a long read."""
    task = named_task(request.model)
    kernel = make_kernel(request.kernel, request.parameters)
    if solver != "auto":
        registry.find("solver", solver)
    data = read_training(request.data, request.file, request.columns, request.kernel)
    task = task or guess_task(data, request.columns.target, data.notes)
    estimator = _estimator(task, request.model, nu_form)
    estimator.set_params(solver=solver, **kernel_arguments(request.kernel, request.parameters))
    require_suited(request.kernel, kernel, request.columns.text is not None)
    training, links = choose_columns(
        data, request.columns, request.file, task, request.kernel, validation
    )
    if len(labels := training.step.schema.labels) == 1:
        raise InputError(
            f"Every row has the target {quote(labels[0])}, and classification needs two classes. "
            "Check --target, or pass --task outliers."
        )
    cells = target_cells(data, request.columns.target) if task == "outliers" else []
    return Job(request, training, estimator, cells, links)


def read_training(
    source: str, file: FileFlags, columns: ColumnFlags, kernel: str
) -> Table | SparseSet:
    options = ReadOptions(**asdict(file))
    if kernel == "precomputed":  # Its index 0 is no guess, and needs no note.
        options = replace(options, zero_based=True)
    with terminal.waiting():
        data = read_data(source, options, columns.verbatim or ())
    # At once, since how the file was read, or which sheet, may explain an error that follows.
    terminal.note(*data.notes)
    return data


def choose_columns(
    data: Table | SparseSet,
    flags: ColumnFlags,
    file: FileFlags,
    task: Task,
    kernel: str,
    validation: ValidationFlags | None = None,
) -> tuple[TrainingSet, Links]:
    """Prepare the data, and say how."""
    links = find_links(data, flags, validation or ValidationFlags(), task)
    lists = flags.columns or (), [*(flags.drop or ()), *links.no_inputs], flags.categorical or ()
    # --zero-based says that index 0 is a feature, whatever the file looks like.
    precomputed = kernel == "precomputed" or (False if file.zero_based else None)
    selection = Selection(flags.target, *lists, flags.text, not flags.no_scale, precomputed)
    selection = replace(selection, include=flags.include or ())
    with terminal.waiting():
        training = prepare(data, selection, task)
    terminal.note(*training.notes)
    for sentence in describe_preparation(training.step):
        terminal.tell(sentence)
    return training, links.of_rows(training.rows)


def _estimator(task: Task, flags: ModelFlags, nu_form: bool) -> Any:
    cls = _ESTIMATORS[task][nu_form or flags.nu is not None]
    cls = cls if flags.machine is None else registry.find("machine", flags.machine)
    settings = {
        "C": ("-C", flags.C),
        "nu": ("--nu", flags.nu),
        "epsilon": ("--epsilon", flags.epsilon),
        "class_weight": ("--balanced", "balanced" if flags.balanced else None),
        "indefinite": ("--indefinite", flags.indefinite),
        "rank": ("--rank", flags.rank),
        "tol": ("--tol", flags.tol),
        "time_limit": ("--time-limit", flags.time_limit),
        "random_state": ("--seed", flags.seed),
    }
    for name, value in flags.fields.items():
        if settings.get(name, ("", None))[1] is not None:
            raise InputError(f"{name} is given twice. Give it once.")
        settings[name] = f"--param {name}", value
    estimator = cls()
    if task == "outliers" and hasattr(estimator, "nu"):
        estimator.set_params(nu=_OUTLIER_SHARE)
    for name, (flag, value) in settings.items():
        if value is None and name not in flags.fields:
            continue
        if name not in field_names(cls):
            form = " with --nu" if name in field_names(_ESTIMATORS[task][0]) else ""
            subject = f"the machine {flags.machine!r}" if flags.machine else task + form
            raise InputError(f"{flag} does not apply to {subject}. Leave it out.")
        try:
            check_arguments(estimator.set_params(**{name: value}))
        except ArgumentError as error:
            raise InputError(f"{flag} must be {error.rule}, not {value!r}.") from None
    return estimator

"""The flags that commands share, in groups. A command takes a group as one argument."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, field, is_dataclass
from enum import StrEnum
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, get_origin

import typer


class TaskName(StrEnum):
    CLASSIFICATION = "classification"
    REGRESSION = "regression"
    OUTLIERS = "outliers"


def _panel(title: str) -> Callable[..., Any]:
    def option(text: str, *names: str, **more: Any) -> Any:
        return typer.Option(*names, help=text, rich_help_panel=title, show_default=False, **more)

    return option


_file, _column, _kernel, _model = map(_panel, ("File format", "Columns", "Kernel", "Model"))
_validation = _panel("Cross-validation")


@dataclass(frozen=True)
class FileFlags:
    format: Annotated[str | None, _file("csv, tsv, xlsx, arff or libsvm.", metavar="NAME")] = None
    encoding: Annotated[str | None, _file("Such as utf-8 or cp1252.", metavar="NAME")] = None
    separator: Annotated[str | None, _file("A character, tab or space.", metavar="CHAR")] = None
    decimal: Annotated[str | None, _file("The decimal mark: . or ,", metavar="CHAR")] = None
    header: Annotated[
        bool | None, _file("Whether the first row holds names.", "--header/--no-header")
    ] = None
    sheet: Annotated[str | None, _file("A sheet's name or number.", metavar="NAME")] = None
    zero_based: Annotated[
        bool | None, _file("LIBSVM features are numbered from 0.", "--zero-based")
    ] = None


@dataclass(frozen=True)
class ColumnFlags:
    target: Annotated[
        str | None, _column("What to predict: a name, a number from 1, or last.", metavar="COLUMN")
    ] = None
    columns: Annotated[list[str] | None, _column("Use only these.", metavar="A,B")] = None
    include: Annotated[
        list[str] | None,
        _column("Use these too, even if they look like identifiers.", metavar="A,B"),
    ] = None
    drop: Annotated[list[str] | None, _column("Leave these out.", metavar="A,B")] = None
    categorical: Annotated[
        list[str] | None, _column("Treat these as categories.", metavar="A,B")
    ] = None
    verbatim: Annotated[
        list[str] | None,
        _column("Categories as spelt: NA is a value, and Yes is not yes.", metavar="A,B"),
    ] = None
    text: Annotated[
        str | None, _column("Give only this column, to a sequence kernel.", metavar="COLUMN")
    ] = None
    no_scale: Annotated[bool, _column("Leave the inputs unscaled.", "--no-scale")] = False


@dataclass(frozen=True)
class KernelFlags:
    gamma: Annotated[str | None, _kernel("A number, scale or auto.", metavar="VALUE")] = None
    degree: Annotated[str | None, _kernel("Any real number from 0 up.", metavar="NUMBER")] = None
    coef0: Annotated[str | None, _kernel("The constant term.", metavar="NUMBER")] = None
    param: Annotated[
        list[str] | None,
        _kernel("A parameter of the kernel, or of --machine. Repeatable.", metavar="NAME=VALUE"),
    ] = None


@dataclass(frozen=True)
class ModelFlags:
    task: Annotated[
        TaskName | None,
        _model("classification, regression or outliers. Default: by the target.", metavar="NAME"),
    ] = None
    machine: Annotated[
        str | None, _model("A name from `kernreg plugins`. Default: by the task.", metavar="NAME")
    ] = None
    C: Annotated[
        float | None, _model("The cost of an error. Default: 1.", "-C", metavar="NUMBER")
    ] = None
    nu: Annotated[
        float | None,
        _model("The share of errors in the nu form, or of outliers (0.05).", metavar="SHARE"),
    ] = None
    epsilon: Annotated[
        float | None,
        _model("Regression errors that are free, in standard deviations.", metavar="NUMBER"),
    ] = None
    balanced: Annotated[bool, _model("Weigh all classes equally.", "--balanced")] = False
    indefinite: Annotated[
        str | None, _model("auto, flip, clip, shift, keep or raise.", metavar="POLICY")
    ] = None
    rank: Annotated[int | None, _model("Approximate with N landmarks.", metavar="N")] = None
    tol: Annotated[float | None, _model("The KKT gap to reach.", metavar="NUMBER")] = None
    time_limit: Annotated[float | None, _model("For each fit.", metavar="SECONDS")] = None
    seed: Annotated[int, _model("For folds and samples. Default: 0.", metavar="N", min=0)] = 0
    fields: dict[str, Any] = field(default_factory=dict)  # No flag: the machine's part of --param.


@dataclass(frozen=True)
class ValidationFlags:
    scoring: Annotated[
        str | None,
        _validation("A scikit-learn score, such as f1_macro or roc_auc.", metavar="NAME"),
    ] = None
    groups: Annotated[
        str | None,
        _validation(
            "Equal values stay in one fold; or none. Default: an identifier that repeats.",
            metavar="COLUMN",
        ),
    ] = None
    time: Annotated[
        str | None,
        _validation(
            "Train on the past, score on what follows; or none. Default: dates in order.",
            metavar="COLUMN",
        ),
    ] = None
    test: Annotated[
        str | None, _validation("Also score this file, which was kept apart.", metavar="FILE")
    ] = None


Data = Annotated[
    str,
    typer.Argument(
        metavar="DATA",
        help="A CSV, xlsx, ARFF or LIBSVM file, or iris, wine, digits, breast_cancer or diabetes.",
    ),
]
KernelName = Annotated[
    str,
    _kernel(
        "A name from `kernreg plugins`; for tune, also A,B. Default: rbf.",
        "--kernel",
        metavar="NAME",
    ),
]
SolverName = Annotated[
    str, _model("A name from `kernreg plugins`. Default: auto.", "--solver", metavar="NAME")
]
SolverNames = Annotated[
    list[str] | None, _model("The backends. Default: all installed.", "--solver", metavar="A,B")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
Report = Annotated[
    Path | None, typer.Option("--report", metavar="FILE.html", help="Write a page with plots.")
]


@dataclass(frozen=True)
class OutputFlags:
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="MODEL", help="Save the model here.")
    ] = None
    probabilities: Annotated[
        bool, _model("Let predict give each class's probability.", "--probabilities")
    ] = False
    report: Report = None
    as_json: AsJson = False


@dataclass(frozen=True, kw_only=True)
class Request:
    """What `fit`, `tune` and `compare` are all told: which data, and which model."""

    data: Data
    columns: ColumnFlags
    kernel: KernelName = "rbf"
    parameters: KernelFlags
    model: ModelFlags
    file: FileFlags


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer the fields of a command's dataclass arguments in place of those arguments."""

    @wraps(command)
    def run(**values: Any) -> None:
        _call(command, values)

    flat = _flatten(command)
    run.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
    return run


def _flatten(function: Any) -> list[inspect.Parameter]:
    flat = []
    for parameter in inspect.signature(function).parameters.values():
        if is_dataclass(parameter.annotation):
            flat += _flatten(parameter.annotation)
        elif get_origin(parameter.annotation) is Annotated:
            flat.append(parameter.replace(kind=parameter.KEYWORD_ONLY))
    return flat


def _call(function: Any, values: dict[str, Any]) -> Any:
    arguments = {
        name: _call(p.annotation, values) if is_dataclass(p.annotation) else values[name]
        for name, p in inspect.signature(function).parameters.items()
        if is_dataclass(p.annotation) or name in values
    }
    return function(**arguments)

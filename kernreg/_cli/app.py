"""The commands and their own flags."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

import kernreg
from kernreg._cli import terminal
from kernreg._cli.flags import (
    AsJson,
    ColumnFlags,
    Data,
    FileFlags,
    KernelFlags,
    OutputFlags,
    Report,
    Request,
    SolverName,
    SolverNames,
    ValidationFlags,
    with_groups,
)

CHECK_FAILED = 1

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


class PluginKind(StrEnum):
    KERNEL = "kernel"
    SOLVER = "solver"
    MACHINE = "machine"


def _show_version(wanted: bool) -> None:
    if wanted:
        terminal.show(f"kernreg {kernreg.__version__}")
        raise typer.Exit


@app.callback(context_settings={"help_option_names": ["--help", "-h"]})
def _root(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Kernel SVMs with any kernel, a choice of QP solvers, and a certificate for every answer."""


@app.command()
@with_groups
def fit(
    request: Request,
    validation: ValidationFlags,
    outputs: OutputFlags,
    cv: Annotated[
        int | None, typer.Option(min=2, metavar="FOLDS", help="Also score on held-out folds.")
    ] = None,
    solver: SolverName = "auto",
) -> None:
    """Train a model on a data file."""
    from kernreg._cli.fit import run
    from kernreg._cli.machine_flags import split_parameters

    run(split_parameters(request), solver, cv, validation, outputs)


@app.command()
@with_groups
def tune(
    request: Request,
    validation: ValidationFlags,
    outputs: OutputFlags,
    grid: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=A,B", help="Search these values, not the default. Repeatable."),
    ] = None,
    cv: Annotated[int, typer.Option(min=2, metavar="FOLDS", help="The number of folds.")] = 5,
    solver: SolverName = "auto",
) -> None:
    """Choose C and the kernel's parameters by cross-validation, and train the best model."""
    from kernreg._cli.machine_flags import split_parameters
    from kernreg._cli.tune import run

    run(split_parameters(request), solver, grid or [], cv, validation, outputs)


@app.command()
@with_groups
def predict(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A file from fit or tune.")],
    data: Data,
    file: FileFlags,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="Write here, not to standard output."),
    ] = None,
    scores: Annotated[bool, typer.Option("--scores", help="Add the decision values.")] = False,
    keep: Annotated[
        list[str] | None, typer.Option(metavar="A,B", help="Copy these columns to the output.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Write a prediction for each row of a data file, as CSV."""
    from kernreg._cli.predict import run

    run(model, data, file, output, scores, keep or [], as_json)


@app.command()
@with_groups
def compare(
    request: Request,
    solver: SolverNames = None,
    reference: Annotated[
        bool, typer.Option("--reference", help="Add a row for LIBSVM, on the same matrix.")
    ] = False,
    report: Report = None,
    as_json: AsJson = False,
) -> None:
    """Train with several backends. Exits with 1 unless they agree."""
    from kernreg._cli.compare import run
    from kernreg._cli.machine_flags import split_parameters

    if not run(split_parameters(request), solver or [], reference, report, as_json):
        raise typer.Exit(CHECK_FAILED)


@app.command()
@with_groups
def check(
    *,
    kernel: Annotated[str, typer.Argument(metavar="KERNEL", help="A name from `kernreg plugins`.")],
    data: Annotated[
        str | None,
        typer.Argument(metavar="[DATA]", help="Without data, a counterexample is searched for."),
    ] = None,
    parameters: KernelFlags,
    columns: ColumnFlags,
    file: FileFlags,
    as_json: AsJson = False,
) -> None:
    """Check a kernel against Mercer's condition. Exits with 1 for a violation."""
    from kernreg._cli.check import run

    if not run(kernel, data, parameters, columns, file, as_json):
        raise typer.Exit(CHECK_FAILED)


@app.command()
def plugins(as_json: AsJson = False) -> None:
    """List the installed kernels and solvers, and any plugin that failed to load."""
    from kernreg._cli.plugins import run

    run(as_json)


@app.command()
def new(
    kind: Annotated[PluginKind, typer.Argument(metavar="KIND", help="kernel, solver or machine.")],
    name: Annotated[str, typer.Argument(metavar="NAME", help="The name to choose it by.")],
    as_json: AsJson = False,
) -> None:
    """Write the installable plugin package kernreg-NAME, with tests, in the current folder."""
    from kernreg._cli.scaffold import scaffold

    folder = scaffold(kind.value, name, Path())
    if as_json:
        terminal.show_json({"kind": kind, "name": name, "folder": str(folder)})
    else:
        terminal.show(f"Wrote {folder}. Next:")
        terminal.show(
            f'  pip install -e "./{folder.name}[test]"\n  pytest {folder.name}\n  kernreg plugins'
        )

"""`kernreg check`: Mercer's condition, on data or by a search for a counterexample."""

from dataclasses import asdict, replace
from typing import Any

from kernreg._base.errors import InputError
from kernreg._cli import terminal
from kernreg._cli.flags import ColumnFlags, FileFlags, KernelFlags
from kernreg._cli.kernel_flags import describe_kernel, make_kernel, require_suited
from kernreg._mercer.check_mercer import check_mercer
from kernreg._mercer.report import SOUND, MercerReport

_FIELDS = (
    *("verdict", "structure", "min_eigenvalue", "max_eigenvalue", "tolerance", "negative_mass"),
    *("exhaustive", "n_examined", "detail", "repair", "rank"),
)


def run(
    name: str,
    data: str | None,
    parameters: KernelFlags,
    columns: ColumnFlags,
    file: FileFlags,
    as_json: bool,
) -> bool:
    """Return whether the kernel can be trained on as it is."""
    kernel, X = make_kernel(name, parameters), None
    if data is not None:
        require_suited(name, kernel, columns.text is not None)
        X = _samples(name, data, columns, file)
        kernel = make_kernel(name, parameters, X)
    elif name == "precomputed":
        raise InputError("Name the file that holds the matrix: kernreg check precomputed DATA.")
    elif (columns, file) != (ColumnFlags(), FileFlags()):
        raise InputError("Flags about columns and files need data: kernreg check KERNEL DATA.")
    report = check_mercer(kernel, X)
    passed = report.verdict in SOUND
    if as_json:
        witness = None if report.witness is None else asdict(report.witness)
        found = {"mercer": mercer_values(report), "witness": witness}
        terminal.show_json({"kernel": name, "passed": passed} | found)
    else:
        show_mercer(describe_kernel(name, kernel), report)
    return passed


def _samples(kernel: str, data: str, columns: ColumnFlags, file: FileFlags) -> Any:
    # A check without data need not wait for pandas and scikit-learn.
    from kernreg._cli.job import choose_columns, read_training

    rows = read_training(data, file, columns, kernel)
    training, _ = choose_columns(rows, columns, file, "outliers", kernel)
    if training.step.schema.kind == "table" and training.step.schema.target is None:
        terminal.note("No column is set aside as the target. If there is one, pass --target.")
    # Unlike a true outlier model, most have no feature for unseen categories.
    step = training.step.set_params(schema=replace(training.step.schema, marks_unseen=False))
    return step.fit_transform(training.X)


def show_mercer(kernel: str, report: MercerReport) -> None:
    terminal.show(f"Mercer check of {kernel}", "bold")
    terminal.show(str(report))


def mercer_values(report: MercerReport) -> dict[str, Any]:
    return {name: getattr(report, name) for name in _FIELDS}

"""`kernreg compare`: the same fit with several backends."""

from dataclasses import asdict
from pathlib import Path

from kernreg._cli import terminal
from kernreg._cli.check import mercer_values, show_mercer
from kernreg._cli.flags import Request
from kernreg._cli.job import start
from kernreg._cli.kernel_flags import describe_kernel, make_kernel
from kernreg._cli.outputs import require_report
from kernreg._compare.comparison import compare
from kernreg._plugins import registry


def run(
    request: Request, solvers: list[str], reference: bool, report: Path | None, as_json: bool
) -> bool:
    """Return whether the backends agree."""
    require_report(report, request.data)
    given = [name.strip() for names in solvers for name in names.split(",") if name.strip()]
    names = list(dict.fromkeys(given)) or registry.list_solvers()
    for name in set(given) - {"auto"}:
        registry.find("solver", name)
    job = start(request)
    X, y = job.prepared()
    with terminal.working(f"Training with {', '.join(names)}: {job.describe_task()}."):
        comparison = compare(job.estimator, X, y, names, reference=reference)
    kernel = describe_kernel(request.kernel, make_kernel(request.kernel, request.parameters, X))
    mercer = comparison.mercer
    if as_json:
        terminal.show_json(
            job.summary()
            | {
                "mercer": None if mercer is None else mercer_values(mercer),
                "backends": [asdict(row) for row in comparison.rows],
                "agree": comparison.agree,
                "faults": comparison.faults,
            }
        )
    else:
        if mercer is not None:
            show_mercer(kernel, mercer)
            terminal.show()
        terminal.show(str(comparison))
    if report is not None:
        from kernreg._cli.pages import write_comparison

        write_comparison(report, job, kernel, comparison)
    return comparison.agree

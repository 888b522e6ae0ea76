"""Checks on where results will go, made before any work is done."""

from importlib.util import find_spec
from pathlib import Path

from kernreg._base.atomic import obstacle
from kernreg._base.errors import InputError, MissingDependencyError
from kernreg._cli.flags import OutputFlags


def require_writable(path: Path | None, flag: str, *others: str | Path | None) -> None:
    """Refuse a path that cannot be written, or that is one of the command's other files."""
    if path is None:
        return
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give {flag} the name of a file.")
    if not path.parent.is_dir():
        raise InputError(f"There is no folder {path.parent} to write {path.name} in ({flag}).")
    if (locked := obstacle(path)) is not None:
        what = path if locked == path else f"in the folder {locked}, as saving {path.name} needs"
        raise InputError(f"You may not write {what}. Give {flag} another place.")
    if path.resolve() in [Path(other).resolve() for other in others if other is not None]:
        raise InputError(f"{flag} would overwrite {path}, which this command also uses.")


def require_outputs(outputs: OutputFlags, data: str, test: str | None) -> None:
    if test is not None and Path(test).resolve() == Path(data).resolve():
        raise InputError(f"--test needs a file that was kept apart, and {data} is trained on.")
    require_writable(outputs.output, "-o", data, test)
    require_report(outputs.report, data, test, outputs.output)


def require_report(path: Path | None, *others: str | Path | None) -> None:
    require_writable(path, "--report", *others)
    if path is not None and find_spec("matplotlib") is None:
        raise MissingDependencyError(
            "--report needs matplotlib, which is not installed. Run `pip install matplotlib`, "
            "or leave out --report."
        )

"""The pytest plugin. Every test run imports it, so it loads nothing until a test asks."""

from collections.abc import Callable
from functools import partial

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("kernreg").addoption(
        "--kernreg-solver",
        action="append",
        metavar="NAME",
        help="Run tests that use the kernreg_solver fixture with this backend only. Repeatable.",
    )


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if _wants(metafunc, "kernreg_solver"):
        metafunc.parametrize("kernreg_solver", _solvers(metafunc.config), indirect=True)
    if _wants(metafunc, "kernreg_kernel_check"):
        from kernreg.testing import _kernel_checks

        metafunc.parametrize("kernreg_kernel_check", list(_kernel_checks.CHECKS), indirect=True)
    if _wants(metafunc, "kernreg_solver_check"):
        from kernreg.testing import _solver_checks

        metafunc.parametrize("kernreg_solver_check", list(_solver_checks.CHECKS), indirect=True)
    if _wants(metafunc, "kernreg_machine_check"):
        from kernreg.testing import _machine_checks

        metafunc.parametrize("kernreg_machine_check", list(_machine_checks.CHECKS), indirect=True)


def _wants(metafunc: pytest.Metafunc, fixture: str) -> bool:
    """Whether the test uses the fixture, and does not choose its values itself."""
    if fixture not in metafunc.fixturenames:
        return False
    for mark in metafunc.definition.iter_markers("parametrize"):
        names = mark.args[0] if mark.args else mark.kwargs["argnames"]
        if fixture in (names.replace(",", " ").split() if isinstance(names, str) else names):
            return False
    return True


def _solvers(config: pytest.Config) -> list[str]:
    from kernreg._base.errors import PluginError
    from kernreg._plugins import registry

    chosen = list(dict.fromkeys(config.getoption("kernreg_solver") or ()))
    for name in chosen:
        try:
            if name != "auto":
                registry.find("solver", name)
        except PluginError as error:
            raise pytest.Collector.CollectError(f"--kernreg-solver: {error}") from None
    return chosen or registry.list_solvers()


@pytest.fixture
def kernreg_solver(request: pytest.FixtureRequest) -> str:
    """A backend's name. The test runs once for each that is installed, or chosen."""
    return str(request.param)


@pytest.fixture
def kernreg_kernel_check(request: pytest.FixtureRequest) -> Callable[..., None]:
    """One check of `check_kernel`, called as that is. The test runs once for each."""
    from kernreg.testing._kernel_checks import run_checks

    return partial(run_checks, [request.param])


@pytest.fixture
def kernreg_solver_check(request: pytest.FixtureRequest) -> Callable[..., None]:
    """One check of `check_solver`, called as that is. The test runs once for each."""
    from kernreg.testing._solver_checks import run_checks

    return partial(run_checks, [request.param])


@pytest.fixture
def kernreg_machine_check(request: pytest.FixtureRequest) -> Callable[..., None]:
    """One check of `check_machine`, called as that is. The test runs once for each."""
    from kernreg.testing._machine_checks import run_checks

    return partial(run_checks, [request.param])

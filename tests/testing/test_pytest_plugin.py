import re
import subprocess
import sys

import pytest

import kernreg

USER_TESTS = """
import pytest

def test_each(kernreg_solver):
    assert isinstance(kernreg_solver, str)

@pytest.mark.parametrize("kernreg_solver", ["auto"])
def test_own_choice(kernreg_solver):
    assert kernreg_solver == "auto"

def test_kernel(kernreg_kernel_check):
    kernreg_kernel_check(lambda X, Z: X @ Z.T + X[:, :1])
"""


@pytest.fixture
def run(tmp_path, capsys):
    path = tmp_path / f"{tmp_path.name}.py"
    path.write_text(USER_TESTS)

    def run(*arguments):
        pytest.main([str(path), "-v", "--import-mode=importlib", "--tb=no", *arguments])
        output = capsys.readouterr().out
        return dict(re.findall(r"::(\S+) (PASSED|FAILED)", output)), output

    return run


def test_fixture_runs_once_for_each_backend(run):
    outcomes, _ = run("-k", "not test_kernel")
    expected = [*(f"test_each[{name}]" for name in kernreg.list_solvers()), "test_own_choice[auto]"]
    assert outcomes == dict.fromkeys(expected, "PASSED")


def test_option_chooses_backends(run):
    outcomes, _ = run("-k", "test_each", "--kernreg-solver", "smo", "--kernreg-solver=osqp")
    assert list(outcomes) == ["test_each[smo]", "test_each[osqp]"]


def test_misspelt_backend_stops_the_run(run):
    outcomes, output = run("--kernreg-solver", "osqpp", "--tb=short")
    assert not outcomes
    assert "Did you mean 'osqp'?" in output


def test_checks_are_separately_named(run):
    outcomes, _ = run("-k", "test_kernel")
    assert outcomes["test_kernel[symmetry]"] == "FAILED"
    assert outcomes["test_kernel[shapes]"] == outcomes["test_kernel[blocks]"] == "PASSED"


def test_a_run_that_does_not_use_it_loads_nothing(tmp_path):
    (tmp_path / "test_other.py").write_text(
        "import sys\n"
        "def test_other():\n"
        "    assert 'kernreg._pytest_plugin' in sys.modules\n"
        "    assert not {'numpy', 'sklearn', 'kernreg._base'} & set(sys.modules)\n"
    )
    done = subprocess.run(
        [sys.executable, "-m", "pytest"], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

import kernreg
from kernreg._plugins import registry
from kernreg._plugins.discovery import Failure, Installed


def test_plugins_lists_origins_parameters_and_capabilities(run):
    listed = run("plugins --json").json
    kernels, solvers = ({p["name"]: p for p in listed[kind]} for kind in ("kernels", "solvers"))
    assert list(kernels) == kernreg.list_kernels()
    assert kernels["poly"]["parameters"]["degree"] == 3
    assert kernels["poly"]["version"] == kernreg.__version__
    assert solvers["osqp"]["capabilities"]["needs_dense"]
    assert "degree=3" in run("plugins").out


def test_plugins_says_why_one_failed(run, monkeypatch):
    failure = Failure("sad", "kernreg-sad", "1.0", RuntimeError("[red]no licence"))
    monkeypatch.setattr(registry, "_installed", Installed(registry.installed().entries, [failure]))
    kernreg.register_solver("lazy", "no_such_module:Solver")
    out = run("plugins").out
    assert "RuntimeError: [red]no licence" in out
    assert "needs the module 'no_such_module'" in out
    assert [each["name"] for each in run("plugins --json").json["failures"]] == ["sad", "lazy"]


@pytest.mark.parametrize("kind", ["kernel", "solver"])
def test_new_writes_a_package_once(run, kind):
    assert 'pip install -e "./kernreg-mine[test]"' in run(f"new {kind} mine").out
    assert f"register_{kind}s" in Path("kernreg-mine/kernreg_mine.py").read_text()
    assert "exists already" in run(f"new {kind} mine", code=2).err


def test_compare_prints_the_mercer_report_and_a_row_for_each_backend(run):
    line = "compare iris --kernel poly --degree 2.5 --coef0 1 --solver smo,osqp --solver cvxopt"
    result = run(line)
    first_words = [row.split()[0] for row in result.out.splitlines() if row]
    assert first_words[first_words.index("solver") + 1 :][:3] == ["smo", "osqp", "cvxopt"]
    assert "indefinite" in result.out
    assert "--indefinite flip" in result.err


@pytest.mark.parametrize("flags", ["--target price", "--task outliers", "--target kind --nu 0.3"])
def test_compare_covers_every_task(run, fruit, flags):
    result = run(f"compare fruit.csv {flags} --solver smo,cvxopt --reference --json").json
    assert result["agree"]
    assert [row["solver"] for row in result["backends"]] == ["smo", "cvxopt", "libsvm"]


@dataclass
class Idle(kernreg.Solver):
    def solve(self, problem, options):
        return kernreg.Solution(np.zeros(len(problem.p)))


def test_compare_fails_when_backends_disagree(run):
    kernreg.register_solver("idle", Idle)
    assert "do not agree" in run("compare iris --solver smo,idle", code=1).out
    assert not run("compare iris --solver smo,idle --json", code=1).json["agree"]


@pytest.mark.parametrize(
    ("line", "verdict", "code"),
    [
        ("rbf iris", "psd", 0),
        ("power iris", "conditionally_psd", 0),
        ("poly iris --degree 2.5", "indefinite", 1),
        ("linear", "psd", 0),
        ("sigmoid", "indefinite", 1),
    ],
)
def test_check_fails_for_a_violation(run, line, verdict, code):
    assert f" {verdict} (" in run(f"check {line}", code=code).out


def test_check_gives_a_witness_that_can_be_verified(run):
    witness = run("check sigmoid iris --gamma 1 --json", code=1).json["witness"]
    points, vector = np.array(witness["points"]), np.array(witness["vector"])
    assert vector @ np.tanh(points @ points.T) @ vector < 0


def test_check_uses_the_matrix_that_fit_would(run, fruit):
    flags = "fruit.csv --target price --degree 2.5 --json"
    checked = run(f"check poly {flags}", code=1).json["mercer"]
    fitted = run(f"fit --kernel poly {flags}").json["mercer"]
    assert checked["min_eigenvalue"] == pytest.approx(fitted["min_eigenvalue"])

"""Whatever worked with the first release, or was stored by it, still works."""

import importlib
import json
import pickle
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
from model_files import kinds
from numpy.testing import assert_allclose
from released import record
from released.record import HERE, QUERIES, ROWS
from sklearn.base import clone

import kernreg
from kernreg._cli.app import app

EXPECTED = json.loads((HERE / "expected.json").read_text())


@pytest.fixture(autouse=True)
def _the_notebooks_kernel():
    with kernreg.testing.registered({"overlap": kinds.Overlap}):
        yield


def unpickled(name):
    return pickle.loads((HERE / "pickles" / f"{name}.pickle").read_bytes())


# Changed on purpose, with an upgrade step in docs/changelog.md.
CHANGED = {
    f"kernel {name}.formula" for name in ("laplacian", "chi2", "intersection", "anova", "arccos")
}


def test_every_name_takes_the_arguments_that_it_took():
    now = record.surface()
    for name, before in EXPECTED["surface"].items():
        assert name in now or name in CHANGED
        if not before or name in CHANGED:
            continue
        before = [each for each in before if each[0] != "_per_margin"]  # It was never public.
        # An argument that had to be given may have gained a default.
        required = {each[0] for each in before if each[2] is None}
        now[name] = [[*each[:2], None] if each[0] in required else each for each in now[name]]
        positional = [each for each in before if each[1] != "KEYWORD_ONLY" and "VAR" not in each[1]]
        assert now[name][: len(positional)] == positional, name
        assert all(each in now[name] for each in before), name
        added = [each for each in now[name] if each not in before]
        assert all(default is not None or "VAR" in kind for _, kind, default in added), name


def test_every_command_takes_the_flags_that_it_took():
    now = record.flags(app)
    for command, before in EXPECTED["flags"].items():
        assert before.items() <= now[command].items(), command
        assert not any(now[command][flag][0] for flag in now[command].keys() - before.keys())


@pytest.mark.parametrize("name", EXPECTED["models"])
def test_a_pickled_model_opens_whole(name):
    model, expected = unpickled(name), EXPECTED["models"][name]
    samples = kinds.queries(name) if name in kinds.KINDS else QUERIES
    for each in (model, pickle.loads(pickle.dumps(model))):
        assert_allclose(kinds.decisions(each, samples), expected["decisions"], 1e-10, 1e-10)
        svm = kinds.machine(getattr(each, "best_estimator_", each))
        assert [key for key in expected["attributes"] if not hasattr(svm, key)] == []
        assert svm.certificate_.objective == expected["objective"]
        assert svm.mercer_.min_eigenvalue == pytest.approx(expected["least_eigenvalue"], abs=1e-9)


@pytest.mark.parametrize("name", ["svc", "function", "search", "unfitted"])
def test_a_pickled_model_can_be_cloned_and_fitted_again(name):
    samples = kinds.WORDS[: len(ROWS)] if name == "unfitted" else ROWS
    with kernreg.testing.registered(solvers={"again": type(kernreg.get_solver("smo"))}):
        assert clone(unpickled(name)).fit(samples, kinds.THREE).score(samples, kinds.THREE) > 0.4


def test_a_pickled_model_gives_a_warm_start():
    model = unpickled("warm")
    cold = model.n_iter_.sum()
    assert model.fit(ROWS, kinds.THREE).n_iter_.sum() < cold / 2


@pytest.mark.parametrize("name", EXPECTED["kernels"])
def test_a_pickled_kernel_gives_its_values(name):
    kernel, samples = unpickled(f"kernel_{name}"), record.kernels()[name][1]
    before = getattr(kernel, "n_evaluations", None)
    assert_allclose(kernel.real(samples), EXPECTED["kernels"][name], 1e-12, 1e-12)
    assert getattr(kernel, "n_evaluations", None) == before


def test_the_other_public_objects_unpickle():
    features = unpickled("feature_map").transform(QUERIES)
    assert_allclose(features @ features.T, (QUERIES @ QUERIES.T + 1) ** 2, atol=1e-12)
    report = unpickled("report")
    assert report.verdict is kernreg.Verdict.INDEFINITE
    assert_allclose(report.eigenvalues, np.linalg.eigvalsh(np.tanh(ROWS @ ROWS.T)), atol=1e-12)
    problem, optimum = unpickled("problem"), kernreg.SVC(C=2).fit(ROWS, kinds.TWO).certificate_
    for solver in unpickled("solvers"):
        found = problem.certify(solver.solve(problem, kernreg.Options()).alpha)
        assert found.converged
        assert found.objective == pytest.approx(optimum.objective, rel=1e-5)
    assert (unpickled("solution").n_iter, unpickled("options").tol) == (3, 0.5)
    assert unpickled("comparison").agree
    assert unpickled("comparison").mercer.verdict == "psd"
    assert unpickled("domain").sample(np.random.default_rng(0), 3).min() >= 0
    assert isinstance(unpickled("error"), kernreg.InputError)


@pytest.mark.parametrize("name", ["_contracts.unheard_of", "_front.data.step.more", "_contract"])
def test_only_the_listed_former_modules_can_be_imported(name):
    with pytest.raises(ModuleNotFoundError):
        importlib.import_module(f"kernreg.{name}")


def test_a_store_of_kernel_values_is_still_found(tmp_path):
    path = shutil.copy(HERE / "store.sqlite", tmp_path)
    for (kernel, samples), values in zip(
        record.stored_kernels(path), EXPECTED["store"], strict=True
    ):
        assert kernel(samples).tolist() == values
        assert kernel.n_evaluations == 0, kernel


USE_THE_PLUGINS = """
import kernreg, kernreg_clarabel, kernreg_sequences, kernreg_timeseries
from model_files import kinds

for plugin in (kernreg_clarabel, kernreg_sequences, kernreg_timeseries):
    assert "as_released" in plugin.__file__
for kind in ("sequence_plugin", "timeseries_plugin"):
    new, old = kinds.fitted(kind), kernreg.load(kinds.VERSION_1 / f"{kind}.krm")
    found, expected = (kinds.decisions(model, kinds.queries(kind)) for model in (new, old))
    assert abs(found - expected).max() < 0.01
kernreg.testing.check_kernel("spectrum")
kernreg.testing.check_solver("clarabel")
"""


def test_the_released_plugins_work_unchanged(tmp_path, monkeypatch):
    zipfile.ZipFile(HERE / "plugins.zip").extractall(folder := tmp_path / "as_released")
    for path in (Path(kernreg.__file__).parent.parent, HERE.parent, *folder.iterdir()):
        monkeypatch.setenv("PYTHONPATH", str(path), prepend=":")
    done = subprocess.run([sys.executable, "-c", USE_THE_PLUGINS], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_the_names_that_a_pickle_brings_end_with_the_block_in_which_it_was_opened():
    with kernreg.testing.registered():
        assert unpickled("unfitted").fit(kinds.WORDS[: len(kinds.TWO)], kinds.TWO).solver_
    with pytest.raises(kernreg.PluginError, match="Unknown solver 'again'"):
        kernreg.get_solver("again")

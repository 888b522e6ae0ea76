"""Whatever the second release stored opens whole, and answers as it did there."""

import json
import pickle
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from model_files import kinds
from released import record_second
from released.record import ROWS
from released.record_second import FOLDER, answers, described, samples_for
from sklearn.base import clone

import kernreg

EXPECTED = json.loads((FOLDER / "expected.json").read_text())


@pytest.fixture(autouse=True)
def _the_notebooks_kernel():
    with kernreg.testing.registered({"overlap": kinds.Overlap}):
        yield


def opened(name):
    if name.endswith(".cloudpickle") and sys.version_info[:2] != (3, 11):
        pytest.skip("It holds bytecode of Python 3.11.")
    return record_second.opened(name, (FOLDER / name).read_bytes())


def assert_kept(found, expected, place):
    """A later release may add attributes, and another processor may round differently."""
    if isinstance(expected, dict):
        assert expected.keys() <= found.keys(), place
        for key in expected:
            assert_kept(found[key], expected[key], f"{place}.{key}")
    elif isinstance(expected, list):
        assert len(found) == len(expected), place
        for index, pair in enumerate(zip(found, expected, strict=True)):
            assert_kept(*pair, f"{place}[{index}]")
    elif isinstance(expected, float):
        assert found == pytest.approx(expected, rel=1e-10, abs=1e-10, nan_ok=True), place
    else:
        assert found == expected, place


@pytest.mark.parametrize("name", EXPECTED["files"])
def test_a_stored_file_opens_whole(name):
    thing, samples = opened(name), samples_for(Path(name).stem)
    copies = [] if name.endswith(".cloudpickle") else [pickle.loads(pickle.dumps(thing))]
    for each in (thing, *copies):
        found = {"answers": answers(each, samples), "attributes": described(each)}
        if name == "unfitted.pickle":  # It brings its own "overlap", whose name is now qualified.
            assert found["attributes"]["arguments"]["kernel"] == "local:overlap"
            found["attributes"]["arguments"]["kernel"] = "overlap"
        if name.startswith("text_column."):  # So does the unfitted regressor in it, once pickled.
            arguments = found["attributes"]["arguments"]
            arguments["regressor__kernel"] = arguments["regressor__kernel"].removeprefix("local:")
        assert_kept(found, EXPECTED["files"][name], name)


@pytest.mark.parametrize(
    "name",
    [
        *("svc.pickle", "svc.skops", "svc.krm", "algebra.pickle", "from_libsvm.pickle"),
        *("mkl.pickle", "search.pickle", "unfitted_mkl.pickle", "unfitted_search.pickle"),
        "notebook_sum.cloudpickle",
    ],
)
def test_a_stored_model_can_be_fitted_again(name):
    model = opened(name)
    for each in (clone(model), model):
        assert each.fit(ROWS, kinds.THREE).score(ROWS, kinds.THREE) > 0.6


@pytest.mark.parametrize(
    ("name", "target"), [("warm", kinds.THREE), ("warm_regression", kinds.TARGET)]
)
def test_a_pickled_model_gives_a_warm_start(name, target):
    model = opened(f"{name}.pickle")
    cold = clone(model).fit(ROWS, target).n_iter_
    assert np.sum(model.fit(ROWS, target).n_iter_) < np.sum(cold) / 2


@pytest.mark.parametrize("name", [name for name in EXPECTED["files"] if name.startswith("problem")])
def test_a_pickled_problem_can_be_solved(name):
    problem = opened(name)
    for solver in opened("solvers.pickle"):
        solution = solver.solve(problem, kernreg.Options(tol=1e-4))
        assert problem.certify(problem.polish(solution.alpha)).converged, solver


def test_a_pickled_cached_kernel_keeps_its_values():
    kernel = opened("kernel_cached.pickle")
    before = kernel.n_evaluations
    kernel(samples_for("kernel_cached"))
    assert kernel.n_evaluations == before


def test_a_store_of_kernel_values_is_still_found(tmp_path):
    stored = record_second.stored_kernels(shutil.copy(FOLDER / "store.sqlite", tmp_path))
    for (kernel, samples), values in zip(stored, EXPECTED["store"], strict=True):
        assert described(kernel(samples)) == values
        assert kernel.n_evaluations == 0, kernel

"""--machine, with --param for its fields."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from sklearn.base import RegressorMixin
from sklearn.datasets import load_diabetes

import kernreg
from kernreg._svm.wrappers import unwrap


def test_a_quantile_is_fitted_saved_and_predicted(run):
    found = run("fit diabetes --machine quantile_svr --param quantile=0.9 -o m --json").json
    assert (found["task"], found["settings"]) == ("regression", {"quantile": 0.9, "C": 1})
    predicted = np.array(run("predict m diabetes").rows[1:], float).ravel()
    assert np.mean(load_diabetes().target <= predicted) == pytest.approx(0.9, abs=0.03)


def test_the_task_follows_from_the_machine(run, fruit):
    assert run("fit digits --machine svr --json").json["task"] == "regression"
    found = run(
        "fit fruit.csv --drop kind --machine svdd --nu 0.2 --kernel linear -o m --json"
    ).json
    assert (found["task"], found["estimator"]) == ("outliers", "SVDD")
    assert 6 <= run("predict m fruit.csv").out.count("outlier") <= 18


def test_the_kernel_and_the_machine_share_param(run):
    line = "fit iris --machine nu_svc --kernel matern -o m --param length_scale=2"
    assert "kernel__nu=0.5 or --param machine__nu=0.5" in run(line, "--param=nu=0.5", code=2).err
    run(line, "--param=machine__nu=0.2", "--param=kernel__nu=2.5")
    svm = unwrap(kernreg.load("m")).svm
    assert (svm.nu, svm.kernel_.nu, svm.kernel_.length_scale) == (0.2, 2.5, 2)


def test_tune_searches_a_machines_own_fields(run):
    line = "tune iris --machine svc --kernel linear,rbf --param C=2 --cv 2 --json"
    found = run(line, "--grid=fit_intercept=true,false").json
    scores = {(c["kernel"], c["params"]["fit_intercept"]): c["score"] for c in found["candidates"]}
    assert (len(scores), found["settings"]["C"]) == (4, 2)
    assert scores["linear", True] > scores["linear", False] + 0.05
    assert "both fixed by a flag and in --grid" in run(line, "--grid=C=1,3", code=2).err


def test_compare_takes_a_machine(run):
    found = run("compare iris --machine svc --param fit_intercept=false --solver smo,osqp --json")
    usual = run("compare iris --solver smo --json").json["backends"][0]["objective"]
    assert found.json["agree"]
    assert found.json["backends"][0]["objective"] > usual  # It has one constraint less.


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--machine quantile", "quantile_svr"),
        ("--machine survival_svm", "kernreg.get_machine('survival_svm')"),
        ("--machine svdd --task regression", "is for outliers, not regression"),
        ("--machine quantile_svr --epsilon 1", "does not apply to the machine 'quantile_svr'"),
        ("--machine quantile_svr --param quantil=0.9", "Did you mean 'quantile'"),
        (
            "--machine quantile_svr --param quantile=90",
            "--param quantile must be above 0 and below",
        ),
        ("--machine quantile_svr --param C=2 -C 3", "C is given twice"),
        ("--param quantile=0.9", "has no parameter 'quantile'"),
    ],
)
def test_mistakes_are_named(run, flags, words):
    assert words in " ".join(run(f"fit diabetes {flags}", code=2).err.split())


@dataclass(kw_only=True, repr=False, eq=False)
class Relative(RegressorMixin, kernreg.KernelMachine):
    """Errors up to a share of the target are free."""

    share: float = 0.0

    def formulate(self, data):
        most, tube = 1e4 * data.weights, self.share * np.abs(data.y)
        return kernreg.Dual(p=-data.y, lower=-most, upper=most, total=0, absolute_cost=tube)


class Median(RegressorMixin, kernreg.KernelMachine):
    def formulate(self, data):
        return kernreg.Dual(p=-data.y, lower=-data.weights, upper=data.weights, total=0)


def test_targets_are_standardised_only_for_a_machine_that_takes_any_units(run):
    Path("line.csv").write_text("x,y\n0,1000\n1,1250\n2,1500\n3,1750\n4,2000\n")
    line = "fit line.csv --target y --task regression --kernel linear -o m --machine"
    # The flattest line within 10% of every target; and the line through them all.
    flattest, through = np.linspace(1100, 1800, 5), np.linspace(1000, 2000, 5)
    expected = {"relative --param share=0.1": flattest, "median": through}
    with kernreg.testing.registered(machines={"relative": Relative, "median": Median}):
        for name, values in expected.items():
            run(f"{line} {name}")
            predicted = np.array(run("predict m line.csv").rows[1:], float).ravel()
            assert predicted == pytest.approx(values, abs=1)
        run(f"{line.replace('fit', 'tune')} relative --grid share=0.1 --cv 2")
        predicted = np.array(run("predict m line.csv").rows[1:], float).ravel()
        assert predicted == pytest.approx(flattest, abs=1)


class Deaf(kernreg.OneClassSVM):
    def decision_function(self, X):
        return 1 - np.square(X).sum(axis=1) / 10


def test_a_boundary_that_ignores_the_intercept_stays_where_it_is(run):
    with kernreg.testing.registered():
        kernreg.register_machine("deaf", Deaf)
        result = run("fit iris --machine deaf -o m")
        model = kernreg.load("m")
    assert "does not follow its intercept" in " ".join(result.err.split())
    assert np.isfinite(unwrap(model).svm.intercept_).all()

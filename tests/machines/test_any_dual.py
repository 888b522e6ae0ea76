"""Any `Dual` gives the model that cvxopt finds when it is handed the same dual directly."""

from dataclasses import dataclass

import cvxopt
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.metrics.pairwise import rbf_kernel

import kernreg
from kernreg import Dual, InputError, KernelMachine, PluginError

ROWS = 30
X, NEW = np.random.default_rng(0).normal(size=(2, ROWS, 3))


@dataclass(kw_only=True, repr=False, eq=False)
class Given(KernelMachine):
    dual: object = None

    def formulate(self, data):
        return self.dual


def generated(seed):
    rng = np.random.default_rng(seed)
    n, terms = ROWS, None
    if seed % 2:
        n = int(rng.integers(5, 60))
        terms = sparse.csr_array(rng.normal(size=(n, ROWS)) * (rng.random((n, ROWS)) < 0.1))
    kind = seed // 2 % 3  # Of one sign, of both, or anywhere.
    size = rng.uniform(0.2, 2, (2, n))
    one_sign = np.sort([0 * size[0], size[0] * rng.choice([-1, 1], n)], axis=0)
    lower, upper = [one_sign, size * [[-1], [1]], np.sort(rng.normal(size=(2, n)), axis=0)][kind]
    total = None if seed // 6 % 2 else float(np.sum(rng.uniform(lower, upper)))
    return Dual(rng.normal(size=n), lower, upper, total, terms)


def by_cvxopt(dual):
    n = len(dual.p)
    T = np.eye(n) if dual.terms is None else dual.terms.toarray()
    box = np.vstack([-np.eye(n), np.eye(n)]), np.r_[-dual.lower, dual.upper]
    equality = () if dual.total is None else (np.ones((1, n)), np.array([dual.total]))
    data = map(cvxopt.matrix, (T @ rbf_kernel(X, gamma=0.5) @ T.T, dual.p, *box, *equality))
    found = cvxopt.solvers.qp(*data, options={"show_progress": False, "reltol": 1e-13, "abstol": 0})
    values = rbf_kernel(NEW, X, gamma=0.5) @ T.T @ np.ravel(found["x"]) + np.sum(found["y"])
    return -found["primal objective"], values


@pytest.mark.parametrize("solver", ["smo", "osqp"])
@pytest.mark.parametrize("seed", range(24))
def test_the_model_is_that_of_the_dual(seed, solver):
    dual = generated(seed)
    model = Given(dual=dual, gamma=0.5, tol=1e-8, solver=solver).fit(X)
    objective, values = by_cvxopt(dual)
    assert model.certificate_.converged
    assert_allclose(model.certificate_.objective, objective, rtol=1e-8)
    assert_allclose(model.predict(NEW), values, atol=1e-5)


@pytest.mark.parametrize("policy", ["flip", "clip", "shift", "keep"])
def test_terms_that_repeat_the_rows_give_an_svr_under_any_repair(policy):
    y, eye = np.sin(X.sum(axis=1)), sparse.eye_array(ROWS)
    bounds = np.repeat([[0, -1], [1, 0]], ROWS, axis=1)
    dual = Dual(np.r_[0.1 - y, -0.1 - y], *bounds, total=0, terms=sparse.vstack([eye, eye]))
    options = {"kernel": "poly", "degree": 2.5, "coef0": 1, "indefinite": policy, "tol": 1e-8}
    model, svr = Given(dual=dual, **options).fit(X), kernreg.SVR(**options).fit(X, y)
    assert model.certificate_.converged
    assert model.certificate_.is_global is (policy != "keep")
    if policy != "keep":
        assert_allclose(model.predict(NEW), svr.predict(NEW), atol=1e-5)


@pytest.mark.parametrize(
    ("dual", "words"),
    [
        (Dual(np.ones(3), 0, 1), r"misshapen: p has the shape \(3,\).* 30"),
        (Dual(np.nan, 0, 1), "misshapen: p must be finite"),
        (Dual("one", 0, 1), "misshapen: p must hold real numbers"),
        (Dual(1, 0, 1, total=[1, 2]), "misshapen: total has the shape"),
        (Dual(1, 0, 1, terms=np.eye(4)), "misshapen: terms has the shape"),
        (Dual(1, 0, 1, absolute_total=1), "misshapen: absolute_total needs a total"),
        (Dual(1, 0, 1, intercept="margin"), "misshapen: intercept is 'margin'"),
        (Dual(1, 2, 1), "infeasible: no number lies between lower=2 and upper=1"),
        (Dual(1, 0, np.nan), "infeasible: no number lies between"),
        (Dual(1, 0, 1, total=31), "infeasible: no variables"),
        (Dual(1, 0.5, 1, total=0), "infeasible: no variables"),
        (Dual(1, -1, 1, total=5, absolute_total=4), "infeasible: no variables"),
    ],
)
def test_a_bad_dual_is_refused_by_its_machine_and_its_cause(dual, words):
    with pytest.raises(InputError, match=f"The dual of Given is {words}"):
        Given(dual=dual).fit(X)


@pytest.mark.parametrize("total", [None, 0])
def test_an_unbounded_dual_is_refused(total):
    dual = Dual(np.sin(np.arange(ROWS)), -np.inf, np.inf, total)
    with pytest.raises(kernreg.SolverError, match=r"Given: .*unbounded"):
        Given(dual=dual, kernel="linear").fit(X)


def test_a_broken_formulate_is_named():
    with pytest.raises(PluginError, match=r"formulate\(\) of Given must return a kernreg.Dual"):
        Given().fit(X)
    with pytest.raises(PluginError, match="KernelMachine must define formulate"):
        KernelMachine().fit(X)


def test_a_saved_machine_needs_its_registration(tmp_path):
    @dataclass(kw_only=True, repr=False, eq=False)
    class Mean(KernelMachine):
        power: int = 1

        def formulate(self, data):
            return Dual(0, data.y**self.power, data.y**self.power)

    model = Mean(power=2).fit(X, X[:, 0])
    with pytest.raises(InputError, match=r"kernreg\.register_machine\(name, Mean\)"):
        kernreg.save(model, tmp_path / "model")
    with kernreg.testing.registered(machines={"mean": Mean}):
        kernreg.save(model, tmp_path / "model")
        loaded = kernreg.load(tmp_path / "model")
    assert (type(loaded), loaded.power) == (Mean, 2)
    assert_array_equal(loaded.predict(NEW), model.predict(NEW))
    with pytest.raises(PluginError, match="needs the machine 'mean'"):
        kernreg.load(tmp_path / "model")

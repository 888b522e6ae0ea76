import pytest
from numpy.testing import assert_allclose, assert_array_equal
from samples import noisy_plane
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import kernreg
from kernreg import SVC, get_kernel, get_solver

X, y = noisy_plane()


def test_a_named_kernel_takes_its_fields_and_keeps_its_other_arguments():
    given = {"length_scale": 3.0}
    model = SVC(kernel_params=given).set_params(kernel__nu=2.5, kernel="matern").fit(X, y)
    expected = SVC(kernel=get_kernel("matern", nu=2.5, length_scale=3.0)).fit(X, y)
    assert_array_equal(model.decision_function(X), expected.decision_function(X))
    assert given == {"length_scale": 3.0}
    kernel = SVC(kernel="poly", degree=2).set_params(kernel__coef0=4).fit(X, y).kernel_
    assert (kernel.degree, kernel.coef0, kernel.gamma) == (2, 4, pytest.approx(1 / 3 / X.var()))


def test_a_named_solver_becomes_an_instance():
    model = SVC(solver="smo").set_params(solver__shrinking=False)
    assert model.solver == get_solver("smo", shrinking=False)
    assert model.set_params(solver__shrinking=True).fit(X, y).solver_ == "smo"


@pytest.mark.parametrize(
    ("params", "words"),
    [
        ({"kernel__gama": 1}, "Did you mean 'gamma'"),
        ({"solver": "osqp", "solver__nothing": 1}, "no parameter 'nothing'"),
        ({"solver__shrinking": False}, 'such as solver="smo"'),
    ],
)
def test_an_unknown_field_changes_nothing(params, words):
    model = SVC()
    with pytest.raises(kernreg.KernregError, match=words):
        model.set_params(C=5, **params)
    assert model.get_params() == SVC().get_params()


@pytest.mark.parametrize("search", [GridSearchCV, kernreg.KernelSearchCV])
def test_searches_reach_the_fields_of_names(search):
    grid = {"kernel": ["matern"], "kernel__nu": [0.5, 2.5]}
    grid |= {"solver": ["smo"], "solver__shrinking": [False]}
    grid = {f"svc__{name}": values for name, values in grid.items()}
    settings = {"cv": 3, "scoring": "neg_log_loss", "error_score": "raise"}
    model = make_pipeline(StandardScaler(), SVC(probability=True, tol=1e-8))
    found = search(model, grid, **settings).fit(X, y)
    for nu, score in zip([0.5, 2.5], found.cv_results_["mean_test_score"], strict=True):
        model.set_params(svc__kernel=get_kernel("matern", nu=nu))
        assert_allclose(score, cross_val_score(model, X, y, **settings).mean(), atol=1e-6)
    assert found.best_estimator_[-1].solver.shrinking is False

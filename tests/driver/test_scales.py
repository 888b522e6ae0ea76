"""`tol` means something at any scale, and what cannot be solved is given up quickly."""

import numpy as np
import pytest
from sklearn import datasets, svm

import kernreg


@pytest.mark.parametrize("name", ["SVR", "NuSVR"])
@pytest.mark.parametrize("scale", [1e-4, 1e-9])
def test_tiny_targets_are_fitted_as_at_scale_one(backend, name, scale):
    X, y = datasets.make_friedman1(100, noise=0.3, random_state=0)
    y = y / y.std()
    tube = {"epsilon": 0.05} if name == "SVR" else {}
    expected = getattr(svm, name)(tol=1e-6, **tube).fit(X, y).predict(X)
    tube = {key: value * scale for key, value in tube.items()}
    model = getattr(kernreg, name)(C=scale, solver=backend, **tube).fit(X, y * scale)
    assert model.predict(X) / scale == pytest.approx(expected, abs=0.03)


def test_one_class_on_nearly_constant_kernel_values(backend):
    X = (np.random.default_rng(0).normal(size=(200, 3)) + 3) * 1e-3
    model = kernreg.OneClassSVM(gamma=1e-3, nu=0.5, solver=backend).fit(X)
    # So flat a Gaussian is a ball about the mean of the support, which holds half of the rows.
    outside = model.predict(X) < 0
    distances = np.linalg.norm(X - model.support_vectors_.mean(axis=0), axis=1)
    assert np.mean(outside == (distances > np.median(distances))) > 0.95


def test_ordinary_scales_keep_their_tolerance():
    X, y = datasets.make_friedman1(50, random_state=0)
    models = kernreg.SVC(), kernreg.SVR(), kernreg.NuSVR(), kernreg.OneClassSVM()
    assert {model.build_problem(X, y > 14).tol for model in models} == {1e-3}

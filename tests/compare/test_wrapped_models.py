"""`compare`, `benchmark` and the plots see what the wrappers' own fit would train on."""

import numpy as np
import pytest
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline
from imblearn.under_sampling import RandomUnderSampler
from matplotlib.figure import Figure
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.preprocessing import StandardScaler

import kernreg
from kernreg import plot

X = 3 * np.random.default_rng(0).normal(size=(90, 2)) + 1
LABELS, TARGETS = (X[:, 0] > 3).astype(int), 100 * np.sin(X[:, 0] / 2) + 500
SETTINGS = {"kernel": "poly", "degree": 2, "coef0": 1, "tol": 1e-6}


def resampled(*steps):
    return make_pipeline(*steps, kernreg.SVC(**SETTINGS)), LABELS, "svc__", lambda model: model[-1]


def transformed():
    inner = make_pipeline(StandardScaler(), kernreg.SVR(**SETTINGS))
    model = TransformedTargetRegressor(inner, transformer=StandardScaler())
    return model, TARGETS, "regressor__svr__", lambda model: model.regressor_[-1]


wrapped = pytest.mark.parametrize(
    ("model", "y", "prefix", "svm_of"),
    [
        resampled(SMOTE(random_state=0), StandardScaler()),
        resampled(StandardScaler(), RandomUnderSampler(random_state=0)),
        transformed(),
    ],
    ids=["resampler first", "resampler last", "transformed target"],
)


@pytest.fixture
def ax():
    return Figure().subplots()


@wrapped
def test_compare_finds_the_objective_of_the_wrappers_own_fit(model, y, prefix, svm_of):
    expected = svm_of(clone(model).fit(X, y)).certificate_.objective
    comparison = kernreg.compare(model, X, y, ["smo", "cvxopt"])
    assert comparison.agree, comparison
    assert [row.objective for row in comparison.rows] == pytest.approx([expected] * 2, rel=1e-6)


@wrapped
def test_benchmark_varies_the_wrapped_parameters(model, y, prefix, svm_of):
    name, values = f"{prefix}C", [0.1, 3]
    table = kernreg.benchmark(model, {"plane": (X, y)}, ["smo"], param_grid={name: values})
    fits = [svm_of(clone(model).set_params(**{name: C}).fit(X, y)) for C in values]
    assert table.objective.tolist() == pytest.approx([fit.certificate_.objective for fit in fits])


@wrapped
def test_the_spectrum_is_that_of_the_rows_that_reached_the_svm(model, y, prefix, svm_of, ax):
    model = clone(model).fit(X, y)
    plot.spectrum(model, ax)
    assert sum(len(line.get_ydata()) for line in ax.lines) == svm_of(model).shape_fit_[0]


@wrapped
def test_the_degree_sweep_scores_the_whole_model(model, y, prefix, svm_of, ax):
    plot.degree_sweep(model, X, y, [2], ax, cv=2)
    assert ax.lines[0].get_ydata() == pytest.approx([cross_val_score(model, X, y, cv=2).mean()])


@wrapped
def test_the_heat_map_of_a_search(model, y, prefix, svm_of, ax):
    search = GridSearchCV(model, {f"{prefix}C": [0.1, 3]}, cv=2).fit(X, y)
    drawn = plot.search_heat_map(search, ax).images[0].get_array()
    assert drawn.tolist() == [search.cv_results_["mean_test_score"].tolist()]


@pytest.mark.parametrize("scalers", [[], [StandardScaler()]], ids=["alone", "scaled"])
def test_the_boundary_behind_a_resampler(scalers, ax):
    model = make_pipeline(SMOTE(random_state=0), *scalers, kernreg.SVC(kernel="linear"))
    plot.decision_boundary(model.fit(X, LABELS), X, LABELS, ax)
    boundary = next(each for each in ax.collections if getattr(each, "filled", None) is False)
    values = model.decision_function(boundary.get_paths()[0].vertices)
    np.testing.assert_allclose(values, 0, atol=1e-9)
    if not scalers:  # The synthetic support vectors lie in the plane of X too.
        assert ax.collections[-1].get_offsets().tolist() == model[-1].support_vectors_.tolist()


def test_a_wrapped_regressor_has_no_boundary():
    with pytest.raises(kernreg.InputError, match="SVR has no decision boundary"):
        plot.decision_boundary(transformed()[0].fit(X, TARGETS), X)

"""A program that catches one of scikit-learn's errors or warnings, by class and text, gets ours."""

import re
import warnings

import numpy as np
import pytest
from samples import noisy_plane
from scipy import sparse
from sklearn import svm
from sklearn.exceptions import ConvergenceWarning, NotFittedError

import kernreg

X, y = noisy_plane()
MISTAKES = [
    (ConvergenceWarning, "Solver terminated early (max_iter=2).", {"max_iter": 2}, {}),
    (ValueError, "all samples have zero or negative weights", {}, {"sample_weight": 0 * y}),
    (ValueError, "all samples have zero or negative weights", {}, {"sample_weight": -abs(y)}),
    (ValueError, "positive weights belong to the same class", {}, {"sample_weight": y > 0}),
    (ValueError, "The number of classes has to be greater than one", {}, {"y": 0 * y}),
    (ValueError, "Input X contains NaN", {}, {"X": X * np.nan}),
    (ValueError, "inconsistent numbers of samples", {}, {"y": y[1:]}),
    (ValueError, "Unknown label type", {}, {"y": X[:, 0]}),
    (ValueError, "The 'C' parameter of SVC must be", {"C": -1}, {}),
    (ValueError, "Precomputed matrix must be a square matrix", {"kernel": "precomputed"}, {}),
    (TypeError, "Sparse precomputed", {"kernel": "precomputed"}, {"X": sparse.csr_array(X @ X.T)}),
]


@pytest.mark.parametrize("library", [svm, kernreg])
@pytest.mark.parametrize(("cls", "words", "arguments", "data"), MISTAKES)
def test_mistakes_in_fit(library, cls, words, arguments, data):
    with pytest.raises(cls, match=re.escape(words)):
        library.SVC(**arguments).fit(**{"X": X, "y": y} | data)


@pytest.mark.parametrize("library", [svm, kernreg])
def test_other_mistakes(library):
    with pytest.raises(ValueError, match="specified nu is infeasible"):
        library.NuSVC(nu=0.9).fit(X, X[:, 0] > 1)
    with pytest.raises(NotFittedError, match="This SVR instance is not fitted yet"):
        library.SVR().predict(X)
    model = library.SVC().fit(X, y)
    with pytest.raises(ValueError, match="X has 1 features, but SVC is expecting 3 features"):
        model.predict(X[:, :1])
    with pytest.raises(AttributeError, match="coef_ is only available when using a linear kernel"):
        _ = model.coef_
    with pytest.raises(ValueError, match="break_ties must be False"):
        model.set_params(break_ties=True, decision_function_shape="ovo").predict(y)


@pytest.mark.parametrize("name", ["SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM"])
def test_the_usual_filter_silences_an_early_stop(name):
    with warnings.catch_warnings(action="error"):
        warnings.filterwarnings("ignore", "Solver terminated early", ConvergenceWarning)
        model = getattr(kernreg, name)(max_iter=5).fit(X, y)
    assert (model.fit_status_, model.n_iter_) == (1, 5)

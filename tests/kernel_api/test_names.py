"""Whatever has names is matched by name: the keys of dicts, columns, and widths."""

import io
import pickle
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn import clone, svm
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import kernreg
from kernreg import SVC, get_kernel

rng = np.random.default_rng(0)
FRAME = pd.DataFrame(rng.normal(size=(60, 3)), columns=list("abc"))
y = FRAME.a.abs() + FRAME.c > 0.7
TURNED = FRAME[list("bca")]
RBF = get_kernel("rbf", gamma=0.5)
GAMMA = pd.Series({"c": 0.1, "a": 2.0, "b": 0.01})
WEIGHTED = rbf_kernel(FRAME * np.sqrt([2.0, 0.01, 0.1]), gamma=1)


def decisions(K):
    return svm.SVC(kernel="precomputed", tol=1e-9).fit(K, y).decision_function(K)


def shuffled_dicts(frame):
    rows = frame.to_dict("records")
    return [{name: row[name] for name in rng.permutation(list(row)).tolist()} for row in rows]


def reloaded(model):
    kernreg.save(model, file := io.BytesIO())
    return kernreg.load(io.BytesIO(file.getvalue()))


@pytest.mark.parametrize("training", [FRAME, TURNED, shuffled_dicts(FRAME)], ids=type)
def test_a_part_without_names_reads_the_columns_of_training(training):
    kernel = RBF.on_columns(["b"]) + RBF
    K = rbf_kernel(FRAME[["b"]], gamma=0.5) + rbf_kernel(FRAME, gamma=0.5)
    model = SVC(kernel=kernel, tol=1e-9).fit(training, y)
    for X in (FRAME, TURNED, shuffled_dicts(FRAME), shuffled_dicts(FRAME.assign(note="new"))):
        assert_allclose(model.decision_function(X), decisions(K), atol=1e-5)
        assert_allclose(reloaded(model).decision_function(X), decisions(K), atol=1e-5)
        assert_allclose(kernreg.KernelMatrix(kernel).fit(training).transform(X), K)
        assert_allclose(kernel(training, X), K)


def test_a_dict_that_lacks_a_column_is_refused():
    model = SVC(kernel=RBF.on_columns(["b"]) + RBF).fit(FRAME, y)
    with pytest.raises(kernreg.InputError, match="no column 'c'"):
        model.predict([{"a": 0, "b": 0, "d": 0}])


def test_columns_that_no_part_reads_are_not_needed_later():
    model = SVC(kernel=RBF.on_columns(["a"])).fit(FRAME.to_dict("records"), y)
    assert_allclose(model.decision_function(FRAME[["a"]]), model.decision_function(FRAME))


def test_two_frames_are_matched_by_their_columns():
    assert_allclose(RBF(FRAME, TURNED), rbf_kernel(FRAME, gamma=0.5))


@dataclass
class OwnGaussian(kernreg.Kernel):
    gamma: float = 1.0

    def gram(self, X, Z):
        return rbf_kernel(X * np.sqrt(self.gamma), Z * np.sqrt(self.gamma), gamma=1)


@pytest.mark.parametrize("X", [FRAME, TURNED], ids=["abc", "bca"])
@pytest.mark.parametrize(
    "arguments",
    [
        {"gamma": GAMMA},
        {"gamma": GAMMA.to_dict() | {"unused": 9}},
        {"kernel": "own", "gamma": GAMMA},
        {"kernel": get_kernel("rbf", gamma=GAMMA)},
        {"kernel": "matern", "kernel_params": {"nu": np.inf, "length_scale": (2 * GAMMA) ** -0.5}},
        {"kernel": kernreg.Cached(get_kernel("rbf", gamma=GAMMA))},
        {
            "kernel": get_kernel("rbf", gamma=GAMMA).on_columns([2, 0])
            * get_kernel("rbf", gamma=GAMMA).on_columns([1])
        },
        {"kernel": get_kernel("rbf", gamma=GAMMA).on_columns(["b", "a", "c"])},
    ],
)
def test_widths_go_by_name_and_are_saved(arguments, X):
    with kernreg.testing.registered({"own": OwnGaussian}):
        model = clone(SVC(tol=1e-9, **arguments)).fit(X, y)
        for each in (model, reloaded(model), pickle.loads(pickle.dumps(model))):
            assert_allclose(each.decision_function(X), decisions(WEIGHTED), atol=1e-5)
            refitted = each.fit(FRAME[list("cba")], y).decision_function(FRAME[list("cba")])
            assert_allclose(refitted, decisions(WEIGHTED), atol=1e-5)
            each.fit(X, y)


def test_widths_go_by_name_outside_an_svm():
    kernel = get_kernel("rbf", gamma=GAMMA)
    assert_allclose(kernel(TURNED, FRAME), WEIGHTED)
    assert_allclose(kernel.real(FRAME), WEIGHTED)
    assert_allclose(kernreg.KernelMatrix(kernel).fit_transform(TURNED), WEIGHTED)
    assert kernreg.check_mercer(kernel, FRAME).verdict == "psd"
    assert_allclose(get_kernel("poly", gamma=GAMMA, degree=1).diag(FRAME), FRAME**2 @ GAMMA + 1)


def test_widths_go_by_name_in_searches_and_mkl():
    ours = kernreg.KernelSearchCV(SVC(tol=1e-9), {"gamma": [GAMMA], "C": [1, 10]}).fit(FRAME, y)
    theirs = GridSearchCV(svm.SVC(kernel="precomputed", tol=1e-9), {"C": [1, 10]}).fit(WEIGHTED, y)
    assert_allclose(ours.cv_results_["mean_test_score"], theirs.cv_results_["mean_test_score"])
    by_name, by_position = (
        kernreg.MKL(SVC(gamma=gamma), ["rbf", "linear"]).fit(FRAME, y)
        for gamma in (GAMMA, [2.0, 0.01, 0.1])
    )
    assert_allclose(
        reloaded(by_name).decision_function(FRAME), by_position.decision_function(FRAME)
    )


def test_whole_numbers_in_an_index_are_names_or_positions():
    gamma = pd.Series([2.0, 0.01, 0.1])
    for widths in (gamma, gamma.sort_values()):
        assert SVC(gamma=widths).fit(FRAME.to_numpy(), y).kernel_.gamma == [2.0, 0.01, 0.1]
    years = FRAME.set_axis([2021, 2019, 2020], axis=1)
    assert SVC(gamma={2019: 1, 2020: 2, 2021: 3}).fit(years, y).kernel_.gamma == [3, 1, 2]


def test_widths_that_cannot_be_matched_are_refused():
    with pytest.raises(kernreg.InputError, match="none for the column 'b'"):
        SVC(gamma=GAMMA.drop("b")).fit(FRAME, y)
    with pytest.raises(kernreg.KernelError, match="twice"):
        SVC(gamma=GAMMA.rename({"b": "a"})).fit(FRAME, y)
    pipeline = make_pipeline(StandardScaler(), SVC(gamma=GAMMA))
    with pytest.raises(kernreg.InputError, match="set_output"):
        pipeline.fit(FRAME, y)
    pipeline.set_output(transform="pandas").fit(FRAME, y)
    assert pipeline[-1].kernel_.gamma == [2.0, 0.01, 0.1]

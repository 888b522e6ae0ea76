"""A converted model predicts as its original does on new rows, or the conversion is refused."""

import os
from collections import Counter

import numpy as np
import pytest
from convert.cases import KINDS
from libsvm import svmutil
from libsvm.svm import gen_svm_nodearray, libsvm
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import svm

import kernreg
from kernreg import InputError
from kernreg.convert import from_sklearn, read_libsvm, to_sklearn, write_libsvm

# Unscaled columns keep some fits from converging. Their models must convert like any other.
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::RuntimeWarning")
SEEDS = int(os.environ.get("CONVERSION_SEEDS", "24"))
FORMS = (np.asarray, np.asfortranarray, sparse.csr_matrix, sparse.csr_array, sparse.csc_array)
KERNELS = ("linear", "poly", "rbf", "sigmoid")
TYPES = ("SVC", "NuSVC", "OneClassSVM", "SVR", "NuSVR")
TRAINING = 40


def problem(kind, rng, offset, scale):
    """The estimator's name, all rows with one column moved, and the training rows' target."""
    name, _, classes = kind.partition(" ")
    rows = rng.normal(size=(TRAINING + 60, 4))
    rows[:, 1:] *= rng.random((len(rows), 3)) < 0.7
    y = rows[:TRAINING, :2].sum(axis=1) + rng.normal(size=TRAINING) / 3
    if classes:
        y = 3 * (y.argsort().argsort() * int(classes) // TRAINING) - 2
    rows *= scale
    rows[:, 0] += offset
    return name, rows, y


def numbered(rows, first):
    return [{i: value for i, value in enumerate(row, first) if value} for row in rows.tolist()]


def in_libsvm(path, rows, first):
    """What LIBSVM predicts with a file. Its own svm_predict overruns a buffer for a nu-SVC."""
    model = svmutil.svm_load_model(str(path))
    nodes = (gen_svm_nodearray(row)[0] for row in numbered(rows, first))
    return np.array([libsvm.svm_predict(model, each) for each in nodes])


def assert_same_predictions(found, expected, name):
    if name.endswith("SVR"):
        assert_allclose(found, expected, rtol=1e-13, atol=1e-4 * expected.std())
    else:
        assert_array_equal(found, expected)


@pytest.mark.parametrize("kind", KINDS)
def test_every_conversion_keeps_the_predictions_or_is_refused(kind, tmp_path):
    path, outcomes = tmp_path / "model", Counter()
    for seed in range(SEEDS):
        rng = np.random.default_rng([KINDS.index(kind), seed])
        scale = 10.0 ** rng.integers(-3, 4)
        offset = rng.choice([-1, 1]) * 10.0 ** rng.integers(3, 13) * (seed % 3 > 0)
        kernel, form, first = KERNELS[seed % 4], FORMS[seed % 5], int(rng.integers(2))
        name, rows, y = problem(kind, rng, offset, scale)
        X, queries = rows[:TRAINING], rows[TRAINING:]
        size = scale if kernel == "rbf" else max(scale, abs(offset))
        arguments = {"kernel": kernel, "gamma": 0.2 / size**2, "degree": 2, "max_iter": 2000}

        conversions = {}
        try:
            ours = getattr(kernreg, name)(**arguments, indefinite="keep").fit(form(X), y)
        except kernreg.KernregError:
            pass  # A nu-SVC may find no margin.
        else:
            conversions |= exports(ours, form, queries, path, first)
        try:
            theirs = getattr(svm, name)(**arguments).fit(form(X), y)
        except ValueError:
            pass  # Its coefficients are not finite.
        else:
            conversions |= imports(theirs, form, queries, path, first)

        for way, (convert, expected) in conversions.items():
            try:
                found = convert()
            except InputError as error:
                refusal = str(error)
            else:
                assert_same_predictions(found, expected, name)
                outcomes[way] += 1
                continue
            assert "predictions would change" in refusal
            assert abs(offset) >= 1e3 * scale or scale != 1, f"{way} refuses plain data"
    assert len(outcomes) == 4
    assert min(outcomes.values()) >= SEEDS / 3, outcomes


def exports(ours, form, queries, path, first):
    """For each way out: what converts and predicts, and the original's predictions."""

    def through_file():
        write_libsvm(ours, path, zero_based=first == 0)
        return in_libsvm(path, queries, first)

    if isinstance(ours, kernreg.OneClassSVM):  # At exactly 0, the libraries' labels differ.
        queries = queries[ours.decision_function(form(queries)) != 0]
    expected = ours.predict(form(queries))
    return {
        "to_sklearn": (lambda: to_sklearn(ours).predict(form(queries)), expected),
        "write_libsvm": (through_file, expected),
    }


def imports(theirs, form, queries, path, first):
    """As `exports`. The file has scikit-learn's model in it, written without kernreg."""
    file = path.with_name("theirs")
    file.write_text(as_text(theirs, first))
    return {
        "from_sklearn": (
            lambda: from_sklearn(theirs).predict(form(queries)),
            theirs.predict(form(queries)),
        ),
        "read_libsvm": (
            lambda: read_libsvm(file, n_features=4).predict(form(queries)),
            in_libsvm(file, queries, first),
        ),
    }


def as_text(theirs, first):
    def words(values):
        return " ".join(map(str, np.ravel(values).tolist()))

    svm_type = ("c_svc", "nu_svc", "one_class", "epsilon_svr", "nu_svr")
    classes = getattr(theirs, "classes_", ())
    sign = -1 if len(classes) == 2 else 1
    lines = [
        f"svm_type {svm_type[TYPES.index(type(theirs).__name__)]}",
        f"kernel_type {theirs.kernel.replace('poly', 'polynomial')}",
        f"degree 2\ngamma {theirs.gamma}\ncoef0 0\nnr_class {max(len(classes), 2)}",
        f"total_sv {len(theirs.support_)}\nrho {words(-sign * theirs.intercept_)}",
        *([f"label {words(classes)}\nnr_sv {words(theirs.n_support_)}"] if len(classes) else []),
        "SV",
    ]
    coefficients, vectors = (
        sparse.csr_array(table).toarray() for table in (theirs.dual_coef_, theirs.support_vectors_)
    )
    for column, row in zip(sign * coefficients.T, numbered(vectors, first), strict=True):
        lines.append(" ".join([words(column), *(f"{i}:{value}" for i, value in row.items())]))
    return "\n".join(lines) + "\n"


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "OneClassSVM"])
def test_a_linear_model_with_a_column_of_time_stamps_is_exported(kind, form, tmp_path):
    name, rows, y = problem(kind, np.random.default_rng(0), 1.7e9, 1)
    ours, queries = getattr(kernreg, name)(kernel="linear"), rows[TRAINING:]
    ours.fit(form(rows[:TRAINING]), y)
    for convert, expected in exports(ours, form, queries, tmp_path / "model", 1).values():
        assert_same_predictions(convert(), expected, name)
    for back in (read_libsvm(tmp_path / "model"), from_sklearn(to_sklearn(ours))):
        assert_same_predictions(back.predict(form(queries)), expected, name)


def test_what_rounding_would_change_is_refused(tmp_path):
    _, rows, y = problem("SVC 2", np.random.default_rng(0), 1e13, 1)
    X, path = rows[:TRAINING], tmp_path / "model"
    ours = kernreg.SVC(kernel="linear").fit(X, y)
    theirs = svm.SVC(kernel="linear", max_iter=100).fit(X - [1e13 - 1e8, 0, 0, 0], y)
    path.write_text(text := as_text(theirs, 1))
    for convert in (
        lambda: to_sklearn(ours),
        lambda: write_libsvm(ours, path),
        lambda: from_sklearn(theirs),
        lambda: read_libsvm(path),
    ):
        with pytest.raises(InputError, match=r"predictions would change.*scale the columns"):
            convert()
    assert path.read_text() == text

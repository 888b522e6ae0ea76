import pickle
import random
import tracemalloc

import numpy as np
import pytest
from convert.cases import KERNELS, KINDS, QUERIES, X, arguments, assert_same_answers, case
from libsvm import svmutil
from libsvm.svm import gen_svm_nodearray, libsvm
from numpy.testing import assert_allclose, assert_array_equal
from samples import gaussian_gram
from scipy import sparse
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import kernreg
from kernreg import SVC, InputError
from kernreg.convert import _libsvm_text, read_libsvm, write_libsvm

TYPES = ["SVC", "NuSVC", "OneClassSVM", "SVR", "NuSVR"]
MODEL = """svm_type c_svc
kernel_type rbf
gamma 0.5
nr_class 2
total_sv 2
rho 0.25
label 1 -1
probA -2
probB 0.1
nr_sv 1 1
SV
1 1:1 3:2
-1 2:1
"""


@pytest.fixture
def path(tmp_path):
    return tmp_path / "svm.model"


def rows(table, serial=False):
    numbered = [dict(enumerate(row.tolist(), 1)) for row in table]
    return [{0: i, **row} for i, row in enumerate(numbered, 1)] if serial else numbered


def samples(kernel):
    return (
        (gaussian_gram(X), gaussian_gram(QUERIES, X)) if kernel == "precomputed" else (X, QUERIES)
    )


def assert_libsvm_agrees(path, model, queries, probabilities_within=1e-9):
    theirs, given = svmutil.svm_load_model(str(path)), rows(queries, model.kernel == "precomputed")
    # Not svm_predict, whose buffer is too short for a nu-SVC of several classes.
    labels, values = [], np.empty((len(queries), len(model.intercept_)))
    for row, out in zip(given, values, strict=True):
        nodes = gen_svm_nodearray(row, isKernel=0 in row)[0]
        labels.append(libsvm.svm_predict_values(theirs, nodes, np.ctypeslib.as_ctypes(out)))
    assert_allclose(model.predict(queries), labels, atol=1e-9)
    if not hasattr(model, "decision_function"):
        return
    expected = model.decision_function(queries).reshape(len(queries), -1)
    if hasattr(model, "classes_"):
        k, order = len(model.classes_), model.classes_.searchsorted(theirs.get_labels())
        i, j = np.triu_indices(k, 1)
        table = np.zeros((len(queries), k, k))
        table[:, i, j] = -expected if k == 2 else expected
        expected = (table - table.transpose(0, 2, 1))[:, order[i], order[j]]
        shares = svmutil.svm_predict([], given, theirs, "-q -b 1")[2]
        ours = model.predict_proba(queries)[:, order]
        assert_allclose(ours, shares, rtol=0, atol=probabilities_within)
    assert_allclose(values, expected, rtol=0, atol=1e-9)


@pytest.mark.parametrize("kernel", [*KERNELS, "precomputed"])
@pytest.mark.parametrize("kind", KINDS)
def test_libsvms_models_predict_here_as_there(path, kind, kernel):
    (name, y), (training, queries) = case(kind), samples(kernel)
    number, letters = [*KERNELS, "precomputed"].index(kernel), {"coef0": "r"}
    flags = [f"-{letters.get(key, key[0])} {v}" for key, v in KERNELS.get(kernel, {}).items()]
    options = " ".join([f"-q -b 1 -s {TYPES.index(name)} -t {number}", *flags])
    problem = svmutil.svm_problem(y.tolist(), rows(training, number == 4), isKernel=number == 4)
    svmutil.svm_save_model(str(path), svmutil.svm_train(problem, options))
    model = read_libsvm(path)
    assert (type(model).__name__, model.certificate_) == (name, None)
    if " " in kind:
        model.set_params(decision_function_shape="ovo")
    assert_libsvm_agrees(path, model, queries)
    write_libsvm(model, path)
    assert_libsvm_agrees(path, model, queries)
    kernreg.save(model, path)
    for copy in (kernreg.load(path), pickle.loads(pickle.dumps(model))):
        assert_same_answers(copy, model, queries)


@pytest.mark.parametrize("kernel", [*KERNELS, "precomputed"])
@pytest.mark.parametrize("kind", KINDS)
def test_our_models_predict_there_as_here(path, kind, kernel):
    (name, y), (training, queries) = case(kind), samples(kernel)
    model = getattr(kernreg, name)(**arguments(kind, kernel), indefinite="flip")
    form = sparse.csr_array if kernel == "rbf" else np.asarray
    write_libsvm(model.fit(form(training), y), path)
    # With two classes we iterate as scikit-learn does, and LIBSVM takes the sigmoid as it is.
    assert_libsvm_agrees(path, model, queries, 5e-3 if kind.endswith("2") else 1e-9)
    decide = "decision_function" if name == "OneClassSVM" else "predict"
    back = read_libsvm(path)
    assert_allclose(getattr(back, decide)(queries), getattr(model, decide)(queries), atol=1e-9)


def test_tied_votes_go_to_the_first_label_in_the_file(path):
    header = "svm_type c_svc\nkernel_type linear\nnr_class 3\ntotal_sv 0\n"
    path.write_text(header + "rho -1 1 -1\nlabel 5 9 2\nnr_sv 0 0 0\nSV\n")
    theirs = svmutil.svm_predict([], [{1: 1}], svmutil.svm_load_model(str(path)), "-q")[0]
    assert read_libsvm(path).predict([[1]]).tolist() == theirs == [5]


@pytest.mark.parametrize("text", [MODEL, "\ufeff" + MODEL.replace("\n", " \r\n") + "\r\n"])
def test_columns_that_the_file_does_not_mention_are_zero(path, text):
    path.write_bytes(text.encode())
    model, vectors = read_libsvm(path), np.array([[1, 0, 2, 0, 0], [0, 1, 0, 0, 0]])
    kernreg.save(model, path.with_suffix(".krm"))
    for width in (2, 3, 5):
        queries = QUERIES * (np.arange(5) < width)
        expected = gaussian_gram(queries, vectors) @ [1, -1] - 0.25
        for each in (model, kernreg.load(path.with_suffix(".krm"))):
            assert_allclose(each.decision_function(sparse.csr_array(queries[:, :width])), expected)
    assert_allclose(model.decision_function(QUERIES.tolist()), expected)
    assert_allclose(read_libsvm(path, n_features=5).decision_function(QUERIES), expected)
    for narrow in (model, read_libsvm(path, n_features=5), model.fit(X, X[:, 0] > 0)):
        with pytest.raises(InputError, match="X has 2 features"):
            narrow.predict(QUERIES[:, :2])
    with pytest.raises(InputError, match="from 3 up"):
        read_libsvm(path, n_features=2)


@pytest.mark.parametrize(
    ("old", "new", "line", "words"),
    [
        ("c_svc", "d_svc", 1, "none of c_svc"),
        ("svm_type c_svc", "solver_type L2R_LR", 1, "LIBLINEAR"),
        ("svm_type c_svc", "+1 1:0.5", 1, "not a keyword"),
        ("gamma 0.5\n", "", 10, "without gamma"),
        ("gamma 0.5", "gamma nan", 3, "finite"),
        ("nr_class 2", "nr_class 2000000000", 4, "up to 2,000"),
        ("total_sv 2", "total_sv 2000000000", 5, "too short"),
        ("rho 0.25", "rho 0.25 1", 6, "has 2 values"),
        ("label 1 -1", "label 1 1", 7, "twice"),
        ("probB 0.1\n", "", 10, "without probB"),
        ("nr_sv 1 1", "nr_sv 1 5", 10, "add up"),
        ("1:1 3:2", "3:1 1:2", 12, "must rise"),
        ("3:2", "99999999999:2", 12, "must rise"),
        ("3:2", "3:1e999", 12, "finite"),
        ("1 1:1", "1:1", 12, "1 coefficient"),
        ("-1 2:1\n", "", 12, "1 of 2"),
        ("-1 2:1\n", "-1 2:1", 13, "may be cut short"),
        ("-1 2:1\n", "-1 2:1 ", 13, "may be cut short"),
        ("-1 2:1\n", "-1 2:1\n1 1:1\n", 14, "more support vectors"),
        ("rbf", "precomputed", 12, "serial"),
        (MODEL, "", 1, "ends before"),
    ],
)
def test_damage_is_named_by_its_line(path, old, new, line, words):
    path.write_text(MODEL.replace(old, new))
    with pytest.raises(InputError, match=f"line {line}: .*{words}"):
        read_libsvm(path)


def test_sizes_beyond_the_limits_are_refused(path, monkeypatch):
    path.write_text(MODEL.replace("3:2", "3:2" + " " * 200))
    monkeypatch.setattr(_libsvm_text, "LINE_CHARACTERS", 100)
    with pytest.raises(InputError, match=r"line 12: .*limit of 100 characters"):
        read_libsvm(path)
    monkeypatch.setattr(_libsvm_text, "FILE_BYTES", 300)
    with pytest.raises(InputError, match=r"line 5: .*limit of 300 bytes"):
        read_libsvm(path)
    for missing in (path.parent, path.with_name("none"), None):
        with pytest.raises(InputError, match=r"regular file|Cannot read|name of a file"):
            read_libsvm(missing)


def test_random_damage_gives_our_error_or_a_model_that_predicts(path):
    rng, refused = random.Random(0), 0
    for _ in range(400):
        content = bytearray(MODEL.encode())
        start = rng.randrange(len(content))
        content[start : start + rng.randrange(3)] = [rng.choice(b"0123456789 :.-e\n\0\xff")]
        path.write_bytes(content)
        try:
            model = read_libsvm(path)
        except InputError:
            refused += 1
        else:
            shares = model.predict_proba(np.ones((2, model.n_features_in_)))
            assert_allclose(shares.sum(axis=1), 1)
    assert 200 < refused < 390


@pytest.mark.parametrize("labels", [["a", "b"], [0, 2**31], ["1", "2"]])
def test_labels_that_libsvm_cannot_hold(path, labels):
    with pytest.raises(InputError, match="32-bit whole numbers"):
        write_libsvm(SVC().fit([[0], [1]], labels), path)


def test_steps_around_the_svm_are_not_dropped_in_silence(path):
    model = make_pipeline(StandardScaler(), SVC()).fit(X, 1.0 * (X[:, 0] > 0))
    with pytest.raises(InputError, match="no steps around it"):
        write_libsvm(model, path)
    write_libsvm(model[-1], path)
    assert_array_equal(read_libsvm(path).predict(X), model[-1].predict(X))


@pytest.mark.parametrize("first", ["0:1", "0:0"])
def test_features_that_count_from_zero_keep_their_indices(path, first):
    path.write_text(MODEL.replace("1:1 3:2", f"{first} 3:2"))
    given = [dict(enumerate(row.tolist())) for row in QUERIES]

    def values_in_libsvm():
        return svmutil.svm_predict([], given, svmutil.svm_load_model(str(path)), "-q")[2]

    expected, model = values_in_libsvm(), read_libsvm(path)
    kernreg.save(model, path)
    for each in (model, kernreg.load(path), pickle.loads(pickle.dumps(model))):
        write_libsvm(each, path)
        assert_allclose(values_in_libsvm(), expected)
        assert_allclose(read_libsvm(path).decision_function(QUERIES), np.ravel(expected))


def test_the_index_base_can_be_chosen(path):
    model = SVC().fit(X, X[:, 0] > 0)
    write_libsvm(model, path, zero_based=True)
    given = [dict(enumerate(row.tolist())) for row in QUERIES]
    labels = svmutil.svm_predict([], given, svmutil.svm_load_model(str(path)), "-q")[0]
    assert_array_equal(labels, model.predict(QUERIES))
    path.write_text(MODEL)
    found = read_libsvm(path, zero_based=True).support_vectors_
    assert found.tolist() == [[0, 0, 1, 0], [0, 1, 0, 2]]


@pytest.mark.parametrize("share", [1, 0.5])
@pytest.mark.parametrize("options", ["-s 0", "-s 3 -t 0"])
def test_every_cut_is_refused(path, options, share):
    rng = np.random.default_rng(1)
    table = rng.normal(size=(12, 4)) * (rng.random((12, 4)) < share)
    svmutil.svm_save_model(str(path), svmutil.svm_train(np.arange(12) % 3, table, f"-q {options}"))
    text = path.read_text()
    for end in range(len(text) - 200, len(text.rstrip())):
        path.write_text(text[:end])
        with pytest.raises(InputError):
            read_libsvm(path)


@pytest.mark.parametrize("last", ["0.12345678", "-12.345678", "1.2345678e-05", "0.5 "])
def test_a_last_line_that_is_evidently_whole_needs_no_line_break(path, last):
    path.write_text(MODEL.replace("3:2", "3:0.87654321").replace("2:1\n", f"2:1 3:{last}"))
    assert read_libsvm(path).support_vectors_[0].tolist() == [0, 1, float(last)]


@pytest.mark.parametrize(
    ("labels", "options", "cause"),
    [(np.arange(60) % 3, "-q -w0 0", "class of weight 0"), (np.ones(60), "-q", "one class only")],
)
def test_libsvms_degenerate_models_are_refused_for_what_they_are(path, labels, options, cause):
    svmutil.svm_save_model(str(path), svmutil.svm_train(labels, X, options))
    with pytest.raises(InputError, match=cause) as refusal:
        read_libsvm(path)
    assert "Name a whole model file" not in str(refusal.value)


def test_a_way_to_break_ties_is_never_dropped(path):
    y = np.array([5, 9, 2, 7, 1, 3])[np.arange(len(X)) % 6]
    model = SVC(break_ties=True, gamma=1).fit(X, y)
    with pytest.raises(InputError, match=r"set_params\(break_ties=False\)"):
        write_libsvm(model, path)
    write_libsvm(model.set_params(break_ties=False), path)
    assert_array_equal(read_libsvm(path).predict(QUERIES), model.predict(QUERIES))
    write_libsvm(SVC(break_ties=True).fit(X, y > 4), path)  # Two classes have no ties.

    svmutil.svm_save_model(str(path), svmutil.svm_train(y, X, "-q -g 1"))
    with pytest.raises(InputError, match=r"set_params\(break_ties=True\)"):
        kernreg.convert.to_sklearn(model := read_libsvm(path))
    theirs = kernreg.convert.to_sklearn(model.set_params(break_ties=True))
    assert_array_equal(theirs.predict(QUERIES), model.predict(QUERIES))


def test_a_huge_index_takes_no_memory(path):
    path.write_text(MODEL.replace("rbf", "linear").replace("3:2", "2000000000:2"))
    tracemalloc.start()
    width = read_libsvm(path).n_features_in_
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (width, peak < 2**28) == (2_000_000_000, True)

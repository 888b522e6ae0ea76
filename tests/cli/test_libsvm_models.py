"""`kernreg predict` gives what `svm-predict` gives with a model of `svm-train`."""

from pathlib import Path

import numpy as np
import pytest
from libsvm import svmutil

import kernreg

TABLE = np.random.default_rng(0).normal(size=(60, 5)).round(3)
LABELS = np.array([1, -1, 7])[np.digitize(TABLE[:, 0], [-0.5, 0.5])].tolist()


def predictions(run, options, training, queries, is_kernel=False):
    """The command's result, and LIBSVM's labels and accuracy."""
    problem = svmutil.svm_problem(LABELS[:40], training, isKernel=is_kernel)
    svmutil.svm_save_model("svm.model", svmutil.svm_train(problem, f"-q {options}"))
    pairs = (" ".join(f"{i}:{value}" for i, value in row.items()) for row in queries)
    Path("new.txt").write_text("".join(map("{:+} {}\n".format, LABELS[40:], pairs)))
    model = svmutil.svm_load_model("svm.model")
    labels, (accuracy, *_), _ = svmutil.svm_predict(LABELS[40:], queries, model, "-q")
    return run("predict svm.model new.txt"), labels, accuracy / 100


@pytest.mark.parametrize(("first", "first_in_training"), [(1, 1), (0, 0), (0, 1)])
@pytest.mark.parametrize("options", ["-s 0 -b 1", "-s 0 -t 0", "-s 2", "-s 3"])
def test_predictions_are_libsvms(run, options, first, first_in_training):
    training = [dict(enumerate(row.tolist(), first_in_training)) for row in TABLE[:40, :3]]
    # Features that the model has never seen still count in the distance.
    queries = [dict(enumerate(row.tolist(), first)) | {900: 0.5} for row in TABLE[40:]]
    result, labels, accuracy = predictions(run, options, training, queries)
    found = [{"inlier": 1, "outlier": -1}.get(row[0], row[0]) for row in result.rows[1:]]
    assert np.array(found, float) == pytest.approx(labels, abs=1e-5)
    if "-s 0" in options:
        assert f"accuracy {accuracy:.4g}" in result.err
    assert len(result.rows[0]) == (4 if "-b 1" in options else 1)


def test_a_precomputed_kernel(run):
    matrix = TABLE @ TABLE[:40].T
    rows = [dict(enumerate([serial, *row.tolist()])) for serial, row in enumerate(matrix, 1)]
    result, labels, _ = predictions(run, "-t 4", rows[:40], rows[40:], is_kernel=True)
    assert [float(row[0]) for row in result.rows[1:]] == labels
    with pytest.raises(kernreg.InputError, match="read_libsvm"):
        kernreg.load("svm.model")

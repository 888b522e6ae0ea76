"""Held-out results, against scikit-learn's on the same folds."""

from pathlib import Path
from unittest.mock import ANY

import numpy as np
import pytest
from sklearn import metrics
from sklearn.datasets import load_wine
from sklearn.dummy import DummyRegressor
from sklearn.model_selection import KFold, StratifiedKFold, cross_val_predict, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR

import kernreg

REFERENCE = make_pipeline(StandardScaler(), SVC(tol=1e-6))
FOLDS = StratifiedKFold(3, shuffle=True, random_state=0)
FIT = "fit data.csv --target y --cv 3 --tol 1e-6"


@pytest.fixture
def wine(table):
    """Return a function that writes two of wine's columns, with these names for its classes."""

    def write(names):
        X, y = load_wine(return_X_y=True)
        table("data.csv", {"a": X[:, 0], "b": X[:, 1], "y": np.array(names)[y]})
        return X[:, :2], np.array(names)[y]

    return write


def test_classes_get_a_confusion_matrix_precision_recall_and_the_trivial_score(run, wine):
    X, y = wine(["9", "10", "11"])
    predicted, order = cross_val_predict(REFERENCE, X, y, cv=FOLDS), ["9", "10", "11"]
    matrix = metrics.confusion_matrix(y, predicted, labels=order)
    precision, recall, _, rows = metrics.precision_recall_fscore_support(y, predicted, labels=order)
    held = run(f"{FIT} --json").json["held_out"]
    assert held["confusion"] == {"labels": order, "matrix": matrix.tolist()}
    for key, expected in {"precision": precision, "recall": recall, "rows": rows}.items():
        assert [each[key] for each in held["per_class"]] == pytest.approx(expected)
    assert held["baseline"] == pytest.approx({"accuracy": 71 / 178, "balanced_accuracy": 1 / 3})
    shown = [line.split() for line in run(FIT).out.splitlines()]
    assert ["accuracy", f"{np.mean(y == predicted):.4g}", ANY, "to", ANY, "0.3989"] in shown
    assert ["10", "71", f"{precision[1]:.3f}", f"{recall[1]:.3f}"] in shown
    assert ["11", *map(str, matrix[2])] in shown


def test_regression_errors_are_in_the_files_units(run, fruit):
    X, y = np.array([fruit["width"]]).T, np.array(fruit["price"])
    folds = KFold(3, shuffle=True, random_state=0)
    predicted = np.empty(len(y))
    for kept, held in folds.split(X):
        mean, spread = y[kept].mean(), y[kept].std()
        model = make_pipeline(StandardScaler(), SVR(tol=1e-6))
        predicted[held] = mean + spread * model.fit(X[kept], (y[kept] - mean) / spread).predict(
            X[held]
        )
    trivial = cross_val_predict(DummyRegressor(), X, y, cv=folds)
    line = "fit fruit.csv --target price --columns width --cv 3 --tol 1e-6 --json"
    held = run(line).json["held_out"]
    for found, guess in ((held, predicted), (held["baseline"], trivial)):
        assert found["rmse"] == pytest.approx(metrics.root_mean_squared_error(y, guess), rel=1e-3)
        assert found["mae"] == pytest.approx(metrics.mean_absolute_error(y, guess), rel=1e-3)


@pytest.mark.parametrize("scoring", ["roc_auc", "f1", "average_precision", "matthews_corrcoef"])
@pytest.mark.parametrize("names", [["no", "no", "yes"], ["+1", "+1", "2"], ["z", "z", "rare"]])
def test_scoring_means_what_it_does_in_scikit_learn(run, wine, scoring, names):
    X, y = wine(names)
    scores = cross_val_score(
        REFERENCE, X, y == names[2], cv=list(FOLDS.split(X, y)), scoring=scoring
    )
    held = run(f"{FIT} --scoring {scoring} --json").json["held_out"]
    tuned = run(f"tune{FIT[3:]} --grid C=1 --scoring {scoring} --json").json
    assert [held[scoring], tuned["best_score"]] == pytest.approx([scores.mean()] * 2)
    assert set(held["confusion"]["labels"]) == set(names)


@pytest.mark.parametrize(("scoring", "others"), [("neg_log_loss", "ab"), ("roc_auc", "aa")])
def test_a_score_that_a_fold_leaves_undefined_is_refused_before_any_fit(
    run, table, scoring, others
):
    table("data.csv", {"x": np.arange(23) % 7 + 0.5, "y": [*others * 10, *["rare"] * 3]})
    line = f"tune data.csv --target y --grid C=1 --scoring {scoring}"
    refusal = run(line, code=2).err
    assert "every class in every fold" in refusal
    assert "Searching" not in refusal
    assert np.isfinite(run(f"{line} --cv 3 --json").json["best_score"])


def test_probabilities_get_a_column_for_each_class(run, wine):
    X, y = wine(["=a", "b", "c"])
    line = "tune data.csv --target y --grid C=1 --cv 3 --scoring neg_log_loss --probabilities"
    result = run(f"{line} -o model --json").json
    shares = np.array([59, 71, 48]) / 178
    trivial = result["held_out"]["baseline"]["neg_log_loss"]
    assert trivial == pytest.approx(shares @ np.log(shares), abs=1e-3)
    alone = run("fit data.csv --target y --cv 3 --scoring neg_log_loss --json").json["held_out"]
    assert result["best_score"] == pytest.approx(alone["neg_log_loss"], abs=1e-3)
    header, *rows = run("predict model data.csv").rows
    assert header == ["y", "probability =a", "probability b", "probability c"]
    found = np.array([row[1:] for row in rows], float)
    np.testing.assert_allclose(found.sum(axis=1), 1)
    model = make_pipeline(StandardScaler(), kernreg.SVC(probability=True, random_state=0))
    np.testing.assert_allclose(found, model.fit(X, y).predict_proba(X), atol=1e-6)
    run("fit data.csv --target y --probabilities -o same")
    assert run("predict same data.csv").rows == [header, *rows]


@pytest.fixture
def patients(table):
    """Sixty groups of five near copies, with a random label for each group."""
    rng, group = np.random.default_rng(0), np.repeat(np.arange(60), 5)
    X = rng.normal(size=(60, 6))[group] + rng.normal(0, 0.01, (300, 6))
    y = rng.permutation(np.arange(60) % 2)[group]
    table("data.csv", dict(zip("abcdef", X.T, strict=True)) | {"patient": group, "y": y})
    rows = (" ".join(f"{j}:{v}" for j, v in enumerate(x, 1)) for x in np.c_[X, group])
    Path("data.svm").write_text("".join(f"{k} {row}\n" for k, row in zip(y, rows, strict=True)))


@pytest.mark.parametrize(
    ("line", "column"),
    [
        ("fit data.csv --target y --gamma 2 --cv 5", "patient"),
        ("tune data.csv --target y --grid gamma=1,2", "patient"),
        ("fit data.svm --gamma 2 --cv 5", "7"),
    ],
)
def test_groups_of_near_copies_score_chance_only_when_kept_together(run, patients, line, column):
    assert run(f"{line} --drop {column} --groups none --json").json["held_out"]["accuracy"] > 0.95
    grouped = run(f"{line} --groups {column} --json").json
    # Sixty coin flips have a standard deviation of 0.065.
    assert grouped["held_out"]["accuracy"] == pytest.approx(0.5, abs=0.15)
    assert grouped["preparation"][0].startswith("6 ")


def test_groups_hold_for_regression_too(run, patients):
    line = "fit data.csv --target a --drop y --gamma 2 -C 10 --cv 5 --json"
    assert run(f"{line} --groups none").json["held_out"]["r2"] > 0.9
    assert run(f"{line} --groups patient").json["held_out"]["r2"] < 0.2


def test_a_kernel_matrix_gives_the_model_of_its_kernel(run, wine):
    X, y = wine(["1", "2", "3"])
    X = StandardScaler().fit_transform(X)
    K = metrics.pairwise.rbf_kernel(X, gamma=0.5)

    def write(name, rows, serials):
        lines = (" ".join(f"{j}:{v}" for j, v in enumerate(K[i], 1)) for i in rows)
        Path(name).write_text("".join(map("{} 0:{} {}\n".format, y[rows], serials, lines)))

    write("train", np.arange(178), range(1, 179))
    write("new", np.arange(0, 178, 3), "?" * 60)
    assert "--kernel precomputed" in run("fit train", code=2).err
    reference = SVC(kernel="precomputed", C=3, tol=1e-6)
    line = "tune train --kernel precomputed --grid C=3 --cv 3 --tol 1e-6 -o model --json"
    expected = cross_val_score(reference, K, y, cv=FOLDS).mean()
    tuned = run(line).json
    assert tuned["best_score"] == pytest.approx(expected)
    assert "numbered from 0" not in str(tuned["notes"])
    predicted = run("predict model new --json").json["predictions"]
    assert predicted == reference.fit(K, y).predict(K[::3]).tolist()
    assert run("check precomputed train --json").json["passed"]
    assert run("fit train --zero-based --json").json["kernel"] == "rbf"

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import load_iris
from sklearn.metrics import r2_score
from sklearn.preprocessing import StandardScaler

import kernreg
from kernreg._cli.tally import Tally
from kernreg._tables.limits import BATCH_ROWS


def test_classes_go_from_file_to_model_to_predictions(run, fruit):
    fitted = run("fit fruit.csv --target KIND --drop price -o model")
    assert "converged" in fitted.out
    assert "scaled to mean 0" in fitted.err
    predicted = run("predict model fruit.csv")
    assert predicted.rows == [["kind"], *([kind] for kind in fruit["kind"])]
    assert "60 rows: accuracy 1" in predicted.err


def test_flags_mean_what_the_estimators_arguments_do(run):
    result = run("fit iris --kernel poly --degree 2 -C 3 --param center=true --solver osqp --json")
    X, y = load_iris(return_X_y=True)
    model = kernreg.SVC(kernel="poly", degree=2, C=3, kernel_params={"center": True}, solver="osqp")
    model.fit(StandardScaler().fit_transform(X), y)
    assert result.json["certificate"]["objective"] == pytest.approx(model.certificate_.objective)
    assert result.json["solver"] == "osqp"


def test_regression_answers_in_the_units_of_the_file(run, fruit):
    result = run("fit fruit.csv --target price --kernel linear --cv 3 -o model --json").json
    assert result["task"] == "regression"
    assert result["held_out"]["r2"] > 0.98
    values = [float(value) for (value,) in run("predict model fruit.csv").rows[1:]]
    np.testing.assert_allclose(values, fruit["price"], rtol=0.03)
    assert run("predict model fruit.csv --json").json["predictions"] == values


def test_held_out_score_is_not_the_training_score(run, table):
    rng = np.random.default_rng(0)
    table("noise.csv", {"x": rng.normal(size=60), "z": rng.normal(size=60), "y": ["a", "b"] * 30})
    result = run("fit noise.csv --target y --gamma 100 -C 100 --cv 3 -o model --json").json
    assert result["held_out"]["accuracy"] < 0.7
    assert run("predict model noise.csv --json").json["score"]["accuracy"] == 1


def test_outliers_need_no_target(run, fruit, table):
    run("fit fruit.csv --task outliers --nu 0.1 --columns width,height --cv 3 -o model")
    table("new.csv", {"height": [5.0, 50.0], "width": [13.0, 90.0]})
    header, usual, strange = run("predict model new.csv --scores").rows
    assert (header, usual[0], strange[0]) == (["prediction", "score"], "inlier", "outlier")
    assert float(strange[1]) < 0 < float(usual[1])


@pytest.mark.parametrize(
    ("values", "task", "advice"),
    [
        ([3, 4, 5, 6, 7, 8] * 10, "classification", "--task regression"),
        (range(100, 700, 10), "regression", "--task classification"),
        ([0.5, 1.5, 2.5] * 20, "regression", "--task classification"),
        ([0, 1] * 30, "classification", None),
        (["2", "4", "5more"] * 20, "classification", None),
    ],
)
def test_a_guessed_task_is_announced(run, fruit, table, values, task, advice):
    table("data.csv", {"width": fruit["width"], "y": values})
    result = run("fit data.csv --target y --json")
    assert result.json["task"] == task
    assert advice in result.err if advice else "--task" not in result.err
    assert "--task" not in run(f"fit data.csv --target y --task {task}").err


def test_libsvm_labels_keep_their_signs(run):
    Path("train").write_text("".join(f"+1 1:{i} 2:1\n-1 1:-{i} 2:1\n" for i in range(2, 9)))
    Path("new").write_text("1:5 2:1\n1:-5 2:1\n")
    run("fit train -o model")
    assert run("predict model new").out == "prediction\n+1\n-1\n"


def test_formulas_stay_text_in_csv_and_unchanged_in_json(run, table):
    labels = ["=1+1", "@SUM(A1)", "-2+3", "a;=1", "-", "-1.5", "01"]
    table("data.csv", {"x": np.repeat(np.arange(7) + 0.5, 4), "=y": np.repeat(labels, 4)})
    run("fit data.csv --target =y --gamma 10 -o model")
    result = run("predict model data.csv")
    assert result.out.splitlines()[0] == "'=y"
    assert result.out.splitlines()[1::4] == ["'=1+1", "'@SUM(A1)", "'-2+3", '"a;=1"', *labels[4:]]
    assert "apostrophe" in result.err
    assert run("predict model data.csv --json").json["predictions"][::4] == labels


def test_kept_columns_come_first_and_as_text(run, fruit, table):
    run("fit fruit.csv --target kind --columns width -o model")
    ids = ["007", "1e5", "NA", "", "12345678901234567890", "=HYPERLINK(1)", 'a,"b"']
    table("new.csv", {"width": [10.0] * 7, "kind": ["?"] * 7, "@id": ids})
    header, *rows = run("predict model new.csv --keep @id,kind").rows
    assert header == ["'@id", "kind", "predicted kind"]
    assert rows == [["'" * text.startswith("=") + text, "?", "apple"] for text in ids]
    found = run("predict model new.csv --keep @id --json").json["predictions"]
    assert found == [{"@id": text, "prediction": "apple"} for text in ids]
    assert "Available" in run("predict model new.csv --keep name", code=2).err


def test_scores_have_a_column_for_each_class(run, fruit):
    run("fit fruit.csv --target kind -o model")
    rows = run("predict model fruit.csv --scores --json").json["predictions"]
    for row, kind in zip(rows, fruit["kind"], strict=True):
        assert row.pop("prediction") == kind
        assert max(row, key=row.get) == f"score {kind}"


@pytest.fixture
def long_file(run, fruit):
    """Write a model, and rows for it that fill more than one batch."""
    run("fit fruit.csv --target kind --columns width -o model")
    Path("long.csv").write_text("width\n" + "10.0\n16.0\n" * BATCH_ROWS)


def test_batches_join_up_in_order(run, long_file):
    expected = ["apple", "pear, ripe"] * BATCH_ROWS
    assert [label for (label,) in run("predict model long.csv").rows[1:]] == expected
    assert run("predict model long.csv --json").json["predictions"] == expected


def test_a_late_error_leaves_the_old_output_whole(run, long_file):
    Path("out.csv").write_text("old")
    with Path("long.csv").open("a") as file:
        file.write("wide\n")
    before = sorted(Path().iterdir())
    assert f"line {2 * BATCH_ROWS + 2}" in run("predict model long.csv -o out.csv", code=2).err
    assert Path("out.csv").read_text() == "old"
    assert sorted(Path().iterdir()) == before


def test_a_closed_pipe_ends_prediction_quietly(long_file):
    script = "import sys; from kernreg._cli import main; sys.exit(main())"
    command = [sys.executable, "-c", script, "predict", "model", "long.csv"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"kind\n"
        process.stdout.close()
        assert process.stderr.read() == b""


def test_file_flags_reach_the_reader_in_both_commands(run):
    rows = "".join(f"{i},250!{'à' if i < 5 else 'é'}\n" for i in range(10))
    Path("odd").write_bytes(rows.encode("cp850"))
    flags = "--encoding cp850 --separator ! --decimal , --no-header --format csv"
    run(f"fit odd --target last --no-scale -o model {flags}")
    run(f"predict model odd -o out.csv {flags}")
    assert Path("out.csv").read_text("utf-8").split() == ["prediction", *"àààààééééé"]
    assert kernreg.load("model")[0].scaler_ is None


def test_json_has_no_infinity(run, fruit):
    assert run("fit fruit.csv --target kind -C inf --json").json["settings"] == {"C": None}


def test_a_fit_that_stops_early_says_so(run):
    result = run("fit breast_cancer -C 100 --time-limit 0 --solver smo")
    assert "NOT converged" in result.out
    assert "Raise time_limit" in result.err
    assert "--time-limit VALUE" in result.err


def test_scores_add_up_over_batches():
    rng = np.random.default_rng(0)
    truth = 1e9 + np.sort(rng.normal(size=100))
    predicted, tally = truth + rng.normal(0, 0.5, 100), Tally("regression")
    for part in np.split(np.arange(100), [1, 30]):
        tally.add(truth[part], predicted[part])
    assert tally.scores()["r2"] == pytest.approx(r2_score(truth, predicted))

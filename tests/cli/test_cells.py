"""What the command makes of cells, from one file and format to the next."""

import io
import re
import shlex
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from kernreg._cli import main

FORMATS = ("csv", "xlsx", "arff")
LABELS = [(True, False), (1, 2), ("it's", "50% {off}"), ("a, b", 'é "x"'), ("None", "01")]


def save(frame, stem):
    """Write a data frame as CSV, xlsx and ARFF, in which all but the floats are nominal."""

    def word(value):
        escaped = str(value).replace("\\", "\\\\").replace("'", "\\'")
        return "?" if pd.isna(value) else f"'{escaped}'"

    frame.to_csv(f"{stem}.csv", index=False)
    frame.to_excel(f"{stem}.xlsx", index=False)
    lines = ["@relation frame"]
    for name, cells in frame.items():
        values = ",".join(map(word, cells.dropna().unique()))
        kind = "numeric" if name == "size" else "string" if name == "share" else f"{{{values}}}"
        lines.append(f"@attribute {word(name)} {kind}")
    lines += ["@data", *(",".join(map(word, row)) for row in frame.itertuples(index=False))]
    Path(f"{stem}.arff").write_text("\n".join(lines), "utf-8")


def generated(rng, labels, gaps):
    frame = pd.DataFrame(
        {
            "size": rng.normal(size=48).round(3),
            "share": [f"{share}%" for share in rng.integers(1, 99, 48)],
            "smoker": rng.random(48) < 0.5,
            "store": rng.integers(1, 4, 48),
            "real name": rng.choice(["New York", "O'Hare", "Köln"], 48),
        }
    )
    frame["y"] = [labels[i] for i in (frame["smoker"] ^ (frame["store"] == 2)).astype(int)]
    for name in frame.columns[:-1] if gaps else ():  # A gap makes floats of the codes.
        frame[name] = frame[name].mask(frame.index == rng.integers(48))
    return frame


@pytest.mark.parametrize("seed", range(len(LABELS)))
def test_a_model_from_any_format_predicts_the_same_on_each(run, seed):
    rng = np.random.default_rng(seed)
    save(generated(rng, LABELS[seed], gaps=seed % 2), "old")
    save(generated(rng, LABELS[seed], gaps=not seed % 2), "new")
    scores = []
    for trained in FORMATS:
        run(f"fit old.{trained} --target y --categorical store -C 100 --tol 1e-9 -o model")
        first, *others = (run(f"predict model new.{f} --scores --json").json for f in FORMATS)
        assert first["score"]["accuracy"] > 0.8
        for other in others:
            assert (other["predictions"], other["score"]) == (first["predictions"], first["score"])
        scores.append([list(row.values())[-1] for row in first["predictions"]])
    np.testing.assert_allclose(scores[1:], [scores[0]] * 2, atol=1e-6)


@pytest.mark.parametrize("label", ["NA", "null"])
def test_a_class_that_looks_missing_is_kept_if_declared_or_asked_for(run, label):
    labels = ["EU", label, "AS"] * 6
    save(pd.DataFrame({"size": np.arange(18) % 3 + 0.5, "the region": labels}), "data")
    dropped = run("fit data.csv --target last --json")
    assert dropped.json["classes"] == ["AS", "EU"]
    advice = shlex.split(re.search(r"--verbatim '.*'", dropped.err)[0])
    for name, flags in (("data.arff", []), ("data.csv", advice)):
        run(f"fit {name} --target last -o model", *flags)
        result = run("predict model data.xlsx --json").json
        assert (result["predictions"], result["score"]["accuracy"]) == (labels, 1)


def test_kept_cells_are_copied_as_written(run, fruit, table):
    run("fit fruit.csv --target kind --columns width -o model")
    ids = ["AB12  ", "  AB12", "Ann\xa0Lee", "Jose\u0301", " a,\nb "]
    table("new.csv", {"width": [10.0] * 5, "id": ids})
    pd.DataFrame({"width": [10.0] * 5, "id": ids}).to_excel("new.xlsx", index=False)
    for name in ("new.csv", "new.xlsx"):
        assert [row[0] for row in run(f"predict model {name} --keep id").rows[1:]] == ids


def test_libsvm_labels_can_be_kept_and_extra_features_are_noted(run):
    Path("train").write_text("+1 1:5\n-1 1:-5\n")
    Path("new").write_text("007 1:4 2:1\n1:-4\n")
    run("fit train -o model")
    result = run("predict model new --keep label")
    assert result.rows == [["label", "prediction"], ["007", "+1"], ["", "-1"]]
    assert "Ignored 1 value of features beyond the 1 " in result.err


def test_a_row_without_inputs_gets_no_prediction(run, fruit):
    run("fit fruit.csv --target kind --columns width,farm --probabilities -o model")
    Path("new.csv").write_text("id,width,farm\na,,\nb,#DIV/0!,#N/A\nc,10,\nd,,east\n")
    result = run("predict model new.csv --keep id")
    assert result.rows[1:3] == [["a", "", "", "", ""], ["b", "", "", "", ""]]
    assert result.rows[3][:2] == ["c", "apple"]
    for note in (
        "for 2 rows with no value",
        "2 rows, such as 'east' on line 5",
        "1 missing number",
    ):
        assert note in result.err
    Path("new.csv").write_text("width,farm\n?,?\n")
    assert run("predict model new.csv").rows[1:] == [[""] * 4]
    assert run("predict model new.csv --json").json["predictions"][0]["prediction"] is None


@pytest.mark.parametrize("flags", ["", "--no-scale"])
@pytest.mark.parametrize("factor", [100, 0.01, 1.01])
def test_a_column_in_another_unit_is_named(run, fruit, table, flags, factor):
    run(f"fit fruit.csv --target kind {flags} -o model")
    table("new.csv", fruit | {"price": factor * np.array(fruit["price"])})
    named = re.findall(r"column '(\w+)' lies outside", run("predict model new.csv").err)
    assert named == ([] if factor == 1.01 else ["price"])


def test_unscaled_libsvm_rows_for_a_model_of_scaled_ones_are_noted(run):
    Path("train").write_text("+1 1:0.5 2:1\n-1 1:-0.5 2:-1\n")
    Path("new").write_text("+1 1:0.1 2:180\n")
    run("fit train -o model")
    assert "feature 2 lies outside its range in training, -1 to 1" in run("predict model new").err


@pytest.mark.parametrize("kernel", ["rbf", "laplacian"])
def test_an_unseen_category_is_more_unusual_than_any_known_one(run, table, kernel):
    rng, states = np.random.default_rng(0), ["idle", "run", "load", "stop"]
    table("old.csv", {"x": rng.normal(size=80), "state": rng.choice(states, 80)})
    table("new.csv", {"x": np.repeat(rng.normal(size=10), 5), "state": [*states, "FAULT"] * 10})
    run(f"fit old.csv --task outliers --nu 0.1 --kernel {kernel} -o model")
    rows = run("predict model new.csv --scores").rows[1:]
    scores = np.array([float(score) for _, score in rows]).reshape(10, 5)
    assert (scores[:, -1] < scores[:, :-1].min(axis=1)).all()


def test_a_column_on_another_sheet_leads_to_that_sheet(run, fruit):
    with pd.ExcelWriter("book.xlsx") as book:
        pd.DataFrame({"rain": [1, 2], "sun": [3, 4]}).to_excel(book, sheet_name="weather")
        pd.DataFrame(fruit).to_excel(book, sheet_name="plots")
    run("fit book.xlsx --target kind --sheet plots -o model")
    for line in ("fit book.xlsx --target kind", "predict model book.xlsx"):
        assert "'weather', 'plots'; --sheet" in run(line, code=2).err


def test_letters_that_the_terminal_lacks_are_spelt_out(fruit, monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), "ascii", write_through=True))
    assert main(["fit", "fruit.csv", "--target", "kind", "--cv", "2"]) == 0
    assert rb"m\xfbre" in sys.stdout.buffer.getvalue()

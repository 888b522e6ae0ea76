import re

import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline

import kernreg
from kernreg._tables import Selection, prepare, read_batches, read_data

ROWS = 120
rng = np.random.default_rng(0)
NOISE = rng.normal(size=(ROWS, 2)).round(3)
LABELS = np.repeat([0, 1], ROWS // 2)
COUNTERS = {
    "from 0": np.arange(ROWS),
    "from 1001": np.arange(ROWS) + 1001,
    "falling": np.arange(ROWS)[::-1],
    "one filtered": np.delete(np.arange(ROWS + 1), 7),
    "half filtered": np.sort(rng.choice(2 * ROWS, ROWS, replace=False)),
    "shuffled": rng.permutation(ROWS),
    "as floats": np.arange(ROWS, dtype=float),
}
DOUBTFUL = {
    "a thin sample": np.sort(rng.choice(100 * ROWS, ROWS, replace=False)),
    "restarting": np.tile(np.arange(ROWS // 4), 4),
    "scaled": np.linspace(-1, 1, ROWS).round(4),
}


def frame(numbers):
    return pd.DataFrame({"a": NOISE[:, 0], "k": numbers, "b": NOISE[:, 1], "y": LABELS})


def as_arff(table):
    names = "".join(f"@attribute {name} numeric\n" for name in table)
    return f"@relation r\n{names}@data\n{table.to_csv(index=False, header=False)}"


def as_libsvm(table):
    return "".join(f"{y} 1:{a} 2:{k} 3:{b}\n" for a, k, b, y in table.itertuples(index=False))


FORMS = {
    "named": lambda t: t.to_csv(index=False),
    "no header": lambda t: t.to_csv(index=False, header=False),
    "pandas index": lambda t: t.set_index("k").rename_axis(None).to_csv(),
    "R write.table": lambda t: t.set_index("k").to_csv(sep=" ", index_label=False, quoting=2),
    "arff": as_arff,
    "libsvm": as_libsvm,
}


def prepared(path, **selection):
    training = prepare(read_data(path), Selection("last", scale=False, **selection))
    return training.step.fit_transform(training.X), " ".join(training.notes)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("counter", COUNTERS)
def test_a_row_number_is_left_out_with_a_note(write, form, counter):
    X, notes = prepared(write(FORMS[form](frame(COUNTERS[counter]))))
    np.testing.assert_array_equal(X, NOISE)
    assert "Left out" in notes


@pytest.mark.parametrize("form", sorted(FORMS.keys() - {"R write.table"}))  # R has no such names.
@pytest.mark.parametrize("counter", DOUBTFUL)
def test_what_could_be_a_row_number_is_never_used_in_silence(write, form, counter):
    X, notes = prepared(write(FORMS[form](frame(DOUBTFUL[counter]))))
    assert ("Left out" if X.shape[1] == 2 else "Could be a row number") in notes


def test_row_numbers_in_a_workbook_or_declared_nominal(write, workbook):
    table = frame(COUNTERS["one filtered"])
    book = workbook(Data=[list(table), *table.to_numpy().tolist()])
    nominal = as_arff(table).replace("k numeric", f"k {{{','.join(map(str, table['k']))}}}")
    for content in (book, nominal):
        X, notes = prepared(write(content))
        np.testing.assert_array_equal(X, NOISE)
        assert "Left out the column 'k'" in notes


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("spread", [3, 15, 100, 1e4])
def test_whole_measurements_stay_even_in_a_file_sorted_by_them(write, seed, spread):
    values = np.sort(np.random.default_rng(seed).normal(5 * spread, spread, ROWS).astype(int))
    X, _ = prepared(write(frame(values).to_csv(index=False)))
    np.testing.assert_array_equal(X[:, 1], values)


@pytest.mark.parametrize("form", FORMS)
def test_the_flag_that_the_note_names_keeps_it_beside_the_others(write, form):
    path = write(FORMS[form](frame(COUNTERS["from 0"])))
    (column,) = re.findall(r"--include '?(\w+)", prepared(path)[1])
    X, _ = prepared(path, include=[column])
    assert sorted(X.T.tolist()) == sorted([COUNTERS["from 0"].tolist(), *NOISE.T.tolist()])


@pytest.mark.parametrize("name", ["Air quality index", "Reynolds number", "Mach No.", "Pipe ID"])
@pytest.mark.parametrize("spread", [20, 900])
def test_a_name_alone_drops_no_measurement(write, name, spread):
    values = np.random.default_rng(0).normal(5 * spread, spread, ROWS).astype(int)
    X, _ = prepared(write(frame(values).rename(columns={"k": name}).to_csv(index=False)))
    np.testing.assert_array_equal(X[:, 1], values)


@pytest.mark.parametrize("name", ["Sample Number", "patient_id", "invoice no"])
def test_a_name_and_its_values_together_do(write, name):
    for values in (np.tile(np.arange(ROWS // 2), 2), DOUBTFUL["a thin sample"]):
        X, _ = prepared(write(frame(values).rename(columns={"k": name}).to_csv(index=False)))
        np.testing.assert_array_equal(X, NOISE)


@pytest.mark.parametrize("form", FORMS)
def test_a_saved_model_leaves_it_out_too(write, form, tmp_path):
    path = write(FORMS[form](frame(COUNTERS["from 1001"])))
    training = prepare(read_data(path), Selection("last", scale=False))
    model = make_pipeline(training.step, kernreg.SVC()).fit(training.X, training.y)
    kernreg.save(model, tmp_path / "model.krm")
    step = kernreg.load(tmp_path / "model.krm")[0]
    (batch,) = read_batches(path, step, notes=[])
    np.testing.assert_array_equal(step.transform(batch.X), NOISE)

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from kernreg._base.errors import InputError
from kernreg._cli.preparation import describe_preparation
from kernreg._tables import ReadOptions, Selection, prepare, read_data


@pytest.fixture
def with_column(write):
    """Return a function that prepares a table with the given cells as its first column."""

    def build(cells, name="v", options=None, **selection):
        rows = "".join(f"{cell};{i * 7 % 5};{i % 2}\n" for i, cell in enumerate(cells))
        table = read_data(write(f"{name};other;y\n{rows}"), options)
        return prepare(table, Selection("y", **selection))

    return build


def test_imputes_scales_and_encodes(write):
    data = read_data(write("x,c,y\n1,a,p\n?,NA,q\n3,b,p\n"))
    plain = prepare(data, Selection("y", scale=False))
    expected = [[1, 0, 1, 0], [2, 1, 0, 0], [3, 0, 0, 1]]
    assert_array_equal(plain.step.fit_transform(plain.X), expected)
    assert "not scaled" in describe_preparation(plain.step)[0]
    assert "2 missing values" in plain.notes[0]
    scaled = prepare(data, Selection("y"))
    assert scaled.step.fit_transform(scaled.X)[:, 0] == pytest.approx([-(1.5**0.5), 0, 1.5**0.5])


def test_works_inside_cross_validation(write, shop):
    training = prepare(read_data(write(shop)), Selection("city"))
    training.X["kind"] = training.y.astype(object)
    assert (
        cross_val_score(make_pipeline(training.step, SVC(C=100)), training.X, training.y).min() == 1
    )
    assert not hasattr(training.step, "scaler_")


def test_labels_keep_their_spelling_and_rows_without_one_are_noted(write):
    data = read_data(write("x,y\n1,01\n2,+1\n3,\n4,1.0\n"))
    training = prepare(data, Selection("y"))
    assert training.y.tolist() == ["01", "+1", "1.0"]
    assert training.notes[1] == "Left out 1 row with no target: line 4."
    assert "differ only in spelling" in training.notes[0]
    assert prepare(data, Selection("y"), "regression").y.tolist() == [1, 1, 1]
    outliers = prepare(data, Selection("y"), "outliers")
    assert (outliers.y, outliers.X.shape) == (None, (4, 1))


def test_columns_by_loose_name_and_number(write, shop):
    data = read_data(write(shop))
    selection = Selection(" KIND", columns=["unit_price,2", "City"], drop=["3"], categorical=["2"])
    schema = prepare(data, selection).step.schema
    assert (schema.numeric, schema.categorical) == (("Unit Price",), ("weight",))


@pytest.mark.parametrize(
    ("selection", "task", "message"),
    [
        (Selection(), "classification", "--target.*Available: 'Unit Price'"),
        (Selection("knid"), "classification", "Did you mean 'kind'"),
        (Selection("kind"), "regression", "line 2, column 'kind'.*not a number"),
        (Selection("kind", drop=["1,2,3"]), "classification", "no column left"),
        (Selection("kind", text="kind"), "classification", "only input"),
    ],
)
def test_a_bad_selection_names_the_cause(write, shop, selection, task, message):
    with pytest.raises(InputError, match=message):
        prepare(read_data(write(shop)), selection, task)


@pytest.mark.parametrize(
    ("name", "cells", "reason"),
    [
        ("Sample ID", [100 + 3 * i for i in range(20)], "identifier"),
        ("row", range(20), "identifier"),
        ("code", [f"N{i}A" for i in range(20)], "identifier"),
        ("remark", [f"seen on the rock number {i}" for i in range(20)], "free text"),
        ("balance", [f"({i}.5)" for i in range(20)], "units or signs"),
        ("change", [f"{i % 16}.5{'-' * (i % 16 > 7)}" for i in range(8, 32)], "units or signs"),
        ("day", [f"2024-01-{i % 3 + 1:02}" for i in range(20)], "dates"),
    ],
)
def test_unusable_columns_are_left_out_unless_chosen(with_column, name, cells, reason):
    training = with_column(cells, name)
    assert training.step.schema.inputs == ("other",)
    assert reason in training.notes[0]
    assert with_column(cells, name, columns=[name]).step.schema.inputs == (name,)


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1.234,5", "2,5", "-"], [1234.5, 2.5, np.nan]),
        (["1,234.5", "1 000", "#DIV/0!"], [1234.5, 1000, np.nan]),
        (["\uff11\uff0e\uff15", "2.5", "3"], [1.5, 2.5, 3]),
        (["1.234", "\u22122", "1e3"], [1.234, -2, 1000]),
    ],
)
def test_number_formats(with_column, cells, values):
    assert_array_equal(with_column(cells).X["v"], values)


@pytest.mark.parametrize(
    ("cell", "message"),
    [("about 3", "--categorical"), ("inf", "infinite"), ("3,5", "--decimal"), ("1_0", "not a")],
)
def test_a_bad_cell_among_numbers_is_an_error(with_column, cell, message):
    with pytest.raises(InputError, match=f"line 4, column 'v'.*{message}"):
        with_column(["1.5", "2.5", cell, "4.5"])


def test_an_ambiguous_comma_needs_the_option(with_column):
    with pytest.raises(InputError, match=r"line 2.*--decimal"):
        with_column(["1,234", "5"])
    assert with_column(["1,234", "5"], options=ReadOptions(decimal=",")).X["v"][0] == 1.234
    assert with_column(["1,234", "5"], options=ReadOptions(decimal=".")).X["v"][0] == 1234


@pytest.mark.parametrize("cells", [["2", "3", "4", "5more"] * 3, ["5g", "7kg"] * 3])
def test_numbers_become_categories_only_with_a_note(with_column, cells):
    training = with_column(cells)
    assert training.step.schema.categorical == ("v",)
    assert repr(cells[-1] if "5more" in cells else cells[0]) in training.notes[0]


def test_serial_dates_are_pointed_out(with_column):
    assert "If they are dates" in with_column([45000, 45007, 45003], "Date sold").notes[0]


def test_a_text_column_comes_out_as_strings(with_column):
    training = with_column(["ACGT", "NA", "007"], text="V")
    assert training.step.fit_transform(training.X) == ["ACGT", "NA", "007"]

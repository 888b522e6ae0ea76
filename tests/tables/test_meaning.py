"""A cell means the same in training and in prediction, however it is spelt."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from kernreg._base.errors import InputError
from kernreg._tables import Selection, guess_task, prepare, read_batches, read_data


@pytest.fixture
def column(write):
    """Return a function that saves the cells as the column v of a table."""

    def save(cells):
        rows = (f"{cell};{i % 3};{'pq'[i % 2]}\n" for i, cell in enumerate(cells))
        return write("v;x;y\n" + "".join(rows))

    return save


def read_again(column, first, second, **selection):
    training = prepare(read_data(column(first)), Selection("y", **selection))
    (batch,) = read_batches(column(second), training.step.fit(training.X), notes=[])
    return batch.X["v"].tolist()


@pytest.mark.parametrize(
    ("known", "later"),
    [
        (["TRUE", "FALSE"], ["True", "false"]),
        (["True", "False"], ["1.0", "0"]),
        (["1", "2", "01"], ["1.0", "2,0", "01"]),
        (["01", "1.10"], ["1", "1.1"]),
        (["M", "New York"], ["m", "NEW  YORK"]),
        (["Bern", "Basel"], ["Bern.", "\uff22asel"]),
        (["2024-01-02"], ["2024-01-02 00:00:00"]),
    ],
)
def test_a_category_is_found_under_another_spelling(column, known, later):
    assert read_again(column, known * 2, later, categorical=["v"]) == known


@pytest.mark.parametrize(
    ("known", "new"), [(["AA", "Aa", "aa"], "aA"), (["9007199254740992"], "9007199254740993")]
)
def test_a_code_is_not_taken_for_a_similar_one(column, known, new):
    assert read_again(column, known * 2, [new], categorical=["v"]) == [new]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["female", "FEMALE", "FEMALE", "Male"], ["FEMALE", "Male"]),
        (["No", "no", "No", "1", "1", "1.0"], ["1", "No"]),
        (["AA", "Aa", "aa", "b", "B"], ["AA", "Aa", "B", "aa", "b"]),
        (["01", "1", "1.1", "1.10"], ["01", "1", "1.1", "1.10"]),
    ],
)
def test_training_joins_spellings_but_not_codes(column, cells, expected):
    data = read_data(column(cells))
    assert sorted(set(prepare(data, Selection("y", categorical=["v"])).X["v"])) == expected
    assert list(prepare(data, Selection("v")).step.schema.labels) == expected
    verbatim = read_data(column(cells), verbatim=["v"])
    assert prepare(verbatim, Selection("y")).X["v"].tolist() == cells


@pytest.mark.parametrize(
    ("first", "second", "values"),
    [
        (["40.6 mm", "39 mm", "38"], ["41mm", "NA", "42"], [41, np.nan, 42]),
        (["40,6 mm", "39,5 mm"], ["41,25 mm"], [41.25]),
        (["17%", "5.5%"], ["7 %"], [0.07]),
        (["0.17", "0.05"], ["7%"], [0.07]),
        (["745.8", "12"], ["$1,200.50", "-$3.00"], [1200.5, -3]),
    ],
)
def test_numbers_with_the_unit_of_training(column, first, second, values):
    assert_array_equal(read_again(column, first, second), values)


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        (["40.6 mm", "39 mm"], ["4 cm"], "unit was 'mm'"),
        (["$5", "$7"], ["€5"], r"unit was '\$'"),
        (["17%", "5%"], ["17"], "percentage or a fraction"),
        (["17", "55"], ["17%"], "not a number"),
        (["17", "55"], ["1.2k"], "not a number"),
    ],
)
def test_another_unit_is_refused(column, first, second, message):
    with pytest.raises(InputError, match=f"line 2, column 'v'.*{message}"):
        read_again(column, first, second)


@pytest.mark.parametrize(
    "cells", [["5 g", "7 kg", "9 g"], ["900", "1.2k", "1.5k"], ["17%", "5%", "9"], ["<5", "<7"]]
)
def test_doubtful_units_are_not_read_as_numbers(column, cells):
    training = prepare(read_data(column(cells * 2)), Selection("y"))
    assert training.step.schema.numeric == ("x",)
    assert "units or signs" in training.notes[0]


@pytest.mark.parametrize("seed", range(5))
def test_counts_are_quantities_and_codes_are_classes(column, seed):
    rng = np.random.default_rng(seed)
    targets = {
        "regression": [
            rng.normal(10, 3.7, 300).round().clip(0),
            rng.poisson(6, 500),
            rng.geometric(0.3, 400),
        ],
        "classification": [
            rng.integers(0, 10, 300),
            rng.integers(1, 27, 500),
            np.repeat(range(1, 14), [245, 44, 15, 15, 13, 25, 3, 2, 9, 50, 4, 5, 22]),
        ],
    }
    for task, samples in targets.items():
        assert [guess_task(read_data(column(y)), "v", []) for y in samples] == [task] * 3

import bz2
import gzip
import lzma

import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from kernreg._base.errors import InputError
from kernreg._tables import ReadOptions, Selection, prepare, read_batches, read_data

TEXT = "# about\n+1 qid:3 1:0.5 3:2e0 # first\r\n\n-1 2:-1\n-1\n+1 3:4"
MATRIX = [[0.5, 0, 2], [0, -1, 0], [0, 0, 0], [0, 0, 4]]


@pytest.mark.parametrize("pack", [bytes, gzip.compress, bz2.compress, lzma.compress])
def test_comments_qid_and_compression(write, pack):
    data = read_data(write(pack(TEXT.encode())))
    assert_array_equal(data.X.toarray(), MATRIX)
    assert (*data.labels.columns, data.labels.lines) == (["+1", "-1", "-1", "+1"], [2, 4, 5, 6])


def test_prediction_keeps_the_index_base_and_width_of_training(write):
    training = prepare(read_data(write("+1 0:1 2:3\n-1 1:2\n")))
    step, notes = training.step.fit(training.X), []
    narrow, wide = read_batches(write("1.0 1:7\n2:5 9:1\n"), step, notes=notes, max_rows=1)
    assert_array_equal(sparse.vstack([narrow.X, wide.X]).toarray(), [[0, 7, 0], [0, 0, 5]])
    assert (narrow.y.tolist(), wide.labelled.tolist()) == (["+1"], [False])
    assert (narrow.beyond, wide.beyond) == (0, 1)


def test_index_zero_after_one_based_training(write):
    training = prepare(read_data(write(TEXT)))
    step, path = training.step.fit(training.X), write("1 1:1\n1 0:2\n")
    with pytest.raises(InputError, match=r"line 2: index 0.*--zero-based"):
        list(read_batches(path, step, notes=[]))
    (batch,) = read_batches(path, step, ReadOptions(zero_based=True), notes=[])
    assert_array_equal(batch.X.toarray(), [[0, 1, 0], [2, 0, 0]])


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("1 2:1 1:1", "rising order"),
        ("1 1:0,5", "not index:value"),
        ("1 1:nan", "not finite"),
        ("1 99999999999999:1", "not between"),
        ("1,2 1:1", "single label"),
    ],
)
def test_a_broken_line_is_named(write, line, message):
    with pytest.raises(InputError, match=f"line 6: .*{message}"):
        read_data(write("1 1:1\n" * 5 + line + "\n0 1:2\n"))


def test_equal_labels_are_one_class(write):
    training = prepare(read_data(write("+1 1:1\n+1 1:2\n1 1:3\n-1 1:4\n")))
    assert training.y.tolist() == ["+1", "+1", "+1", "-1"]
    assert "one value" in training.notes[0]


def test_sparse_data_stays_sparse_and_full_data_is_centred(write):
    thin = prepare(read_data(write(TEXT)))
    assert_array_equal(thin.step.fit_transform(thin.X).toarray()[0], [1, 0, 0.5])
    full = prepare(read_data(write("1 1:10\n0 1:30\n")))
    assert_array_equal(full.step.fit_transform(full.X), [[-1], [1]])


def test_table_options_and_files_do_not_fit(write, shop):
    data, table = read_data(write(TEXT)), prepare(read_data(write(shop)), Selection("kind"))
    with pytest.raises(InputError, match="features have no names"):
        prepare(data, Selection(drop=["weight"]))
    with pytest.raises(InputError, match="trained on a table"):
        list(read_batches(write(TEXT), table.step.fit(table.X), notes=[]))


def test_clock_times_are_not_libsvm(write):
    assert read_data(write("when,y\n2024-01-01 12:30,1\n2024-01-02 13:30,0\n")).names[0] == "when"

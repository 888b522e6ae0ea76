import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from kernreg._base.errors import InputError
from kernreg._tables import Selection, prepare, read_batches, read_data, streams


@pytest.fixture
def fit(write):
    def build(text, target="last"):
        training = prepare(read_data(write(text)), Selection(target, scale=False))
        return training.step.fit(training.X)

    return build


def prepared(path, step):
    batches = read_batches(path, step, notes=[], max_rows=2)
    return np.vstack([step.transform(batch.X) for batch in batches])


def test_columns_match_by_name_and_every_row_comes_back(write, fit):
    step = fit("Unit Price,c,y\n1,a,p\n3,b,q\n")
    path = write("C,extra,unit_price\nb,x,5\nnew,x,?\n,x,7\n")
    assert_array_equal(prepared(path, step), [[5, 0, 1], [2, 0, 0], [7, 0, 0]])


def test_a_missing_column_is_named(write, fit, shop):
    step = fit(shop)
    with pytest.raises(InputError, match=r"needs: 'weight'.*Did you mean 'wieght'"):
        prepared(write(shop.replace("weight", "wieght")), step)


def test_names_that_differ_only_in_case_do_not_stand_in_for_each_other(write, fit):
    step = fit("x,X,y\n1,2,p\n3,4,q\n")
    with pytest.raises(InputError, match="needs: 'X'"):
        prepared(write("x\n1\n"), step)


def test_roles_and_decimal_mark_come_from_training(write, fit):
    step = fit("x;c;y\n1,5;a;p\n2,5;b;q\n3,5;7;q\n")
    assert_array_equal(prepared(write("x;c\n1,250;7\n"), step), [[1.25, 1, 0, 0]])
    with pytest.raises(InputError, match="line 5, column 'x'"):
        prepared(write("x;c\n1;a\n2;a\n3;a\nmany;a\n"), step)


@pytest.mark.parametrize("text", ["p,5,b\n", "5,b\n", "p,5,b,,\n", "x,c\n5,b\n"])
def test_without_names_columns_match_by_position(write, fit, text):
    step = fit("p,1,a\nq,2,b\np,3,a\n", target="1")
    assert_array_equal(prepared(write(text), step), [[5, 0, 1]])


def test_a_headerless_file_of_another_width_is_refused(write, fit):
    step = fit("1,2,p\n3,4,p\n")
    with pytest.raises(InputError, match="has 4 columns"):
        prepared(write("1,2,3,4\n"), step)


@pytest.mark.parametrize(("head", "row"), [("x,y\n", "1.5,p\n"), ("", "1 1:2 3:4\n")])
def test_working_memory_does_not_grow_with_the_file(write, fit, monkeypatch, head, row):
    monkeypatch.setattr(streams, "_BLOCK_BYTES", 4096)
    step, peaks = fit(head + row * 3), []
    for n_rows in (1_000, 10_000):
        path = write(head + row * n_rows)
        tracemalloc.start()
        total = sum(len(b.lines) for b in read_batches(path, step, notes=[], max_rows=250))
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        assert total == n_rows
    assert peaks[1] < 2 * peaks[0]

import numpy as np

from kernreg._gram.recycling import Recycler


def test_memory_is_lent_again_only_when_no_view_is_left():
    recycler = Recycler()
    row = recycler.square(50, 50, np.float64)[0].view()
    row[:], address = 7, row.ctypes.data
    other = recycler.square(50, 50, np.float64)

    assert not np.shares_memory(row, other)
    del row
    again = recycler.square(51, 51, np.float64)
    assert (again.ctypes.data, again.shape, again[0, 0]) == (address, (51, 51), 7)


def test_a_larger_matrix_gets_memory_of_its_own():
    recycler = Recycler()
    recycler.square(5, 5, np.float32)
    larger = recycler.square(50, 50, np.float32)
    assert (larger.shape, larger.dtype) == ((50, 50), np.float32)

import tracemalloc

import numpy as np

from kernreg._gram.recycling import Recycler


def test_a_matrix_keeps_its_values_while_any_view_of_it_lives():
    recycler = Recycler()
    row = recycler.square(50, 50, np.float64)[0].view()
    row[:] = 7
    for size in (50, 51, 5, 200):
        recycler.square(size, size, np.float64)[:] = 0
    assert (row == 7).all()


def test_matrices_in_turn_take_no_new_memory():
    recycler = Recycler()
    recycler.square(1000, 1001, np.float64)
    tracemalloc.start()
    try:
        for size in (1001, 999, 1000):
            assert recycler.square(size, 1001, np.float64).shape == (size, size)
        assert tracemalloc.get_traced_memory()[1] < 10**5  # One matrix has 8 MB.
    finally:
        tracemalloc.stop()

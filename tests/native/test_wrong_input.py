"""The compiled core refuses wrong shapes, types and indices, and never reads past an array."""

import gc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from kernreg._gram.views import Gram
from kernreg._native import core

K, ROWS, ONES = np.eye(3), np.arange(3), np.ones(3)
TABLE = core.Table(np.ones((3, 2)))


def step(name, *operands, first=0, last=0, parameters=()):
    return name, operands, first, last, parameters, 0


def dot_program(width=2, is_sparse=False):
    return core.Program([step("dot", last=width)], width, is_sparse, 1)


def matrices():
    stored = core.stored_matrix(K)
    return [
        stored,
        core.stored_matrix(K.astype(np.float32)),
        core.split_matrix(K.astype(np.float32), np.zeros((3, 3), np.int32)),
        core.computed_matrix(dot_program(), TABLE, ROWS, core.Timer(), print),
        core.factored_matrix(TABLE, np.ones(2)),
        core.indexed_matrix(stored, ROWS, True),
        core.shifted_matrix(stored, ONES),
        core.cached_matrix(stored, 2, False),
    ]


@pytest.mark.parametrize("matrix", matrices())
def test_a_matrix_checks_what_it_is_asked(matrix):
    for outside in (np.array([3]), np.array([-1]), np.array([2**62])):
        for sides in [(ROWS, outside), (outside, ROWS)]:
            with pytest.raises(IndexError):
                matrix.block(*sides, 1)
            with pytest.raises(IndexError):
                matrix.product(*sides, np.ones(len(sides[1])), 1)
            left, right = ((side, np.array([0, len(side)])) for side in sides)
            with pytest.raises(IndexError):
                matrix.products_at(*left, *right, np.ones(len(sides[1])), 1)
    for edges in ([0, 1, 3], [0, 4]):
        with pytest.raises(ValueError, match=r"lengths|edges"):
            matrix.products_at(ROWS, np.array(edges), ROWS, np.array([0, 3]), ONES, 1)
    with pytest.raises(ValueError, match="one weight"):
        matrix.product(ROWS, ROWS, np.ones(2), 1)
    with pytest.raises(ValueError, match="size"):
        matrix.write_whole(np.empty((2, 2)), 1)
    with pytest.raises(TypeError):
        matrix.write_whole(np.empty((3, 3), np.float32), 1)
    with pytest.raises(TypeError):
        matrix.block(K, ROWS, 1)


@pytest.mark.parametrize("matrix", matrices())
@pytest.mark.parametrize("threads", [-1, 0, 10**6])
def test_no_rows_and_odd_numbers_of_threads(matrix, threads):
    assert matrix.block(ROWS[:0], ROWS, threads).shape == (0, 3)
    assert matrix.block(ROWS, ROWS[:0], threads).shape == (3, 0)
    assert matrix.product(ROWS[:0], ROWS, ONES, threads).shape == (0,)
    assert_array_equal(matrix.product(ROWS, ROWS[:0], ONES[:0], threads), 0)


def sparse_table(features=(0, 1), starts=(0, 1, 2), values=(1.0, 1.0)):
    return core.Table(np.array(values), np.array(features, np.int32), np.array(starts, int), 2)


@pytest.mark.parametrize(
    "make",
    [
        lambda: core.stored_matrix(np.ones((3, 2))),
        lambda: core.split_matrix(np.eye(3, dtype=np.float32), np.eye(2, dtype=np.int32)),
        lambda: core.factored_matrix(TABLE, ONES),
        lambda: core.factored_matrix(sparse_table(), np.ones(2)),
        lambda: core.indexed_matrix(core.stored_matrix(K), ROWS + 1, False),
        lambda: core.shifted_matrix(core.stored_matrix(K), ONES[:2]),
        lambda: core.cached_matrix(core.stored_matrix(K), -1, False),
        lambda: core.computed_matrix(dot_program(), TABLE, ROWS + 1, core.Timer(), print),
        lambda: core.computed_matrix(dot_program(3), TABLE, ROWS, core.Timer(), print),
        lambda: core.Table(K, np.ones((1, 2))),
        lambda: sparse_table(features=(0, 2)),
        lambda: sparse_table(features=(0, -1)),
        lambda: sparse_table(features=(0,)),
        lambda: sparse_table(starts=(0, 3)),
        lambda: sparse_table(starts=(2, 1, 2)),
        lambda: sparse_table(starts=()),
        lambda: core.Program([], 2, False, 1),
        lambda: core.Program([step("unheard of")], 2, False, 1),
        lambda: core.Program([step("dot", last=3)], 2, False, 1),
        lambda: core.Program([step("manhattan", last=2)], 2, True, 1),
        lambda: core.Program([step("gaussians", last=2)], 2, False, 1),
        lambda: core.Program([step("exp", (0, 1, 0))], 2, False, 1),
        lambda: core.Program([step("add", *[(-1, 0, 0)] * 4)], 2, False, 1),
        lambda: core.Program([step("callback")], 2, False, 1),
        lambda: dot_program().in_single_precision(ONES, 1),
        lambda: dot_program(is_sparse=True).block(TABLE, ROWS, TABLE, ROWS, 1),
        lambda: dot_program().product(TABLE, ROWS, TABLE, ROWS, np.ones((1, 2)), 1),
        lambda: core.Program([step("outer_sum")], 2, False, 1).block(TABLE, ROWS, TABLE, ROWS, 1),
    ],
)
def test_parts_that_do_not_fit_are_refused(make):
    with pytest.raises((ValueError, IndexError)):
        make()


def test_a_python_matrix_must_answer_in_the_right_shape():
    class Short(Gram):
        size = 3

        def block(self, rows, columns):
            return K[:2]

        def product(self, rows, columns, weights):
            return ONES[:2]

    with pytest.raises(ValueError, match="wrong shape"):
        Short().native().block(ROWS, ROWS, 1)
    with pytest.raises(ValueError, match="wrong length"):
        Short().native().product(ROWS, ROWS, ONES, 1)


def test_a_matrix_keeps_its_arrays_alive():
    n = 600  # So large that freeing gives the memory back to the system.
    base = core.stored_matrix(np.ones((n, n)))
    matrix = core.shifted_matrix(core.indexed_matrix(base, np.arange(n)[::-1], False), np.ones(n))
    del base
    gc.collect()
    assert_allclose(matrix.product(ROWS, np.arange(n), np.ones(n), 1), n + 1)


def one_problem(n=2):
    """`edges`, `signs`, `p`, `upper` and `b`."""
    return np.array([0, n]), np.resize([1.0, -1], n), -np.ones(n), np.ones(n), np.zeros((1, 1))


def decisions():
    return core.Decisions(*one_problem(), np.ones(2), np.ones(2), np.ones(1), np.ones(1), 1)


def smo(tol):
    matrix, start = core.stored_matrix(K), np.zeros(2)
    how = {"magnitude": 1, "single": False, "block_size": 0, "newton_size": 0, "shrinking": True}
    given = *one_problem(), ROWS[:2], start, np.array([tol]), np.array([9])
    return core.smo(*given, matrix=matrix, exact=matrix, threads=1, **how)


@pytest.mark.parametrize(
    "call",
    [
        lambda: smo(-1.0),
        lambda: smo(np.nan),
        lambda: core.padded_matrix(core.stored_matrix(np.empty((0, 0)))),
        lambda: core.choose_violators(ONES, ONES > 0, ONES[:2] > 0, ONES > 0, 2, 0.1, 0),
        lambda: core.newton_steps(np.eye(2), ONES, ONES, ONES, ONES, 0, 9),
        lambda: core.newton_steps(np.eye(3), ONES, ONES, ONES, ONES, 4, 9),
        lambda: core.measure(*one_problem(), ONES, ONES, False, 1),
        lambda: core.restore(np.array([0, 3]), *one_problem()[1:], np.ones(2), 1),
        lambda: core.list_pairs(ROWS, np.array([1, 1])),
        lambda: core.list_pairs(ROWS, np.array([4, -1])),
        lambda: core.arrange_pairs(np.array([0, 3]), ROWS + 1, ONES, ONES, ROWS % 2, 2),
        lambda: core.arrange_pairs(np.array([0, 3]), ROWS, ONES, ONES, ROWS, 2),
        lambda: core.sum_by_pair(np.ones((1, 3)), np.array([1, 1], np.int32), K),
        lambda: core.sum_by_pair(np.empty((8, 0)), np.zeros(9, np.int32), np.empty((0, 2**59))),
        lambda: core.count_votes(K, 4, False),
        lambda: core.couple(K, ROWS + 1),
        lambda: core.Decisions(*one_problem(), ONES, ONES, np.ones(1), np.ones(1), 1),
        lambda: decisions().trial_rows(np.array([10**9, 0]), -1, np.zeros(2), np.zeros(1), 1),
        lambda: decisions().errors(ROWS[:2], 2, np.zeros(2), ROWS[:1].copy(), K),
        lambda: core.Program([step("outer_sum", first=2**63 - 1)], 2, False, 1),
    ],
)
def test_the_loops_around_a_fit_check_their_arguments(call):
    with pytest.raises((ValueError, IndexError, MemoryError)):
        call()


def test_a_cost_that_is_no_number_only_costs_time():
    program = core.Program([step("dot", last=2)], 2, False, np.nan)
    assert program.block(TABLE, ROWS, TABLE, ROWS[:2], 2).shape == (3, 2)

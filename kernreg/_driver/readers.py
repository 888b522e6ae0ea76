"""What the problems of one fit will read of their matrix, and so where it is placed."""

import math

import numpy as np

from kernreg._driver.settings import Settings
from kernreg._gram.placement import SMALL_ROWS, Layout
from kernreg._matrices.computed import Matrix
from kernreg._mercer.examiner import EXACT_ROWS
from kernreg._plugins.cluster import active_client
from kernreg._qp.batch import Batch

SMALL_PROBLEM = 1024  # Rows. A solver reads most of the matrix of a problem no larger.
# Rows. So small a matrix is stored even if it has a factor, so that SMO can work on it in float64.
ALWAYS_STORED = 256
READS_TO_STORE = 3  # Storing pays once this many problems use each entry, on average.
FILLS_TILES = 32  # Rows. A smaller problem's tiles would be mostly empty.
# An entry is cheap if it takes at most so many nanoseconds, or a linear kernel has so few columns.
CHEAP_COST, CHEAP_COLUMNS = 3.0, 64
READS_IF_CHEAP = 12  # Small problems compute cheap entries again, up to this many times.


def placed_for(matrix: Matrix, batch: Batch, settings: Settings, refits: int = 0) -> Matrix:
    """`refits` is the number of times that the problems are solved again, on most of their rows."""
    if settings.rank is not None:
        return matrix
    features = matrix.features
    if features is not None and settings.backend.reads_features(features, batch.largest):
        return matrix.factored(batch.balanced)
    rows, n, client = batch.row_counts, matrix.size, active_client()
    several = len(batch) > 1 or refits > 0
    if not matrix.is_proven:
        worth_storing = several  # One evaluation then serves every problem's check.
    elif n <= ALWAYS_STORED:
        worth_storing = True
    else:
        reads, usual = (rows @ rows) * (1 + refits) / n**2, rows.sum() / len(batch)
        is_cheap = reads <= READS_IF_CHEAP and _is_cheap(matrix, usual)
        often = several and reads > READS_TO_STORE
        worth_storing = not is_cheap if usual <= SMALL_PROBLEM else often
    room = settings.room if worth_storing and not client else 0.0
    if settings.checks_matrix and not matrix.is_proven and rows.max() == n <= EXACT_ROWS:
        room = math.inf  # The check needs all values at once anyway.
    layout = None
    if room and len(batch) > 1 and n > SMALL_ROWS:
        layout = Layout.of(None, np.arange(n), batch.neighbourhoods(n))
    # A cluster's workers solve whole problems. If there is only one, they compute its products.
    return matrix.placed(room, batch.balanced, layout, client if len(batch) == 1 else None)


def _is_cheap(matrix: Matrix, rows: float) -> bool:
    """For problems of about so many rows."""
    if isinstance(features := matrix.features, np.ndarray):
        return bool(features.shape[1] <= CHEAP_COLUMNS)
    return rows >= FILLS_TILES and matrix.gram.cost <= CHEAP_COST

"""Data files in, model inputs out.

Training: `read_data`, then `prepare`, whose `step` starts a pipeline. Prediction: `read_batches`.
Nothing here prints: what the user should know comes back in lists called `notes`.
"""

from kernreg._tables.containers import SparseSet, Table
from kernreg._tables.prediction_set import Batch, read_batches
from kernreg._tables.read_options import ReadOptions, Selection
from kernreg._tables.reading import read_data
from kernreg._tables.schema import Schema, Task
from kernreg._tables.step import Preparation
from kernreg._tables.targets import guess_task, target_cells
from kernreg._tables.training_set import TrainingSet, prepare

__all__ = [
    "Batch",
    "Preparation",
    "ReadOptions",
    "Schema",
    "Selection",
    "SparseSet",
    "Table",
    "Task",
    "TrainingSet",
    "guess_task",
    "prepare",
    "read_batches",
    "read_data",
    "target_cells",
]

"""Data files in, model inputs out.

Training: `read_data`, then `prepare`, whose `step` starts a pipeline. Saving: `to_state` and
`from_state`. Prediction: `read_batches`. Nothing here prints: what the user should know comes
back in lists called `notes`.
"""

from kernreg._front.data.batches import Batch, read_batches
from kernreg._front.data.bundled import BUNDLED
from kernreg._front.data.datasets import SparseSet, Table
from kernreg._front.data.options import ReadOptions, Selection
from kernreg._front.data.reading import read_data
from kernreg._front.data.schema import Schema, Task
from kernreg._front.data.state import from_state, to_state
from kernreg._front.data.step import Preparation
from kernreg._front.data.task import guess_task, target_cells
from kernreg._front.data.training import TrainingSet, prepare

__all__ = [
    "BUNDLED",
    "Batch",
    "Preparation",
    "ReadOptions",
    "Schema",
    "Selection",
    "SparseSet",
    "Table",
    "Task",
    "TrainingSet",
    "from_state",
    "guess_task",
    "prepare",
    "read_batches",
    "read_data",
    "target_cells",
    "to_state",
]

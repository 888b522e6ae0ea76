"""What training settles about the data, and prediction needs again."""

from dataclasses import dataclass
from typing import Literal

Task = Literal["classification", "regression", "outliers"]
Kind = Literal["table", "text", "libsvm", "precomputed"]


@dataclass(frozen=True)
class Schema:
    """Column roles and number format of the training file."""

    kind: Kind
    task: Task
    labels: tuple[str, ...] = ()
    # Tables. A "text" schema has one input, the column of sequences.
    names: tuple[str, ...] = ()  # every column of the file, in order
    inputs: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    target: str | None = None
    has_header: bool = True
    decimal: str = "."
    # LIBSVM text. Of a "precomputed" kernel matrix, feature 0 holds the rows' serial numbers.
    n_features: int = 0
    zero_based: bool = False
    dense: bool = False
    unused: tuple[int, ...] = ()  # features that are left out, as columns from 0
    # Tables again. Models of the first release have neither.
    units: tuple[tuple[str, str], ...] = ()  # a column's name, and the unit on its numbers
    marks_unseen: bool = False  # whether a last feature is set for a category not seen in training

    @property
    def is_libsvm(self) -> bool:
        return self.kind in ("libsvm", "precomputed")

    @property
    def numeric(self) -> tuple[str, ...]:
        """The input columns that hold numbers."""
        categorical = set(self.categorical)
        names = self.inputs if self.kind == "table" else ()
        return tuple(name for name in names if name not in categorical)

"""From a table's text to typed columns, the same way in training and in prediction."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from kernreg._tables.cells import category_column, number_column
from kernreg._tables.containers import Table
from kernreg._tables.schema import Schema


def input_frame(table: Table, schema: Schema, positions: Mapping[str, int], decimal: str) -> Any:
    """Return a data frame of the schema's inputs, which lie at `positions` in the table."""
    numeric = set(schema.numeric)
    columns = {}
    for name in schema.inputs:
        cells = table.columns[positions[name]]
        if name in numeric:
            columns[name] = number_column(table, positions[name], decimal)
        else:
            # "NA" is a fine sequence.
            text = list(cells) if schema.kind == "text" else category_column(cells)
            columns[name] = pd.Series(text, dtype=object)
    return pd.DataFrame(columns)

"""Which columns matter: how much worse held-out rows score once a column is shuffled among them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from kernreg._base.samples import Array
from kernreg._cli.answers import Answers
from kernreg._tables import Schema

_MOST_PARTS = 60  # With more columns, neighbours are shuffled together.
_ROWS = 1000  # Predicted for each column and fold: a sample, or up to five shuffles of fewer.
_MOST_SHUFFLES = 5


@dataclass(frozen=True)
class Importance:
    name: str
    losses: Array  # Of score, on each fold.


def column_parts(schema: Schema) -> dict[str, Array]:
    """Return the places in X of each column or run of columns, by name."""
    if schema.kind == "table":
        places, names = np.arange(len(schema.inputs)), list(schema.inputs)
    elif schema.kind == "libsvm":
        places = np.delete(np.arange(schema.n_features), schema.unused)
        names = [str(place + (not schema.zero_based)) for place in places.tolist()]
    else:
        return {}
    runs = np.array_split(np.arange(len(places)), min(len(places), _MOST_PARTS))
    ends = [dict.fromkeys(names[at] for at in (run[0], run[-1])) for run in runs]
    return {" to ".join(end): places[run] for end, run in zip(ends, runs, strict=True)}


def losses(model: Any, X: Any, y: Array, schema: Schema, metric: str, seed: int) -> Array:
    """Return what the score loses for each of `column_parts`."""
    rng = np.random.default_rng(seed)
    sample = rng.permutation(len(y))[:_ROWS]
    shuffles = min(_ROWS // len(sample), _MOST_SHUFFLES)
    rows = np.tile(sample, shuffles)
    donors = np.concatenate([rng.permutation(sample) for _ in range(shuffles)])
    own, others = (getattr(X, "iloc", X)[each] for each in (rows, donors))

    def score(X: Any) -> float:
        return Answers.of(model, X, metric, schema.task).score_or_nan(metric, y[rows])

    shuffled = [score(_mixed(own, others, places)) for places in column_parts(schema).values()]
    return np.asarray(score(own) - np.array(shuffled))


def _mixed(own: Any, others: Any, places: Array) -> Any:
    """The rows of `own`, with the columns at `places` taken from `others`."""
    if isinstance(own, pd.DataFrame):
        mixed = own.copy()
        for name in own.columns[places]:
            mixed[name] = others[name].array
        return mixed
    taken = np.isin(np.arange(own.shape[1]), places).astype(float)
    return (own @ sparse.diags_array(1 - taken) + others @ sparse.diags_array(taken)).tocsr()

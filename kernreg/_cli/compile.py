"""`kernreg compile`: fill the cache of compiled code, by a short fit along each route."""

import math
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse

import kernreg
from kernreg._base import code_cache
from kernreg._base.errors import InputError
from kernreg._base.samples import Array
from kernreg._cli import terminal
from kernreg._plugins import registry
from kernreg._plugins.discovery import CORE

# Enough rows for the routes of large fits: rounds, single precision and stored matrices.
ROWS, COLUMNS = 3000, 64
# Parameters that choose another formula than the default's.
VARIANTS: dict[str, list[dict[str, float]]] = {
    "poly": [{"degree": 2.5}, {"degree": 2.3}],
    "matern": [{"nu": nu} for nu in (0.5, 2.5, math.inf, 1.0)],
}


def run(as_json: bool) -> None:
    folder = code_cache.writable_folder()
    if folder is None:
        raise InputError(
            f"Compiled code cannot be stored in {' or '.join(map(str, code_cache.folders()))}. "
            "Set NUMBA_CACHE_DIR to a folder that you may write to."
        )
    before = set(folder.glob("*.nbc"))
    with warnings.catch_warnings(action="ignore"):  # The models are of no interest.
        for model, X, y in _fits():
            model.set_params(n_jobs=2).fit(X, y).predict(X[:20])  # Even on a machine of one core.
            if getattr(model, "probability", False):
                model.predict_proba(X[:20])
    added = len(set(folder.glob("*.nbc")) - before)
    if as_json:
        terminal.show_json({"folder": str(folder), "compiled": added})
    elif added:
        terminal.show(f"Compiled {added} functions into {folder}.")
    else:
        terminal.show("All code was compiled already.")


def _fits() -> Iterator[tuple[Any, Any, Array]]:
    rng = np.random.default_rng(0)
    X = rng.random((ROWS, 3))
    two, three = X[:, 0] > 0.5, (3 * X[:, 0]).astype(int)
    for kernel in _kernels():
        yield (
            kernreg.SVC(kernel=kernel, mercer_check=False, max_iter=20),
            X[: ROWS // 2],
            two[: ROWS // 2],
        )
    wide = sparse.hstack([X, sparse.csr_array((ROWS, COLUMNS))], format="csr")
    yield kernreg.SVC(), wide, two
    yield kernreg.SVC(), np.tile(X, COLUMNS), two  # Entries so expensive that their rows are kept.
    yield kernreg.SVC(probability=True), X[:100], three[:100]
    yield kernreg.SVC(), X[:400], three[:400]
    yield kernreg.SVC(), X, three
    for rows in (ROWS // 4, ROWS):
        yield kernreg.KernelSearchCV(kernreg.SVC(), {"C": [1, 2]}), X[:rows], two[:rows]


def _kernels() -> Iterator[Any]:
    for entry in registry.entries("kernel"):
        if entry.distribution == CORE:
            for parameters in [{}, *VARIANTS.get(entry.name, [])]:
                yield kernreg.get_kernel(entry.qualified, **parameters)

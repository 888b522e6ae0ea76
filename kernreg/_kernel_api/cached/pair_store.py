"""Where `Cached` keeps values: in memory, and in an SQLite file that processes can share."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from kernreg._base.errors import KernelError
from kernreg._base.samples import Array

_SCHEMA = """
CREATE TABLE IF NOT EXISTS pairs (
    kernel BLOB, first BLOB, second BLOB, real REAL, imaginary REAL,
    PRIMARY KEY (kernel, first, second)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS facts (
    kernel BLOB, name TEXT, value INTEGER, PRIMARY KEY (kernel, name)) WITHOUT ROWID;
"""
_SELECT = "SELECT real, imaginary FROM pairs WHERE kernel = ? AND first = ? AND second = ?"
SECONDS_TO_WAIT = 120


class PairStore:
    """The values of one kernel with one set of parameters.

    A key is two sample numbers, first << 32 | second, with the lesser digest first. Callers hold
    `changed` around every method.
    """

    def __init__(self, kernel: bytes, path: str | None) -> None:
        self.kernel, self.path = kernel, path
        self.numbers: dict[bytes, int] = {}
        self.digests: list[bytes] = []
        self.facts: dict[str, bool] = {}
        # Sorted keys with their values. Each run is over twice as long as the next.
        self.runs: list[tuple[Array, Array]] = []
        self._start_afresh()

    def _start_afresh(self) -> None:
        self.changed = threading.Condition()
        self.claims: dict[int, Array] = {}  # The keys that each thread is evaluating.

    def __getstate__(self) -> dict[str, Any]:
        with self.changed:
            copied = {
                name: getattr(self, name).copy() for name in ("numbers", "digests", "facts", "runs")
            }
        return {"kernel": self.kernel, "path": self.path, **copied}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._start_afresh()

    def keys(self, left: list[bytes], right: list[bytes]) -> tuple[Array, Array]:
        """The key of each pair, and whether the pair is the other way round."""
        for digest in (*left, *right):
            if digest not in self.numbers:
                self.numbers[digest] = len(self.digests)
                self.digests.append(digest)
        i, j = (np.array([self.numbers[d] for d in side], np.int64) for side in (left, right))
        order = np.unique(np.array([*left, *right], "S16"), return_inverse=True)[1]
        turned = order[: len(left), None] > order[len(left) :]
        return np.where(turned, j << 32 | i[:, None], i[:, None] << 32 | j), turned

    def look_up(self, keys: Array) -> tuple[Array, Array]:
        """The values that are in memory, and which those are."""
        values, found = np.zeros(len(keys), complex), np.zeros(len(keys), bool)
        for known, stored in self.runs:
            places = np.minimum(np.searchsorted(known, keys), len(known) - 1)
            hit = known[places] == keys
            values[hit] = stored[places[hit]]
            found |= hit
        return values, found

    def load(self, keys: Array) -> Array:
        """Bring what the file has of these keys into memory. Returns the other keys."""
        if self.path is None or not len(keys):
            return keys
        with self._file() as file:
            rows = [file.execute(_SELECT, pair).fetchone() for pair in self._pairs(keys)]
            facts = file.execute("SELECT name, value FROM facts WHERE kernel = ?", [self.kernel])
            self.facts |= {name: bool(value) for name, value in facts}
        found = np.array([row is not None for row in rows])
        self._remember(keys[found], np.array([complex(*row) for row in rows if row], complex))
        return keys[~found]  # type: ignore[no-any-return]

    def add(self, keys: Array, values: Array) -> None:
        """Keep new values. Where another process was first, its value is kept instead."""
        if self.path is None:
            self._remember(keys, values)
            return
        finite = np.isfinite(values)  # A failure should not outlive the process.
        pairs = zip(self._pairs(keys[finite]), values[finite].tolist(), strict=True)
        with self._file() as file:
            file.executemany(
                "INSERT OR IGNORE INTO pairs VALUES (?, ?, ?, ?, ?)",
                ((*pair, value.real, value.imag) for pair, value in pairs),
            )
        unsaved = np.isin(keys, self.load(keys))
        self._remember(keys[unsaved], values[unsaved])

    def settle(self, name: str, value: bool) -> None:
        """Record a fact about the kernel. The first answer stands."""
        if name not in self.facts and self.path is not None:
            fact = (self.kernel, name)
            with self._file() as file:
                file.execute("INSERT OR IGNORE INTO facts VALUES (?, ?, ?)", (*fact, int(value)))
                query = "SELECT value FROM facts WHERE kernel = ? AND name = ?"
                value = bool(file.execute(query, fact).fetchone()[0])
        self.facts.setdefault(name, value)

    def _remember(self, keys: Array, values: Array) -> None:
        if not len(keys):
            return
        values = values if values.imag.any() else values.real
        while self.runs and len(self.runs[-1][0]) <= 2 * len(keys):
            known, stored = self.runs.pop()
            keys, values = np.concatenate([known, keys]), np.concatenate([stored, values])
        order = np.argsort(keys, kind="stable")
        self.runs.append((keys[order], values[order]))

    def _pairs(self, keys: Array) -> Iterator[tuple[bytes, bytes, bytes]]:
        for key in keys.tolist():
            yield self.kernel, self.digests[key >> 32], self.digests[key & 0xFFFFFFFF]

    @contextmanager
    def _file(self) -> Iterator[sqlite3.Connection]:
        """One transaction. No connection stays open, as none survives a fork."""
        path = Path(str(self.path)).expanduser()
        path = path / "kernel-values.sqlite" if path.is_dir() else path
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with closing(sqlite3.connect(path, timeout=SECONDS_TO_WAIT)) as file, file:
                file.executescript(f"{_SCHEMA} BEGIN;")
                yield file
        except (sqlite3.Error, OSError) as error:
            raise KernelError(
                f"Cached cannot use {str(path)!r} as its store: {error}. Give another path."
            ) from error

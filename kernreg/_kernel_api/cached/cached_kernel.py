"""A memory for expensive or noisy kernels."""

import os
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self, SupportsIndex

import numpy as np

from kernreg._base.errors import KernelError
from kernreg._base.samples import Array, Samples, is_table, take
from kernreg._base.threads import checkpoint
from kernreg._kernel_api.adapters import as_kernel
from kernreg._kernel_api.cached.fingerprint import ParameterDigester, sample_digests
from kernreg._kernel_api.cached.pair_store import PairStore
from kernreg._kernel_api.composite import Bundle, Wrapper, values_of
from kernreg._kernel_api.forms import listed

# Pairs of a complex kernel that are evaluated both ways, to learn what its symmetry is.
PROBES = 8
# An interruption loses at most this much work, beside the call that it falls in.
SECONDS_BETWEEN_SAVES = 1.0


class _Memory:
    """What a `Cached` shares with its copies and clones."""

    def __init__(self) -> None:
        self.stores: dict[tuple[bytes, str | None], PairStore] = {}
        self.objects: list[tuple[Any, bytes]] = []
        self.evaluations = 0
        self.lock = threading.Lock()

    def __deepcopy__(self, memo: Any) -> Self:
        return self

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        return Cached._new_memory, (), self.__getstate__()

    def __getstate__(self) -> dict[str, Any]:
        with self.lock:
            stores = [store.__getstate__() for store in self.stores.values()]
            copies = {"stores": stores, "objects": list(self.objects)}
            return {"evaluations": self.evaluations, **copies}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, lock=threading.Lock())
        if isinstance(state["stores"], list):  # The first release stored the objects.
            self.stores = {}
            for each in state["stores"]:
                key = each["kernel"], each["path"]
                self.stores.setdefault(key, PairStore(*key)).__setstate__(each)


@dataclass
class Cached(Wrapper):
    """Evaluates each unordered pair of samples once, and so gives one fixed, symmetric matrix.

    Values are kept by the kernel's parameters and the samples' content. Copies and clones share
    them, in all threads.

    Parameters
    ----------
    kernel : Kernel or callable
        The expensive or noisy kernel, or a function `f(X, Z)`.
    path : str or path, optional
        An SQLite file, or a folder for one, which keeps the values for other processes and runs.

    Attributes
    ----------
    n_evaluations : int
        How many values this kernel and its clones in this process have had computed.

    Examples
    --------
    >>> import kernreg
    >>> cached = kernreg.Cached(kernreg.get_kernel("rbf"))
    >>> K = cached([[0.0], [1.0], [2.0]])
    >>> K = cached([[2.0], [0.0]])
    >>> cached.n_evaluations
    6
    """

    __module__ = "kernreg"
    path: str | os.PathLike[str] | None = None

    _needs_samples = True
    _expensive = True
    _is_compiled = False

    def __post_init__(self) -> None:
        if callable(self.kernel):
            self.kernel = as_kernel(self.kernel)
        super().__post_init__()
        if not isinstance(self.path, str | os.PathLike | None) or self.path == "":
            raise KernelError(f"path of Cached must name a file or be None, not {self.path!r}.")
        self.path = None if self.path is None else os.fspath(self.path)
        self._memory: _Memory = getattr(self, "_memory", None) or _Memory()

    @classmethod
    def _new_memory(cls) -> _Memory:
        """Pickles name this method."""
        return _Memory()

    def __sklearn_clone__(self) -> Self:
        return self._copied_with()

    @property
    def n_evaluations(self) -> int:
        """How many values this kernel and its clones in this process have had computed."""
        return self._memory.evaluations

    def prepare(self, X: Samples) -> Bundle:
        content = X if is_table(X) else listed(X)
        if self._has_plain_form and isinstance(X, list):
            content = [self.sample_to_plain(sample) for sample in X]
        return Bundle(sample_digests(content), super().prepare(X))

    def gram(self, X: Samples, Z: Samples) -> Array:
        (left, A), (right, B) = self._encodings(X), self._encodings(Z)
        store = self._store()
        with store.changed:
            keys, turned = store.keys(left, right)
        distinct, first, inverse = np.unique(keys.ravel(), return_index=True, return_inverse=True)
        while len(claimed := _claim(store, distinct)):
            try:
                wanted = np.zeros(keys.shape, bool)
                wanted.flat[first[np.searchsorted(distinct, claimed)]] = True
                for rows, columns, values in self._batches(A, B, wanted):
                    own = keys[rows, columns]
                    apart = np.where(_is_diagonal(own), 0, values)
                    self._learn_symmetry(store, A, B, rows, columns, apart)
                    with store.changed:
                        store.settle("single", values.dtype in (np.float32, np.complex64))
                        store.add(own, _mirrored(store, values, turned[rows, columns]))
            finally:
                with store.changed:
                    del store.claims[threading.get_ident()]
                    store.changed.notify_all()
        with store.changed:
            values = store.look_up(distinct)[0][inverse].reshape(keys.shape)
        values = _mirrored(store, values, turned)
        if store.facts.get("hermitian"):
            values.imag[_is_diagonal(keys)] = 0
        values = values.astype(np.complex64) if store.facts.get("single") else values
        return values if values.imag.any() else values.real.copy()

    def _store(self) -> PairStore:
        memory, path = self._memory, None if self.path is None else str(self.path)
        with memory.lock:
            key = (ParameterDigester(memory.objects).digest(self.kernel), path)
            if key not in memory.stores:
                memory.stores[key] = PairStore(*key)
            return memory.stores[key]

    def _evaluate(self, A: Any, rows: Array, B: Any, columns: Array) -> Array:
        checkpoint()
        values = values_of(self.kernel, take(A, rows), take(B, columns))
        with self._memory.lock:
            self._memory.evaluations += values.size
        return values.ravel()

    def _batches(self, A: Any, B: Any, wanted: Array) -> Iterator[tuple[Array, ...]]:
        """Rows, columns and values of the wanted entries. Rows that want the same share a call."""
        groups: dict[bytes, list[int]] = {}
        for row in np.flatnonzero(wanted.any(axis=1)).tolist():
            groups.setdefault(wanted[row].tobytes(), []).append(row)
        done, saved = [], time.monotonic()
        for number, group in enumerate(groups.values(), 1):
            rows, columns = np.array(group), np.flatnonzero(wanted[group[0]])
            values = self._evaluate(A, rows, B, columns)
            done.append((np.repeat(rows, len(columns)), np.tile(columns, len(rows)), values))
            if number == len(groups) or time.monotonic() - saved > SECONDS_BETWEEN_SAVES:
                yield tuple(np.concatenate(parts) for parts in zip(*done, strict=True))
                done, saved = [], time.monotonic()

    def _learn_symmetry(
        self, store: PairStore, A: Any, B: Any, rows: Array, columns: Array, values: Array
    ) -> None:
        """Find out whether k(z, x) is k(x, z) or its conjugate, where noise matters least."""
        if "hermitian" in store.facts or not values.imag.any():
            return
        agreement = 0.0
        for n in np.argsort(-np.abs(values.imag))[: min(PROBES, np.count_nonzero(values.imag))]:
            agreement += values[n].imag * self._evaluate(B, columns[[n]], A, rows[[n]])[0].imag
        with store.changed:
            store.settle("hermitian", bool(agreement < 0))


def _claim(store: PairStore, keys: Array) -> Array:
    """Take on the keys that have no value and no other thread at work. Empty once all have one."""
    with store.changed:
        while len(missing := keys[~store.look_up(keys)[1]]):
            taken = np.isin(missing, np.concatenate([keys[:0], *store.claims.values()]))
            if len(free := store.load(missing[~taken])):
                store.claims[threading.get_ident()] = free
                return free
            if taken.any():
                store.changed.wait()
    return keys[:0]


def _mirrored(store: PairStore, values: Array, turned: Array) -> Array:
    return np.where(turned, values.conj(), values) if store.facts.get("hermitian") else values


def _is_diagonal(keys: Array) -> Array:
    return keys >> 32 == keys & 0xFFFFFFFF  # type: ignore[no-any-return]

"""Counts of the patterns in graphs.

A pattern's column is a hash of its content, so there is no vocabulary to learn or to share.
"""

import hashlib
import math
from collections.abc import Iterator, Sequence
from functools import lru_cache
from numbers import Real
from typing import Any, TypeAlias

import networkx as nx
import numpy as np
from numpy.typing import NDArray
from scipy import sparse

import kernreg

Codes: TypeAlias = NDArray[np.uint64]
Label: TypeAlias = str | int | float | tuple["Label", ...] | None

COLUMNS = 2**62
DISTANCES_AT_ONCE = 2**20


def plain_label(label: object) -> Label:
    """One form for labels that are equal, such as 1, 1.0 and NumPy's 1."""
    if isinstance(label, np.generic):
        label = label.item()
    if label is None or isinstance(label, str):
        return label if label is None else str.__str__(label)
    if isinstance(label, int):
        return int(label)
    if isinstance(label, Real) and math.isfinite(label):
        return int(float(label)) if float(label).is_integer() else float(label)
    if isinstance(label, tuple | list):
        return tuple(map(plain_label, label))
    raise kernreg.InputError(
        f"A node's label must be a string, a finite number or a tuple of those, not {label!r:.60}. "
        "Convert it with str(), or leave the node without a label."
    )


def read(graph: object) -> tuple[list[Label], list[list[int]]]:
    """Each node's label, and the positions of the nodes that its edges lead to."""
    if not isinstance(graph, nx.Graph):
        raise kernreg.InputError(
            f"A graph kernel takes a list of networkx graphs, and got the sample {graph!r:.60}. "
            "Turn an adjacency matrix into a graph with networkx.from_numpy_array."
        )
    position = {node: place for place, node in enumerate(graph)}
    adjacent = dict(graph.adjacency())
    labels = [plain_label(label) for _, label in graph.nodes(data="label")]
    return labels, [[position[other] for other in adjacent[node]] for node in graph]


class Union:
    """Graphs side by side as one, so that NumPy treats them all at once."""

    def __init__(self, graphs: Sequence[object]) -> None:
        parts = [read(graph) for graph in graphs]
        sizes = np.array([len(labels) for labels, _ in parts], int)
        self.starts = np.concatenate([[0], np.cumsum(sizes)])
        self.owner = np.repeat(np.arange(len(parts)), sizes)
        self.labels = np.array([_code(each) for labels, _ in parts for each in labels], np.uint64)
        lists = [neighbours for _, nodes in parts for neighbours in nodes]
        degrees = np.array([len(neighbours) for neighbours in lists], int)
        heads = np.array([head for neighbours in lists for head in neighbours], int)
        heads += np.repeat(self.starts[self.owner], degrees)
        arcs = np.ones(len(heads), np.uint64), heads, np.concatenate([[0], np.cumsum(degrees)])
        self.adjacency = sparse.csr_array(arcs, shape=(len(lists), len(lists)))

    def subtrees(self, iterations: int) -> Any:
        """For each graph, how many nodes have each colour, in each round of refinement."""
        rounds = [self.labels]
        for _ in range(iterations):
            # A sum of hashes stands for the multiset, whatever the order of the neighbours.
            rounds.append(_join(rounds[-1], self.adjacency @ _scramble(rounds[-1])))
        return _counts(np.tile(self.owner, len(rounds)), np.concatenate(rounds), self.n_graphs)

    def paths(self) -> Any:
        """For each graph, how many ordered pairs of nodes have each two labels and distance."""
        rows = [sparse.csr_array((0, COLUMNS))]
        for first, last in self._batches():
            nodes = slice(self.starts[first], self.starts[last])
            labels, owner = self.labels[nodes], self.owner[nodes] - first
            total = sparse.csr_array((last - first, COLUMNS))
            for tails, heads, lengths in _distances(self.adjacency[nodes, nodes].astype(float)):
                codes = _join(_join(labels[tails], labels[heads]), lengths)
                total = total + _counts(owner[tails], codes, last - first)
            rows.append(total)
        return sparse.vstack(rows, format="csr")

    @property
    def n_graphs(self) -> int:
        return len(self.starts) - 1

    def _batches(self) -> Iterator[tuple[int, int]]:
        """Runs of graphs with about 256 nodes in all: a call costs more than one small graph."""
        firsts = np.unique(self.starts[:-1] // 256, return_index=True)[1].tolist()
        return zip(firsts, [*firsts[1:], self.n_graphs], strict=False)


def inner_products(X: Any, Z: Any) -> NDArray[np.float64]:
    """`X @ Z.T`, for which SciPy would take memory for each of the 2^62 columns."""
    used = np.unique(Z.indices)
    places = np.searchsorted(used, X.indices)
    shared = np.append(used, -1)[places] == X.indices
    starts = np.concatenate([[0], np.cumsum(shared)])[X.indptr]
    left = sparse.csr_array((X.data[shared], places[shared], starts), (X.shape[0], len(used)))
    right = sparse.csr_array(
        (Z.data, np.searchsorted(used, Z.indices), Z.indptr), (Z.shape[0], len(used))
    )
    return np.asarray((left @ right.T).toarray())


def _distances(adjacency: Any) -> Iterator[tuple[NDArray[np.intp], NDArray[np.intp], Codes]]:
    """The pairs of different nodes that a path joins, and its length, in bounded pieces."""
    n = adjacency.shape[0]
    step = max(DISTANCES_AT_ONCE // max(n, 1), 1)
    for top in range(0, n, step):
        sources = np.arange(top, min(top + step, n))
        lengths = sparse.csgraph.dijkstra(adjacency, indices=sources, unweighted=True)
        tails, heads = np.nonzero((lengths > 0) & (lengths < np.inf))
        yield sources[tails], heads, lengths[tails, heads].astype(np.uint64)


def _counts(rows: NDArray[np.intp], codes: Codes, n_rows: int) -> Any:
    columns = (codes % np.uint64(COLUMNS)).astype(np.int64)
    return sparse.csr_array((np.ones(len(rows)), (rows, columns)), shape=(n_rows, COLUMNS))


@lru_cache(maxsize=4096)
def _code(label: Label) -> int:
    # Python's own hash() of a string differs from one process to the next.
    return int.from_bytes(hashlib.blake2b(ascii(label).encode(), digest_size=8).digest(), "little")


def _scramble(codes: Codes) -> Codes:
    """SplitMix64's output function (Steele, Lea and Flood, 2014), which is one to one."""
    codes = codes + np.uint64(0x9E3779B97F4A7C15)
    codes = (codes ^ (codes >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    codes = (codes ^ (codes >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return codes ^ (codes >> np.uint64(31))


def _join(first: Codes, second: Codes) -> Codes:
    """The code of an ordered pair."""
    # Scrambled twice, or a node's own colour would count as that of one more neighbour.
    return _scramble(_scramble(_scramble(first)) + second)

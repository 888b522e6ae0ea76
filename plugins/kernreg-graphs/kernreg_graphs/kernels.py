"""The two graph kernels. Each is an inner product of counts of patterns."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any

import networkx as nx
import numpy as np
from numpy.typing import NDArray

import kernreg
from kernreg_graphs.patterns import Union, inner_products, read


def _draw(rng: np.random.Generator, n: int) -> list[nx.Graph]:
    graphs = [nx.gnp_random_graph(int(rng.integers(3, 9)), 0.4, rng) for _ in range(n)]
    for graph in graphs:
        labels = rng.choice(list("CNO"), len(graph)).tolist()
        nx.set_node_attributes(graph, dict(enumerate(labels)), "label")
    return graphs


class _PatternCounts(kernreg.Kernel):
    def gram(self, X: Any, Z: Any) -> NDArray[np.float64]:
        return inner_products(X, Z)

    def sample_to_plain(self, sample: Any) -> dict[str, Any]:
        labels, neighbours = read(sample)
        directed = sample.is_directed()
        edges = [(i, j) for i, heads in enumerate(neighbours) for j in heads if directed or i <= j]
        return {"directed": directed, "labels": labels, "edges": np.array(edges, int)}

    def sample_from_plain(self, plain: Any) -> nx.Graph:
        graph = nx.DiGraph() if plain["directed"] else nx.Graph()
        for node, label in enumerate(plain["labels"]):
            graph.add_node(node, **({} if label is None else {"label": label}))
        graph.add_edges_from((int(tail), int(head)) for tail, head in plain["edges"])
        if len(graph) > len(plain["labels"]):
            raise ValueError("An edge leads to a node that the graph does not have.")
        return graph

    @property
    def valid(self) -> bool:
        return True

    @property
    def domain(self) -> kernreg.Domain:
        return kernreg.Domain("networkx graphs", _draw)


@dataclass
class WeisfeilerLehman(_PatternCounts):
    """The Weisfeiler-Lehman subtree kernel (Shervashidze et al., 2011).

    A node's first colour is its label. In each iteration, its next colour stands for its own
    and for the multiset of its neighbours' colours. The value is the number of pairs of nodes,
    one from each graph, that have the same colour, summed over the labels and all iterations.

    Parameters
    ----------
    iterations : int, default=3
        How far from a node its last colour looks. With 0, only the labels are compared.

    Examples
    --------
    >>> import kernreg, networkx as nx
    >>> kernel = kernreg.get_kernel("weisfeiler_lehman", iterations=1)
    >>> kernel([nx.path_graph(3)], [nx.cycle_graph(4)])
    array([[16.]])
    """

    iterations: int = 3

    def __post_init__(self) -> None:
        if not isinstance(self.iterations, Integral) or self.iterations < 0:
            raise kernreg.KernelError(
                "iterations of WeisfeilerLehman must be a whole number from 0 up, "
                f"not {self.iterations!r}."
            )

    def prepare(self, X: Any) -> Any:
        return Union(X).subtrees(self.iterations)

    def default_grid(self, X: Any) -> dict[str, list[Any]]:
        return {"C": [0.001, 0.01, 0.1, 1], "iterations": [1, 2, 3, 5]}


@dataclass
class ShortestPath(_PatternCounts):
    """The shortest-path kernel (Borgwardt and Kriegel, 2005).

    Each ordered pair of different nodes that a path joins is described by its two labels and
    its distance in edges. The value is the number of ways to take one such pair from each graph
    with the same description.

    Examples
    --------
    >>> import kernreg, networkx as nx
    >>> kernreg.get_kernel("shortest_path")([nx.path_graph(3)], [nx.cycle_graph(4)])
    array([[40.]])
    """

    def prepare(self, X: Any) -> Any:
        return Union(X).paths()

    def default_grid(self, X: Any) -> dict[str, list[Any]]:
        return {"C": [0.0001, 0.001, 0.01, 0.1]}

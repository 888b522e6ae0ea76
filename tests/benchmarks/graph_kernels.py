"""The graph kernels on MUTAG: reference values, time beside GraKeL, and accuracy.

The folder holds mutag.json, a list of graphs with the keys y, labels and edges.
It needs `pip install grakel`.
"""

import argparse
import json
import timeit
from pathlib import Path

import grakel
import networkx as nx
import numpy as np
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_val_score

import kernreg

# K[0, 0], K[0, 1] and the sum of K, from GraKeL 0.1.11.
REFERENCE = {
    "weisfeiler_lehman": (374, 210, 9_991_994),
    "shortest_path": (6_660, 2_950, 202_174_524),
}
PEERS = {
    "weisfeiler_lehman": lambda: grakel.WeisfeilerLehman(n_iter=3),
    "shortest_path": grakel.ShortestPath,
}


def read_mutag(folder):
    records = json.loads(Path(folder, "mutag.json").read_text("utf-8"))
    graphs = [nx.Graph(map(tuple, record["edges"])) for record in records]
    for graph, record in zip(graphs, records, strict=True):
        graph.add_nodes_from((i, {"label": label}) for i, label in enumerate(record["labels"]))
    return graphs, np.array([record["y"] for record in records])


def compare(name, graphs):
    """Whether the values are right, and ours is quicker. GraKeL's input is converted already."""
    kernel = kernreg.get_kernel(name)
    converted = list(grakel.graph_from_networkx(graphs, node_labels_tag="label"))
    calls = (lambda: kernel(graphs), lambda: PEERS[name]().fit_transform(converted))
    K, expected = (call() for call in calls)
    ours, theirs = (min(timeit.repeat(call, number=1, repeat=5)) for call in calls)
    found = (K[0, 0], K[0, 1], K.sum())
    right = found == REFERENCE[name] and np.array_equal(K, expected)
    print(
        f"{name}: {', '.join(f'{value:,.0f}' for value in found)} ({'right' if right else 'WRONG'})"
        f"; {1e3 * ours:.0f} ms, GraKeL {1e3 * theirs:.0f} ms, {theirs / ours:.1f} times as fast"
    )
    return right and ours < theirs


def accuracy(name, graphs, y):
    inner, outer = (StratifiedKFold(n, shuffle=True, random_state=0) for n in (3, 10))
    K = kernreg.get_kernel(name).normalized()(graphs)
    search = GridSearchCV(kernreg.SVC(kernel="precomputed"), {"C": [1, 10, 100, 1000]}, cv=inner)
    print(f"{name}, normalized: accuracy {cross_val_score(search, K, y, cv=outer).mean():.1%}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    graphs, y = read_mutag(parser.parse_args().folder)
    passed = [compare(name, graphs) for name in REFERENCE]
    for name in REFERENCE:
        accuracy(name, graphs, y)
    if not all(passed):
        raise SystemExit("A kernel is wrong, or slower than GraKeL's.")


if __name__ == "__main__":
    main()

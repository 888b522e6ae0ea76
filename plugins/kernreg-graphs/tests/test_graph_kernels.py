import os
import subprocess
import sys
from collections import Counter

import networkx as nx
import numpy as np
import pytest
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.model_selection import LeaveOneOut, cross_val_predict

import kernreg
from kernreg.testing import check_kernel

NAMES = ["weisfeiler_lehman", "shortest_path"]


def labelled(graph, labels):
    nx.set_node_attributes(graph, dict(zip(graph, labels, strict=True)), "label")
    return graph


def chain(labels, kind=nx.Graph):
    return labelled(nx.path_graph(len(labels), kind), labels)


def subtrees(graph, iterations=3):
    """Colours as nested tuples, which need no hash."""
    colours = {node: (repr(label),) for node, label in graph.nodes(data="label")}
    counts = Counter(colours.values())
    for _ in range(iterations):
        colours = {v: (colours[v], tuple(sorted(colours[u] for u in graph[v]))) for v in graph}
        counts.update(colours.values())
    return counts


def paths(graph):
    label = graph.nodes(data="label")
    lengths = nx.all_pairs_shortest_path_length(graph)
    return Counter((label[u], label[v], d) for u, row in lengths for v, d in row.items() if d)


def by_counting(name, graphs):
    counts = [(subtrees if name == "weisfeiler_lehman" else paths)(graph) for graph in graphs]
    return [[sum(x[key] * z[key] for key in x) for z in counts] for x in counts]


def assorted(count=60):
    """Directed or not, with loops, parallel edges, lone nodes, missing labels and no nodes."""
    rng, graphs = np.random.default_rng(0), []
    for number in range(count):
        graph = [nx.Graph, nx.DiGraph, nx.MultiGraph, nx.MultiDiGraph][number % 4]()
        names = [f"node {i}" for i in rng.permutation(number % 13)]
        graph.add_nodes_from(names)
        graph.add_edges_from(rng.choice(names, 2).tolist() for _ in names)
        graphs.append(
            labelled(graph, [["C", 7, None][i] for i in rng.integers(3, size=len(names))])
        )
    return graphs


def rings_and_chains():
    """All of one size, so that NumPy could take the list for a table."""
    words = ["CCCCCC", "CCCCCN", "CCCCNN", "CCNCCC", "CNCCCC"]
    makers = (nx.cycle_graph, nx.path_graph)
    return [labelled(make(6), word) for word in words for make in makers], ["ring", "chain"] * 5


def test_weisfeiler_lehman_worked_by_hand():
    # Labels: CCO has 2 C and 1 O, and COCO has 2 of each, which gives 5, 6 and 8.
    # One iteration: C(C), C(CO), O(C) against C(O), O(CC), C(OO), O(C), which adds 3, 1 and 4.
    graphs = [chain("CCO"), chain("COCO")]
    for iterations, expected in enumerate([[[5, 6], [6, 8]], [[8, 7], [7, 12]]]):
        kernel = kernreg.get_kernel("weisfeiler_lehman", iterations=iterations)
        assert kernel(graphs).tolist() == expected


def test_shortest_path_worked_by_hand():
    # CCO:  2 CC1, CO1, OC1, CO2, OC2.   COCO:  3 CO1, 3 OC1, 2 CC2, 2 OO2, CO3, OC3.
    found = kernreg.get_kernel("shortest_path")([chain("CCO"), chain("COCO")])
    assert found.tolist() == [[8, 6], [6, 28]]


def test_arrows_and_loops_worked_by_hand():
    forward, backward, looped = chain("CO", nx.DiGraph), chain("OC", nx.DiGraph), chain("CO")
    looped.add_edge(0, 0)
    graphs = [forward, backward, chain("CO"), chain("CO").to_directed(), looped]
    refined = kernreg.get_kernel("weisfeiler_lehman", iterations=1)
    assert refined([forward], graphs).tolist() == [[4, 2, 3, 3, 2]]
    assert kernreg.get_kernel("shortest_path")([forward], graphs).tolist() == [[1, 0, 1, 1, 1]]


@pytest.mark.parametrize("name", NAMES)
def test_agrees_with_counting_the_patterns(name):
    graphs = assorted()
    assert kernreg.get_kernel(name)(graphs).tolist() == by_counting(name, graphs)


@pytest.mark.parametrize("name", NAMES)
def test_a_value_depends_on_its_two_graphs_alone(name):
    graphs, kernel = assorted(14), kernreg.get_kernel(name)
    alone = [[kernel([x], [z]).item() for z in graphs[::3]] for x in graphs]
    assert alone == kernel(graphs)[:, ::3].tolist()


def test_a_graph_too_large_for_one_table_of_distances():
    # A ring of 2m + 1 nodes has 2 (2m + 1) ordered pairs at each distance from 1 to m.
    found = kernreg.get_kernel("shortest_path")([nx.path_graph(2), nx.cycle_graph(1201)])
    assert found.tolist() == [[4, 2 * 2402], [2 * 2402, 600 * 2402**2]]


@pytest.mark.parametrize("name", NAMES)
def test_a_graph_with_no_nodes_is_like_nothing(name):
    kernel = kernreg.get_kernel(name).normalized()
    np.testing.assert_allclose(kernel([nx.Graph(), chain("CO")]), [[0, 0], [0, 1]])
    assert kernel([nx.Graph()]).tolist() == [[0]]


def test_equal_labels_match_whatever_their_type():
    labels = [1, 1.0, np.int8(1), True, "1", np.str_("1"), (1, "a"), [1.0, "a"], 1.5, None, "None"]
    groups = np.array([0, 0, 0, 0, 1, 1, 2, 2, 3, 4, 5])
    found = kernreg.get_kernel("weisfeiler_lehman", iterations=0)([chain([x]) for x in labels])
    np.testing.assert_array_equal(found, groups[:, None] == groups)


@pytest.mark.parametrize("name", NAMES)
def test_keeps_the_contract(name):
    check_kernel(name)


@pytest.mark.parametrize("name", NAMES)
def test_leave_one_out_equals_that_on_the_matrix(name):
    graphs, y = rings_and_chains()
    matrix = np.array(by_counting(name, graphs), float)
    found, expected = (
        cross_val_predict(
            kernreg.SVC(kernel=kernel, tol=1e-8), X, y, cv=LeaveOneOut(), method="decision_function"
        )
        for kernel, X in ((name, graphs), ("precomputed", matrix))
    )
    np.testing.assert_allclose(found, expected, atol=1e-6)


def test_a_gaussian_process_takes_an_array_of_graphs():
    graphs, y = [nx.path_graph(3), nx.cycle_graph(4)], np.array([1.0, -1.0])
    process = GaussianProcessRegressor(kernreg.get_kernel("weisfeiler_lehman", iterations=0))
    process.set_params(alpha=1).fit(np.fromiter(graphs, object), y)
    # Without iterations or labels, a value is the product of the numbers of nodes.
    expected = [15, 20] @ np.linalg.solve([[10, 12], [12, 17]], y)
    assert process.predict(np.fromiter([nx.path_graph(5)], object)) == pytest.approx([expected])


def test_a_saved_model_decides_alike_in_another_process(tmp_path):
    graphs = assorted(24)
    labelled(graphs[3], [(1, "a"), np.float32(0.5), "größer"])
    kernel = sum(kernreg.get_kernel(name).normalized() for name in NAMES)
    model = kernreg.SVC(kernel=kernel).fit(graphs, np.arange(24) % 2)
    kernreg.save(model, tmp_path / "model.krm")
    program = """
import kernreg, networkx as nx
graph = nx.path_graph(4)
nx.set_node_attributes(graph, dict(enumerate(["C", "C", (1, "a"), "unseen"])), "label")
print(kernreg.load("model.krm").decision_function([graph]).item())
"""
    other = os.environ | {"PYTHONHASHSEED": "1"}
    printed = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, env=other)
    expected = model.decision_function([chain(["C", "C", (1, "a"), "unseen"])]).item()
    assert float(printed) == pytest.approx(expected, abs=1e-12)
    assert expected != pytest.approx(model.intercept_.item(), abs=1e-3)


@pytest.mark.parametrize("name", NAMES)
def test_refuses_a_matrix_and_takes_the_graph_made_of_it(name):
    kernel, matrix = kernreg.get_kernel(name), 1 - np.eye(3)
    with pytest.raises(kernreg.InputError, match="from_numpy_array"):
        kernel([matrix])
    assert kernel([nx.from_numpy_array(matrix)]) == 36


@pytest.mark.parametrize("label", [object(), float("nan"), {"C"}, ("C", np.ones(2))])
def test_refuses_a_label_that_has_no_lasting_value_and_takes_its_text(label):
    kernel = kernreg.get_kernel("weisfeiler_lehman")
    with pytest.raises(kernreg.InputError, match=r"str\(\)"):
        kernel([chain([label])])
    assert kernel([chain([str(label)])]) == 4


@pytest.mark.parametrize("iterations", [-1, 2.5, "3"])
def test_refuses_bad_iterations(iterations):
    with pytest.raises(kernreg.KernelError, match="whole number"):
        kernreg.get_kernel("weisfeiler_lehman", iterations=iterations)

import networkx as nx
import numpy as np
import pytest
from scipy import sparse

from jaxsample.errors import BadInput, TooLarge
from jaxsample.graphs import Graph, as_graph


def test_edges_keep_their_first_order_and_direction():
    graph = Graph.from_edges([(3, 1), (2, 2), (0, 1), (1, 3)], n=6)
    assert graph.edges.tolist() == [[3, 1], [0, 1]]
    assert graph.degrees.tolist() == [1, 2, 0, 1, 0, 0]
    assert graph.notes == ("dropped 1 self-loop(s)", "merged 1 repeated edge(s)")
    assert not graph.edges.flags.writeable


def test_anything_but_integers_is_a_label():
    assert Graph.from_edges([("b", 1), (1, "1"), ((0, 1), "b")]).labels == ["b", 1, "1", (0, 1)]
    assert Graph.from_edges(np.array([["b", "a"]])).labels == ["b", "a"]
    assert Graph.from_edges([]).n == 0


def test_copies_that_disagree_leave_an_attribute_missing():
    graph = Graph.from_edges([(0, 1), (1, 2), (1, 0), (2, 1)], edge_attributes={"w": [1, 2, 1, 3]})
    np.testing.assert_array_equal(graph.edge_attributes["w"], [1, np.nan])


def test_incidence_lists_every_edge_at_a_vertex():
    _, neighbours, edges = Graph.from_edges([(0, 1), (2, 3), (2, 1)]).incidence.around(np.array([1]))
    assert (neighbours.tolist(), edges.tolist()) == ([0, 2], [0, 2])


@pytest.mark.parametrize(
    ("edges", "options"),
    [
        ([(0, -1)], {}),
        ([(0, 3)], {"n": 3}),
        ([(0, 1, 2)], {}),
        (["ab", "cd"], {}),
        (5, {}),
        (np.zeros((3, 3)), {}),
        (np.array([[0.5, 1]]), {}),
        (np.array([[np.nan, 1]]), {}),
        ([("a", float("nan"))], {}),
        ([("a", "b")], {"n": 3}),
        ([(0, 1)], {"labels": ["a", "a"]}),
        ([(0, 1)], {"labels": [["a"], ["b"]]}),
        ([(0, 1)], {"edge_attributes": {"w": [1, 2]}}),
        ([(0, 1)], {"edge_attributes": {"w": ["heavy"]}}),
    ],
)
def test_bad_edges(edges, options):
    with pytest.raises(BadInput):
        Graph.from_edges(edges, **options)


@pytest.mark.parametrize("end", [10**12, 10**30])
def test_a_huge_position_is_refused(end):
    with pytest.raises(TooLarge):
        Graph.from_edges([(0, end)])


@pytest.mark.parametrize("kind", [np.array, sparse.csr_array, sparse.coo_matrix, sparse.lil_array])
def test_adjacency(kind):
    graph = Graph.from_adjacency(kind(np.array([[1, 2, 0, 0], [2, 0, 0, 0], [0, -3, 0, 0], [0, 0, 0, 0]])))
    assert (graph.n, graph.edges.tolist()) == (4, [[0, 1], [2, 1]])
    assert graph.edge_attributes["weight"].tolist() == [2, -3]


def test_a_stored_zero_is_no_edge():
    matrix = sparse.coo_array(([0.0, 1.0], ([0, 1], [1, 2])), shape=(3, 3))
    assert as_graph(matrix).edges.tolist() == [[1, 2]]
    assert matrix.nnz == 2


@pytest.mark.parametrize("matrix", [np.ones((2, 3)), [1, 2], [["a"]], [[np.nan]], [[0, 1], [1]], np.array([[1j]])])
def test_bad_adjacency(matrix):
    with pytest.raises(BadInput):
        Graph.from_adjacency(matrix)


@pytest.mark.parametrize("kind", [nx.Graph, nx.DiGraph, nx.MultiGraph])
def test_networkx(kind):
    given = kind()
    given.add_nodes_from([("z", {"size": 2, "colour": "red"}), 7, (0, 1), "alone"])
    given.add_edges_from([("z", (0, 1)), (7, (0, 1)), ((0, 1), 7), (7, 7)], weight=3)
    graph = as_graph(given)
    assert graph.labels == ["z", 7, (0, 1), "alone"]
    assert graph.edge_labels == [("z", (0, 1)), (7, (0, 1))]
    assert graph.edge_attributes["weight"].tolist() == [3, 3]
    np.testing.assert_array_equal(graph.vertex_attributes["size"], [2, np.nan, np.nan, np.nan])
    assert as_graph(graph.to_networkx()).edge_labels == graph.edge_labels


def test_other_things_are_no_graphs():
    with pytest.raises(BadInput, match="from_edges"):
        as_graph([(0, 1)])

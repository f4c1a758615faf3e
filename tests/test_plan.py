import re

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from laws import summed_out

import jaxsample as js
from jaxsample.plan import make_plan
from jaxsample.plan.colouring import colour_classes
from jaxsample.plan.split import split_at
from jaxsample.plan.threshold import AUTO_SHARE, added_share
from jaxsample.plan.union import Union

KINDS = [js.HardCore, js.Matchings, lambda graph: js.Ising(graph, edge_weight=0.7)]


def conflicts(model):
    """The graph on sites in which two are joined if they interact directly."""
    graph = model.graph.to_networkx()
    if model.site_kind == "vertex":
        return graph
    return nx.relabel_nodes(nx.line_graph(graph), model.site_position)


@given(st.integers(0, 10**6), st.sampled_from(KINDS), st.integers(2, 40), st.sampled_from([1, 3, 6, 30]))
def test_no_two_sites_of_a_class_conflict(seed, kind, threshold, degree):
    model = kind(js.gnp(40, degree, seed))
    union, hidden = Union([model]), summed_out(model, threshold)
    classes, graph = colour_classes(union, split_at(union, np.array([threshold]))), conflicts(model)
    assert all(classes[a] != classes[b] for a, b in graph.edges if not hidden[a] and not hidden[b])
    for component in nx.connected_components(graph.subgraph(np.flatnonzero(hidden).tolist())):
        around = list(nx.node_boundary(graph, component))
        assert len(set(classes[around])) == len(around)


@given(st.integers(0, 10**6), st.integers(0, 8))
def test_components_agree_with_networkx(seed, threshold):
    graph = js.gnp(200, 4, seed)
    split = split_at(Union([js.HardCore(graph)]), np.array([threshold]))
    high = graph.to_networkx().subgraph(np.flatnonzero(graph.degrees > threshold).tolist())
    expected = [(len(part), high.subgraph(part).size() - len(part) + 1) for part in nx.connected_components(high)]
    assert sorted(zip(split.size, split.excess, strict=True)) == sorted(expected)


@pytest.mark.parametrize("kind", KINDS)
def test_auto_is_the_smallest_affordable_threshold(kind):
    union = Union([kind(js.gnp(20_000, 4))])
    (chosen,) = make_plan(union.models, True, "auto").thresholds
    shares = [added_share(union, split_at(union, np.array([threshold])))[0] for threshold in range(chosen + 1)]
    assert 0 < shares[-1] <= AUTO_SHARE < min(shares[:-1])


@pytest.mark.parametrize("kind", KINDS[:2])
@pytest.mark.parametrize(
    "graph", [js.gnp(3000, 4), js.Graph.from_edges(nx.complete_graph(14).edges)], ids=["sparse", "clique"]
)
def test_an_intractable_threshold_names_the_smallest_that_works(kind, graph):
    with pytest.raises(js.TooLarge, match="tree excess") as refusal:
        js.sample(kind(graph), sweeps=1, degree_threshold=3)
    smallest = int(re.search(r"works is degree_threshold=(\d+)", str(refusal.value))[1])
    assert make_plan([kind(graph)], True, smallest).thresholds == [smallest]
    with pytest.raises(js.TooLarge):
        make_plan([kind(graph)], True, smallest - 1)


@pytest.mark.parametrize("kind", KINDS)
def test_a_hub_costs_no_more_than_its_edges(kind):
    leaves = 50_000
    star = js.Graph.from_edges(np.stack([np.zeros(leaves, int), 1 + np.arange(leaves)], axis=1))
    plan = make_plan([kind(star)], True, "auto")
    assert sum(table.nbytes for table in plan.tables) < 400 * leaves

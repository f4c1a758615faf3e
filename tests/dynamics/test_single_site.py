"""Chains that choose their own sites read a large hub apart from the others."""

import networkx as nx
import numpy as np
import pytest

import jaxsample as js


@pytest.mark.parametrize("kind", ["hardcore", "ising"])
def test_a_large_hub_gives_what_its_program_would(kind, monkeypatch):
    """The hub 0 has 600 leaves, and a neighbour that is summed out."""
    graph = nx.star_graph(601)
    graph.add_edges_from((1, leaf) for leaf in range(602, 1300))
    graph = js.Graph.from_edges(graph.edges)
    ising = js.Ising(graph, coupling=np.where(np.arange(graph.m) % 2, 1 / 64, -1 / 32))
    model = js.HardCore(graph, np.r_[5.0, 1.0, np.full(1298, 1 / 600)]) if kind == "hardcore" else ising
    options = {"init": js.exact.sample(model, 64), "dynamics": "random", "degree_threshold": 650, "steps": 1500}
    apart = js.sample(model, **options)
    monkeypatch.setattr("jaxsample.dynamics.single_site.LARGE_HUB", 10_000)
    assert np.array_equal(apart.words, js.sample(model, **options).words)
    assert (apart.states[:, 0] != options["init"].states[:, 0]).sum() > 5

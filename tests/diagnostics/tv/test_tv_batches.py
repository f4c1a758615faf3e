"""Lists of models give what each model gives alone."""

import json
from dataclasses import replace

import networkx as nx
import numpy as np
import pytest
import typer
from laws import LIMIT, knotted, zoo
from typer.testing import CliRunner

import jaxsample as js
from jaxsample.cli.output import begin
from jaxsample.cli.tv import tv
from jaxsample.cli.wording import Wording
from jaxsample.diagnostics.tv.listing import StateSpace, random_half, state_space
from jaxsample.pilots import ACCEPT
from jaxsample.results.guarantee import failure

# Listed with few and with many states, not listed, without sites, and all small enough to share compiled kernels.
MODELS = [
    js.HardCore(knotted(), 1.3),
    js.HardCore(js.Graph.from_edges([], n=0)),
    js.HardCore(js.Graph.from_edges([(0, 1)], n=26), 0.3),
    js.HardCore(js.grid(2), 0.5).pin({0: 1}),
]
SEEDS = [5, 6, 7, 8]
PLAIN = {"chains": 4096, "degree_threshold": None}


def run_command(*arguments):
    app = typer.Typer()
    app.command()(tv)
    return CliRunner().invoke(app, [str(each) for each in arguments], catch_exceptions=False).stdout


@pytest.mark.parametrize("portion_spins", [1 << 26, 1 << 16])
def test_a_curve_is_the_same_in_any_list(monkeypatch, portion_spins):
    starts = [np.eye(12)[7], [], np.eye(26)[0], [1, 0, 0, 0]]
    alone = [js.tv_curve(m, [0, 1, 40], seed=s, init=i, **PLAIN) for m, s, i in zip(MODELS, SEEDS, starts, strict=True)]
    monkeypatch.setattr("jaxsample.diagnostics.tv.judge._PORTION_SPINS", portion_spins)
    together = js.tv_curve(MODELS, [0, 1, 40], seed=SEEDS, init=starts, **PLAIN)
    assert all(a.identical(b) for a, b in zip(alone, together, strict=True))
    assert js.tv_curve([], [1]) == []


def test_a_distance_is_the_same_in_any_list():
    lengths = zip(MODELS, SEEDS, [1, 3, 1, 40], [4096, 4096, 4000, 4096], strict=True)
    results = [js.sample(m, chains, seed=s, sweeps=t, degree_threshold=None) for m, s, t, chains in lengths]
    assert js.tv_distance(results, seed=SEEDS) == [
        js.tv_distance(each, seed=seed) for each, seed in zip(results, SEEDS, strict=True)
    ]
    assert js.tv_distance([each.states for each in results], MODELS) == [
        js.tv_distance(each.states, each.model) for each in results
    ]
    for bad in ({"model": MODELS[0]}, {"model": MODELS[:2]}, {"seed": [1]}, {"log_prob": np.zeros(4096)}):
        with pytest.raises(js.BadInput):
            js.tv_distance(results, **bad)


def test_the_command_gives_each_graph_of_a_file_its_own_curve(tmp_path, monkeypatch):
    graphs = [nx.cycle_graph(5), nx.path_graph(7), nx.star_graph(3)]
    (tmp_path / "all.g6").write_bytes(b"".join(nx.to_graph6_bytes(graph, header=False) for graph in graphs))
    monkeypatch.setattr("jaxsample.cli.tv._SHARED_SPINS", 16 * 4096)
    document = json.loads(run_command(tmp_path / "all.g6", "--times", "1,2", "-D", "none", "--json"))
    assert any("4,096 chains" in note for note in document["notes"])
    for graph, found in zip(js.read_graphs(tmp_path / "all.g6"), document["results"], strict=True):
        curve = js.tv_curve(js.HardCore(graph), [1, 2], **PLAIN)
        assert (found["low"], found["high"]) == (curve.low.values.tolist(), curve.high.values.tolist())


def test_the_command_names_its_own_option(tmp_path, monkeypatch):
    def refuse(models, chains, **_):
        refused = js.exact.sample(models[0], chains)
        raise js.NotMixed("", [replace(refused, guarantee=failure("", remedies=(ACCEPT,)))], [0])

    monkeypatch.setattr("jaxsample.exact.cheap_order", lambda model, **_: None)
    monkeypatch.setattr("jaxsample.diagnostics.tv.references.sample", refuse)
    (tmp_path / "graph.g6").write_bytes(nx.to_graph6_bytes(nx.empty_graph(26), header=False))
    np.save(tmp_path / "states.npy", np.zeros((10, 26)))
    begin(Wording("tv", {"tv": ["--accept-diagnosed"]}))
    for options in (["--states", tmp_path / "states.npy"], ["--sweeps", 0, "-D", "none", "--chains", 4096]):
        for output in ([], ["--json"]):
            text = run_command(tmp_path / "graph.g6", *options, *output)
            assert "without --accept-diagnosed" in text and "accept_diagnosed" not in text


@pytest.mark.parametrize("model", [*zoo().values(), js.HardCore(knotted(), np.arange(12.0)).pin({3: 1})])
def test_the_quick_listing_is_the_exact_distribution(model):
    space, (states, probabilities) = StateSpace(model), js.exact.distribution(model)
    assert np.array_equal(space.states, states) and space.probabilities == pytest.approx(probabilities)


def test_no_model_is_given_up_that_could_be_listed(monkeypatch):
    cliques = nx.disjoint_union_all([nx.complete_graph(4)] * 5)  # for which the lower bound on the states is exact
    for model in (js.HardCore(cliques), js.Matchings(js.grid(4)), js.HardCore(js.grid(4)).pin({5: 1})):
        monkeypatch.setattr("jaxsample.exact.MAX_STATES", len(js.exact.distribution(model)[0]))
        assert state_space(model) is not None


def test_random_halves_are_binomial():
    counts, draws = np.array([0, 1, 2, 62, 63, 64, 1000]), 20_000
    halves = random_half(np.tile(counts, (draws, 1)), np.random.default_rng(0))
    assert (np.abs(halves.mean(axis=0) - counts / 2) <= LIMIT * np.sqrt(counts / 4 / draws)).all()
    assert halves.var(axis=0) == pytest.approx(counts / 4, rel=LIMIT * np.sqrt(2 / draws))

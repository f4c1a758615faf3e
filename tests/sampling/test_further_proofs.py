"""The routes that give a proof where the plain sweep's intervals stall."""

import contextlib
import itertools

import networkx as nx
import numpy as np
import pytest
from laws import LIMIT, knotted, stationary_misfit, with_plain_intervals_only, worst_marginal

import jaxsample as js
from jaxsample.plan import tiling
from jaxsample.sampling import driver
from jaxsample.sampling.routes import ROUTES
from jaxsample.sampling.routes.cliques import has_crowded_edges
from jaxsample.sampling.routes.components import parts_of

GRAPH, RNG = knotted(), np.random.default_rng(0)
GAUGE = RNG.choice([-1, 1], GRAPH.n)
SIGNS = GAUGE[GRAPH.edges].prod(axis=1)
UNFRUSTRATED = {
    "gauged": js.Ising(GRAPH, coupling=SIGNS * RNG.uniform(0, 1, GRAPH.m), field=GAUGE * RNG.uniform(0, 0.2, GRAPH.n)),
    "pinned": js.Ising(GRAPH, coupling=0.5).pin({3: 0, 9: 0}),
    "antiferromagnet": js.Ising(js.grid(3), edge_weight=0.3),
    "qubo": js.Ising(js.grid(3), coupling=-2, field=js.grid(3).degrees - 0.2, binary=True, minimise=True),
}
COLD = js.Ising(js.torus(24), coupling=0.6)


def only(monkeypatch, *names):
    monkeypatch.setattr(driver, "ROUTES", [route for route in ROUTES if route.name in names])


def test_random_clusters_sample_every_form_in_one_batch(monkeypatch):
    only(monkeypatch, "random cluster")
    for samples in js.sample(UNFRUSTRATED.values(), 3025):
        assert (samples.guarantee.kind, stationary_misfit(samples) < LIMIT) == ("exact", True)
        assert not (samples.words[:, -1] >> 17).any()


def test_a_cold_ferromagnet_gets_both_phases_by_default_and_with_epsilon():
    samples = js.sample(COLD, 512, draws=2)
    assert (samples.guarantee.kind, "random-cluster" in samples.guarantee.method) == ("exact", True)
    onsager = (1 - np.sinh(1.2) ** -4) ** (1 / 8)
    magnetisations = samples.trace["magnetisation"][:, 0]
    assert abs(np.abs(magnetisations).mean() - onsager) < LIMIT * np.abs(magnetisations).std() / 512**0.5
    assert abs(np.sign(magnetisations).mean()) < LIMIT / 512**0.5
    assert np.array_equal(js.sample(COLD, 512, epsilon=0.01).magnetisations, magnetisations)


def test_a_frustrated_model_is_still_refused_and_a_short_budget_says_so():
    one_negative = js.Ising(COLD.graph, coupling=np.r_[-0.6, np.full(COLD.graph.m - 1, 0.6)])
    with pytest.raises(js.NotMixed, match="no theorem"):
        js.sample(one_negative, 512)
    with pytest.raises(js.NotMixed, match=r"have not met after 1 sweeps.*max_sweeps=4"):
        js.sample(COLD, 512, max_sweeps=1)


def test_counting_starts_from_random_clusters():
    model = js.Ising(js.torus(6), coupling=0.9, field=0.02)
    found = js.log_z(model, 0.1, "anneal", confidence=1 - 1e-5)
    assert (found.guarantee.kind, found.low <= js.exact.log_z(model) <= found.high) == ("exact", True)


def test_counting_ends_where_sweeps_never_change_the_phase():
    model = js.Ising(nx.barbell_graph(6, 0), coupling=1.5)
    found = js.log_z(model, 0.01, "anneal", max_updates=2e10)
    assert found.guarantee.kind == "exact"
    assert abs(found.value - js.exact.log_z(model)) < LIMIT * (found.high - found.value) / 2


@pytest.mark.parametrize(
    "model",
    [js.Matchings(nx.barabasi_albert_graph(300, 1, seed=0), 2), js.HardCore(nx.connected_caveman_graph(12, 20), 3)],
    ids=["matchings", "hardcore"],
)
def test_cliques_take_over_where_single_sites_stall(model, monkeypatch):
    only(monkeypatch, "coupling", "cliques")
    samples = js.sample(model, 2048)
    assert (samples.guarantee.kind, "clique heat-bath" in samples.guarantee.method) == ("exact", True)
    assert worst_marginal(samples, js.exact.marginals(model)) < LIMIT
    assert np.array_equal(samples.words, js.sample(model, 2048, dynamics="cliques").words)
    assert js.sample(model, 2048, epsilon=0.01).guarantee.kind == "certified"


def test_only_large_and_crowded_matchings_go_to_cliques_at_once():
    graph = js.gnp(2000, 4)
    models = [js.Matchings(graph), js.Matchings(graph, 0.1), js.Matchings(js.gnp(200, 4)), js.HardCore(graph, 5)]
    assert [has_crowded_edges(model) for model in models] == [True, False, False, False]


def ferromagnet_beside_frustration():
    """The triangles make the whole frustrated, and the torus is too cold for intervals and too wide to eliminate."""
    triangles = [(576 + 3 * index + a, 576 + 3 * index + b) for index in range(3) for a, b in [(0, 1), (1, 2), (0, 2)]]
    graph = js.Graph.from_edges([*triangles, *COLD.graph.edges.tolist()], n=590)
    return js.Ising(graph, coupling=np.where(graph.edges[:, 0] >= 576, -2, 0.6), field=(np.arange(590) >= 576) * 0.4)


def test_components_take_routes_of_their_own():
    samples = js.sample(ferromagnet_beside_frustration(), 512)
    assert (samples.guarantee.kind, "each connected component" in samples.guarantee.method) == ("exact", True)
    in_triangle = js.exact.marginals(js.Ising(nx.complete_graph(3), coupling=-2, field=0.4))[0]
    truth = np.r_[np.full(576, 0.5), np.full(9, in_triangle), np.full(5, 1 / (1 + np.exp(-0.8)))]
    assert worst_marginal(samples, truth) < LIMIT
    assert np.abs(2 * samples.states[:, :576].mean(axis=1) - 1).mean() > 0.95


def test_a_small_frozen_component_does_not_spoil_a_giant_one():
    frozen = np.array(nx.complete_bipartite_graph(5, 5).edges)
    graph = js.Graph.from_edges(np.vstack([frozen, COLD.graph.edges + 10]))
    samples = js.sample(js.HardCore(graph, np.where(np.arange(graph.n) < 10, 1e4, 0.3)), 512)
    assert (samples.guarantee.kind, "each connected component" in samples.guarantee.method) == ("exact", True)
    assert abs(samples.marginals[0] - 0.5) < LIMIT * 0.5 / 512**0.5
    stages = []
    with pytest.raises(js.NotMixed):
        js.sample(js.HardCore(graph, 10), 512, progress=lambda stage, _: stages.append(stage))
    assert stages.count("planning") == 1


def test_components_stream_to_a_folder_and_resume_their_draws(tmp_path, monkeypatch):
    model, options = ferromagnet_beside_frustration(), {"draws": 3, "thin": 2, "checkpoint": tmp_path / "run"}
    first, again = (js.sample(model, 512, **options) for _ in range(2))
    assert (again.time, np.array_equal(again.words, first.words)) == (4, True)
    in_memory = js.sample(model, 2100)
    monkeypatch.setattr("jaxsample.runtime.state.host_memory", lambda: in_memory.words.nbytes // 2)
    assert np.array_equal(js.sample(model, 2100, out=tmp_path / "packed").words, in_memory.words)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["packed", "run"]


@pytest.mark.parametrize("kind", [js.HardCore, js.Matchings])
def test_the_parts_of_a_model_have_its_marginals(kind):
    pieces = [nx.path_graph(20), nx.complete_graph(3), nx.cycle_graph(18), nx.empty_graph(2), nx.star_graph(4)]
    graph = js.Graph.from_edges(RNG.permutation(48)[np.array(nx.disjoint_union_all(pieces).edges)], n=48)
    model = kind(graph, RNG.uniform(0.5, 3, kind(graph).n_sites))
    model = model.with_pins(np.where(np.arange(model.n_sites) == 5, 1, -1))
    parts = parts_of(model)
    assert (len(parts), sorted(np.concatenate([sites for _, sites in parts]))) == (3, list(range(model.n_sites)))
    for part, sites in parts:
        assert js.exact.marginals(part) == pytest.approx(js.exact.marginals(model)[sites])


@pytest.mark.parametrize("model", [COLD, ferromagnet_beside_frustration()], ids=["clusters", "components"])
def test_these_routes_resume_bit_for_bit(model, tmp_path):
    resumed, calls = None, 0
    while resumed is None:
        reports, calls = itertools.count(), calls + 1

        def interrupt(stage, share, reports=reports):
            if stage.startswith("random clusters") and next(reports) == 6:
                raise KeyboardInterrupt

        with contextlib.suppress(KeyboardInterrupt):
            resumed = js.sample(model, 512, checkpoint=tmp_path / "run", checkpoint_every=0, progress=interrupt)
    assert calls > 1
    assert np.array_equal(resumed.words, js.sample(model, 512).words)


def test_certified_cliques_resume_bit_for_bit(tmp_path, monkeypatch):
    """Their intervals come back from a pause a little wider, so the pilot and the attempts must not be paused."""
    only(monkeypatch, "cliques")
    monkeypatch.setattr(tiling, "CPU", tiling.CPU._replace(call_work=1))
    model, options = js.Matchings(nx.barabasi_albert_graph(300, 1, seed=0), 2), {"chains": 2048, "epsilon": 0.3}
    for stage_to_stop in ("pilot", "coupling"):
        reports = itertools.count()

        def interrupt(stage, share, reports=reports, stage_to_stop=stage_to_stop):
            if stage.startswith(stage_to_stop) and next(reports) == 3:
                raise KeyboardInterrupt

        with pytest.raises(KeyboardInterrupt):
            js.sample(model, checkpoint=tmp_path / "run", checkpoint_every=0, progress=interrupt, **options)
    resumed, unbroken = js.sample(model, checkpoint=tmp_path / "run", **options), js.sample(model, **options)
    assert (resumed.guarantee, np.array_equal(resumed.words, unbroken.words)) == (unbroken.guarantee, True)


def test_single_site_steps_learn_of_a_stall_from_shared_sites(monkeypatch):
    with_plain_intervals_only(monkeypatch)
    monkeypatch.setattr("jaxsample.dynamics.RandomScan.advance", None)
    with pytest.raises(js.NotMixed, match="intervals stall"):
        js.sample(js.HardCore(js.torus(24), 10), 512, dynamics="random", epsilon=0.01)

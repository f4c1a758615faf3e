import networkx as nx
import numpy as np
import pytest
from laws import LIMIT, misfit, stationary_misfit, zoo

import jaxsample as js
from jaxsample.dynamics import Tempering

ZOO = zoo()


@pytest.mark.parametrize(
    "name", ["hardcore-weighted-pinned", "ising-signed", "ising-real-pinned", "matchings-weighted-pinned"]
)
def test_every_rung_has_its_law(name):
    samples = js.sample(ZOO[name], 1 << 16, dynamics="tempering", sweeps=60, ladder=[0, 0.2, 0.55, 1])
    assert [stationary_misfit(rung) < LIMIT for rung in samples.ladder.rungs] == [True] * 4
    assert (samples.ladder.rungs[-1].words == samples.words).all()
    assert ((samples.ladder.swap_rates > 0.02) & (samples.ladder.swap_rates < 1)).all()


def test_a_wrong_swap_rule_fails(monkeypatch):
    honest = js.Ising.rung_factors
    monkeypatch.setattr(js.Ising, "rung_factors", lambda *given: (*honest(*given)[:2], honest(*given)[2] / 2))
    samples = js.sample(ZOO["ising-signed"], 1 << 16, dynamics="tempering", sweeps=60, ladder=[0, 0.2, 0.55, 1])
    assert stationary_misfit(samples) > LIMIT


def test_round_trips_when_every_swap_is_accepted():
    """Without couplings a replica climbs a rung a round, so one finishes a round trip every second round."""
    samples = js.sample(
        js.Ising(js.grid(3, 4), coupling=0), 1 << 16, dynamics="tempering", sweeps=100, ladder=[0, 0.5, 1]
    )
    assert (samples.ladder.swap_rates == 1).all()
    assert 47 <= samples.ladder.round_trips.min() == samples.ladder.round_trips.max() <= 50


def test_a_continued_ladder_equals_an_unbroken_one():
    model, options = ZOO["ising-signed"], {"chains": (1 << 16) - 5, "dynamics": "tempering"}
    whole = js.sample(model, sweeps=12, seed=4, ladder=[0.1, 0.5, 1], **options)
    pieces = js.sample(
        model, sweeps=7, init=js.sample(model, sweeps=5, seed=4, ladder=[0.1, 0.5, 1], **options), **options
    )
    drawn = js.sample(
        model, sweeps=5, seed=4, ladder=[0.1, 0.5, 1], draws=2, thin=7, record=["size", "states"], **options
    )
    assert np.array_equal(drawn.trace.states[:, 1], whole.states)
    assert np.array_equal(drawn.trace["size"], drawn.trace.states.sum(axis=2))
    assert drawn.trace.means == pytest.approx(drawn.trace.states.mean(axis=(0, 1)))
    assert all((a.words == b.words).all() for a, b in zip(whole.ladder.rungs, pieces.ladder.rungs, strict=True))


def test_a_tuned_ladder_crosses_between_phases():
    model = js.Ising(js.torus(8), coupling=0.8, field=0.016)
    down = (js.exact.size_distribution(model)[:32]).sum()
    error = np.sqrt(down * (1 - down) / 1024)
    stuck = js.sample(model, sweeps=1000, init=np.zeros(64))
    assert abs((stuck.sizes < 32).mean() - down) > 10 * error
    samples = js.sample(model, dynamics="tempering")
    assert samples.guarantee.kind == "diagnosed"
    assert abs((samples.sizes < 32).mean() - down) < LIMIT * error
    assert samples.ladder.swap_rates.min() > 0.35
    assert samples.ladder.round_trips.min() > 0


def test_a_ladder_that_does_not_carry_is_not_mixed():
    model = js.Ising(js.torus(8), coupling=0.8, field=0.016)
    with pytest.raises(js.NotMixed, match="in a pilot of 512 sweeps, chains still resemble"):
        js.sample(model, dynamics="tempering", ladder=[0.95, 1], max_sweeps=512)


@pytest.mark.parametrize("ladder", [[1], [0, 0.5], [0.5, 0.2, 1], [-1, 1], "hot", [[0, 1]], [0, np.nan, 1]])
def test_bad_ladders(ladder):
    with pytest.raises(js.BadInput, match="ladder"):
        js.sample(js.HardCore(nx.path_graph(3)), dynamics="tempering", ladder=ladder)


def test_a_huge_coupling_does_not_hide_the_others_from_swaps():
    graph = js.Graph.from_edges([(0, 1), (2, 3), (3, 4), (4, 5), (5, 6)])
    model = js.Ising(graph, coupling=[1e8, 1, 1, 1, 1], field=[30, 30, 0, 0, 0, 0, 0])
    samples = js.sample(model, 1 << 16, dynamics="tempering", sweeps=40, ladder=[0, 0.5, 1], init=np.ones(7))
    assert stationary_misfit(samples) < LIMIT


@pytest.mark.parametrize("temperature", [None, 2])
def test_rungs_are_true_temperatures_in_a_field(temperature):
    couplings, fields = ZOO["ising-signed"].couplings, 3 * ZOO["ising-signed"].fields
    model = js.Ising(ZOO["ising-signed"].graph, coupling=couplings, field=fields, temperature=temperature)
    ladder = js.sample(model, 1 << 16, dynamics="tempering", sweeps=60, ladder=[0, 0.2, 0.55, 1]).ladder
    for scale, rung in zip(ladder.scales / (temperature or 1), ladder.rungs, strict=True):
        hotter = js.Ising(model.graph, coupling=scale * couplings, field=scale * fields)
        assert misfit(rung.states, *js.exact.distribution(hotter)) < LIMIT
        assert rung.model.fields == pytest.approx(hotter.fields)


def test_rungs_can_keep_their_fields():
    model = ZOO["ising-signed"]
    samples = js.sample(model, 1 << 16, dynamics=Tempering(keep_fields=True), sweeps=60, ladder=[0, 0.2, 0.55, 1])
    weaker = js.Ising(model.graph, coupling=0.2 * model.couplings, field=model.fields)
    assert misfit(samples.ladder.rungs[1].states, *js.exact.distribution(weaker)) < LIMIT


@pytest.mark.parametrize("kind", ["ising", "matchings"])
def test_models_that_share_tiles_get_the_ladders_and_samples_that_they_get_alone(kind):
    graph = ZOO["ising"].graph
    if kind == "ising":
        models = [
            js.Ising(graph, coupling=0.4),
            ZOO["ising-signed"],
            js.Ising(graph, coupling=0.42),
            ZOO["ising-real-pinned"],
        ]
    else:
        models = [js.Matchings(graph, fugacity) for fugacity in (2, 2.02, 0.1)]
    options = {"chains": 100, "dynamics": "tempering", "sweeps": 9, "draws": 2, "record": "size"}
    batch = js.sample(models, seed=range(len(models)), **options)
    ladders = {tuple(each.ladder.scales) for each in batch}
    assert len(set(map(len, ladders))) < len(ladders)  # some share tiles, on different ladders
    for seed in (1, 2):
        shared, alone = batch[seed].ladder, js.sample(models[seed], seed=seed, **options).ladder
        assert np.array_equal(shared.scales, alone.scales)
        assert np.array_equal(shared.swap_rates, alone.swap_rates)
        assert np.array_equal(shared.round_trips, alone.round_trips)
        for a, b in zip(shared.rungs, alone.rungs, strict=True):
            assert np.array_equal(a.words, b.words)
            assert np.array_equal(a.trace["size"][:, -1], b.sizes)


def test_swaps_add_up_many_terms():
    """Free pairs of spins have a closed form, at a size that takes several stages of sums."""
    pairs, scales = 700, np.array([0.94, 0.97, 1])
    model = js.Ising(js.Graph.from_edges(np.arange(2 * pairs).reshape(-1, 2)), coupling=1)
    ladder = js.sample(model, 2048, dynamics="tempering", ladder=scales, sweeps=30).ladder
    for scale, rung in zip(scales, ladder.rungs, strict=True):
        bonds, mean = -rung.energies / scale, np.tanh(scale)
        assert abs(bonds.mean() - pairs * mean) < LIMIT * np.sqrt(pairs * (1 - mean**2) / 2048)
    assert (ladder.swap_rates < 0.9).all()

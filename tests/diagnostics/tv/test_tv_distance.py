from dataclasses import replace

import networkx as nx
import numpy as np
import pytest
from laws import LIMIT, Oracle, knotted, zoo
from scipy import stats

import jaxsample as js
from jaxsample.diagnostics.tv.histogram import DeviceHistograms, HostHistograms
from jaxsample.diagnostics.tv.listing import StateSpace
from jaxsample.packing import chain_mask, pack

MODEL = js.HardCore(knotted(), 1.3)
CHAINS = 4096


def true_distance(oracle, dynamics, length):
    return np.abs(oracle.after(np.zeros(oracle.model.n_sites), dynamics, length) - oracle.stationary).sum() / 2


def coverage(estimates, truth):
    assert all(0 <= each.low <= each.value <= each.high <= 1 for each in estimates)
    widths = [each.high - each.low for each in estimates]
    return sum(each.low <= truth <= each.high for each in estimates), np.median(widths)


def product(share, chains, sites, seed=0):
    return np.random.default_rng(seed).random((chains, sites)) < share


def free_spins(sites):
    return js.Ising(js.Graph.from_edges([], n=sites), coupling=0.0)


def product_distance(share, sites):
    sizes = np.arange(sites + 1)
    return np.abs(stats.binom.pmf(sizes, sites, share) - stats.binom.pmf(sizes, sites, 0.5)).sum() / 2


@pytest.mark.parametrize(("sweeps", "widest"), [(1, 0.1), (40, 0.003)])
def test_intervals_cover_the_distance_from_the_transition_matrix(sweeps, widest):
    truth = true_distance(Oracle(MODEL, None), "sweep", sweeps)
    runs = js.sample([MODEL] * 200, CHAINS, seed=range(200), sweeps=sweeps, degree_threshold=None)
    found = js.tv_distance(runs)
    covered, width = coverage(found, truth)
    assert covered >= 179 and width < widest
    # A wrong upper bound is dropped for the next one, so coverage alone would not show it.
    assert sum("contradicts" not in each.method for each in found) >= 179


@pytest.mark.parametrize("share", [0.5, 0.53])
def test_coverage_where_states_cannot_be_listed(share):
    model, truth = free_spins(100), product_distance(share, 100)
    found = [js.tv_distance(product(share, 2048, 100, seed), model, seed=seed) for seed in range(40)]
    assert coverage(found, truth)[0] >= 36
    assert np.median([each.low for each in found]) >= truth - 0.13
    assert all(each.high == each.plug_in == each.noise_floor == 1 for each in found)


@pytest.mark.parametrize("model", [*zoo().values(), js.Matchings(nx.complete_graph(9)).pin({(0, 1): 0})])
def test_plug_in_agrees_with_a_plain_histogram(model):
    states, p = js.exact.distribution(model)
    rng = np.random.default_rng(0)
    drawn = rng.choice(len(p), 1001)
    space, words, plain = StateSpace(model), pack(states[drawn]), np.bincount(drawn, minlength=len(p))
    for kind in (HostHistograms, DeviceHistograms):
        histograms = kind(space, 2)
        histograms.add(1, words[:, None], chain_mask(1001)[None])
        assert np.array_equal(histograms.counts(slice(2)), [0 * plain, plain])
    assert space.plug_in(plain, 1001) == pytest.approx(np.abs(plain / 1001 - p).sum() / 2)
    perfect = np.abs(rng.multinomial(1001, p, 200) / 1001 - p).sum(axis=1) / 2
    assert abs(space.noise_floor(1001) - perfect.mean()) < LIMIT * stats.sem(perfect)


def test_plug_in_from_repeats_agrees_with_the_histogram(monkeypatch):
    model = js.HardCore(js.grid(4), 2.0)
    states = js.exact.sample(model.with_params(fugacity=1.0), CHAINS).states
    listed = js.tv_distance(states, model)
    monkeypatch.setattr("jaxsample.exact.enumeration.MAX_STATES", 10)
    unlisted = js.tv_distance(states, model)
    assert unlisted.high == 1
    assert (unlisted.plug_in, unlisted.noise_floor) == pytest.approx(
        (listed.plug_in, listed.noise_floor), abs=LIMIT * 0.5 / CHAINS**0.5
    )


def test_sorted_states_are_not_mistaken_for_bad_ones():
    for model in (MODEL, free_spins(100)):
        states = js.exact.sample(model, CHAINS).states
        assert js.tv_distance(states[np.argsort(states.sum(axis=1))], model, confidence=0.9999).low == 0


def test_each_kind_of_difference_is_seen_on_a_large_graph():
    path = js.grid(1, 300)
    model = js.Ising(path, coupling=0.0)
    fair = product(0.5, CHAINS, 300)
    one_site, tilted, parity = fair.copy(), product(np.resize([0.45, 0.55], 300), CHAINS, 300), fair.copy()
    one_site[:, 17] = 1
    parity[:, 1::3] = parity[:, ::3] ^ (np.arange(100) % 2 == 0)
    bonds = js.exact.sample(js.Ising(path, coupling=0.1), CHAINS).states
    for states, least, most in [(one_site, 0.4, 0.5), (tilted, 0.45, 0.62), (parity, 0.9, 1), (bonds, 0.45, 0.62)]:
        assert least < js.tv_distance(states, model).low <= most


def test_a_guarantee_is_used_and_a_false_one_exposed():
    model = js.Matchings(js.grid(3, 40))
    samples = js.exact.sample(model, CHAINS)
    assert js.tv_distance(samples, confidence=0.9999).high == 0
    assert js.tv_distance(replace(samples, guarantee=js.Guarantee("certified", "", 0.1))).high == 0.1
    other = model.with_params(fugacity=1.5)
    forged = js.tv_distance(replace(samples, model=other))
    assert forged.low > 0.2 and forged.high == 1 and "contradicts" in forged.method
    assert js.tv_distance(samples, other).low > 0.2


def test_chains_with_pins_of_their_own_have_no_guarantee_for_the_model():
    pinned = MODEL.pin({0: 1})
    samples = replace(js.exact.sample(pinned, CHAINS), model=MODEL, pins=np.tile(pinned.pins, (CHAINS, 1)))
    with pytest.raises(js.BadInput, match="pins of its own"):
        js.tv_distance(samples)
    found = js.tv_distance(samples, MODEL)
    assert found.low <= 1 - js.exact.marginals(MODEL)[0] <= found.high and "guarantee" not in found.method


def test_only_the_last_run_of_a_continued_result_counts():
    earlier = js.sample(MODEL.with_params(fugacity=0.05), CHAINS, sweeps=60, degree_threshold=None)
    short = js.tv_distance(js.sample(MODEL, init=earlier, sweeps=1, degree_threshold=None))
    assert short.low > 0.05 and "contradicts" not in short.method
    long = js.tv_distance(js.sample(MODEL, init=earlier, sweeps=200, degree_threshold=None))
    assert long.high == pytest.approx(1 - 0.01 ** (1 / CHAINS))  # no interval is open, at a fifth of the risk


@pytest.mark.parametrize("kind", ["diagnosed", "none"])
def test_without_a_perfect_reference_only_invalid_states_count(monkeypatch, kind):
    def unproven(models, chains, seed, **_):
        drawn = [replace(js.exact.sample(models[0], chains, seed[0]), guarantee=js.Guarantee(kind, ""))]
        if kind == "none":
            raise js.NotMixed("slow", drawn, [0])
        return drawn

    monkeypatch.setattr("jaxsample.exact.cheap_order", lambda model, **_: None)
    monkeypatch.setattr("jaxsample.diagnostics.tv.references.sample", unproven)
    states = np.zeros((1000, 100))
    states[:100] = 1
    found = js.tv_distance(states, js.HardCore(js.grid(1, 100)))
    assert found.invalid_share == 0.1 and 0.07 < found.low < 0.1 and found.value > 0.9
    assert "no perfect reference" in found.method


def test_log_prob_gives_the_distance_itself():
    model, truth = free_spins(400), product_distance(0.52, 400)

    def log_prob(states):
        return np.where(states, np.log(0.52), np.log(0.48)).sum(axis=1)

    draws = [product(0.52, 1000, 400, seed) for seed in range(40)]
    covered, width = coverage([js.tv_distance(states, model, log_prob) for states in draws], truth)
    assert covered >= 36 and width < 0.1
    log_z = 400 * np.log(2)
    rough = js.Estimate(value=log_z + 0.3, low=log_z, high=log_z + 0.6, confidence=0.99)
    found = js.tv_distance(draws[0], model, log_prob(draws[0]), log_z=rough)
    assert found.low < truth < found.value - 0.05 and found.confidence == 0.95
    assert js.tv_distance(draws[0], model, log_prob, log_z=replace(rough, confidence=0.9)).confidence == 0.89
    with pytest.raises(js.BadInput, match="not normalised"):
        js.tv_distance(draws[0], model, log_prob(draws[0]) - 50)


def test_edges():
    empty = js.tv_distance(np.zeros((50, 0)), js.HardCore(js.Graph.from_edges([], n=0)))
    assert (empty.value, empty.plug_in, empty.noise_floor) == (0, 0, 0)
    for model in (MODEL, js.HardCore(js.Graph.from_edges([], n=50)), js.Matchings(js.grid(2, 30))):
        for chains in (1, 2, 5):
            found = js.tv_distance(np.zeros((chains, model.n_sites)), model)
            assert found.low <= found.value <= found.high == 1
    assert js.tv_distance(np.ones((1000, 12)), MODEL.with_params(fugacity=0)).low > 0.98


@pytest.mark.parametrize(
    "arguments",
    [
        {"model": None},
        {"samples": np.zeros((4, 11))},
        {"samples": np.zeros((0, 12))},
        {"samples": -np.ones((4, 12))},
        {"samples": [[0], [0, 1]]},
        {"confidence": 95},
        {"log_prob": np.ones(4)},
        {"log_prob": np.zeros(3)},
        {"log_prob": np.full(4, np.nan)},
        {"log_prob": np.zeros(4), "log_z": "big"},
        {"log_z": 1.0},
    ],
)
def test_bad_input(arguments):
    with pytest.raises(js.BadInput):
        js.tv_distance(**{"samples": np.zeros((4, 12)), "model": MODEL} | arguments)

"""Perfect and certified samples, the fall-backs, and refusals."""

import networkx as nx
import numpy as np
import pytest
from laws import LIMIT, misfit, stationary_misfit, thresholds_of, with_plain_intervals_only, worst_marginal, zoo

import jaxsample as js
from jaxsample.dynamics import Snapshot, resolve
from jaxsample.packing import ALL, count_chains, unpack
from jaxsample.pilots import Closing
from jaxsample.pilots.mixing import opposed_words
from jaxsample.pilots.mixing_checks import first_failure
from jaxsample.runtime import Engine, run

CHAINS = 1 << 15
# Intervals of matchings close only at small fugacities.
ZOO = {
    name: model.with_params(fugacity=model.fugacity / 3) if "matchings" in name else model
    for name, model in zoo().items()
}


@pytest.fixture
def plain_intervals_only(monkeypatch):
    with_plain_intervals_only(monkeypatch)


@pytest.fixture
def start_too_late(monkeypatch):
    """So that most chains need several attempts."""
    monkeypatch.setattr(Closing, "time_for", lambda *_: 1)


def on_intervals(model, task, words, threshold=None, dynamics="sweep", key=(0, 0)):
    engine = Engine([model], [key], resolve(dynamics), threshold)
    return run(engine, task, engine.pieces(words, 0), bounds=2)


@pytest.mark.parametrize("dynamics", ["sweep", "random"])
@pytest.mark.parametrize("name", ZOO)
def test_perfect_samples(name, dynamics, plain_intervals_only, start_too_late):
    model = ZOO[name]
    for threshold in thresholds_of(model, dynamics) if dynamics == "sweep" else (3, None):
        samples = js.sample(
            model, CHAINS if dynamics == "sweep" else CHAINS // 4, dynamics=dynamics, degree_threshold=threshold
        )
        assert samples.guarantee.kind == "exact"
        assert "coupling from the past" in samples.guarantee.method
        assert stationary_misfit(samples) < LIMIT, threshold


@pytest.mark.parametrize("mistake", ["none", "stopping forward", "fresh randomness"])
def test_the_classic_mistakes_fail(mistake):
    model = js.HardCore(nx.path_graph(4), 2.0)

    def task(block):
        result, proven = np.zeros((2, 4, len(block.words)), np.uint32)
        block.start_intervals()
        for attempt in range(200):
            if mistake == "stopping forward":
                block.advance_to(attempt + 1)
            else:
                end = -1000 * attempt if mistake == "fresh randomness" else 0
                block.start_intervals(end - 2**attempt)
                block.advance_to(end)
            newly = ~block.openness()[0][0] & ~proven
            result, proven = result | block.finished() & newly, proven | newly
            if (proven == ALL).all():
                return result
        raise AssertionError("the intervals did not close")

    states = unpack(np.hstack(on_intervals(model, task, CHAINS // 32)), CHAINS)
    assert (misfit(states, *js.exact.distribution(model)) < LIMIT) == (mistake == "none")


def large_models():
    graph, rng = js.gnp(1400, 4), np.random.default_rng(0)
    return {
        "hardcore": (js.HardCore(graph, 0.9), 8),
        "ising": (js.Ising(graph, coupling=rng.choice([-0.17, 0.17], graph.m), field=rng.normal(0, 0.1, graph.n)), 8),
        "ising-real": (js.Ising(graph, coupling=rng.normal(0, 0.15, graph.m) * rng.choice([1, 1e-4], graph.m)), 8),
        "matchings": (js.Matchings(graph, 0.2), 10),
    }


@pytest.mark.parametrize("name", large_models())
def test_bounds_hold_every_chain_and_a_proof_does_not_depend_on_its_start(name):
    model, threshold = large_models()[name]
    start = np.repeat(opposed_words(model, (0, 0))[1], 2, axis=1)[:, 8:40:2]

    def task(block):
        for time in (1, 2, 5, 10):
            block.start_intervals()
            block.advance_to(time)
            lower, upper = np.array(block.state.spins).swapaxes(0, 1)
            block.start(Snapshot(0, start[:, block.words]))
            block.advance_to(time)
            chain = np.asarray(block.state.spins)[:, 0]
            assert not (lower & ~chain).any()
            assert not (chain & ~upper).any()
            assert (lower != upper).any() or time > 2
        proofs = []
        for back in (128, 256):
            block.start_intervals(-back)
            block.advance_to(0)
            assert not block.openness()[0].any()
            proofs.append(block.finished())
        assert np.array_equal(*proofs)
        return proofs[0]

    proven = np.hstack(on_intervals(model, task, 16, threshold))
    assert np.array_equal(proven, js.sample(model, 512, degree_threshold=threshold).words)


def test_certified_samples_that_share_their_sites_wait_for_every_chain(start_too_late):
    options = {"chains": CHAINS // 4, "dynamics": "random", "degree_threshold": 3}
    certified, perfect = js.sample(ZOO["hardcore"], epsilon=0.3, **options), js.sample(ZOO["hardcore"], **options)
    assert (certified.guarantee.kind, certified.guarantee.epsilon) == ("certified", 0.3)
    assert np.array_equal(certified.words, perfect.words)


@pytest.mark.parametrize("name", ["hardcore", "ising", "matchings"])
def test_certified_samples_differ_from_perfect_ones_in_few_chains(name, start_too_late):
    options = {"chains": CHAINS // 4, "degree_threshold": 3}
    certified, perfect = js.sample(ZOO[name], epsilon=0.3, **options), js.sample(ZOO[name], **options)
    assert (certified.guarantee.kind, certified.guarantee.epsilon) == ("certified", 0.3)
    assert 0 < count_chains(np.bitwise_or.reduce(certified.words ^ perfect.words)) <= 0.3 * CHAINS / 4
    assert np.isfinite(ZOO[name].log_weight(certified.states)).all()
    assert js.sample(ZOO[name], epsilon=1e-9, **options).guarantee.kind == "exact"


@pytest.mark.parametrize(
    "model", [js.Ising(nx.star_graph(300), coupling=1, field=0.001), js.Matchings(js.grid(6), 100)]
)
def test_elimination_takes_over_where_intervals_stall(model):
    samples = js.sample(model, CHAINS)
    assert (samples.guarantee.kind, samples.guarantee.method) == ("exact", "variable elimination")
    assert worst_marginal(samples, js.exact.marginals(model)) < LIMIT


def test_matchings_at_a_hub_wait_for_no_pilot():
    stages, model = [], js.Matchings(nx.star_graph(400), 0.005)
    samples = js.sample(model, CHAINS, progress=lambda stage, _: stages.append(stage))
    assert samples.guarantee.method == "variable elimination"
    assert_marginals_and_size(samples)
    assert not any("pilot" in stage for stage in stages)


def assert_marginals_and_size(samples):
    marginals = js.exact.marginals(samples.model)
    assert worst_marginal(samples, marginals) < LIMIT
    assert abs(samples.sizes.mean() - marginals.sum()) < LIMIT * samples.sizes.std() / samples.chains**0.5


def test_slow_intervals_are_not_taken_for_a_stall(plain_intervals_only):
    model = js.HardCore(js.gnp(300, 1.2), 30)
    samples = js.sample(model)
    assert samples.guarantee.kind == "exact"
    assert_marginals_and_size(samples)


@pytest.mark.parametrize(
    ("model", "dynamics"),
    [
        (js.Matchings(nx.barabasi_albert_graph(300, 1, seed=0)), "sweep"),
        (js.HardCore(nx.connected_caveman_graph(12, 20)), "sweep"),
        (js.Matchings(js.grid(6), 30), "sweep"),
        (js.HardCore(js.grid(4)), "metropolis"),
    ],
)
def test_diagnosed_samples_have_the_right_marginals(model, dynamics, plain_intervals_only):
    samples = js.sample(model, 8192, dynamics=dynamics, accept_diagnosed=isinstance(model, js.HardCore))
    assert samples.guarantee.kind == "diagnosed"
    assert_marginals_and_size(samples)


def bipartite(side, degree):
    rng = np.random.default_rng(0)
    return js.Graph.from_edges(
        np.concatenate([np.c_[np.arange(side), side + rng.permutation(side)] for _ in range(degree)])
    )


@pytest.mark.parametrize(
    "model",
    [
        js.HardCore(bipartite(150, 6), 3),
        js.Ising(js.torus(18), coupling=0.6),
        js.Ising(js.torus(18), coupling=-0.6),
        js.Ising(nx.barabasi_albert_graph(350, 2, seed=0), coupling=1),
    ],
)
def test_two_phases_are_refused(model, plain_intervals_only):
    with pytest.raises(js.NotMixed, match="tempering"):
        js.sample(model, max_sweeps=1024, accept_diagnosed=True)


def test_a_hard_model_loses_nothing_of_its_batch(plain_intervals_only):
    easy, hard = js.Ising(js.torus(18), coupling=0.1), js.Ising(js.torus(18), coupling=0.6)
    with pytest.raises(js.NotMixed, match="1 of 3") as refusal:
        js.sample([easy, hard, easy], seed=[1, 2, 3], max_sweeps=256)
    assert refusal.value.failed == [1]
    assert np.array_equal(refusal.value.results[2].words, js.sample(easy, seed=3).words)
    kept = js.sample([easy, hard], on_failure="keep", max_sweeps=256)
    assert [each.guarantee.kind for each in kept] == ["exact", "none"]


def test_epsilon_accepts_no_diagnosis():
    with pytest.raises(js.NotMixed, match="Leave epsilon out"):
        js.sample(js.Matchings(js.gnp(300, 4), 20), epsilon=0.01)


def test_the_mixing_checks_pass_perfect_samples_and_see_each_fault():
    model = js.HardCore(js.gnp(200, 2), 1.0)
    starts, _ = opposed_words(model, (0, 0))
    pool = [js.exact.sample(model, 1024, seed).words for seed in range(41)]
    assert sum(first_failure(model, starts, pool[index], pool[index + 1]) is not None for index in range(40)) <= 2
    earlier, later = pool[:2]
    isolated = np.flatnonzero(model.graph.degrees == 0)[0]

    def with_row(words, row):
        return np.where(np.arange(200)[:, None] == isolated, row, words)

    stale = np.where(np.arange(32) % 8 == 0, earlier, later)
    assert "resemble" in first_failure(model, starts, earlier, stale)
    assert "remembers" in first_failure(model, starts, earlier, with_row(later, earlier[isolated] & pool[2][isolated]))
    assert "disagree" in first_failure(model, starts, earlier, with_row(later, later[isolated] * (np.arange(32) >= 4)))
    assert "drifts" in first_failure(model, starts, earlier, with_row(later, later[isolated] & pool[2][isolated]))


@pytest.mark.parametrize("kind", [js.HardCore, js.Matchings])
def test_starts_settle_a_tie_between_heavy_sites_both_ways(kind):
    graph = js.Graph.from_edges([*js.gnp(30, 4).edges.tolist(), (30, 31), (31, 32), (33, 34)])
    tied = [-2, -1] if kind is js.HardCore else [-3, -2]
    fugacity = np.ones(kind(graph).n_sites)
    fugacity[tied] = 1e6
    for seed in range(100):
        assert opposed_words(kind(graph, fugacity), (0, seed))[0][:, tied].any(axis=0).all()


def test_a_chain_of_period_two_is_not_mixed(plain_intervals_only):
    with pytest.raises(js.NotMixed, match="parity"):
        js.sample(js.Ising(js.grid(4), coupling=0), dynamics="metropolis", max_sweeps=64)


def test_large_terms_that_cancel_are_right_or_refused():
    """A penalty form of the hard-core model at fugacity 1/2."""
    graph = js.grid(3)

    def penalised(penalty):
        return js.Ising(graph, coupling=-penalty, field=np.log(0.5) / 2 - penalty * graph.degrees)

    assert worst_marginal(js.sample(penalised(100), CHAINS), js.exact.marginals(js.HardCore(graph, 0.5))) < LIMIT
    with pytest.raises(js.TooLarge, match="can cancel"):
        js.sample(penalised(1e6))
    assert js.sample(js.Ising(graph, coupling=0.1, field=1e9), CHAINS).states.all()


def test_large_fields_that_cancel_across_a_larger_coupling_are_right_or_refused():
    def tied(size):
        return js.Ising(nx.star_graph(4), coupling=[3 * size, 0.1, 0.1, 0.1], field=[size + 0.4, -size, 0, 0, 0])

    marginals = [1 / (1 + np.exp(-0.8))] * 2
    assert worst_marginal(js.sample(tied(50), CHAINS, degree_threshold=3), js.exact.marginals(tied(50))) < LIMIT
    assert js.exact.marginals(tied(1e7))[:2] == pytest.approx(marginals)
    with pytest.raises(js.TooLarge, match="can cancel"):
        js.sample(tied(1e7), degree_threshold=3)

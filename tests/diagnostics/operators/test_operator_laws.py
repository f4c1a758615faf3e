"""The operators against an independent dense computation, closed forms and the sampler."""

import itertools
import math

import networkx as nx
import numpy as np
import pytest
from laws import LIMIT, Oracle, codes, length_of, misfit, zoo

import jaxsample as js
from jaxsample.diagnostics.operators import eigen, transition_operator

ZOO = zoo()
CHAINS = [("random", None), ("random", 3), ("metropolis", None), ("sweep", None), ("sweep", 3)]


def on_chain(oracle, chain):
    """A function from the oracle's laws on whole states to laws on the operator's states."""
    position = {code: index for index, code in enumerate(codes(chain.states).tolist())}
    index = [position[code] for code in codes(oracle.states[:, chain.sites]).tolist()]
    return lambda law: np.bincount(index, law, chain.n_states)


def small_model(seed):
    rng = np.random.default_rng(seed)
    graph = js.gnp(6, 2.8, seed=seed)
    model = [
        js.HardCore(graph, rng.choice([0, 0.4, 1, 3], graph.n)),
        js.Ising(graph, coupling=rng.normal(0, 0.7, graph.m), field=rng.normal(0, 0.5, graph.n)),
        js.Matchings(graph, rng.choice([0, 0.4, 1, 3], graph.m)),
    ][seed % 3]
    state = js.exact.distribution(model)[0][-1]
    return model.with_pins(np.where(rng.random(model.n_sites) < 0.15, state, -1))


def dense(oracle, chain, advance):
    shrink, rows = on_chain(oracle, chain), []
    for state in chain.states:
        law = oracle.stationary * (oracle.states[:, chain.sites] == state).all(axis=1)
        rows.append(shrink(advance(law / law.sum())))
    return np.array(rows)


@pytest.mark.parametrize("name", ZOO)
@pytest.mark.parametrize(("dynamics", "threshold"), CHAINS)
def test_laws_and_curves_match_enumeration(name, dynamics, threshold):
    chain, oracle = transition_operator(ZOO[name], dynamics, threshold), Oracle(ZOO[name], threshold)
    start, shrink = oracle.states[len(oracle.states) * 2 // 3], on_chain(oracle, chain)
    law = oracle.after(start, dynamics, 3)
    np.testing.assert_array_equal(chain.sites, oracle.sites)
    np.testing.assert_allclose(chain.stationary, shrink(oracle.stationary), atol=1e-14)
    np.testing.assert_allclose(chain.law(3, start), shrink(law), atol=1e-14)
    assert chain.tv_curve([3, 0], start)[0] == pytest.approx(np.abs(law - oracle.stationary).sum() / 2, abs=1e-13)


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize(("dynamics", "threshold"), [*CHAINS[:3], ("random", 2), ("block", None), ("block", 3)])
def test_every_figure_matches_a_dense_matrix(seed, dynamics, threshold):
    model = small_model(seed)
    oracle = Oracle(model, threshold)
    if dynamics == "block" and len(oracle.sites):
        size = min(2 + seed % 2, len(oracle.sites))
        chain = transition_operator(model, dynamics, threshold, block_size=size)
        matrix = dense(oracle, chain, lambda law: block_step(oracle, law, size))
    else:
        dynamics = dynamics.replace("block", "random")
        chain = transition_operator(model, dynamics, threshold)
        matrix = dense(oracle, chain, lambda law: oracle.advance(law, dynamics, 0))
    np.testing.assert_allclose(chain.matrix(), matrix, atol=1e-14)
    values = np.sort(np.linalg.eigvals(matrix).real)[::-1]
    np.testing.assert_allclose(chain.spectrum(), values, atol=1e-9)
    assert chain.gap == pytest.approx(1 - np.r_[values, 0][1])
    assert chain.absolute_gap == pytest.approx(1 - np.abs(values[1:]).max(initial=0))
    assert chain.detailed_balance_residual < 1e-15

    def distance(time):
        return np.abs(np.linalg.matrix_power(matrix, time) - chain.stationary).sum(axis=1).max() / 2

    np.testing.assert_allclose(chain.worst_tv_curve([0, 5, 70]), [distance(t) for t in (0, 5, 70)], atol=1e-12)
    time, (lower, upper) = chain.mixing_time(0.03), chain.mixing_bounds(0.03)
    assert distance(time) <= 0.03 and (time == 0 or distance(time - 1) > 0.03)
    assert lower <= time <= upper


def block_step(oracle, law, size):
    results = []
    for block in itertools.combinations(oracle.sites, size):
        kept = np.setdiff1d(oracle.sites, block)
        group = np.unique(codes(oracle.states[:, kept]), return_inverse=True)[1]
        results.append(oracle.stationary * (np.bincount(group, law) / np.bincount(group, oracle.stationary))[group])
    return np.mean(results, axis=0)


@pytest.mark.parametrize("seed", range(12))
def test_a_sweep_in_the_samplers_order_and_in_a_given_one(seed):
    model = small_model(seed)
    chain, oracle = transition_operator(model, "sweep"), Oracle(model, None)

    def in_order(law):
        for site in chain.order:
            law = oracle.redraw(law, site)
        return law

    matrix = dense(oracle, chain, in_order)
    flows = chain.stationary[:, None] * matrix
    fixed = transition_operator(model, "sweep", order=chain.order)
    assert fixed.gap == pytest.approx(1 - np.sort(np.abs(np.r_[0, np.linalg.eigvals(matrix)]))[-2], abs=1e-6)
    for each in (chain, fixed):
        np.testing.assert_allclose(each.matrix(), matrix, atol=1e-14)
        assert each.detailed_balance_residual == pytest.approx(np.abs(flows - flows.T).max(), abs=1e-14)
        time, (lower, upper) = each.mixing_time(0.001), each.mixing_bounds(0.001)
        assert lower <= time <= upper < math.inf
        assert (each.worst_tv_curve(range(time + 1)) <= 0.001).tolist() == [False] * time + [True]
    np.testing.assert_allclose(fixed.law(4), np.linalg.matrix_power(matrix, 4)[0], atol=1e-14)


@pytest.mark.parametrize(("dynamics", "threshold"), [("random", 3), ("metropolis", None), ("sweep", 3)])
def test_simulated_frequencies_agree(dynamics, threshold):
    model = js.HardCore(ZOO["hardcore"].graph, 4.0)
    chain, start = transition_operator(model, dynamics, threshold), js.exact.distribution(model)[0][-1]
    for length in (1, 3):
        drawn = js.sample(model, 1 << 15, init=start, degree_threshold=threshold, **length_of(dynamics, length))
        states = drawn.states[:, chain.sites]
        assert misfit(states, chain.states, chain.law(length, start)) < LIMIT
        assert misfit(states, chain.states, chain.law(length + 1, start)) > LIMIT


@pytest.mark.parametrize(
    "model", [js.HardCore(nx.complete_graph(4), 2.0), js.Ising(nx.complete_graph(3), coupling=0.5)]
)
def test_the_gap_of_a_sweep_is_that_of_the_mean_over_orders(model):
    orders = itertools.permutations(range(model.n_sites))
    mean = np.mean([transition_operator(model, "sweep", order=order).matrix() for order in orders], axis=0)
    chain = transition_operator(model, "sweep")
    assert chain.gap == pytest.approx(1 - np.sort(np.linalg.eigvals(mean).real)[-2])
    assert chain.gap == chain.shuffled_gap == js.spectral_gap(model, "sweep").value


def test_a_sweep_that_creeps_round_a_clique_falls_back_on_the_dense_solver(monkeypatch):
    monkeypatch.setattr(eigen, "_DENSE_BELOW", 0)
    monkeypatch.setattr(eigen, "_RESTARTS", 16)
    chain = transition_operator(js.HardCore(nx.complete_graph(150)), "sweep", order=range(150))
    assert chain.gap == pytest.approx(1 - abs(chain.spectrum()[1]))


def test_closed_forms():
    empty = js.Graph.from_edges([], n=11)
    assert js.spectral_gap(js.HardCore(empty, 0.7)).value == pytest.approx(1 / 11)
    assert js.spectral_gap(js.HardCore(empty, 0.7), "metropolis").value == pytest.approx(1.7 / 11)
    assert js.spectral_gap(js.HardCore(empty, 0.7), "sweep").value == pytest.approx(1)
    assert js.spectral_gap(js.HardCore(empty, 0.7), "block", block_size=3).value == pytest.approx(3 / 11)
    edge = js.Ising(js.grid(1, 2), coupling=0.8)
    assert js.spectral_gap(edge).value == pytest.approx((1 - math.tanh(0.8)) / 2)
    assert js.spectral_gap(edge, "sweep").value == pytest.approx(1 - (math.tanh(0.8) + math.tanh(0.8) ** 2) / 2)
    # A clique's one occupied site has to leave before another can come. So has the one edge of a star's matching.
    for gap in js.spectral_gap([js.HardCore(nx.complete_graph(70), 2.0), js.Matchings(nx.star_graph(70), 2.0)]):
        assert gap.low == gap.high == pytest.approx(1 / (70 * 3))
    assert js.spectral_gap(js.Ising(nx.cycle_graph(12), coupling=0.4)).value == pytest.approx((1 - math.tanh(0.8)) / 12)


def test_a_path_has_linear_slow_modes():
    """Glauber: without a field, E[s_v | the rest] is linear in the neighbours, at the ends of a path too."""
    n, coupling = 13, 0.6
    pulls = (np.eye(n, k=1) + np.eye(n, k=-1)) * math.tanh(2 * coupling) / 2
    pulls[0, 1] = pulls[-1, -2] = math.tanh(coupling)
    slowest, model = np.linalg.eigvals(pulls).real.max(), js.Ising(js.grid(1, n), coupling=coupling)
    assert js.spectral_gap(model).value == pytest.approx((1 - slowest) / n, rel=1e-9)
    # Young's theorem for Gauss-Seidel, which holds in any order on a path.
    assert transition_operator(model, "sweep", order=range(n)).gap == pytest.approx(1 - slowest**2, rel=1e-8)


@pytest.mark.parametrize(
    ("dynamics", "options"), [("random", {}), ("metropolis", {}), ("sweep", {}), ("block", {"block_size": 2})]
)
@pytest.mark.parametrize("name", ["hardcore", "ising-wheel", "matchings-wheel"])
def test_the_iterative_solver_agrees_with_the_dense_one(name, dynamics, options, monkeypatch):
    direct = transition_operator(ZOO[name], dynamics, **options)
    expected = direct.gap, direct.absolute_gap, *direct.mixing_bounds()
    monkeypatch.setattr(eigen, "_DENSE_BELOW", 0)
    chain = transition_operator(ZOO[name], dynamics, **options)
    assert (chain.gap, chain.absolute_gap, *chain.mixing_bounds()) == pytest.approx(expected, rel=1e-8)


def test_a_periodic_chain_never_mixes():
    chain = transition_operator(js.HardCore(js.Graph.from_edges([], n=4)), "metropolis")
    assert chain.gap == pytest.approx(0.5) and chain.absolute_gap == 0
    assert chain.relaxation_time == chain.mixing_time() == chain.mixing_bounds()[0] == math.inf
    assert chain.tv_curve(10**9) == pytest.approx(0.5)


def test_a_cold_chain_keeps_its_digits():
    chain = transition_operator(js.Ising(js.grid(1, 2), coupling=10.0))
    gap = 1 / (1 + math.exp(20))
    assert chain.gap == pytest.approx(gap, rel=1e-9, abs=0)
    assert chain.mixing_time() == pytest.approx(math.log(2) / gap, rel=1e-6)
    frozen = js.spectral_gap(js.Ising(js.grid(2), coupling=400.0))
    assert frozen.low == 0 < frozen.high < 1e-15


def test_summing_out_reaches_past_the_whole_models_states():
    """Eight hubs with two leaves each: 2^24 states in all. Summing out a hub leaves an edge with tanh(J)^2."""
    edges = [(3 * pair, 3 * pair + end) for pair in range(8) for end in (1, 2)]
    gap = js.spectral_gap(js.Ising(js.Graph.from_edges(edges), coupling=0.9), degree_threshold=1)
    assert gap.value == pytest.approx((1 - math.tanh(0.9) ** 2) / 16) and gap.degree_threshold == 1


def test_past_the_limit_the_gap_is_estimated():
    small, large = js.spectral_gap([js.HardCore(js.Graph.from_edges([], n=n), 0.7) for n in (4, 24)])
    assert small.low == small.high == pytest.approx(1 / 4)
    assert large.low < large.high and large.low <= 1 / 24 <= large.high


@pytest.mark.parametrize("dynamics", ["random", "metropolis", "sweep"])
def test_one_state(dynamics):
    nothing = js.Graph.from_edges([], n=0)
    models = [js.Ising(nothing, coupling=1.0), js.Matchings(js.grid(1)), js.HardCore(js.grid(2), 0.0)]
    for chain in transition_operator(models, dynamics, "auto"):
        assert (chain.gap, chain.absolute_gap, chain.mixing_time(), chain.mixing_bounds()) == (1, 1, 0, (0, 0))
        assert chain.matrix().tolist() == [[1]] and chain.tv_curve([2]) == 0 == chain.detailed_balance_residual


@pytest.mark.parametrize(
    ("error", "call"),
    [
        (js.BadInput, lambda model: transition_operator(model, "gibbs")),
        (js.BadInput, lambda model: transition_operator(model, "block")),
        (js.BadInput, lambda model: transition_operator(model, "block", block_size=10)),
        (js.BadInput, lambda model: transition_operator(model, "metropolis", 2)),
        (js.BadInput, lambda model: transition_operator(model, "sweep", order=[0, 1])),
        (js.BadInput, lambda model: transition_operator(model).tv_curve([1], np.ones(9))),
        (js.BadInput, lambda model: transition_operator(model).tv_curve([-1])),
        (js.BadInput, lambda model: js.spectral_gap(model.graph)),
        (js.TooLarge, lambda model: transition_operator(model, "sweep").tv_curve([10**9])),
        (js.TooLarge, lambda _: transition_operator(js.HardCore(js.grid(30)))),
        (js.TooLarge, lambda _: transition_operator(js.HardCore(js.grid(5))).mixing_time()),
        (js.TooLarge, lambda _: js.spectral_gap(js.HardCore(js.grid(5)), "block", block_size=12)),
    ],
)
def test_refusals(error, call):
    with pytest.raises(error):
        call(js.HardCore(js.grid(3)))

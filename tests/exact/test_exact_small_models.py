"""Everything in js.exact against a sum over all 2^sites states."""

import itertools
from unittest import mock

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

import jaxsample as js
from jaxsample.exact import rounds

KINDS = ["hardcore", "matchings", "ising"]


def brute_force(model):
    """The valid states, their probabilities and ln Z."""
    states = (np.arange(1 << model.n_sites)[:, None] >> np.arange(model.n_sites) & 1).astype(np.int8)
    logs = model.log_weight(states)
    total = special.logsumexp(logs)
    return states[logs > -np.inf], np.exp(logs[logs > -np.inf] - total), total


def energies_of(model, states):
    return model.log_offset - model.log_weight(states)


def order_for(model, in_rounds):
    """An order, with the steps that large graphs take in batches forced on a small one."""
    with mock.patch.object(rounds, "FEW_VARIABLES", in_rounds if in_rounds is not None else 10**6):
        return js.exact.cost(model)


@st.composite
def cases(draw, kind, strengths=(0.0, 0.3, -0.7, 1.5, 400.0, -250.0)):
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    n, extreme = rng.integers(9 if kind == "matchings" else 12), draw(st.booleans())
    pairs = np.array(list(itertools.combinations(range(n), 2))).reshape(-1, 2)
    pairs = rng.permuted(rng.permutation(pairs), axis=1)[: rng.integers(14 if kind == "matchings" else 30)]
    graph = js.Graph.from_edges(pairs, n)
    if kind == "ising":
        values = strengths if extreme else strengths[:4]
        couplings, fields = rng.choice(values, graph.m), rng.choice(values, graph.n)
        form = {"coupling": couplings} if extreme or rng.random() < 0.5 else {"edge_weight": np.exp(2 * couplings)}
        model = js.Ising(graph, **form, field=fields, offset=0.25)
    else:
        values = [0, 1e-9, 1e9, 1e-200, 1] if extreme else [0.2, 1, 3]
        build, sites = (js.HardCore, graph.n) if kind == "hardcore" else (js.Matchings, graph.m)
        model = build(graph, rng.choice(values, sites))
    if draw(st.booleans()):
        states = brute_force(model)[0]
        model = model.with_pins(np.where(rng.random(model.n_sites) < 0.25, states[rng.integers(len(states))], -1))
    return model, order_for(model, draw(st.sampled_from([None, 0, 4])))


@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=120)
@given(data=st.data())
def test_every_answer_matches_brute_force(kind, data):
    model, order = data.draw(cases(kind))
    states, law, total = brute_force(model)
    listed, probabilities = js.exact.distribution(model)
    rising = np.argsort(listed @ (1 << np.arange(model.n_sites)))
    assert listed.dtype == np.int8
    np.testing.assert_array_equal(listed[rising], states)
    np.testing.assert_allclose(probabilities[rising], law, rtol=1e-9, atol=1e-250)

    assert js.exact.log_z(model, order=order) == pytest.approx(total, rel=1e-12, abs=1e-12)
    np.testing.assert_allclose(js.exact.marginals(model, order=order), law @ states, rtol=1e-9, atol=1e-250)
    sizes = states.sum(axis=1)
    by_size = np.bincount(sizes, law, model.n_sites + 1)
    np.testing.assert_allclose(js.exact.size_distribution(model, order=order), by_size, rtol=0, atol=1e-11)
    if kind != "matchings":
        ends = np.eye(2)[states[:, model.graph.edges]]
        joint = np.einsum("k,kes,ket->est", law, ends[:, :, 0], ends[:, :, 1])
        np.testing.assert_allclose(js.exact.edge_marginals(model, order=order), joint, rtol=1e-9, atol=1e-250)
    if kind == "ising":
        assert js.exact.mean_energy(model, order=order) == pytest.approx(law @ energies_of(model, states), abs=1e-8)
    else:
        assert js.exact.count(model, order=order) == len(states)
        assert js.exact.polynomial(model, order=order) == np.bincount(sizes).tolist()
    drawn = js.exact.sample(model, 70, order=order)
    assert (model.log_weight(drawn.states) > total - 40).all()
    np.testing.assert_array_equal(drawn.marginals, drawn.states.mean(axis=0))


@settings(max_examples=40)
@given(cases("ising", strengths=(0.0, 0.5, -0.5, 0.75, 20.0)), st.sampled_from([0.0, 1.0, np.pi / 10]))
def test_energy_distribution_matches_brute_force(case, scale):
    model, order = case
    model = model.with_params(field=scale * np.sign(model.fields))
    states, law, _ = brute_force(model)
    energies, probabilities = js.exact.energy_distribution(model, order=order)
    expected = (np.abs(energies[:, None] - energies_of(model, states)) < 1e-8) @ law
    np.testing.assert_allclose(probabilities, expected, rtol=0, atol=1e-11)
    assert probabilities.sum() == pytest.approx(1, abs=1e-9)
    assert (np.diff(energies) > 0).all() and (expected > 0).all()


def models_to_sample():
    rng = np.random.default_rng(0)
    petersen, dense = js.Graph.from_edges(nx.petersen_graph().edges), js.gnp(8, 5, seed=1)
    return {
        "hardcore": js.HardCore(petersen, rng.uniform(0.5, 2, 10)),
        "pinned hardcore": js.HardCore(js.grid(3, 4), 2).pin({0: 1, 6: 0}),
        "ising": js.Ising(dense, coupling=rng.normal(0, 0.3, dense.m), field=rng.normal(0, 0.3, 8)).pin({3: 1}),
        "frozen bond": js.Ising(js.grid(2, 3), coupling=[500, 0.2, -0.4, 0.1, -600, 0.3, 0.2], field=0.1),
        "matchings": js.Matchings(petersen, rng.uniform(0.5, 2, 15)),
        "dense matchings": js.Matchings(dense, rng.uniform(0.5, 2, dense.m)),
        "pinned matchings": js.Matchings(js.grid(3, 4), 2).pin({(0, 1): 1, (6, 7): 0}),
        "matchings in logarithms": js.Matchings(js.grid(3), [1e-200] * 4 + [1, 2] * 4),
    }


def p_value(model, drawn):
    """Of a chi-square test against enumeration, with the rare states in one cell."""
    states, law = js.exact.distribution(model)
    powers = 1 << np.arange(model.n_sites)
    rising = np.argsort(states @ powers)
    assert np.isin(drawn @ powers, states @ powers).all()
    seen = np.bincount(rising[np.searchsorted((states @ powers)[rising], drawn @ powers)], minlength=len(law))
    expected, common = law * len(drawn), law * len(drawn) >= 10
    misfit = ((seen - expected)[common] ** 2 / expected[common]).sum()
    misfit += (seen - expected)[~common].sum() ** 2 / max(expected[~common].sum(), 1)
    return stats.chi2.sf(misfit, common.sum())


@pytest.mark.parametrize("in_rounds", [None, 0])
@pytest.mark.parametrize("name", list(models_to_sample()))
def test_samples_have_the_law_and_a_biased_one_is_seen(name, in_rounds):
    model = models_to_sample()[name]
    order = order_for(model, in_rounds)
    assert p_value(model, js.exact.sample(model, 50_001, seed=1, order=order).states) > stats.norm.sf(4)
    tilt = {"field": model.fields + 0.05} if isinstance(model, js.Ising) else {"fugacity": model.fugacity * 1.2}
    biased = js.exact.sample(model.with_params(**tilt), 50_001, seed=1, order=order)
    assert p_value(model, biased.states) < stats.norm.sf(4)


@pytest.mark.parametrize("in_rounds", [None, 0])
def test_the_search_for_a_split_draws_what_the_table_does(in_rounds, monkeypatch):
    model = models_to_sample()["dense matchings"]
    order = order_for(model, in_rounds)
    tabulated = js.exact.sample(model, 5000, order=order)
    monkeypatch.setattr(js.exact.draws, "_split_by_table", js.exact.draws._split_by_search)
    np.testing.assert_array_equal(js.exact.sample(model, 5000, order=order).words, tabulated.words)


def test_chains_are_independent_within_and_across_blocks():
    block = js.exact.draws._BLOCK_CHAINS
    spins = 2.0 * js.exact.sample(js.Ising(js.grid(1, 2), coupling=0.4), 3 * block).states[:, 0] - 1
    for lag in (1, 8, 32, block):
        assert abs((spins[lag:] * spins[:-lag]).mean()) < 4 / np.sqrt(len(spins) - lag)

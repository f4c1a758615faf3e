"""Fits by exact gradients, judged by enumeration and closed forms."""

import networkx as nx
import numpy as np
import optax
import pytest
from hypothesis import given
from hypothesis import strategies as st
from laws import LIMIT, zoo

import jaxsample as js


def enumerated(model):
    states, law = js.exact.distribution(model)
    spins, (a, b) = 2.0 * states - 1, model.graph.edges.T
    return law @ states, law @ (spins[:, a] * spins[:, b]) if model.name == "ising" else None


def neutral(model):
    return model.with_params(**{name: float(name in ("fugacity", "edge_weight")) for name in model.params})


@pytest.mark.parametrize("name", zoo())
def test_the_planted_law_is_recovered(name):
    planted = zoo()[name]
    marginals, correlations = enumerated(planted)
    result = js.fit(neutral(planted), marginals, correlations=correlations)
    assert result.converged
    assert result.error.low == result.error.high < 1e-6 < result.history[0]
    np.testing.assert_allclose(js.exact.distribution(result.model)[1], js.exact.distribution(planted)[1], rtol=1e-4)
    for parameter in planted.params if (planted.pins < 0).all() else ():
        np.testing.assert_allclose(result.model.params[parameter], planted.params[parameter], atol=1e-4)


@given(st.integers(0, 10**6), st.sampled_from([js.HardCore, js.Matchings]))
def test_random_fugacities_are_recovered(seed, kind):
    start = kind(js.gnp(8, 2, seed))
    planted = start.with_params(fugacity=np.exp(np.random.default_rng(seed).normal(0, 1, start.n_sites)))
    fitted = js.fit(start, enumerated(planted)[0]).model
    np.testing.assert_allclose(fitted.site_values(), planted.fugacity, rtol=1e-3)


def test_shared_parameters_and_closed_forms():
    chain = js.fit(js.Ising(nx.path_graph(30), coupling=0), correlations=-0.5, shared=True).model
    assert chain.params["coupling"].shape == ()
    assert chain.params["coupling"] == pytest.approx(np.arctanh(-0.5))
    clique = js.fit(js.HardCore(nx.complete_graph(4)), 0.2, shared="fugacity").model
    assert clique.fugacity == pytest.approx(0.2 / (1 - 4 * 0.2))


def test_a_dict_may_leave_out_what_the_pins_fix():
    model = js.HardCore(nx.path_graph("abcd"), 3.0).pin({"a": 1})
    np.testing.assert_allclose(js.fit(model, {"d": 0.5, "c": 0.25}).model.fugacity, [3, 3, 1, 2], rtol=1e-5)


def test_data_gives_the_most_likely_parameters():
    planted, count = js.Ising(js.grid(3), coupling=0.3, field=-0.1), 20_000
    samples = js.exact.sample(planted, count, seed=1)
    fitted = js.fit(neutral(planted), data=samples, shared=True).model
    states, law = js.exact.distribution(planted)
    spins, (a, b) = 2.0 * states - 1, planted.graph.edges.T
    information = np.cov([(spins[:, a] * spins[:, b]).sum(axis=1), spins.sum(axis=1)], aweights=law, ddof=0)
    found = np.array([fitted.params["coupling"], fitted.params["field"]])
    assert (np.abs(found - [0.3, -0.1]) < LIMIT * np.sqrt(np.diag(np.linalg.inv(information)) / count)).all()
    fields_only = js.fit(planted, data=samples.states, parameters="field").model
    assert fields_only.params["coupling"] == 0.3
    np.testing.assert_allclose(enumerated(fields_only)[0], samples.marginals, atol=1e-6)


def test_samples_are_matched_by_label():
    samples = js.exact.sample(js.HardCore(nx.path_graph("abc"), [1, 2, 4]), 1000)
    graph = nx.Graph([("b", "c"), ("a", "b")])
    fitted = js.fit(js.HardCore(graph), data=samples).model
    np.testing.assert_allclose(enumerated(fitted)[0], samples.marginals[[1, 2, 0]], atol=1e-6)


def test_certain_sites_get_finite_parameters():
    path = nx.path_graph(4)
    result = js.fit(js.HardCore(path), [1, 0, 0.5, 0.5])
    assert result.model.fugacity[1] == 0
    np.testing.assert_allclose(enumerated(result.model)[0], [1, 0, 0.5, 0.5], atol=0.003)
    for model in (js.HardCore(path), js.Ising(path, coupling=0)):
        fitted = js.fit(model, data=[[1, 0, 1, 0], [1, 0, 0, 1]]).model
        np.testing.assert_allclose(enumerated(fitted)[0], [1, 0, 0.5, 0.5], atol=0.003)
        assert np.isfinite(fitted.log_weight([0, 1, 0, 0]))


def test_nothing_to_fit():
    assert js.fit(js.HardCore(nx.empty_graph(0)), []).converged
    assert js.fit(js.Matchings(nx.empty_graph(3)), 0.1).converged
    assert js.fit(js.HardCore(js.grid(2)), 0).model.fugacity.tolist() == [0] * 4
    lone = js.fit(js.Ising(nx.empty_graph(1), coupling=0), data=[[1], [1], [1], [0]]).model
    assert lone.fields == pytest.approx(np.arctanh(0.5))


@pytest.mark.parametrize("optimizer", [optax.adam(0.05), optax.sgd(2.0, momentum=0.5)])
def test_optax_optimizers(optimizer):
    planted = zoo()["hardcore-weighted-pinned"]
    result = js.fit(neutral(planted), enumerated(planted)[0], optimizer=optimizer)
    residuals = enumerated(result.model)[0] - enumerated(planted)[0]
    np.testing.assert_allclose(result.residuals["fugacity"], residuals, atol=1e-12)
    assert np.abs(residuals).max() < 0.003


def test_a_missed_tolerance_is_an_error():
    with pytest.raises(js.NotMixed, match="not shown to be within") as caught:
        js.fit(js.HardCore(js.grid(3)), 0.1, optimizer=optax.sgd(1e-6), max_steps=20)
    assert len(caught.value.results[0].history) == 20


@pytest.mark.parametrize(
    ("model", "targets"),
    [
        (js.HardCore(nx.cycle_graph(5)), {"marginals": 0.45}),
        (js.Matchings(nx.cycle_graph(3)), {"marginals": 0.4}),
        (js.Ising(nx.cycle_graph(3), coupling=0), {"correlations": -0.5}),
    ],
)
def test_odd_cycles_make_targets_infeasible(model, targets):
    with pytest.raises(js.BadInput, match="look infeasible"):
        js.fit(model, **targets)
    kept = js.fit(model, **targets, on_failure="keep")
    assert kept.infeasible
    assert not kept.converged


PATH = nx.path_graph("abc")


@pytest.mark.parametrize(
    ("model", "arguments", "message"),
    [
        (js.HardCore(PATH), {"marginals": [0.6, 0.5, 0.1]}, r"infeasible.*\('a', 'b'\).*1\.1"),
        (js.Matchings(PATH), {"marginals": 0.6}, "infeasible.*vertex 'b'"),
        (js.Ising(PATH, coupling=0), {"marginals": 0.9, "correlations": 0}, "infeasible.*0.6 to 1"),
        (js.HardCore(PATH).pin({"a": 1}), {"marginals": [1, 0.1, 0.1]}, "pins hold it at 0"),
        (js.Ising(PATH, coupling=0).pin({"a": 1, "b": 0}), {"correlations": [0, 0]}, "pins hold at -1"),
        (js.Ising(PATH, coupling=0), {"marginals": -0.2}, "probability"),
        (js.HardCore(PATH), {"marginals": [0.1, np.nan, 0.1]}, "nan"),
        (js.HardCore(PATH), {"marginals": {"a": 0.1}}, "no value for vertex 'b'"),
        (js.HardCore(PATH), {"correlations": 0.1}, "Ising"),
        (js.HardCore(PATH), {}, "either"),
        (js.HardCore(PATH), {"data": [[0, 0, 0], [1, 1, 0]]}, "first state 1"),
        (js.HardCore(PATH), {"data": [[0, 1]]}, "3 sites"),
        (js.Ising(PATH, coupling=0), {"data": [[-1, 1, 1]]}, "±1"),
        (js.Ising(PATH, coupling=0), {"marginals": 0.4, "shared": "coupling"}, "'field'"),
        (js.HardCore(PATH), {"marginals": 0.1, "optimizer": "adam"}, "optax"),
    ],
)
def test_bad_input(model, arguments, message):
    with pytest.raises(js.BadInput, match=message):
        js.fit(model, **arguments)

"""Counts from chains against elimination. Most share one graph, so that they share compiled kernels."""

import json
import math

import numpy as np
import pytest
import typer
from laws import with_plain_intervals_only
from typer.testing import CliRunner

import jaxsample as js
from jaxsample.cli.count import count
from jaxsample.cli.output import begin
from jaxsample.cli.wording import Wording
from jaxsample.counting import LogZ
from jaxsample.counting.count import _above_known_states
from jaxsample.counting.job import CountTask, Untrusted
from jaxsample.counting.starts import settle
from jaxsample.errors import Argument, Message
from jaxsample.results.guarantee import failure

GRAPH = js.grid(4, 4)
RNG = np.random.default_rng(0)


def pinned(model, ones, zeros):
    sites = np.arange(model.n_sites)
    return model.with_pins(np.select([np.isin(sites, ones), np.isin(sites, zeros)], [1, 0], -1))


MODELS = {
    "hardcore": pinned(js.HardCore(GRAPH, RNG.uniform(0.3, 2, GRAPH.n)), [0], [15]),
    "matchings": pinned(js.Matchings(GRAPH, RNG.uniform(0.1, 0.5, GRAPH.m)), [0], [23]),
    "ising": pinned(js.Ising(GRAPH, edge_weight=0.6, field=RNG.normal(0, 0.3, GRAPH.n)), [0], [1]),
}


def standard_scores(found, truth):
    return np.array([1.96 * (each.value - truth) / each.error for each in found])


def assert_standard_normal(scores):
    assert abs(scores.mean()) < 4 / math.sqrt(len(scores))
    assert abs(np.log(scores.std(ddof=1))) < 4 / math.sqrt(2 * len(scores))


@pytest.mark.parametrize("method", ["anneal", "edges"])
@pytest.mark.parametrize("name", MODELS)
def test_intervals_are_centred_and_as_wide_as_the_spread(name, method):
    # 24 seeds miss an interval that is 30% too narrow, so the cheapest model gets more.
    model, seeds = MODELS[name], 160 if name == "hardcore" else 24
    found = js.log_z([model] * seeds, 0.02, method)
    assert {(each.method, each.guarantee.kind) for each in found} == {(method, "exact")}
    assert max(each.error for each in found) <= 0.02
    assert_standard_normal(standard_scores(found, js.exact.log_z(model)))


def test_tempering_intervals_are_centred_and_as_wide_as_the_spread():
    model = MODELS["hardcore"]
    assert_standard_normal(standard_scores(js.log_z([model] * 48, 0.1, "tempering"), js.exact.log_z(model)))


@pytest.mark.parametrize(("name", "method"), [*((name, "anneal") for name in MODELS), ("hardcore", "tempering")])
def test_the_whole_ladder_is_right(name, method):
    model = MODELS[name]
    curve = js.log_z(model, 0.01, method).ladder
    rungs = [model.scaled(scale) for scale in curve.scales]
    assert (curve.scales[0], curve.scales[-1]) == (0, 1)
    assert (np.abs(curve.log_z - [js.exact.log_z(rung) for rung in rungs]) <= 2.3 * curve.errors + 1e-9).all()
    # Either spreads by under 3 in a chain, and at least 8,000 nearly independent states are averaged.
    if name == "ising":
        assert curve.mean_energy == pytest.approx([js.exact.mean_energy(rung) for rung in rungs], abs=0.15)
    else:
        assert curve.mean_size == pytest.approx([js.exact.marginals(rung).sum() for rung in rungs], abs=0.15)


def test_a_seed_repeats_its_count_in_any_batch():
    model = MODELS["hardcore"]
    first, second = js.log_z([model, model], method="anneal", seed=[3, 4])
    assert js.log_z(model, method="anneal", seed=4).value == second.value != first.value


def test_large_models_shared_among_workers_repeat_each_count(monkeypatch):
    monkeypatch.setattr("jaxsample.runtime.devices.cores", lambda: 2)  # more workers would take four models in turn
    monkeypatch.setattr("jaxsample.counting.count._SMALL_ROWS", 0)
    model, seeds = MODELS["hardcore"], [5, 6, 7, 8]
    together = js.log_z([model] * 4, method="anneal", seed=seeds)
    alone = [js.log_z(model, method="anneal", seed=seed) for seed in seeds]
    assert [(each.value, each.error) for each in together] == [(each.value, each.error) for each in alone]
    assert abs(standard_scores(together, js.exact.log_z(model)).mean()) < 4 / math.sqrt(len(seeds))


@pytest.mark.parametrize(("method", "size"), [("anneal", 3), ("edges", 2)])
def test_small_models_share_one_batch_and_repeat_each_count(monkeypatch, method, size):
    """They differ in kind, in how long they run, and in whether their starts are proven."""
    with_plain_intervals_only(monkeypatch)
    models = [MODELS["hardcore"], MODELS["hardcore"].scaled(0.1), MODELS["matchings"].with_params(fugacity=4)][:size]
    alone = [js.log_z(model, 0.02, method, seed) for seed, model in enumerate(models)]
    batches = []
    monkeypatch.setattr("jaxsample.counting.together.settle", lambda batch: batches.append(batch) or settle(batch))
    together = js.log_z(models, 0.02, method, range(len(models)))
    assert len(batches[0].berths) == len(models)
    assert [each.guarantee.kind for each in together] == ["exact", "exact", "diagnosed"][:size]
    assert [(each.value, each.error, each.updates) for each in together] == [
        (each.value, each.error, each.updates) for each in alone
    ]


def test_a_tight_error_is_met_or_refused():
    model = MODELS["hardcore"]
    found = js.log_z(model, 5e-4, "anneal", confidence=0.9999)
    assert found.low <= js.exact.log_z(model) <= found.high <= found.value + 5e-4
    with pytest.raises(js.TooLarge, match="max_updates"):
        js.log_z(model, 1e-4, "anneal", max_updates=1e8)


def test_rungs_whose_intervals_stay_open_are_diagnosed(monkeypatch):
    with_plain_intervals_only(monkeypatch)
    model = MODELS["matchings"].with_params(fugacity=4)
    found = js.log_z(model, 0.02, "anneal")
    assert (found.method, found.guarantee.kind) == ("anneal", "diagnosed")
    assert found.ladder.proven[1]
    assert not found.ladder.proven[-1]
    assert abs(standard_scores([found], js.exact.log_z(model))[0]) < 4


def test_tempering_takes_over_where_chains_freeze():
    model = MODELS["hardcore"].with_params(fugacity=1e4)
    found = js.log_z(model, 0.02, "anneal", max_sweeps=512, accept_diagnosed=True)
    assert (found.method, found.guarantee.kind) == ("tempering", "diagnosed")
    assert abs(standard_scores([found], js.exact.log_z(model))[0]) < 4


def test_a_batch_finishes_before_it_raises():
    easy = MODELS["hardcore"].with_params(fugacity=0.1)
    with pytest.raises(js.NotMixed, match="with tempering") as raised:
        js.log_z([easy.with_params(fugacity=1e4), easy], method="anneal", max_sweeps=16, accept_diagnosed=True)
    failed, kept = raised.value.results
    assert raised.value.failed == [0]
    assert math.isnan(failed.value)
    assert abs(standard_scores([kept], js.exact.log_z(easy))[0]) < 4


def test_a_count_below_a_planted_set_is_refused():
    edges = js.gnp(1000, 500, seed=0).edges
    model = js.HardCore(js.Graph.from_edges(edges[(edges >= 24).any(axis=1)], 1000), fugacity=8)
    limits = {"max_updates": 1, "max_sweeps": 1, "workers": None, "progress": None}
    job = CountTask(model=model, key=(0, 0), error=0.05, confidence=0.95, **limits)
    with pytest.raises(Untrusted, match=r"at least 52\.7"):
        _above_known_states(job, job.result(44.6, 0.05, "anneal", js.Guarantee("diagnosed", "")))


def test_the_command(monkeypatch):
    monkeypatch.setattr("jaxsample.cli.count.start_jax", lambda: None)
    app, arguments = typer.Typer(), ["grid:rows=4,columns=4", "--method", "anneal", "--error", "0.01"]
    app.command()(count)
    (found,) = json.loads(CliRunner().invoke(app, [*arguments, "--json"]).stdout)["results"]
    assert found["log_z"] == js.log_z(js.HardCore(GRAPH), 0.01, "anneal").value
    assert found["log_z"] == pytest.approx(math.log(1234), abs=found["high"] - found["low"])
    assert found["ladder"]["log_z"][-1] == found["log_z"]
    text = CliRunner().invoke(app, [*arguments, "--ladder"]).stdout
    assert found["z"] in text
    assert "mean size" in text


def test_the_command_names_its_own_options_in_a_failed_count(monkeypatch):
    why = Message("past ", Argument("max_updates", 10))
    failed = LogZ(value=math.nan, low=math.nan, high=math.nan, guarantee=failure(why))
    monkeypatch.setattr("jaxsample.cli.count.start_jax", lambda: None)
    monkeypatch.setattr("jaxsample.counting.log_z", lambda *_, **__: [failed])
    begin(Wording("count", {"count": ["--max-updates"]}))
    app = typer.Typer()
    app.command()(count)
    for output in ([], ["--json"]):
        assert "past --max-updates 10" in CliRunner().invoke(app, ["grid:rows=2", *output]).stdout


def test_flips_too_rare_to_be_seen_still_widen_the_interval():
    model = js.Ising(js.gnp(16, 3, seed=1), coupling=-0.5, field=10.0)
    scores = standard_scores(js.log_z([model] * 8, method="anneal", seed=2), js.exact.log_z(model))
    assert abs(scores.mean()) < 4 / math.sqrt(len(scores))

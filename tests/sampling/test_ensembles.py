import contextlib
import pickle
import warnings

import networkx as nx
import numpy as np
import pytest
from laws import LIMIT, knotted, misfit
from scipy import stats

import jaxsample as js
from jaxsample.packing import ChainRange, pack, unpack
from jaxsample.plan import tiling

GRAPH, RNG = knotted(), np.random.default_rng(0)
SIGNS = RNG.choice([-0.3, 0.3], (3, GRAPH.m))
KINDS = {
    "signs and pins": [
        js.Ising(GRAPH, coupling=SIGNS[0], field=0.2),
        js.Ising(GRAPH, coupling=SIGNS[1], field=0.2).pin({0: 1, 5: 0}),
        js.Ising(GRAPH, coupling=2 * SIGNS[2], field=0.4, temperature=2).pin({5: 1}),
    ],
    "real couplings and fields": [
        js.Ising(GRAPH, coupling=RNG.normal(0, 0.3, GRAPH.m), field=RNG.normal(0, 0.4, GRAPH.n)),
        js.Ising(GRAPH, coupling=RNG.normal(0, 1, GRAPH.m), field=0.5, binary=True, minimise=True),
        js.Ising(GRAPH, edge_weight=0.7).pin({3: 0}),
    ],
    "a scan of temperatures": [js.Ising(GRAPH, coupling=-1, field=0.7, temperature=each) for each in (3, 4, 5, 8, 20)],
    "a few strengths": [
        js.Ising(GRAPH, coupling=SIGNS[0], field=RNG.choice([-0.5, 0.5], GRAPH.n)),
        js.Ising(GRAPH, coupling=SIGNS[1], field=RNG.choice([-0.5, 0.5], GRAPH.n)),
        js.Ising(GRAPH, coupling=SIGNS[2] / 2, field=0.1),
    ],
    "fugacities": [
        js.HardCore(GRAPH, 0.4),
        js.HardCore(GRAPH, RNG.uniform(0, 2, GRAPH.n)).pin({0: 1}),
        js.HardCore(GRAPH, np.arange(GRAPH.n) % 3),
    ],
    "matchings": [
        js.Matchings(GRAPH, 0.1),
        js.Matchings(GRAPH, 0.4).pin({(0, 1): 1, (3, 6): 0}),
        js.Matchings(GRAPH, 0.3).pin({(3, 6): 1}),
    ],
}
REPEATS, CHAINS = 200, 41  # so that members straddle words, and leave a lane spare
TEMPERED = {"dynamics": "tempering", "ladder": [0, 0.4, 1]}


def misfits(results, models):
    """For each model, over its repeats among the results."""
    pooled = [np.concatenate([each.states for each in results[first :: len(models)]]) for first in range(len(models))]
    return [misfit(states, *js.exact.distribution(model)) for states, model in zip(pooled, models, strict=True)]


@pytest.mark.parametrize("kind", KINDS)
def test_each_member_is_a_perfect_sample_of_its_own_law(kind):
    ensemble = js.Ensemble(KINDS[kind] * REPEATS)
    batch = js.sample(ensemble, CHAINS)
    assert {(each.guarantee.kind, each.guarantee.route, each.chains) for each in batch} == {
        ("exact", "coupling", CHAINS)
    }
    assert [each.model for each in batch] == list(ensemble)
    assert max(misfits(batch, KINDS[kind])) < LIMIT


@pytest.mark.parametrize("kind", KINDS)
def test_each_members_rungs_have_their_laws_and_traces(kind):
    record = ["states", "size", *(["energy", "overlap"] if KINDS[kind][0].name == "ising" else [])]
    ensemble = js.Ensemble(KINDS[kind] * REPEATS)
    batch = js.sample(ensemble, CHAINS, init="random", sweeps=30, draws=5, record=record, **TEMPERED)
    middle = [each.ladder.rungs[1] for each in batch]
    assert (
        max(misfits(batch, KINDS[kind]) + misfits(middle, [each.model for each in middle[: len(KINDS[kind])]])) < LIMIT
    )
    for rung in (rung for each in batch[-4:] for rung in each.ladder.rungs):
        trace = rung.trace
        assert np.array_equal(trace.states[:, -1], rung.states)
        assert np.array_equal(trace["size"], trace.states.sum(axis=2))
        assert trace.means == pytest.approx(trace.states.mean(axis=(0, 1)))
        if "energy" in record:
            spins = 2 * trace.states[: CHAINS - 1] - 1
            assert trace["overlap"] == pytest.approx((spins[::2] * spins[1::2]).mean(axis=2))
            assert trace["energy"][:, -1] == pytest.approx(rung.energies, abs=1e-4)
    assert batch[-4:].traces("size").shape == (4, 3, CHAINS, 5)


def test_the_kinds_cover_packed_updates_and_those_chain_by_chain():
    by_lane = [kind for kind, models in KINDS.items() if js.Ensemble(models).differences.by_lane]
    assert by_lane == ["real couplings and fields", "a scan of temperatures", "fugacities"]


def test_each_member_has_its_own_swap_rates():
    """A model without couplings accepts every swap, and one with them does not."""
    models = [js.Ising(GRAPH, coupling=0.5 * (member % 2)) for member in range(20)]
    rates = np.array([each.ladder.swap_rates for each in js.sample(js.Ensemble(models), 3, sweeps=40, **TEMPERED)])
    assert (rates[::2] == 1).all()
    assert (rates[1::2] < 1).all()


@pytest.mark.parametrize("kind", [js.Ising, js.HardCore])
def test_a_hub_with_more_neighbours_than_a_step_reads(kind):
    star = js.Graph.from_edges([(0, leaf) for leaf in range(1, 21)])
    if kind is js.Ising:
        models = [js.Ising(star, coupling=np.where(np.arange(20) < cut, 0.15, -0.15), field=0.5) for cut in (3, 17)]
    else:
        models = [js.HardCore(star, 0.1), js.HardCore(star, 0.1).pin({20: 1}), js.HardCore(star, 0.1).pin({0: 1})]
    batch = js.sample(js.Ensemble(models * REPEATS), CHAINS)
    for first, model in enumerate(models):
        ones = sum(each.states.sum(axis=0) for each in batch[first :: len(models)])
        law = stats.binom(REPEATS * CHAINS, np.clip(js.exact.marginals(model), 0, 1))
        assert np.minimum(law.cdf(ones), law.sf(ones - 1)).min() > stats.norm.sf(LIMIT) / star.n


@pytest.mark.parametrize("chains", [1, 2])
def test_lanes_are_independent_even_for_equal_models_and_seeds(chains):
    free = js.Ising(js.Graph.from_edges([], n=3000), coupling=0)
    batch = js.sample(js.Ensemble([free] * 70), chains, seed=[5] * 70, sweeps=1)
    spins = 2.0 * np.concatenate([each.states for each in batch]) - 1
    scores = (spins @ spins.T)[np.triu_indices(len(spins), 1)] / 3000**0.5
    assert np.abs(scores).max() < stats.norm.isf(stats.norm.sf(LIMIT) / len(scores))


def test_members_whose_intervals_stall_take_other_routes():
    models = [js.HardCore(nx.complete_bipartite_graph(6, 6), fugacity) for fugacity in (0.1, 30)]
    batch = js.sample(js.Ensemble(models * 8), CHAINS)
    assert [each.guarantee.route for each in batch[:2]] == ["coupling", "elimination"]
    assert max(misfits(batch, models)) < LIMIT


@pytest.mark.parametrize("options", [{"chains": 512}, {"degree_threshold": 3}, {"dynamics": "metropolis", "steps": 9}])
def test_an_ensemble_that_shares_no_words_is_a_list(options):
    models, options = KINDS["fugacities"][:2], {"chains": 8} | options
    for a, b in zip(js.sample(js.Ensemble(models), **options), js.sample(models, **options), strict=True):
        assert np.array_equal(a.words, b.words)


def test_members_that_close_by_luck_are_tried_again():
    """About one interval in ten closes within the limit, and a coupling would take long."""
    ensemble = js.Ensemble([js.HardCore(nx.complete_bipartite_graph(6, 6), 0.9)] * 300)
    assert {each.guarantee.route for each in js.sample(ensemble, 1, max_sweeps=4)} == {"elimination"}


def test_one_ladder_suits_the_coldest_member():
    ensemble = js.Ensemble(js.Ising(GRAPH, coupling=1, temperature=each) for each in [50] * 40 + [0.88] + [50] * 40)
    batch = js.sample(ensemble, 32, dynamics="tempering", sweeps=100)
    assert len({tuple(each.ladder.scales) for each in batch}) == 1
    assert batch[40].ladder.swap_rates.min() > 0.4
    assert np.abs(batch[40].ladder.rungs[0].model.couplings).max() < 1e-17


def test_a_models_own_observables_are_each_members():
    class Weighed(js.HardCore):
        def observables(self):
            return {"weight": self.packed_log_weights}

    ensemble = js.Ensemble(Weighed(GRAPH, fugacity) for fugacity in (0.5, 3))
    for each in js.sample(ensemble, 4, sweeps=5, draws=1):
        assert each.trace["weight"][:, 0] == pytest.approx(each.model.log_weight(each.states))


def same_ladders(first, second):
    rungs = [[rung for each in batch for rung in each.ladder.rungs] for batch in (first, second)]
    return all(np.array_equal(a.words, b.words) for a, b in zip(*rungs, strict=True))


def test_a_saved_ensemble_goes_on_as_if_unbroken(tmp_path):
    ensemble = js.Ensemble(KINDS["signs and pins"] * 5)
    begun = js.sample(ensemble, 3, seed=2, sweeps=3, draws=3, record="overlap", out=tmp_path / "a.nc", **TEMPERED)
    loaded = js.load(tmp_path / "a.nc")
    assert np.array_equal(loaded.traces("overlap"), begun.traces("overlap"))
    assert loaded.to_datatree()["posterior"]["overlap"].shape == (1, 3, 15)
    assert same_ladders(pickle.loads(pickle.dumps(begun)), begun)
    continued = js.sample(ensemble, init=loaded, sweeps=7, dynamics="tempering")
    assert same_ladders(continued, js.sample(ensemble, 3, seed=2, sweeps=12, **TEMPERED))


@pytest.mark.parametrize("options", [{}, {"dynamics": "tempering", "sweeps": 20, "init": "random"}])
def test_an_interrupted_ensemble_resumes_bit_for_bit(options, tmp_path, monkeypatch):
    monkeypatch.setattr(tiling, "CPU", tiling.CPU._replace(call_work=1e5))
    ensemble, options = js.Ensemble(KINDS["signs and pins"] * 5), options | {"chains": 3, "draws": 6, "thin": 9}
    unbroken, interruptions = js.sample(ensemble, **options), -1
    options |= {"checkpoint": tmp_path / "run", "checkpoint_every": 0}
    for interruptions in range(200):  # noqa: B007
        reports = iter(range(10**9))

        def report(stage, share, reports=reports):
            if share and not stage.startswith("pilot") and next(reports) == 14:
                raise KeyboardInterrupt

        with contextlib.suppress(KeyboardInterrupt):
            resumed = js.sample(ensemble, progress=report, **options)
            break
    assert interruptions
    assert np.array_equal(resumed.traces("energy"), unbroken.traces("energy"))
    assert all(np.array_equal(a.trace.means, b.trace.means) for a, b in zip(resumed, unbroken, strict=True))
    assert len({each.ladder and tuple(each.ladder.scales) for each in resumed}) == 1
    with pytest.raises(js.BadInput, match="differs in model"):
        js.sample(list(ensemble), **options)


def test_a_large_list_that_could_be_an_ensemble_gets_a_hint():
    models = KINDS["fugacities"][:1] * 40
    with pytest.warns(js.Hint, match=r"js\.Ensemble\(models\)"):
        js.sample(models, 2, sweeps=0)
    with warnings.catch_warnings(action="error", category=js.Hint):
        js.sample(js.Ensemble(models), 2, sweeps=0)
        js.sample(models, 512, sweeps=0)


@pytest.mark.parametrize(
    ("models", "cause"),
    [
        ([js.HardCore(GRAPH), js.Matchings(GRAPH)], "model 1 is a Matchings"),
        ([js.HardCore(js.grid(2, 3)), js.HardCore(js.grid(3, 2))], "model 1 differs from that of model 0 in its edges"),
        ([js.HardCore(nx.path_graph("ab")), js.HardCore(nx.path_graph("ba"))], "its labels"),
        (js.HardCore(GRAPH), "list of models"),
    ],
)
def test_models_that_are_no_ensemble(models, cause):
    with pytest.raises(js.BadInput, match=cause):
        js.Ensemble(models)


def test_ranges_of_chains_are_slices_of_the_states():
    rng = np.random.default_rng(1)
    states = rng.integers(2, size=(150, 3))
    for first, end in np.sort([rng.choice(151, 2, replace=False) for _ in range(200)]).tolist():
        own, words = ChainRange(first, end - first), np.zeros((3, 5), np.uint32)
        assert np.array_equal(own.taken_from(pack(states)), pack(states[first:end]))
        own.put_into(words, pack(states[first:end]))
        assert np.array_equal(unpack(words, 150), states * np.isin(np.arange(150), range(first, end))[:, None])

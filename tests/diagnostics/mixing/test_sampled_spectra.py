from dataclasses import replace
from types import SimpleNamespace

import networkx as nx
import numpy as np
import pytest
from laws import LIMIT, Oracle, knotted, zoo
from scipy import stats

import jaxsample as js
from jaxsample.diagnostics import coupling_times, gap_estimate, influence_matrix, relaxation_time
from jaxsample.diagnostics import worst_case_independence as worst_case
from jaxsample.diagnostics.gap_bounds import gaps_from_below
from jaxsample.diagnostics.influence import starts
from jaxsample.diagnostics.influence.bit_matrix import BitMatrix
from jaxsample.diagnostics.influence.starts import CHAINS
from jaxsample.diagnostics.relaxation import _decorrelation
from jaxsample.dynamics import RandomScan, SharedScan
from jaxsample.packing import unpack
from jaxsample.results.guarantee import closed_form, failure
from jaxsample.runtime import Progress

ZOO = zoo()
RARELY = stats.norm.sf(LIMIT)


def misses_allowed(runs, chance):
    return stats.binom.isf(RARELY, runs, chance)


def ising_tree(n, coupling):
    """A zero-field tree and its spectral independence: a correlation is the product of tanh J along the path."""
    tree = nx.random_labeled_tree(n, seed=0)
    correlations = np.tanh(coupling) ** nx.floyd_warshall_numpy(tree)
    return js.Ising(tree, coupling=coupling), np.linalg.eigvalsh(correlations)[-1] - 1


def test_packed_products_agree_with_dense_ones():
    rng = np.random.default_rng(0)
    words = np.bitwise_and.reduce(rng.integers(0, 2**32, (2, 300, 32, 3), np.uint32))
    sites, flip, vectors = np.arange(20, 300), rng.random(280) < 0.5, rng.normal(size=(280, 3))
    dense = np.stack([unpack(words[sites, :, draw], 1024) ^ flip for draw in range(3)], axis=1)
    bits, flat = BitMatrix(words, sites, flip), dense.reshape(-1, 280)
    np.testing.assert_allclose(bits.project(vectors), (dense - flat.mean(axis=0)) @ vectors, atol=1e-4)
    np.testing.assert_allclose(bits.covariance_times(vectors), np.cov(flat.T, bias=True) @ vectors, atol=1e-5)


def test_intervals_cover_on_small_models():
    models = [ZOO["hardcore"], ZOO["hardcore-weighted-pinned"]] * 20
    truths = np.array([each.value for each in js.spectral_independence(models[:2], 4)] * 20)
    found = js.spectral_independence(models, 4, method="samples", samples=12_000)
    low, value, high = (np.array([getattr(each, end) for each in found]) for end in ("low", "value", "high"))
    assert (low > truths).sum() + (high < truths).sum() <= misses_allowed(40, 0.05)
    assert (high - low < 0.15 * (1 + truths)).all()
    assert ((value - truths) / (value - low)).mean() * 1.96 * np.sqrt(40) < LIMIT


def test_intervals_cover_on_large_models_with_known_answers():
    tree, truth = ising_tree(250, 0.3)
    independent = js.Ising(tree.graph, coupling=0.0, field=np.linspace(-1, 1, 250))
    found = js.spectral_independence([tree, independent], samples=24_000, confidence=1 - RARELY)
    for estimate, exact in zip(found, [truth, 0], strict=True):
        assert estimate.low <= exact <= estimate.high
        # Half the samples fit the eigenvalue, and Marchenko and Pastur give its bias for independent sites.
        assert 1 + estimate.high < (1 + exact) * ((1 + np.sqrt(250 / 12_000)) ** 2 + 2 * LIMIT * np.sqrt(2 / 12_000))
        assert abs(estimate.value - exact) < LIMIT * np.sqrt(2 / 8_000) * (1 + exact)
        assert estimate.guarantee.kind == "exact"
    search = worst_case(tree)
    assert 0.9 * truth < search.low <= truth and "lower bound" in search.method


def test_a_list_shares_its_runs_and_changes_no_estimate(monkeypatch):
    monkeypatch.setattr("jaxsample.diagnostics.influence.independence._USUAL_DRAWS", 1)
    models = [ising_tree(250, 0.3)[0], js.Ising(js.grid(2), coupling=0.3), ising_tree(250, 0.1)[0]]
    stages = []
    together = worst_case(models, seed=[5, 6, 7], progress=lambda stage, share: stages.append((stage, share)))
    alone = [worst_case(models[1], seed=6), worst_case(models[2], seed=7)]
    assert [(each.low, each.high) for each in together[1:]] == [(each.low, each.high) for each in alone]
    assert stages.count(("recording draws", 0)) == 1


def test_shared_starts_are_drawn_once_and_refused_where_they_have_no_guarantee(monkeypatch):
    model, calls = ising_tree(250, 0.3)[0], []
    drawn = js.sample([model], CHAINS, seed=[4])
    monkeypatch.setattr(starts, "sample", lambda *given, **options: calls.append(given) or drawn)
    shared = starts.SharedStarts(4, accept_diagnosed=False)
    with shared.in_use():
        [whole] = starts.guaranteed_starts([model], [9], False, None)
    [few] = shared.of([model], None, 40)
    assert len(calls) == 1 and whole.chains == CHAINS
    np.testing.assert_array_equal(few.states, whole.states[:40])
    np.testing.assert_allclose(few.marginals, few.states.mean(axis=0))  # so the spare bits are 0

    def fail(*_, **__):
        raise js.NotMixed("", [drawn[0], replace(drawn[0], guarantee=failure("no route"))], [1])

    monkeypatch.setattr(starts, "sample", fail)
    with pytest.raises(js.NotMixed, match="no route") as raised:
        starts.guaranteed_starts([model, model], [0, 1], False, None)
    assert raised.value.failed == [1]


def test_a_large_model_that_is_refused_as_it_is_has_its_hubs_summed_out(monkeypatch):
    def refuse_unless_summed_out(models, chains, degree_threshold, **_):
        results = [SimpleNamespace(model=each, guarantee=closed_form(str(degree_threshold))) for each in models]
        if degree_threshold is None:
            results[0].guarantee = failure("intervals stall")
            raise js.NotMixed("", results, [0])
        return results

    monkeypatch.setattr(starts, "sample", refuse_unless_summed_out)
    models = [js.HardCore(js.grid(rows)) for rows in (100, 3, 101)]
    drawn = starts.guaranteed_starts(models, [0, 1, 2], False, None)
    assert [(each.model.n_sites, each.guarantee.method) for each in drawn] == [
        (10_000, "auto"),
        (9, "auto"),
        (10_201, "None"),
    ]


def test_width_is_reached_for_matchings_on_u():
    model = js.Matchings(nx.random_labeled_tree(120, seed=1), 0.5)
    found = js.spectral_independence(model, 3, method="samples", samples=1, width=0.2, confidence=1 - RARELY)
    assert found.low <= influence_matrix(model, 3).eigenvalue <= found.high <= found.low + 0.2 * max(found.value, 1)


def test_sites_that_samples_cannot_see_stay_inside_the_interval():
    # The small side is all but never occupied, and when one of its sites is, the others often are.
    model = js.HardCore(nx.complete_bipartite_graph(3, 24), 1.0)
    found = js.spectral_independence(model, method="samples", samples=12_000)
    assert found.low <= js.spectral_independence(model).value <= found.high
    assert "too rare to measure: 3" in found.method


def exact_gap(model, dynamics, threshold):
    oracle = Oracle(model, threshold)
    times = range(40) if dynamics == "sweep" else [0]
    rows = [np.mean([oracle.advance(law, dynamics, t) for t in times], axis=0) for law in np.eye(len(oracle.states))]
    return 1 - np.sort(np.linalg.eigvals(rows).real)[-2]


@pytest.mark.parametrize(("dynamics", "threshold"), [("random", 3), ("metropolis", None)])
def test_gap_is_bounded_from_both_sides(dynamics, threshold):
    model = js.HardCore(knotted(), 0.7)
    truth, found = exact_gap(model, dynamics, threshold), gap_estimate([model] * 8, dynamics, threshold, 0, 1 - RARELY)
    assert all(each.low <= truth <= each.high for each in found)
    assert all(each.high < 1.3 * truth for each in found)
    assert all((each.low > truth / 5) == (dynamics == "random") for each in found)
    assert {(each.dynamics, each.unit) for each in found} == {(dynamics, "steps")}


def test_gap_of_shuffled_sweeps():
    model = js.HardCore(js.grid(1, 4), 2.0)
    truth, found = exact_gap(model, "sweep", None), gap_estimate(model, "sweep", confidence=1 - RARELY)
    assert found.low <= truth <= found.high and found.value < 1.3 * truth and found.unit == "sweeps"


@pytest.mark.parametrize("threshold", [None, 3])
def test_gap_of_sweeps_whose_updates_run_in_a_fixed_order(threshold):
    """The leaves are always updated before the centre, or if that is summed out, one after another."""
    model = js.Ising(nx.star_graph(5), coupling=0.4 if threshold is None else 0.8)
    chain = js.diagnostics.transition_operator(model, "sweep", threshold)
    forwards, backwards = (
        js.diagnostics.transition_operator(model, "sweep", threshold, order=order).matrix()
        for order in (chain.order, chain.order[::-1])
    )
    truth = 1 - np.sort(np.linalg.eigvals((forwards + backwards) / 2).real)[-2]
    found = gap_estimate(model, "sweep", threshold, confidence=1 - RARELY)
    assert chain.shuffled_gap == pytest.approx(truth)
    assert 0 < found.low <= truth <= found.high < 1.3 * truth


def test_the_gap_of_sweeps_is_not_fitted_to_their_orders():
    model = js.HardCore(nx.complete_graph(5), 5.0)
    truth = js.diagnostics.transition_operator(model, "sweep").shuffled_gap
    values = np.array([each.value for each in gap_estimate([model] * 24, "sweep", seed=3)])
    assert values.mean() > truth - 4 * values.std(ddof=1) / len(values) ** 0.5


def test_relaxation_time_of_a_long_ising_cycle():
    # Glauber (1963): the magnetisation is the slowest mode, and decays at the rate (1 - tanh 2J) / n.
    truth = 100 / (1 - np.tanh(0.6))
    found = relaxation_time(js.Ising(nx.cycle_graph(100), coupling=0.3), confidence=1 - RARELY)
    assert 0.9 * truth < found.low <= truth <= found.high < 6 * truth


def test_a_large_model_starts_from_copies_and_keeps_its_interval(monkeypatch):
    monkeypatch.setattr("jaxsample.diagnostics.copied_runs._LARGE", 0)
    truth = (1 - np.tanh(0.6)) / 100
    found = gap_estimate(js.Ising(nx.cycle_graph(100), coupling=0.3), confidence=1 - RARELY)
    assert truth / 6 < found.low <= truth <= found.high < 1.2 * truth
    assert found.guarantee.kind == "exact"


def test_errors_come_from_words_where_chains_share_their_sites():
    """If each word holds one chain 32 times over, the margin is that of those few chains."""
    chains = np.random.default_rng(0).normal(size=(32, 2000))
    _, margin = _decorrelation(chains.repeat(32, axis=0), 1, 0.95, SharedScan(by_word=True))
    assert margin == pytest.approx(stats.t.ppf(0.975, 31) / np.sqrt(chains.size), rel=LIMIT / np.sqrt(2 * 31))


def test_stalled_intervals_of_a_large_model_give_no_bound_and_end_early():
    shares = []
    frozen = js.Ising(js.torus(32), coupling=1.0)
    bounds = gaps_from_below(
        [frozen], [(0, 0)], RandomScan(), None, 0.025, Progress(lambda _, share: shares.append(share))
    )
    assert bounds == [0] and 0 < shares[-1] < 0.2


def test_chains_with_one_state_or_none_to_see():
    single, rare = gap_estimate([js.HardCore(knotted(), 0.0), js.HardCore(knotted(), 1e-9)])
    assert single.low == single.high == 1
    assert rare.low <= 1 / 12 <= rare.high and "not measured" in rare.method


def test_coupling_without_edges_is_collecting_coupons():
    found = coupling_times([js.HardCore(js.gnp(12, 0)), js.HardCore(js.gnp(0, 0))], 4096, "random", None)
    mean, times = 12 * (1 / np.arange(1, 13)).sum(), found[0].times
    assert abs(times.mean() - mean) < LIMIT * times.std() / 64 and times.min() >= 12
    assert not found[1].times.any()
    law, steps = np.eye(13)[0], 0
    while law[12] < 0.5:
        moving = law * (12 - np.arange(13)) / 12
        law, steps = law - moving + np.roll(moving, 1), steps + 1
    median = found[0].quantile(confidence=1 - RARELY)
    assert median.low <= steps <= median.high <= median.low + 4 and median.unit == "steps"


def test_chains_that_share_their_sites_count_once_in_a_quantile(monkeypatch):
    """Without edges the time depends on the sites alone, and is that of collecting 12 coupons."""
    monkeypatch.setattr("jaxsample.diagnostics.coupling._SHARING_SITES", 0)
    found = coupling_times(js.HardCore(js.gnp(12, 0)), 32 * 256, "random", None)
    own = found.times[: found.independent]
    assert (found.independent, found.dynamics) == (256, "random") and (found.times.reshape(32, 256) == own).all()
    assert abs(own.mean() - 12 * (1 / np.arange(1, 13)).sum()) < LIMIT * own.std() / 16
    median = found.quantile()
    assert (median.low, median.high) == tuple(np.sort(own)[[111, 144]])  # 128 ± 1.96 × 8, counted from 1
    assert coupling_times(js.HardCore(js.gnp(12, 0)), 40, "random", None).independent == 16


def test_coupling_times_ignore_the_batch_and_report_open_intervals():
    easy, frozen = js.HardCore(knotted(), 0.7), js.HardCore(nx.complete_bipartite_graph(6, 6), 1e4)
    together = coupling_times([easy, frozen], 100, "random", None, max_sweeps=50, seed=[3, 4])
    alone = coupling_times(easy, 100, "random", None, max_sweeps=50, seed=3)
    np.testing.assert_array_equal(together[0].times, alone.times)
    assert np.isinf(together[1].times).all() and together[1].quantile().low == together[1].limit == 600
    with pytest.raises(js.BadInput, match="metropolis"):
        coupling_times(easy, dynamics="metropolis")

"""Figure 1 with a shared sequence of sites: steps that run together must give what one after another would."""

import jax
import networkx as nx
import numpy as np
import pytest
from gpu_kernels import kernel_for
from laws import LIMIT, Oracle, count_misfit, misfit, zoo

import jaxsample as js
from jaxsample.dynamics import SharedScan
from jaxsample.kernels.state import SINGLE_SITE
from jaxsample.kernels.threefry import threefry
from jaxsample.plan import tiling, windows
from jaxsample.runtime import Engine, run

ZOO = zoo()
CHAINS = 1 << 15


def sites_chosen(seed, sites, sequence, count):
    """The sequence, from the generator's words and Python's integers."""
    key, counter = np.uint32([0, seed, SINGLE_SITE, 2]), np.uint32([0, sequence, 0, 0])[:, None].repeat(count, axis=1)
    counter[2] = np.arange(count)
    high, low, *_ = (np.asarray(each).tolist() for each in threefry(list(key), list(counter)))
    return [sites[(first << 32 | second) * len(sites) >> 64] for first, second in zip(high, low, strict=True)]


@pytest.mark.parametrize(
    ("name", "threshold"),
    [("hardcore-weighted-pinned", 4), ("ising-signed", 4), ("ising-real-pinned", None), ("matchings", 4)],
)
def test_given_the_sites_chains_are_independent_with_the_law_of_those_updates(name, threshold, monkeypatch):
    monkeypatch.setattr(windows, "_parallel_steps", lambda *_: 8)
    model = ZOO[name]
    oracle = Oracle(model, threshold)
    start = oracle.states[oracle.states.sum(axis=1).argmax()]
    law = oracle.at(start)
    for site in sites_chosen(3, oracle.sites, 0, 14):
        law = oracle.redraw(law, site)
    samples = js.sample(model, CHAINS, seed=3, dynamics=SharedScan(), degree_threshold=threshold, init=start, steps=14)
    assert misfit(samples.states, oracle.states, law) < LIMIT


def test_each_word_has_a_uniform_sequence_of_its_own():
    """At a huge fugacity and with no edges, a chain's state is the set of the sites that it has chosen."""
    model, chain = js.HardCore(js.gnp(7, 0), 1e18), SharedScan(by_word=True)
    words = js.sample(model, 32 * 1024, seed=5, dynamics=chain, steps=2).words
    assert np.isin(words, [0, 2**32 - 1]).all()
    assert set(np.flatnonzero(words[:, 9])) == set(sites_chosen(5, range(7), 9, 2))
    first, last = words.argmax(axis=0), 6 - words[::-1].argmax(axis=0)
    pairs = np.bincount(7 * first + last, minlength=49).reshape(7, 7)[np.triu_indices(7)]
    assert count_misfit(pairs, 1024 / 49 * (2 - np.eye(7))[np.triu_indices(7)]) < LIMIT


def with_hubs():
    """The hubs 0 to 3 have more leaves than two reads take."""
    graph = nx.gnm_random_graph(400, 400, seed=0)
    graph.add_edges_from((hub, leaf) for hub in range(4) for leaf in range(10 + 90 * hub, 100 + 90 * hub))
    return js.Graph.from_edges(graph.edges, n=400)


HUBS, SPARSE = with_hubs(), js.gnp(400, 2.5, seed=1)
LOOKS = range(-1800, 1200, 200)


def moved(models, chain, threshold, words, other_stops=()):
    """The intervals of the first model at each of the looks, as later steps would hide a wrong one."""

    def task(block):
        block.start_intervals(-2000)
        seen = {}
        for stop in sorted([*LOOKS, *other_stops]):
            block.advance_to(stop)
            seen[stop] = block.bounds()[: models[0].n_sites]
        return np.array([seen[look] for look in LOOKS])

    engine = Engine(models, [(0, seed) for seed in range(len(models))], chain, threshold)
    return np.concatenate(run(engine, task, engine.pieces(words, 1), bounds=2), axis=-1)


@pytest.mark.parametrize(
    ("model", "threshold", "by_word"),
    [
        (js.HardCore(SPARSE, 1.0), 5, True),
        (js.Ising(HUBS, coupling=np.where(np.arange(HUBS.m) % 3, 0.1, -0.1)), None, False),
        (js.Matchings(SPARSE, 0.4), 6, True),
    ],
)
def test_the_window_the_batch_the_blocks_and_the_strides_change_nothing(model, threshold, by_word, monkeypatch):
    chain = SharedScan(by_word)
    monkeypatch.setattr(windows, "_parallel_steps", lambda *_: 1)
    one_by_one = moved([model], chain, threshold, 2)
    monkeypatch.setattr(windows, "_parallel_steps", lambda *_: 64)
    monkeypatch.setattr(tiling, "CPU", tiling.CPU._replace(tiles=tiling.CPU.tiles._replace(static=True)))  # as on a GPU
    together = moved([model] * 3, chain, threshold, 4, other_stops=[-1999, 7])
    assert (one_by_one[-1, :, 0] != one_by_one[-1, :, 1]).any() and one_by_one[-1, :, 0].any()
    np.testing.assert_array_equal(together[..., :2], one_by_one)


def test_intervals_hold_the_chains_across_couplings_of_both_signs():
    model = js.Ising(js.torus(6), coupling=np.where(np.arange(72) % 3, -0.3, 0.3))

    def task(block):
        block.start_intervals()
        block.advance_to(100)
        return block.bounds()

    engine = Engine([model], [(0, 0)], SharedScan(), None)
    lower, upper = np.concatenate(run(engine, task, engine.pieces(16, 1), bounds=2), axis=-1).swapaxes(0, 1)
    start = np.random.default_rng(0).integers(0, 2, (512, 36))
    words = js.sample(model, init=start, seed=0, dynamics=SharedScan(), steps=100).words
    assert not (lower & ~words | words & ~upper).any() and (lower & upper).any()


@pytest.mark.parametrize("kind", ["hardcore", "ising"])
def test_a_hub_reads_all_its_leaves(kind):
    star, signs = nx.star_graph(150), np.where(np.arange(150) % 5, 1, -1)
    hardcore = js.HardCore(star, np.r_[2.0, np.full(150, 1 / 150)])
    model = hardcore if kind == "hardcore" else js.Ising(star, coupling=0.03 * signs, field=0.1)
    samples = js.sample(model, 4096, dynamics="random")
    assert "coupling" in samples.guarantee.method
    hub = js.exact.marginals(model)[0]
    assert count_misfit(np.bincount(samples.states[:, 0]), 4096 * np.array([1 - hub, hub])) < LIMIT


def test_a_coupling_that_is_stopped_half_way_resumes_to_the_same_samples(tmp_path, monkeypatch):
    monkeypatch.setattr(tiling, "CPU", tiling.CPU._replace(call_work=1e6))
    model, options, shares = js.HardCore(js.grid(5), 0.7), {"dynamics": "random", "epsilon": 0.1}, []

    def interrupt(stage, share):
        if stage.startswith("coupling") and 0.3 < share < 1:
            raise KeyboardInterrupt

    def note(stage, share):
        shares.extend([share] if stage.startswith("coupling") else [])

    with pytest.raises(KeyboardInterrupt):
        js.sample(model, 512, checkpoint=tmp_path / "run", checkpoint_every=0, progress=interrupt, **options)
    resumed = js.sample(model, 512, checkpoint=tmp_path / "run", progress=note, **options)
    strides_resumed = len(shares)
    assert np.array_equal(resumed.words, js.sample(model, 512, progress=note, **options).words)
    assert strides_resumed < len(shares) - strides_resumed


@pytest.mark.parametrize("by_word", [False, True])
def test_windows_lower_for_cuda(by_word):
    kernel, program, arguments = kernel_for(js.HardCore(SPARSE), "intervals", 2048, 5, SharedScan(by_word))
    lowered = jax.jit(kernel, static_argnums=0).trace(program, *arguments).lower(lowering_platforms=("cuda",))
    assert "custom_call" not in lowered.as_text()

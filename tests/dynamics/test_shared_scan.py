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
    """At D = 90, the hub 0 stays in the chain with more leaves than two reads take, and 1 and 2 are summed out."""
    graph = nx.gnm_random_graph(400, 500, seed=0)
    for hub, leaves in enumerate([range(10, 92), range(80, 180), [1, *range(170, 270)]]):
        graph.add_edges_from((hub, leaf) for leaf in leaves)
    return js.Graph.from_edges(graph.edges, n=400)


def moved(models, chain, threshold, words, stops):
    """The intervals of the first model."""

    def task(block):
        block.start_intervals(-500)
        for stop in stops:
            block.advance_to(stop)
        return block.bounds()[: models[0].n_sites]

    engine = Engine(models, [(0, seed) for seed in range(len(models))], chain, threshold)
    return np.concatenate(run(engine, task, engine.pieces(words, 1), bounds=2), axis=2)


GRAPH = with_hubs()


@pytest.mark.parametrize(
    ("model", "by_word"),
    [
        (js.HardCore(GRAPH, 0.03), True),
        (js.Ising(GRAPH, coupling=np.where(np.arange(GRAPH.m) % 3, 0.05, -0.05)), False),
        (js.Matchings(GRAPH, 0.05), True),
    ],
)
def test_the_window_the_batch_the_blocks_and_the_strides_change_nothing(model, by_word, monkeypatch):
    chain = SharedScan(by_word)
    monkeypatch.setattr(windows, "_parallel_steps", lambda *_: 1)
    one_by_one = moved([model], chain, 90, 2, [300])
    monkeypatch.setattr(windows, "_parallel_steps", lambda *_: 64)
    monkeypatch.setattr(tiling, "CPU", tiling.CPU._replace(tiles=tiling.CPU.tiles._replace(static=True)))  # as on a GPU
    together = moved([model, model.pin({}), model], chain, 90, 4, [-499, 7, 300])
    assert (one_by_one[:, 0] != one_by_one[:, 1]).any() and one_by_one[:, 0].any()
    np.testing.assert_array_equal(together[..., :2], one_by_one)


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
    kernel, program, arguments = kernel_for(js.HardCore(GRAPH), "intervals", 2048, 90, SharedScan(by_word))
    lowered = jax.jit(kernel, static_argnums=0).trace(program, *arguments).lower(lowering_platforms=("cuda",))
    assert "custom_call" not in lowered.as_text()

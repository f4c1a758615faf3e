"""`js.sample` and `js.kernel` as users call them: batches, seeds, edge cases and bad input."""

from contextlib import contextmanager

import jax
import jax.numpy as jnp
import networkx as nx
import numpy as np
import pytest
from laws import LIMIT, Oracle, count_misfit, length_of, misfit, zoo
from scipy import stats

import jaxsample as js

ZOO = zoo()
DYNAMICS = ["sweep", "random", "metropolis"]
CHAINS = 1 << 15
PATH = js.HardCore(nx.path_graph(3))


def all_kinds(graph, strength=1.0):
    return [js.HardCore(graph, strength), js.Matchings(graph, strength), js.Ising(graph, edge_weight=strength or 1)]


@contextmanager
def compilations():
    seen = []

    def listen(event, *_, **__):
        seen.extend([event] * event.endswith("backend_compile_duration"))

    jax.monitoring.register_event_duration_secs_listener(listen)
    try:
        yield seen
    finally:
        jax.monitoring.unregister_event_duration_listener(listen)


def worst_correlation(columns):
    """Between any two columns, as a normal score for that many pairs."""
    pairs = np.abs(np.corrcoef(columns.T)[np.triu_indices(columns.shape[1], 1)]) * len(columns) ** 0.5
    return stats.norm.isf(min(2 * stats.norm.sf(pairs.max()) * len(pairs), 0.5))


@pytest.mark.parametrize("dynamics", DYNAMICS)
@pytest.mark.parametrize("name", ["hardcore", "ising", "ising-real-pinned", "matchings"])
def test_chains_are_independent(name, dynamics):
    """Lanes of a word, neighbouring words, and equal models of a batch. One short run shows shared bits most."""
    options = {"degree_threshold": None if dynamics == "metropolis" else 3, **length_of(dynamics, 3)}
    first, second = js.sample([ZOO[name]] * 2, CHAINS, **options)
    features = [first.sizes.reshape(-1, 64), second.sizes.reshape(-1, 64)]
    assert worst_correlation(np.hstack(features)) < LIMIT
    # Anything that a word's chains shared would widen the spread of their mean.
    for values in (first.sizes, first.states[:, 11], first.states[:, 4]):
        spread = 32 * values.reshape(-1, 32).mean(axis=1).var(ddof=1) / max(values.var(), 1e-12)
        assert abs(spread - 1) < LIMIT * (3 / (CHAINS / 32)) ** 0.5 or not values.var()


def test_the_independence_test_sees_a_shared_stream():
    first, second = js.sample([ZOO["hardcore"], js.HardCore(ZOO["hardcore"].graph, 0.5)], CHAINS, sweeps=3, seed=[0, 0])
    assert worst_correlation(np.hstack([first.sizes.reshape(-1, 64), second.sizes.reshape(-1, 64)])) > LIMIT


@pytest.mark.parametrize("dynamics", DYNAMICS)
@pytest.mark.parametrize("strength", [0, 1e-9, 1, 1e9])
def test_degenerate_models_have_the_law_of_the_run(strength, dynamics):
    graphs = [js.Graph.from_edges([], 3), js.Graph.from_edges([(0, 1), (1, 2), (1, 3)], 6)]
    models = [model for graph in graphs for model in all_kinds(graph, strength) if model.n_sites]
    threshold = None if dynamics == "metropolis" else 2
    for length in (0, 1, 4):
        results = js.sample(models, CHAINS, degree_threshold=threshold, **length_of(dynamics, length))
        for model, samples in zip(models, results, strict=True):
            oracle = Oracle(model, threshold)
            assert misfit(samples.states, oracle.states, oracle.after(0, dynamics, length)) < LIMIT, (model, length)


def test_metropolis_has_period_two_without_edges():
    samples = js.sample(js.HardCore(js.Graph.from_edges([], 5)), CHAINS, dynamics="metropolis", steps=7)
    assert (samples.sizes % 2 == 1).all()


@pytest.mark.parametrize("options", [{}, {"sweeps": 2}, {"dynamics": "random", "steps": 2}, {"sweeps": 1, "draws": 2}])
def test_nothing_to_sample(options):
    pinned = PATH.pin({1: 1})
    *empty, full = js.sample([*all_kinds(js.Graph.from_edges([])), pinned], CHAINS, **options)
    assert [(each.states.shape, each.marginals.shape, each.sizes.sum()) for each in empty] == [
        ((CHAINS, 0), (0,), 0)
    ] * 3
    assert (full.states == [0, 1, 0]).all()
    assert js.sample([], **options) == ()


@pytest.mark.parametrize("chains", [1, 33])
def test_any_number_of_chains_is_the_start_of_a_longer_list(chains):
    few, many = (js.sample(ZOO["hardcore"], count, sweeps=5, degree_threshold=3) for count in (chains, CHAINS))
    assert few.states.dtype == np.int8
    assert np.array_equal(few.states, many.states[:chains])
    assert np.array_equal(few.marginals, few.states.mean(axis=0))
    assert np.array_equal(few.sizes, few.states.sum(axis=1))


@pytest.mark.parametrize("options", [{"sweeps": 4}, {"dynamics": "random", "steps": 50, "degree_threshold": 9}, {}])
def test_a_models_samples_do_not_depend_on_its_batch(options):
    models = [js.HardCore(js.gnp(n, 4, n), 0.3 + n / 2e4) for n in (6000, 5, 300, 7000)] + [
        js.Matchings(js.gnp(9, 3), 0.2)
    ]
    together = js.sample(models, 64, seed=[5, 6, 7, 8, 9], **options)
    for position in (0, 3):
        alone = js.sample(models[position], 64, seed=5 + position, **options)
        assert np.array_equal(alone.words, together[position].words)
        assert alone.degree_threshold == together[position].degree_threshold
        assert alone.summed_out.any()
    table = together.to_dataset()
    assert table.marginals.count("site").values.tolist() == [model.n_sites for model in models]


def test_states_fed_back_as_a_start_move_on():
    first = js.sample(ZOO["hardcore"], CHAINS, sweeps=40)
    second = js.sample(ZOO["hardcore"], sweeps=40, init=first.states)
    assert worst_correlation(np.stack([first.sizes, second.sizes], axis=1)) < LIMIT


def test_seeds():
    def draw(seed):
        return js.sample(ZOO["hardcore"], CHAINS, sweeps=2, seed=seed).words.tobytes()

    assert draw(3) == draw(3) == draw(jax.random.key(3)) == draw(jax.random.PRNGKey(3)) == draw(np.int64(3))
    assert len({draw(3), draw(4), draw(3 + 2**32)}) == 3
    by_keys = js.sample([PATH, PATH], CHAINS, sweeps=1, seed=jax.random.split(jax.random.key(0)))
    assert not np.array_equal(by_keys[0].words, by_keys[1].words)


@pytest.mark.parametrize("dynamics", DYNAMICS)
@pytest.mark.parametrize("name", ["hardcore", "ising-real-pinned", "matchings"])
def test_init_continues_a_run_and_its_stream(name, dynamics):
    model, options = ZOO[name], {"degree_threshold": None if dynamics == "metropolis" else 3}
    first = js.sample(model, CHAINS, seed=9, **length_of(dynamics, 3), **options)
    continued = js.sample(model, init=first, **length_of(dynamics, 4), **options)
    assert np.array_equal(continued.words, js.sample(model, CHAINS, seed=9, **length_of(dynamics, 7), **options).words)


@pytest.mark.parametrize("name", ["ising", "ising-signed", "ising-real-pinned"])
def test_ising_observables(name):
    samples = js.sample(ZOO[name], CHAINS - 1, sweeps=3)
    spins = 2 * samples.states - 1
    assert samples.energies == pytest.approx(
        samples.model.log_offset - samples.model.log_weight(samples.states), abs=1e-5
    )
    assert samples.magnetisations == pytest.approx(spins.mean(axis=1))
    assert samples.overlaps() == pytest.approx((spins[:-1:2] * spins[1::2]).mean(axis=1))


@pytest.mark.filterwarnings("ignore::jaxsample.errors.Hint")
def test_marginal_errors_are_the_spread_between_runs():
    runs = js.sample([ZOO["hardcore"]] * 200, 64, sweeps=20)
    scores = np.array([(run.marginals - js.exact.marginals(run.model))[11] / run.marginal_errors[11] for run in runs])
    assert abs(scores.var() - 1) < LIMIT * (2 / 200) ** 0.5


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"chains": 0}, "chains=0"),
        ({"chains": 2.5}, "whole number"),
        ({"sweeps": -1}, "sweeps=-1"),
        ({"steps": 5}, "counts time in sweeps"),
        ({"dynamics": "random", "sweeps": 5}, "counts time in steps"),
        ({"dynamics": "gibbs"}, "choose one of"),
        ({"dynamics": "metropolis", "steps": 1, "degree_threshold": 1}, "sums nothing out"),
        ({"dynamics": "metropolis", "epsilon": 0.1}, "Nothing can be proved"),
        ({"epsilon": 0.1, "sweeps": 5}, "give one of them"),
        ({"epsilon": 0}, "between 0 and 1"),
        ({"degree_threshold": -1}, "degree_threshold=-1"),
        ({"degree_threshold": "big"}, "'auto'"),
        ({"seed": -1}, "seed=-1"),
        ({"sweeps": 1, "init": [1, 1, 0]}, "infeasible in chain 0"),
        ({"sweeps": 1, "init": [[1, 0, 0]] * 40 + [[0, 1, 1]]}, "infeasible in chain 40"),
        ({"sweeps": 1, "init": [1, -1, 1]}, "0s and 1s"),
        ({"sweeps": 1, "init": [1, 0]}, "2 sites"),
        ({"sweeps": 1, "init": [[1, 0, 0]] * 2, "chains": 3}, "disagree"),
        ({"init": [0, 0, 0]}, "give sweeps="),
        ({"thin": 2}, "give draws="),
        ({"draws": 2, "record": ["energy"]}, "not known"),
        ({"draws": 2, "record": {"some": [7]}}, "no vertex 7"),
        ({"ladder": [0, 1]}, "tempering"),
        ({"devices": "gpu"}, "devices="),
    ],
)
def test_bad_calls_name_the_cause(options, cause):
    with pytest.raises(js.BadInput, match=cause):
        js.sample(PATH, **options)


def test_a_graph_is_not_a_model():
    for given in (nx.path_graph(3), js.grid(2), [js.grid(2)]):
        with pytest.raises(js.BadInput, match=r"js\.HardCore"):
            js.sample(given)


def test_another_graph_or_parameter_compiles_nothing():
    def run(seed):
        for model in all_kinds(js.gnp(10_000, 4, seed), 0.5 + seed / 10)[:2]:
            js.sample(model, 64, sweeps=2 + seed, seed=seed).sizes.sum()

    run(0)
    with compilations() as seen:
        for seed in range(1, 8):
            run(seed)
        assert not seen
        js.sample(js.HardCore(js.gnp(70_000, 1)), 64, sweeps=0)
        assert seen


@pytest.mark.parametrize(("name", "dynamics"), [("hardcore", "sweep"), ("ising", "sweep"), ("matchings", "random")])
def test_a_kernel_in_a_jitted_loop_with_changing_parameters(name, dynamics):
    model = ZOO[name]
    kernel = js.kernel(model, dynamics=dynamics, degree_threshold=3)
    parameter, length = next(iter(kernel.params)), 40 if dynamics == "sweep" else 300

    @jax.jit
    def anneal(key, values):
        state, _ = jax.lax.scan(
            lambda state, value: (kernel.step(state, {parameter: value}), None), kernel.init(key, 8191), values
        )
        return kernel.states(state, {parameter: values[-1]})

    schedules = [np.r_[np.full(5, 3.0), np.full(length, last)].astype(np.float32) for last in (0.6, 1.5)]
    keys = list(jax.random.split(jax.random.key(0)))
    with compilations() as seen:
        drawn = [anneal(key, schedule) for key, schedule in zip(keys, schedules, strict=True)]
    assert len(seen) == 1
    for states, schedule in zip(drawn, schedules, strict=True):
        assert (
            misfit(np.asarray(states), *js.exact.distribution(model.with_params(**{parameter: schedule[-1]}))) < LIMIT
        )


def test_a_kernel_under_vmap_repeats_sample():
    kernel = js.kernel(ZOO["hardcore"], degree_threshold=3)

    def run(key, fugacity):
        return kernel.states(kernel.step(kernel.init(key, 33), {"fugacity": fugacity}, 5), {"fugacity": fugacity})

    keys = jax.random.split(jax.random.key(1))
    for states, key, fugacity in zip(jax.vmap(run)(keys, jnp.array([0.5, 2])), keys, (0.5, 2), strict=True):
        model = ZOO["hardcore"].with_params(fugacity=fugacity)
        assert np.array_equal(states, js.sample(model, 33, seed=key, sweeps=5, degree_threshold=3).states)


def test_a_kernel_follows_couplings_that_stop_being_equal():
    pair = nx.path_graph(3)
    kernel = js.kernel(js.Ising(pair, coupling=[0.5, 0.5]))
    params = {"coupling": jnp.array([0.1, -1.0])}
    states = np.asarray(kernel.states(kernel.step(kernel.init(0, 4096), params, 30), params))
    agree = 1 / (1 + np.exp(2.0))
    assert count_misfit(np.bincount(states[:, 1] == states[:, 2]), 4096 * np.array([1 - agree, agree])) < LIMIT
    shared = js.kernel(js.Ising(pair, coupling=0.5))
    with pytest.raises(js.BadInput, match="was planned for"):
        shared.step(shared.init(0, 32), params)

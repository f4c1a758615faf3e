"""`pins=` and `init="random"`."""

import jax
import networkx as nx
import numpy as np
import pytest
from laws import LIMIT, knotted, misfit, zoo

import jaxsample as js

ZOO, CHAINS = zoo(), 24_599
MODELS = {
    "hardcore": ZOO["hardcore-weighted-pinned"],
    "ising": js.Ising(knotted(), edge_weight=0.6, field=0.2),
    "matchings": js.Matchings(knotted(), 0.3),
}


def rows_for(model, chains=CHAINS):
    """Three sets of pins, and which of them each chain has."""
    rng, states = np.random.default_rng(0), js.exact.sample(model, 64).states
    rows = np.where(rng.random((3, model.n_sites)) < 0.4, states[np.argsort(-states.sum(axis=1))[:3]], -1)
    return rows, rng.integers(3, size=chains)


def worst_misfit(model, states, rows, which):
    laws = [js.exact.distribution(model.with_pins(np.maximum(row, model.pins))) for row in rows]
    return max(misfit(np.asarray(states)[which == index], *law) for index, law in enumerate(laws))


@pytest.mark.parametrize("name", MODELS)
def test_each_chain_is_a_perfect_sample_under_its_own_pins(name):
    model, (rows, which) = MODELS[name], rows_for(MODELS[name])
    samples = js.sample(model, pins=rows[which], draws=2, thin=3, record="states")
    assert (samples.guarantee.kind, samples.guarantee.route, samples.chains) == ("exact", "coupling", CHAINS)
    assert max(worst_misfit(model, samples.trace.states[:, draw], rows, which) for draw in (0, 1)) < LIMIT


@pytest.mark.parametrize(
    "options",
    [
        {"dynamics": "tempering", "ladder": [0, 0.4, 1], "sweeps": 30, "init": "random"},
        {"dynamics": "metropolis", "steps": 400, "init": np.zeros(12)},
        {"degree_threshold": 3},
    ],
    ids=["tempering", "metropolis", "summing out"],
)
def test_other_dynamics_heed_the_pins(options):
    model, (rows, which) = ZOO["hardcore"], rows_for(ZOO["hardcore"])
    assert worst_misfit(model, js.sample(model, pins=rows[which], **options).states, rows, which) < LIMIT


def test_chains_whose_intervals_stall_take_other_routes():
    model = js.HardCore(nx.complete_bipartite_graph(6, 6), 30)
    rows, which = np.array([[-1] * 12, [1] + [-1] * 11, [0] + [-1] * 11]), np.arange(2000) % 3
    samples = js.sample(model, pins=rows[which], draws=2, record="states")
    assert (samples.guarantee.kind, samples.guarantee.route) == ("exact", "elimination")
    assert max(worst_misfit(model, samples.trace.states[:, draw], rows, which) for draw in (0, 1)) < LIMIT


@pytest.mark.parametrize("name", MODELS)
def test_starts_are_valid_and_pins_overrule_them(name):
    model, (rows, which) = MODELS[name], rows_for(MODELS[name])
    free = js.sample(model, CHAINS, init="random", sweeps=0, degree_threshold=None)
    assert np.isfinite(model.log_weight(free.states)).all()
    assert ((free.marginals > 0) & (free.marginals < 1))[model.movable].all()
    for init in ("random", free):
        states = js.sample(model, pins=rows[which], init=init, sweeps=0).states
        assert np.isfinite(model.log_weight(states)).all()
        assert ((states == rows[which]) | (rows[which] < 0)).all()


def test_random_ising_starts_are_fair_coins_on_every_rung():
    options = {"init": "random", "sweeps": 0, "dynamics": "tempering", "ladder": [0, 0.4, 1]}
    rungs = js.sample(MODELS["ising"], CHAINS, **options).ladder.rungs
    states = np.hstack([rung.states[:, :4] for rung in rungs])
    assert misfit(states, *js.exact.distribution(js.Ising(js.grid(3, 4), coupling=0))) < LIMIT


def test_pins_are_saved_with_the_samples(tmp_path):
    model, (rows, which) = MODELS["ising"], rows_for(MODELS["ising"])
    samples = js.sample(model, pins=rows[which], out=tmp_path / "a.nc")
    loaded = js.load(tmp_path / "a.nc")
    assert np.array_equal(loaded.pins, rows[which])
    assert np.array_equal(loaded.words, samples.words)


@pytest.mark.parametrize(
    ("model", "change", "cause"),
    [
        (ZOO["hardcore"], {0: 1, 1: 1}, "In chain 37: Contradictory pins: vertex 0 is pinned to 1"),
        (ZOO["matchings"], {0: 1, 1: 1}, "In chain 37: Contradictory pins: edge"),
        (MODELS["hardcore"], {9: 1}, "In chain 37: Contradictory pins: vertex 9"),
        (MODELS["hardcore"], {10: 0}, "in chain 37: vertex 10 is pinned to 0, and the model pins it to 1"),
        (MODELS["ising"], {4: 2}, "vertex 4 in chain 37 is 2"),
    ],
)
def test_wrong_pins_name_their_chain(model, change, cause):
    pins = np.full((50, model.n_sites), -1)
    pins[37, list(change)] = list(change.values())
    with pytest.raises(js.BadInput, match=cause):
        js.sample(model, pins=pins)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"pins": np.zeros(12)}, "a row for each chain"),
        ({"pins": np.zeros((5, 12)), "chains": 6}, "5 rows, for 6 chains"),
        ({"init": "hot", "sweeps": 1}, "choose one of 'random'"),
        ({"chains": 1, "draws": 2, "record": "overlap"}, "compares two chains"),
    ],
)
def test_bad_arguments(options, cause):
    with pytest.raises(js.BadInput, match=cause):
        js.sample(MODELS["ising"], **options)


@pytest.mark.parametrize(("name", "threshold"), [("ising", 3), ("matchings", None)])
def test_a_kernel_takes_traced_pins_and_starting_states(name, threshold):
    model, (rows, which) = MODELS[name], rows_for(MODELS[name], 8200)
    kernel, given = js.kernel(model, degree_threshold=threshold), js.exact.sample(model, 8200, seed=1).states

    @jax.jit
    def clamped(states, pins):
        def step(state, _):
            return kernel.step(state, {"pins": pins}), None

        state = jax.lax.scan(step, kernel.init(0, states=states), length=30)[0]
        return kernel.states(state, {"pins": pins})

    assert worst_misfit(model, clamped(given, rows[which]), rows, which) < LIMIT
    kept = ~kernel.summed_out
    assert np.array_equal(kernel.states(kernel.init(0, states=given))[:, kept], given[:, kept])


def test_pins_from_samples_of_the_same_seed_do_not_bring_those_back():
    model = js.Ising(knotted(), coupling=0)
    images = js.sample(model, CHAINS).states
    hidden = np.random.default_rng(0).random(images.shape) < 0.5
    filled = js.sample(model, pins=np.ma.array(images.astype(np.uint8), mask=hidden))
    assert (filled.states == images)[~hidden].all()
    assert abs((filled.states == images)[hidden].mean() - 0.5) < LIMIT * 0.5 / hidden.sum() ** 0.5


def test_a_continued_result_keeps_its_pins():
    model, (rows, which) = MODELS["ising"], rows_for(MODELS["ising"])
    continued = js.sample(model, init=js.sample(model, pins=rows[which], sweeps=2), sweeps=3)
    assert np.array_equal(continued.words, js.sample(model, pins=rows[which], sweeps=5).words)


def test_pins_on_no_sites():
    assert js.sample(js.Matchings(js.gnp(3, 0)), pins=np.zeros((5, 0))).states.shape == (5, 0)

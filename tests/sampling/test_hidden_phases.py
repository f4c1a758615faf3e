"""`diagnosed` needs a theorem or the user's consent, and models with a hidden phase are right or refused."""

import itertools
import json
import math

import networkx as nx
import numpy as np
import pytest
from laws import with_plain_intervals_only
from typer.testing import CliRunner

import jaxsample as js
from jaxsample.cli import app
from jaxsample.cli.output import reworded
from jaxsample.cli.wording import Wording
from jaxsample.models.spectrum import edge_matrix, narrowing_extremes
from jaxsample.results.storage.first_guarantees import first_guarantee

PADDINGS = ["isolated", "sparse", "attached", "strong", "dense"]


def disguised(pairs, n, padding, seed):
    """The graph with 400 more vertices, in a random order unless the seed is 0, and where the first n went."""
    sparse = js.gnp(400, 3, seed=1).edges + n
    more = {
        "isolated": [],
        "sparse": sparse,
        "attached": [*sparse, *((vertex, n + vertex) for vertex in range(n))],
        "strong": [(n + 2 * pair + end, n + 2 * pair + 1 if end == 0 else 0) for pair in range(40) for end in (0, 1)],
        "dense": list(itertools.combinations(range(n, n + 230), 2)),
    }[padding]
    place = np.random.default_rng(seed).permutation(n + 400) if seed else np.arange(n + 400)
    graph = nx.empty_graph(n + 400)
    graph.add_edges_from(place[np.reshape(more, (-1, 2)).astype(int)].tolist())
    graph.add_edges_from(place[np.array(pairs)].tolist())
    return graph, place[:n]


def two_camps(padding="isolated", seed=0):
    """An Ising model in a random gauge, and a measure of its polarisation, which is about 0.984."""
    rng, camp = np.random.default_rng(seed), np.repeat([1, -1], 100)
    pairs = list(itertools.combinations(range(200), 2))
    graph, place = disguised(pairs, 200, padding, seed)
    gauge, own = rng.choice([-1, 1], 200), set(place.tolist())
    for a, b in graph.edges:
        apart = {"strong": 5, "dense": -0.1}.get(padding, 0.2)
        graph.edges[a, b]["J"] = 0.01 if a in own or b in own else apart
    for a, b in pairs:
        graph.edges[place[a], place[b]]["J"] = (
            gauge[a] * gauge[b] * (camp[a] * camp[b] * 4 / 200 + 1.5 * (b == a + 100))
        )
    return js.Ising(graph, coupling="J"), lambda states: np.abs((2.0 * states[:, place] - 1) @ (gauge * camp)) / 200


def hidden_set(padding="isolated", seed=0):
    """A hard-core model, and the 60 vertices that have marginal 0.4984 if the padding leaves them alone."""
    cliques = [pair for first in range(0, 100, 5) for pair in itertools.combinations(range(first, first + 5), 2)]
    pairs = [*cliques, *((100, vertex) for vertex in range(50)), *itertools.product(range(101), range(101, 161))]
    graph, place = disguised(pairs, 161, padding, seed)
    return js.HardCore(graph), place[101:]


@pytest.fixture
def plain_intervals_only(monkeypatch):
    with_plain_intervals_only(monkeypatch)


@pytest.mark.parametrize("padding", PADDINGS)
def test_some_start_lies_in_the_hidden_phase_in_any_disguise(padding):
    for seed in range(2):
        model, polarisation = two_camps(padding, seed)
        assert polarisation(model.opposed_states(np.random.default_rng(seed))).max() > 0.9
        model, hidden = hidden_set(padding, seed)
        starts = model.opposed_states(np.random.default_rng(seed))
        assert np.isfinite(model.log_weight(starts)).all()
        assert starts[:, hidden].mean(axis=1).max() > 0.9


def test_known_states_bound_ln_z_closely_from_below():
    rng, padding = np.random.default_rng(0), 400 * math.log(2)
    assert 249 < two_camps()[0].log_z_floor(rng) - padding < 250.176
    assert hidden_set()[0].log_z_floor(rng) - padding == pytest.approx(60 * math.log(2))
    for seed in range(20):
        graph = js.gnp(12, 5, seed=seed)
        model = js.Ising(graph, coupling=rng.normal(0, 0.5, graph.m), field=rng.normal(size=12), offset=-3).pin({0: 1})
        assert js.exact.log_z(model) - 3 < model.log_z_floor(rng) <= js.exact.log_z(model)


CALLS = {
    "sample": lambda model, **options: js.sample(model, max_sweeps=256, **options),
    "log_z": lambda model, **options: js.log_z(model, max_sweeps=256, **options),
    "independence": js.spectral_independence,
    "gap": lambda model, **options: js.spectral_gap(model, "sweep", **options),
}


@pytest.mark.parametrize("call", CALLS)
def test_every_call_refuses_by_default_and_names_the_argument(call):
    with pytest.raises(js.NotMixed, match="accept_diagnosed=True") as refusal:
        CALLS[call](hidden_set()[0])
    assert "weaker" not in str(refusal.value)
    with pytest.raises(js.BadInput, match="True or False"):
        CALLS[call](hidden_set()[0], accept_diagnosed="no")


@pytest.mark.parametrize(("call", "make"), [("sample", two_camps), ("sample", hidden_set), ("log_z", hidden_set)])
def test_the_checks_see_both_hidden_phases(call, make):
    with pytest.raises(js.NotMixed, match="in a pilot") as refusal:
        CALLS[call](make()[0], accept_diagnosed=True)
    assert "accept_diagnosed" not in str(refusal.value)
    assert call == "log_z" or "max_sweeps" not in str(refusal.value)


def test_a_fit_to_the_wrong_phase_does_not_converge():
    model, hidden = hidden_set()
    wrong = js.sample(model, sweeps=50, init=model.opposed_states(np.random.default_rng(0))[1])
    assert not wrong.marginals[hidden].any()
    options = {"data": wrong, "shared": True, "method": "chains", "tolerance": 0.05}
    with pytest.raises(js.NotMixed, match="accept_diagnosed=True"):
        js.fit(model, **options)
    assert not js.fit(model, accept_diagnosed=True, on_failure="keep", **options).converged


def test_the_dimod_sampler_follows_the_rule(plain_intervals_only):
    dimod = pytest.importorskip("dimod")
    from jaxsample.dimod import JaxSampleSampler

    clique = dimod.BQM({}, dict.fromkeys(itertools.combinations(range(20), 2), 0.15), 0, "SPIN")
    with pytest.raises(js.NotMixed, match="accept_diagnosed=True"):
        JaxSampleSampler().sample(clique, seed=0)
    assert JaxSampleSampler().sample(clique, seed=0, accept_diagnosed=True).info["guarantee"]["route"] == "diagnosis"


@pytest.mark.parametrize("seed", range(12))
def test_the_eigenvalue_bounds_hold_at_every_step(seed):
    rng = np.random.default_rng(seed)
    graph = js.gnp([3, 30, 400][seed % 3], 3, seed=seed)
    matrix = edge_matrix(graph, rng.normal(seed % 2, 1, graph.m))
    lowest, highest = np.linalg.eigvalsh(matrix.toarray())[[0, -1]]
    for found in narrowing_extremes(matrix):
        assert found.lowest - found.margin - 1e-9 <= lowest <= found.lowest + 1e-9
        assert found.highest - 1e-9 <= highest <= found.highest + found.margin + 1e-9
    assert found.margin <= 0.003 * (highest - lowest)


def test_the_spectral_condition_has_its_threshold_and_ignores_pinned_spins():
    graph, rng = js.Graph.from_edges(list(itertools.combinations(range(150), 2))), np.random.default_rng(0)
    couplings = rng.normal(size=graph.m)
    couplings /= np.ptp(np.linalg.eigvalsh(edge_matrix(graph, couplings).toarray()))
    assert "Eldan" in js.Ising(graph, coupling=0.99 * couplings, field=3).mixing_theorem()
    assert js.Ising(graph, coupling=1.001 * couplings).mixing_theorem() is None
    hub = js.Ising(graph, coupling=np.where(graph.edges[:, 0] == 0, 5, 0.99 * couplings))
    assert hub.mixing_theorem() is None
    assert "Eldan" in hub.pin({0: 1}).mixing_theorem()
    # The Curie-Weiss model gets its two phases at J = 1 / n.
    assert js.Ising(graph, coupling=0.99 / 150).mixing_theorem()
    assert js.Ising(graph, coupling=1.03 / 150).mixing_theorem() is None


@pytest.mark.parametrize(
    ("make", "threshold", "name"),
    [
        (lambda x: js.Matchings(js.torus(6), x), 100, "Jerrum"),
        (lambda x: js.HardCore(js.torus(6), x), 27 / 16, "tree"),
        (lambda x: js.Ising(js.torus(6), coupling=-x), math.atanh(1 / 3), "tree"),
        (lambda x: js.HardCore(nx.star_graph(100), x), 1 / 9, "Dobrushin"),
        (lambda x: js.Ising(nx.star_graph(100), coupling=x), math.atanh(1 / 10), "Dobrushin"),
    ],
)
def test_each_theorem_stops_at_its_threshold(make, threshold, name):
    assert name in make(0.99 * threshold).mixing_theorem()
    assert make(1.01 * threshold).mixing_theorem() is None


def test_closing_intervals_of_plain_sweeps_allow_another_to_be_diagnosed(plain_intervals_only):
    model = js.HardCore(nx.star_graph(6), 2)
    assert model.mixing_theorem() is None
    guarantee = js.sample(model, 64, dynamics="metropolis").guarantee
    assert (guarantee.kind, "intervals that close" in guarantee.method) == ("diagnosed", True)


EASY, SAFE = js.Matchings(js.torus(4), 0.1), js.Matchings(js.torus(4), 2)
DOUBTFUL = js.Matchings(js.torus(4), np.r_[101, np.full(31, 2)])
FROZEN = js.Matchings(js.torus(4), 1e6)


def test_intervals_that_close_only_with_a_hub_summed_out_allow_no_dynamics_that_keeps_it(plain_intervals_only):
    graph = js.Graph.from_edges([(0, leaf) for leaf in range(1, 9)], n=8000)
    tied = js.Ising(graph, coupling=[30] + [0.1] * 7)  # a single site's update never flips the hub and its first leaf
    assert js.sample(tied, 32).guarantee.kind == "exact"
    with pytest.raises(js.NotMixed, match="no theorem excludes"):
        js.sample(tied, 32, dynamics="metropolis")


def test_a_refusal_runs_nothing_and_offers_only_what_can_help(plain_intervals_only):
    stages = []
    with pytest.raises(js.NotMixed, match="intervals stall") as refusal:
        js.sample(DOUBTFUL, 64, draws=3, progress=lambda stage, _: stages.append(stage))
    assert not any(word in stage for stage in stages for word in ("opposed", "sampling", "draws"))
    assert refusal.value.results[0].time == refusal.value.results[0].guarantee.length == 0
    assert "max_sweeps" not in str(refusal.value)
    assert "Pass --accept-diagnosed " in Wording("sample", {"sample": ["--accept-diagnosed"]})(refusal.value)
    with pytest.raises(js.NotMixed, match="max_sweeps=8 "):
        js.sample(DOUBTFUL, 64, max_sweeps=2)
    with pytest.raises(js.NotMixed, match="max_sweeps=64 "):
        js.sample(js.Matchings(js.torus(4), 30), 64, max_sweeps=16)
    with pytest.raises(js.NotMixed, match="in a pilot") as refusal:
        js.sample(FROZEN, 64, accept_diagnosed=True, max_sweeps=1024)
    assert refusal.value.results[0].guarantee.remedies == ("dynamics='tempering'",)
    assert "Jerrum" in js.sample(SAFE, 64).guarantee.method


@pytest.mark.parametrize("options", [{}, {"accept_diagnosed": True}, {"dynamics": "tempering", "ladder": [0.9, 1]}])
def test_a_kept_failure_says_how_long_it_ran(options, plain_intervals_only):
    kept = js.sample(FROZEN, 64, on_failure="keep", max_sweeps=1024, **options)
    assert (kept.guarantee.route, kept.guarantee.length, kept.time) == ("failed", 256, 256)
    assert "these chains ran 256 sweeps" in kept.guarantee.method
    assert np.array_equal(kept.words, js.sample(FROZEN, 64, sweeps=256, **options).words)


def test_a_checkpoint_is_judged_again_by_each_call(plain_intervals_only, tmp_path):
    models, options = [SAFE, DOUBTFUL], {"chains": 64, "draws": 3, "record": ["size"]}
    unbroken = js.sample(models, accept_diagnosed=True, **options)
    options["checkpoint"] = tmp_path / "run"
    for _ in range(2):
        with pytest.raises(js.NotMixed, match="first model 1"):
            js.sample(models, **options)
        for resumed, expected in zip(js.sample(models, accept_diagnosed=True, **options), unbroken, strict=True):
            assert np.array_equal(resumed.words, expected.words)
            assert np.array_equal(resumed.trace["size"], expected.trace["size"])


@pytest.mark.parametrize("name", ["samples.npz", "samples"])
def test_a_refused_batch_leaves_out_alone_and_saves_the_rest_beside_it(name, plain_intervals_only, tmp_path):
    out = tmp_path / name
    before = js.sample(EASY, 32, out=out)
    for spare in ("samples-finished", "samples-finished-2"):
        with pytest.raises(js.NotMixed, match=spare) as refusal:
            js.sample([DOUBTFUL, EASY], 64, out=out, overwrite=True)
        (saved,) = js.load(out.with_stem(spare))
        assert np.array_equal(saved.words, refusal.value.results[1].words)
        assert (saved.guarantee.route, saved.guarantee) == ("coupling", refusal.value.results[1].guarantee)
    assert np.array_equal(js.load(out).words, before.words)


def test_a_csv_marks_the_failures_that_were_kept(plain_intervals_only, tmp_path):
    js.sample([DOUBTFUL, EASY], 64, out=tmp_path / "kept.csv", on_failure="keep")
    header = (tmp_path / "kept.csv").read_text().partition("\n")[0]
    assert (header.count("not mixed: model 0"), header.count("not mixed")) == (32, 32)


@pytest.mark.parametrize(
    "command",
    [
        ["sample", "--chains", "64"],
        ["count", "--method", "anneal", "--error", "0.2"],
        ["tv", "--sweeps", "1", "--chains", "64"],
    ],
)
def test_commands_follow_the_rule(command, plain_intervals_only, monkeypatch):
    monkeypatch.setattr("jaxsample.models.matchings.MAX_MIXING_FUGACITY", 1)
    monkeypatch.setattr("jaxsample.exact.cheap_order", lambda model, **_: None)
    monkeypatch.setattr("jaxsample.diagnostics.tv.listing._MOST_COUNTS", 2)  # a list of the states would be a reference
    arguments = [command[0], "torus:rows=4", "--model", "matchings", "--fugacity", "2", "--json", *command[1:]]
    refused = CliRunner().invoke(app, arguments)
    assert "--accept-diagnosed" in (reworded(refused.exception) if refused.exception else refused.stdout)
    (result,) = json.loads(CliRunner().invoke(app, [*arguments, "--accept-diagnosed"]).stdout)["results"]
    assert "diagnosed samples" in result["method"][0] if "tv" in command else result["guarantee"]["kind"] == "diagnosed"


def test_configs_follow_the_rule_and_cells_from_before_it_are_marked(plain_intervals_only, monkeypatch, tmp_path):
    monkeypatch.setattr("jaxsample.models.matchings.MAX_MIXING_FUGACITY", 1)
    config, folder = tmp_path / "config.toml", tmp_path / "folder"
    config.write_text(
        '[[grid]]\nmeasure = "sample"\ngraph = "torus"\nn = 16\nmodel = "matchings"\nfugacity = 2\nchains = 64\n'
        "cases = [{ accept_diagnosed = false }, { accept_diagnosed = true }]"
    )
    refused, accepted = js.experiments.run(config, folder).rows
    assert (refused["status"], "accept_diagnosed = true" in refused["note"]) == ("failed", True)
    assert (accepted["guarantee"], accepted.get("note")) == ("diagnosed", None)
    for file in (folder / "cells").iterdir():
        file.write_text(file.read_text().replace(',"phases_judged":true', ""))
    assert "release 0.1.0" in js.experiments.run(config, folder).rows[1]["note"]


@pytest.mark.parametrize(
    ("method", "route", "length"),
    [
        ("coupling from the past, starting 1,024 steps back or more", "coupling", 1024),
        ("variable elimination", "elimination", None),
        ("2,048 sweeps on 9 rungs; 1,024 pilot chains passed the mixing checks at 512", "diagnosis", 2048),
        ("a fixed run of 7 sweeps and swaps", "fixed", 7),
        ("after 8,192 sweeps, the size still drifts", "failed", None),
        ("intervals do not close and elimination is too large", "failed", None),
        ("made by hand", None, None),
    ],
)
def test_guarantees_of_the_first_release_get_their_route_and_length(method, route, length):
    assert first_guarantee("none", method) == js.Guarantee("none", method, None, route, length)


class Softened(js.HardCore):
    def _log_weight(self, xp, states):
        return states.sum(axis=-1)


class Independent(js.Model):
    name, recursion = "independent", js.HardCore.recursion
    log_factors = site_values = edge_values = Softened._log_weight


class Ring(js.HardCore):
    def __init__(self, n):
        super().__init__(nx.cycle_graph(n), 2)


@pytest.mark.parametrize("kind", [Softened, Independent])
@pytest.mark.parametrize(
    "call",
    [
        *(js.sample, js.kernel, js.log_z, js.spectral_gap, js.spectral_independence, js.exact.log_z),
        *(js.exact.marginals, js.marginal_brackets, js.diagnostics.coupling_times, js.diagnostics.marginal_bound),
        *(js.diagnostics.influence_matrix, js.diagnostics.worst_case_independence, js.diagnostics.inspect_graph),
        lambda model: js.tv_curve(model, [1]),
        lambda model: js.fit(model, 0.1),
    ],
)
def test_a_model_with_a_law_of_its_own_is_refused(kind, call):
    with pytest.raises(js.BadInput, match=kind.__name__):
        call(kind(js.grid(2)))


def test_a_subclass_that_keeps_the_law_is_sampled():
    assert np.array_equal(js.sample(Ring(5), 64).words, js.sample(js.HardCore(nx.cycle_graph(5), 2), 64).words)

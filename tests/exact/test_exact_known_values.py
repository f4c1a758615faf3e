"""Published counts, closed forms on large graphs, and other libraries' answers."""

import json
import math

import networkx as nx
import numpy as np
import pytest
from scipy import special

import jaxsample as js


@pytest.fixture
def known(shared):
    return json.loads((shared / "known-values.json").read_text())


def triangular(n):
    cells = np.arange(n * n).reshape(n, n)
    diagonals = np.stack([cells[:-1, :-1].ravel(), cells[1:, 1:].ravel()], axis=1)
    return js.Graph.from_edges(np.concatenate([js.grid(n).edges, diagonals]), n * n)


def star(leaves):
    return js.Graph.from_edges(np.stack([np.zeros(leaves, int), np.arange(1, leaves + 1)], axis=1))


def shuffled(graph):
    return js.Graph.from_edges(np.random.default_rng(0).permutation(graph.n)[graph.edges], graph.n)


@pytest.mark.parametrize(
    ("name", "build", "largest"),
    [
        ("grid_independent_sets", lambda n: js.HardCore(js.grid(n)), 12),
        ("torus_independent_sets", lambda n: js.HardCore(js.torus(n)), 8),
        ("hypercube_independent_sets", lambda n: js.HardCore(nx.hypercube_graph(n)), 5),
        ("triangular_rhombus_independent_sets", lambda n: js.HardCore(triangular(n)), 12),
        ("grid_matchings", lambda n: js.Matchings(js.grid(n)), 11),
    ],
)
def test_published_lattice_counts(known, name, build, largest):
    for n, value in known[name]["values"].items():
        if int(n) <= largest:
            assert js.exact.count(build(int(n))) == value


def test_published_polynomials(known, shared):
    for name, graph in [("petersen", nx.petersen_graph()), ("dodecahedron", nx.dodecahedral_graph())]:
        assert js.exact.polynomial(js.HardCore(graph)) == known[f"{name}_independence_polynomial"]["value"]
        assert js.exact.polynomial(js.Matchings(graph)) == known[f"{name}_matching_polynomial"]["value"]
    c60 = js.Graph.from_edges(np.loadtxt(shared / "graphs/pace/BuckyBall.gr", int, comments="p") - 1)
    assert js.exact.polynomial(js.Matchings(c60)) == known["c60_matching_polynomial"]["value"]
    assert js.exact.count(js.Matchings(c60)) == known["c60_hosoya"]["value"]
    assert js.exact.count(js.HardCore(c60)) == known["c60_merrifield_simmons"]["value"]
    usa = js.Graph.from_edges(np.loadtxt(shared / "graphs/edgelist/contiguous-usa.dat", str))
    assert js.exact.count(js.HardCore(usa)) == known["contiguous_usa_independent_sets"]["value"]


def test_paths_have_binomial_polynomials():
    n = 601
    path = shuffled(js.grid(1, n))
    by_size = [math.comb(n - k + 1, k) for k in range(n // 2 + 2)]
    assert js.exact.polynomial(js.HardCore(path)) == by_size
    assert js.exact.polynomial(js.Matchings(path)) == [math.comb(n - k, k) for k in range(n // 2 + 1)]
    law = js.exact.size_distribution(js.HardCore(path))
    np.testing.assert_allclose(law[: len(by_size)], [each / sum(by_size) for each in by_size], rtol=0, atol=1e-12)


@pytest.mark.parametrize("build", [js.HardCore, js.Matchings])
def test_residues_give_what_long_integers_do(build, monkeypatch):
    wide, small = build(js.grid(6, 100)), build(js.grid(6))
    expected = js.exact.count(wide), js.exact.polynomial(small)
    monkeypatch.setattr(js.exact.integers, "MAX_INTEGER_BYTES", 0)
    assert (js.exact.count(wide), js.exact.polynomial(small)) == expected


def test_complete_graphs_have_as_many_matchings_as_involutions():
    involutions = sum(math.comb(14, 2 * k) * math.prod(range(1, 2 * k, 2)) for k in range(8))
    assert js.exact.count(js.Matchings(nx.complete_graph(14))) == involutions


def test_a_large_star():
    leaves = 50_000
    graph = star(leaves)
    assert js.exact.cost(js.Matchings(graph)).width == 1
    assert js.exact.count(js.HardCore(graph)) == 2**leaves + 1
    assert js.exact.log_z(js.Matchings(graph, 1e9)) == pytest.approx(math.log1p(1e9 * leaves), abs=1e-8)
    np.testing.assert_allclose(js.exact.marginals(js.Matchings(graph, 2)), 2 / (1 + 2 * leaves), rtol=1e-10)
    assert js.exact.marginals(js.HardCore(graph, 1e-4))[0] == pytest.approx(1e-4 / (1e-4 + 1.0001**leaves), rel=1e-9)
    expected = math.log(2) + leaves * math.log(2 * math.cosh(300))
    assert js.exact.log_z(js.Ising(graph, coupling=-300)) == pytest.approx(expected, rel=1e-13)
    assert (js.exact.sample(js.Matchings(graph, 1e9), 40).states.sum(axis=1) == 1).all()


def test_matchings_with_two_hubs_that_share_their_neighbours():
    n = 5000
    model = js.Matchings(shuffled(js.Graph.from_edges([(hub, 2 + leaf) for leaf in range(n) for hub in (0, 1)])))
    assert js.exact.cost(model).width == 2
    assert js.exact.polynomial(model) == [1, 2 * n, n * (n - 1)]


@pytest.mark.parametrize(("rows", "columns"), [(2, 10_000), (3, 3000), (4, 1000), (7, 150)])
def test_strips_match_their_transfer_matrix(rows, columns):
    slices = [bits for bits in range(1 << rows) if not bits & bits >> 1]
    transfer = np.array([[not a & b for b in slices] for a in slices], float)
    vector, total = np.eye(len(slices))[0], 0.0
    for _ in range(columns):
        vector = transfer @ vector
        total += math.log(vector.sum())
        vector /= vector.sum()
    model = js.HardCore(shuffled(js.grid(rows, columns)))
    order = js.exact.cost(model)
    assert js.exact.log_z(model, order=order) == pytest.approx(total, rel=1e-12)
    assert rows > 3 or len(order.program.steps) < model.n_sites / 3


def test_ising_on_a_subcritical_graph_has_the_closed_form_of_trees_and_cycles():
    graph, coupling = js.gnp(20_000, 0.97, seed=5), 1.2
    cycles = nx.cycle_basis(graph.to_networkx())
    assert cycles and len({vertex for cycle in cycles for vertex in cycle}) == sum(map(len, cycles))
    expected = graph.n * math.log(2) + graph.m * math.log(math.cosh(coupling))
    expected += sum(math.log1p(math.tanh(coupling) ** len(cycle)) for cycle in cycles)
    assert js.exact.log_z(js.Ising(graph, coupling=coupling)) == pytest.approx(expected, rel=1e-13)


@pytest.mark.parametrize("build", [js.HardCore, js.Matchings])
def test_samples_of_a_large_graph_have_its_marginals(build):
    model, chains = build(js.grid(2, 1500)), 1000
    samples, exact = js.exact.sample(model, chains, seed=2), js.exact.marginals(model)
    assert not model.invalid_chains(samples.words).any()
    for truth, right in [(exact, True), (js.exact.marginals(model.with_params(fugacity=1.15)), False)]:
        scores = (samples.marginals - truth) / np.sqrt(truth * (1 - truth) / chains)
        sizes = samples.states.sum(axis=1)
        assert np.abs(scores).max() < 5 or not right
        assert (abs(sizes.mean() - truth.sum()) < 4 * sizes.std() / np.sqrt(chains)) == right


@pytest.mark.parametrize("graph", [js.gnp(60, 4, seed=3), js.grid(9), js.gnp(900, 1.2, seed=0)], ids=repr)
def test_ising_agrees_with_dwave(graph):
    samplers, dimod = pytest.importorskip("dwave.samplers"), pytest.importorskip("dimod")
    rng = np.random.default_rng(0)
    model = js.Ising(graph, coupling=rng.normal(size=graph.m), field=rng.normal(size=graph.n))
    theirs = dimod.BQM.from_numpy_vectors(-model.fields, (*graph.edges.T, -model.couplings), 0, "SPIN")
    info = samplers.TreeDecompositionSampler().sample(theirs, beta=1.0, marginals=True).info
    log_z, marginals, _ = js.exact.solve(model)
    assert log_z == pytest.approx(info["log_partition_function"], rel=1e-10)
    np.testing.assert_allclose(marginals, [info["variable_marginals"][v] for v in range(graph.n)], atol=1e-9)


@pytest.mark.parametrize("build", [js.HardCore, js.Matchings])
def test_counts_and_a_marginal_agree_with_ganak(build):
    pyganak = pytest.importorskip("pyganak")
    model = build(js.gnp(40, 3, seed=5))
    edges = model.graph.edges
    if build is js.Matchings:
        edges = np.argwhere(np.triu((edges[:, None, :, None] == edges[None, :, None, :]).any(axis=(2, 3)), 1))

    def their_count(*more):
        counter = pyganak.Counter()
        counter.new_vars(model.n_sites)
        counter.add_clauses([*(-1 - edges).tolist(), *more])
        return counter.count()

    total = their_count()
    assert js.exact.count(model) == total
    assert js.exact.log_z(model) == pytest.approx(math.log(total), rel=1e-13)
    assert js.exact.marginals(model)[4] == pytest.approx(their_count([5]) / total, rel=1e-12)


def test_energies_of_a_long_chain_are_binomial():
    bonds, coupling = 500, 0.4
    energies, law = js.exact.energy_distribution(js.Ising(js.grid(1, bonds + 1), coupling=coupling))
    broken, chance = np.rint((energies / coupling + bonds) / 2), special.expit(-2 * coupling)
    expected = special.binom(bonds, broken) * chance**broken * (1 - chance) ** (bonds - broken)
    np.testing.assert_allclose(law, expected, rtol=0, atol=1e-12)
    assert law.sum() == pytest.approx(1, abs=1e-10)

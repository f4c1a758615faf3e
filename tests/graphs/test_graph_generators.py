import networkx as nx
import numpy as np
import pytest
from scipy import stats

from jaxsample.errors import BadInput, TooLarge
from jaxsample.graphs import Graph, gnp, grid, lattice, random_regular, torus


def pair_error(generate, n=6, d=2, graphs=2000):
    """The worst pair's distance from probability d/n, in standard errors."""
    seen = np.zeros((n, n))
    for seed in range(graphs):
        seen[tuple(np.sort(generate(n, d, seed).edges).T)] += 1
    return np.abs(seen[np.triu_indices(n, 1)] - graphs * d / n).max() / stats.binom.std(graphs, d / n)


def degree_error(generate, n=50_000, d=4):
    """The worst distance of a degree's frequency from the binomial law's, in standard errors."""
    law = stats.binom.pmf(np.arange(12), n - 1, d / n)
    seen = np.bincount(generate(n, d, 0).degrees, minlength=12)[:12]
    return (np.abs(seen - n * law) / stats.binom.std(n, law)).max()


def test_gnp_has_the_right_law():
    assert pair_error(gnp) < 4
    assert degree_error(gnp) < 4


def test_those_checks_see_planted_bugs():
    assert pair_error(lambda n, d, seed: gnp(n, d * n / (n - 1), seed)) > 4
    assert pair_error(lambda n, d, seed: Graph.from_edges(gnp(n, d, seed).edges[:-1], n)) > 4
    assert degree_error(lambda n, d, seed: gnp(n, 1.05 * d, seed)) > 4


def test_gnp_at_the_extremes():
    assert [gnp(n, d).m for n, d in [(0, 0), (1, 4), (9, 0), (9, 9)]] == [0, 0, 0, 36]
    assert np.array_equal(gnp(99, 3, seed=1).edges, gnp(99, 3, seed=1).edges)
    assert not np.array_equal(gnp(99, 3, seed=1).edges, gnp(99, 3, seed=2).edges)


@pytest.mark.parametrize(("n", "d"), [(0, 0), (1, 0), (2, 1), (5, 2), (6, 5), (9, 4), (10, 7), (41, 20), (1000, 3)])
def test_random_regular(n, d):
    for seed in range(5):
        graph = random_regular(n, d, seed)
        assert graph.degrees.tolist() == [d] * n
        assert not graph.notes


@pytest.mark.parametrize(("rows", "columns"), [(1, 1), (1, 5), (2, 2), (2, 3), (4, 3), (0, 3)])
@pytest.mark.parametrize("make", [grid, torus])
def test_lattices_match_networkx(make, rows, columns):
    expected = nx.grid_2d_graph(rows, columns, periodic=make is torus)
    expected = nx.relabel_nodes(expected, lambda cell: cell[0] * columns + cell[1])
    assert nx.utils.graphs_equal(make(rows, columns).to_networkx(), expected)


def test_bad_sizes():
    for make, *sizes in [(gnp, 5, 6), (gnp, 5, -1), (gnp, 2.5, 1), (random_regular, 5, 3), (grid, -1)]:
        with pytest.raises(BadInput):
            make(*sizes)
    for make, *sizes in [(gnp, 10**12, 1), (gnp, 10**6, 10**5), (random_regular, 10**6, 10**5), (torus, 10**6)]:
        with pytest.raises(TooLarge):
            make(*sizes)


@pytest.mark.parametrize("periodic", [True, False])
@pytest.mark.parametrize("shape", [(5,), (3, 4), (4, 1, 3), (2, 3, 4), (3, 3, 2, 3)])
def test_lattices_are_those_of_networkx(shape, periodic):
    theirs = nx.grid_graph(shape[::-1], periodic=periodic)
    pairs = {frozenset(np.ravel_multi_index(np.atleast_1d(end), shape) for end in edge) for edge in theirs.edges}
    ours = lattice(shape, periodic)
    assert (ours.n, set(map(frozenset, ours.edges))) == (len(theirs), {pair for pair in pairs if len(pair) == 2})


@pytest.mark.parametrize(("shape", "error"), [((), BadInput), ((3, -1), BadInput), ((10**4,) * 3, TooLarge)])
def test_bad_lattices(shape, error):
    with pytest.raises(error, match=r"shape|limit"):
        lattice(shape)

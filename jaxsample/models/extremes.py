"""Valid states that lie far apart, each as deep in a different phase as a quick search can get."""

import numpy as np

from jaxsample.arrays import group_max
from jaxsample.graphs import Graph
from jaxsample.models.base import FREE, Model
from jaxsample.models.hardcore import HardCore
from jaxsample.models.ising import Ising

_DENSE_SHARE, _DENSE_MOST = 1 / 32, 4096
_SEARCH_ROUNDS, _SEARCH_WORK = 48, 1 << 30
_LEVELS = 32


def opposed_states(model: Model, rng: np.random.Generator) -> np.ndarray:
    """Eight states (state × site, bool). The first has every free site at 0."""
    free = model.fixed == FREE
    nothing = np.zeros(model.n_sites, bool)
    states = _opposed_spins(model, free, rng) if isinstance(model, Ising) else _opposed_fills(model, free, rng)
    return np.where(free, [nothing, *states], model.fixed == 1)


def _opposed_spins(model: Ising, free: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
    aligned, with_field = _satisfying_forest(model.graph, model.couplings), model.fields > 0
    coin = rng.random(model.n_sites) < 0.5
    coin[np.flatnonzero(free)[:1]] ^= coin[free].sum() % 2 == 0  # an odd start shows up a chain of period 2
    return [np.ones(model.n_sites, bool), aligned, ~aligned, coin, ~coin, with_field, ~with_field]


def _opposed_fills(model: Model, free: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
    graph, free = model.graph, free & (model.site_values() > 0)
    degrees = graph.degrees if model.site_kind == "vertex" else graph.degrees[graph.edges].sum(axis=1)
    heaviness = _ranks(np.log1p(model.site_values()) / (degrees + 1))

    def fill(first: np.ndarray) -> np.ndarray:
        return _fill(model, free, first * _LEVELS + heaviness, rng)

    # Preferring what another start left out settles every close contest between heavy sites the other way.
    heavy, hubs = fill(np.zeros(model.n_sites, bool)), fill(_ranks(degrees))
    runner_up = fill(~heavy)
    states = [heavy, runner_up, fill(~heavy & ~runner_up), hubs, fill(~hubs)]
    if not isinstance(model, HardCore):
        return [*states, *(fill(rng.random(model.n_sites) < 0.5) for _ in range(2))]
    if graph.m > _DENSE_SHARE * graph.n**2 and graph.n <= _DENSE_MOST and free.any():
        states[-1] = fill(_heaviest_found(model, free))
    side = _satisfying_forest(graph, np.full(graph.m, -1.0))
    return [*states, fill(side), fill(~side)]


def _ranks(values: np.ndarray) -> np.ndarray:
    """Few levels, since `_fill` may need a round for each."""
    levels, level = np.unique(values, return_inverse=True)
    return level * _LEVELS // max(len(levels), 1)


def _fill(model: Model, free: np.ndarray, preference: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A maximal state, greedy by preference with random ties: in each round every local favourite joins (Luby)."""
    edges, n = model.graph.edges, model.graph.n
    priority = preference.astype(np.int64) * model.n_sites + rng.permutation(model.n_sites)
    state, candidates = np.zeros(model.n_sites, bool), free.copy()
    while candidates.any():
        if model.site_kind == "vertex":
            edges = edges[candidates[edges].all(axis=1)]
            joining = candidates & (priority > group_max(edges.ravel(), priority[edges[:, ::-1]].ravel(), n, -1))
            candidates[edges[joining[edges[:, ::-1]]]] = False
        else:
            best = group_max(edges[candidates].ravel(), np.repeat(priority[candidates], 2), n, -1)
            joining = candidates & (best[edges] == priority[:, None]).all(axis=1)
            candidates &= np.bincount(edges[joining].ravel(), minlength=n)[edges].sum(axis=1) == 0
        state |= joining
        candidates &= ~joining
    return state


def _heaviest_found(model: HardCore, free: np.ndarray) -> np.ndarray:
    """From each vertex of a dense graph, keep adding the one that shuts out least. Chains seldom find such a set."""
    n, gain = model.n_sites, np.log1p(model.site_values()).astype(np.float32)
    closed = np.eye(n, dtype=np.float32)
    closed[tuple(model.graph.edges.T)] = closed[tuple(model.graph.edges.T[::-1])] = 1
    picks = np.flatnonzero(free)[
        np.argsort(model.graph.degrees[free], kind="stable")[: min(_SEARCH_WORK // n**2, 1024)]
    ]
    states, candidates = np.zeros((len(picks), n), bool), np.tile(free, (len(picks), 1))
    growing = np.arange(len(picks))
    for _ in range(_SEARCH_ROUNDS):
        states[growing, picks] = True
        candidates[growing] &= closed[picks] == 0
        growing = growing[candidates[growing].any(axis=1)]
        # Counts of candidates are exact in float32, so every machine picks alike.
        shut_out = candidates[growing].astype(np.float32) @ closed
        picks = np.where(candidates[growing], gain / np.maximum(shut_out, 1), -1).argmax(axis=1)
    # A set that is still growing is judged by what it may yet take.
    return states[((states | candidates) * gain).sum(axis=1).argmax()]


def _satisfying_forest(graph: Graph, couplings: np.ndarray) -> np.ndarray:
    """Spins that satisfy a spanning forest of the strongest couplings: a ground state if nothing is frustrated."""
    from scipy.sparse import coo_array, csgraph

    if not graph.m:
        return np.zeros(graph.n, bool)
    order = np.argsort(-np.abs(couplings), kind="stable")
    ranked = coo_array((1.0 + np.arange(graph.m), graph.edges[order].T), (graph.n, graph.n))
    forest = order[csgraph.minimum_spanning_tree(ranked).data.astype(np.int64) - 1]
    # Each vertex has an up and a down copy, and an edge joins the copies that satisfy it.
    a, b = graph.edges[forest].T
    flip = graph.n * (couplings[forest] < 0)
    joined = coo_array(
        (np.ones(2 * len(a)), (np.r_[a, a + graph.n], np.r_[b + flip, b + graph.n - flip])), (2 * graph.n,) * 2
    )
    copy = csgraph.connected_components(joined, directed=False)[1]
    return copy[: graph.n] < copy[graph.n :]

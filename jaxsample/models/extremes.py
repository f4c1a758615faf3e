"""Valid states that lie far apart, each as deep in a different phase as a quick search can get."""

import numpy as np

from jaxsample.arrays import group_max
from jaxsample.graphs import Graph
from jaxsample.models.base import FREE, Model
from jaxsample.models.hardcore import HardCore
from jaxsample.models.ising import Ising

_DENSE_SHARE, _DENSE_MOST = 1 / 32, 4096


def opposed_states(model: Model, rng: np.random.Generator) -> np.ndarray:
    """Eight states (state × site, bool). The first has every free site at 0."""
    free = model.fixed == FREE
    nothing = np.zeros(model.n_sites, bool)
    if isinstance(model, Ising):
        aligned, coin = _satisfying_forest(model.graph, model.couplings), rng.random(model.n_sites) < 0.5
        with_field = model.fields > 0
        states = [nothing, ~nothing, aligned, ~aligned, coin, ~coin, with_field, ~with_field]
    else:
        free &= model.site_values() > 0
        degrees = (
            model.graph.degrees if isinstance(model, HardCore) else model.graph.degrees[model.graph.edges].sum(axis=1)
        )
        heaviness = np.log1p(model.site_values()) / (degrees + 1)
        preferences = [_ranks(heaviness), _ranks(degrees), nothing]
        if isinstance(model, HardCore):
            side = _satisfying_forest(model.graph, np.full(model.graph.m, -1.0))
            preferences += [side, ~side]
        states = [nothing, *(_fill(model, free, preference, rng) for preference in preferences)]
        if (
            isinstance(model, HardCore)
            and model.graph.m > _DENSE_SHARE * model.n_sites**2
            and model.n_sites <= _DENSE_MOST
        ):
            states.append(_heaviest_found(model, free))
        states += [nothing, *states[1:]]
    return np.where(free, states[:8], model.fixed == 1)


def _ranks(values: np.ndarray) -> np.ndarray:
    """Few levels, since `_fill` may need a round for each."""
    levels, level = np.unique(values, return_inverse=True)
    return level * 32 // max(len(levels), 1)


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
    picks = np.flatnonzero(free)[np.argsort(model.graph.degrees[free], kind="stable")[:1024]]
    states, candidates = np.zeros((len(picks), n), bool), np.tile(free, (len(picks), 1))
    growing = np.arange(len(picks))
    while len(growing):
        states[growing, picks] = True
        candidates[growing] &= closed[picks] == 0
        growing = growing[candidates[growing].any(axis=1)]
        # Counts of candidates are exact in float32, so every machine picks alike.
        shut_out = candidates[growing].astype(np.float32) @ closed
        picks = np.where(candidates[growing], gain / np.maximum(shut_out, 1), -1).argmax(axis=1)
    return states[(states * gain).sum(axis=1).argmax()] if len(states) else np.zeros(n, bool)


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

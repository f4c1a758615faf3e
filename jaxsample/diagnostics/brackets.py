"""Rigorous bounds on marginals, from self-avoiding-walk trees cut off where they matter least."""

from collections.abc import Hashable, Iterable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from jaxsample.arrays import run_starts
from jaxsample.errors import BadInput, fraction, whole_number
from jaxsample.exact.costs import concrete
from jaxsample.graphs.graph import Incidence
from jaxsample.models import FREE, HardCore, Ising, Matchings, Model

MAX_NODES = 1 << 24
_MAX_ROUNDS = 256
_FOREST_NODES = 1 << 22
_DEFAULT_NODES = 1 << 25
_ROUNDING = 1e-9  # relative, and far more than float64 loses in a tree


class Brackets(NamedTuple):
    """For each site that was asked for, `low` ≤ P(the site is 1) ≤ `high`."""

    low: np.ndarray
    high: np.ndarray


def marginal_brackets(
    model: Model, sites: Iterable[Hashable] | None = None, *, tolerance: float = 1e-3, max_nodes: int | None = None
) -> Brackets:
    """Bounds that hold for certain on the marginals of these sites (labels; by default all), in a graph of any size.

    A marginal equals that of the root of a tree of self-avoiding walks: Weitz's for hard-core and Ising, and Godsil's
    for matchings. The model's recursion, such as R = λ Π 1 / (1 + R_child), runs on intervals, from the worst case at
    each cut branch. A tree grows until its bracket is within `tolerance` or it has `max_nodes` nodes, so a bracket
    can be wider than `tolerance`, and is never wrong. By default the sites share 2^25 nodes, 2^11 to 2^20 each.

    >>> import jaxsample as js
    >>> low, high = marginal_brackets(js.HardCore(js.torus(100), fugacity=0.3), sites=[js.torus(100).labels[0]])
    >>> bool(0.13 < low[0] <= high[0] <= low[0] + 1e-3)
    True
    """
    model, tolerance = concrete(model), fraction("tolerance", tolerance)
    if isinstance(sites, str) or not (sites is None or isinstance(sites, Iterable)):
        raise BadInput(f"sites={sites!r:.40} is not valid: give a list of site labels, or None for all sites.")
    asked = np.arange(model.n_sites) if sites is None else np.array([model.site_position(s) for s in sites], np.int64)
    walks = _Walks(model)
    free = np.flatnonzero(walks.free[asked])
    if max_nodes is None:
        max_nodes = min(max(_DEFAULT_NODES // max(len(free), 1), 1 << 11), 1 << 20)
    max_nodes = whole_number("max_nodes", max_nodes, 1, MAX_NODES)
    bounds = np.tile((model.fixed[asked] == 1).astype(float), (2, 1))
    # Most trees may stop far below the budget. A cheap first pass settles those in large forests.
    for budget in sorted({min(max_nodes, 1 << 11), max_nodes}):
        together = max(_FOREST_NODES // budget, 1)
        for first in range(0, len(free), together):
            part = free[first : first + together]
            bounds[:, part] = _Forest(walks, asked[part]).refine(tolerance, budget)
        free = free[bounds[1, free] - bounds[0, free] > tolerance]
    return Brackets(*bounds)


class _Walks:
    """The graph that the pins leave, and the recursion x = own + Σ message(x_child) on it.

    x is the log-odds of a vertex, or for matchings 1 / P(it is not covered). Arrays are bound × node.
    """

    def __init__(self, model: Model) -> None:
        self.model, graph = model, model.graph
        values = np.asarray(model.site_values(), float)
        self.free = (model.fixed == FREE) & (isinstance(model, Ising) | (values > 0))
        self.weight = np.asarray(model.edge_values(), float)
        if isinstance(model, Matchings):
            kept, self.own = self.free, np.ones(graph.n)
        elif isinstance(model, Ising):
            kept = self.free[graph.edges].all(axis=1) & (self.weight != 0)
            pinned = np.where(self.free, 0, 2 * model.fixed - 1)[graph.edges[:, ::-1]]
            self.own = values + np.bincount(graph.edges.ravel(), (pinned * self.weight[:, None]).ravel(), graph.n)
        else:
            kept, self.own = self.free[graph.edges].all(axis=1), np.log(np.where(self.free, values, 1))
        start, neighbour, edge = Incidence.of(graph.n, graph.edges[kept])
        self.incidence = Incidence(start, neighbour, np.flatnonzero(kept)[edge])
        self.degree = np.diff(start)
        self.reach = np.zeros(graph.n)
        np.add.at(self.reach, graph.edges[kept].ravel(), np.abs(self.weight[kept]).repeat(2))

    def worst_case(self, vertex: np.ndarray, edge: np.ndarray) -> np.ndarray:
        """Bounds on x at a vertex reached by this edge (-1 at a root), whatever lies beyond."""
        own, reach, entered = self.own[vertex], self.reach[vertex], edge >= 0
        leaf = self.degree[vertex] == entered
        if isinstance(self.model, HardCore):
            return np.stack([np.where(leaf, own, -np.inf), own])
        # The slack covers cancellation where one edge outweighs the rest.
        reach[entered] += 1e-13 * reach[entered] - np.abs(self.weight[edge[entered]])
        reach[leaf] = 0
        return np.stack([own - reach if isinstance(self.model, Ising) else own, own + reach])

    def messages(self, x: np.ndarray, edge: np.ndarray) -> np.ndarray:
        if isinstance(self.model, HardCore):
            return -_softplus(x[::-1])
        weight = self.weight[edge]
        if isinstance(self.model, Matchings):
            return weight / x[::-1]
        pull, strength = np.where(weight < 0, -x[::-1], x), np.abs(weight)
        size = np.abs(pull)
        correction = np.log((1 + np.exp(-size - strength)) / (1 + np.exp(-np.abs(size - strength))))
        return np.sign(pull) * (np.minimum(size, strength) + correction)


class _Forest:
    """One tree for each site, grown in rounds. The children of a node lie together, in a later round than it."""

    def __init__(self, walks: _Walks, sites: np.ndarray) -> None:
        self.walks, self.sites, self.rounds = walks, sites, [0]
        self.vertex = self.edge = self.parent = self.tree = self.frontier = np.zeros(0, np.int32)
        self.path, self.own, self.x = np.zeros(0, np.uint64), np.zeros(0), np.zeros((2, 0))
        tree, none = np.arange(len(sites)), np.full(len(sites), -1)
        if isinstance(walks.model, Matchings):
            # The odds of ab are γ P(a is free without ab) P(b is free without a): two roots, and b's walks avoid a.
            a, b = walks.model.graph.edges[sites].T
            path = np.r_[_bit(a), _bit(a) | _bit(b)]
            self._add(np.r_[a, b], np.r_[sites, sites], np.r_[none, tree], np.r_[tree, tree], path)
        else:
            self._add(sites, none, none, tree, _bit(sites))

    def refine(self, tolerance: float, budget: int) -> np.ndarray:
        room = np.full(len(self.sites), budget)
        while True:
            blame = self._evaluate()
            bounds = self._marginals()
            cost = self.walks.degree[self.vertex[self.frontier]]
            tree = self.tree[self.frontier]
            worth = (bounds[1] - bounds[0] > tolerance)[tree] & (cost <= room[tree]) & (blame[self.frontier] > 0)
            self.frontier, cost, tree = self.frontier[worth], cost[worth], tree[worth]
            if not len(tree) or len(self.rounds) > _MAX_ROUNDS:
                return bounds
            gain = blame[self.frontier] / cost
            mean = np.bincount(tree, gain * cost)[tree] / np.bincount(tree, cost)[tree]
            chosen = np.flatnonzero(gain >= 0.6 * mean)
            if (np.bincount(tree[chosen], cost[chosen], len(room)) > room).any():
                chosen = chosen[np.lexsort((-gain[chosen], tree[chosen]))]
                spent = np.cumsum(cost[chosen])
                spent -= np.maximum.accumulate(np.where(run_starts(tree[chosen]), spent - cost[chosen], 0))
                chosen = chosen[spent <= room[tree[chosen]]]
            room -= np.bincount(tree[chosen], cost[chosen], len(room)).astype(int)
            nodes, self.frontier = self.frontier[chosen], np.delete(self.frontier, chosen)
            self._expand(nodes)

    def _add(
        self, vertex: np.ndarray, edge: np.ndarray, parent: np.ndarray, tree: np.ndarray, path: np.ndarray
    ) -> None:
        def longer(old: np.ndarray, new: np.ndarray) -> np.ndarray:
            return np.concatenate([old, new.astype(old.dtype, copy=False)], axis=-1)

        self.frontier = longer(self.frontier, len(self.vertex) + np.arange(len(vertex)))
        self.vertex, self.edge = longer(self.vertex, vertex), longer(self.edge, edge)
        self.parent, self.tree = longer(self.parent, parent), longer(self.tree, tree)
        self.path, self.own = longer(self.path, path), longer(self.own, self.walks.own[vertex])
        self.x = longer(self.x, self.walks.worst_case(vertex, edge))
        self.rounds.append(len(self.vertex))

    def _expand(self, nodes: np.ndarray) -> None:
        owner, vertex, edge = self.walks.incidence.around(self.vertex[nodes])
        onward = edge != self.edge[nodes][owner]
        parent, vertex, edge = nodes[owner[onward]], vertex[onward], edge[onward]
        spin = self._closing_spins(parent, vertex)
        if isinstance(self.walks.model, Ising):
            np.add.at(self.own, parent, spin * self.walks.weight[edge])
        elif isinstance(self.walks.model, HardCore):
            self.own[parent[spin > 0]] = -np.inf
        self.x[:, nodes] = self.own[nodes]
        new = (spin == 0) & (self.own[parent] > -np.inf)
        parent, vertex = parent[new], vertex[new]
        self._add(vertex, edge[new], parent, self.tree[parent], self.path[parent] | _bit(vertex))

    def _closing_spins(self, node: np.ndarray, target: np.ndarray) -> np.ndarray:
        """0 where a step from `node` to `target` closes no cycle, else the spin ±1 that Weitz's rule gives it."""
        spin = np.zeros(len(node), np.int8)
        steps = np.flatnonzero(self.path[node] & _bit(target))  # `path` is a Bloom filter of a walk's vertices
        below = node[steps]
        while len(steps):
            above = self.parent[below]
            closes = (above >= 0) & (self.vertex[above] == target[steps])
            spin[steps[closes]] = np.where(self.vertex[node[steps[closes]]] > self.vertex[below[closes]], 1, -1)
            going = (above >= 0) & ~closes
            steps, below = steps[going], above[going]
        return spin

    def _evaluate(self) -> np.ndarray:
        """Pass bounds up to the roots. Returns the share of its root's uncertainty that comes through each node."""
        blame = np.ones(len(self.vertex))
        rounds = [slice(*span) for span in pairwise(self.rounds[1:]) if span[0] < span[1]]
        for nodes in reversed(rounds):
            parent, messages = self.parent[nodes], self.walks.messages(self.x[:, nodes], self.edge[nodes])
            first = np.flatnonzero(run_starts(parent))
            self.x[:, parent[first]] = self.own[parent[first]] + np.add.reduceat(messages, first, axis=1)
            width = np.maximum(messages[1] - messages[0], 0)
            total = np.repeat(np.add.reduceat(width, first), np.diff(first, append=len(width)))
            blame[nodes] = width / np.where(total > 0, total, 1)
        if isinstance(self.walks.model, Matchings):
            blame[: self.rounds[1]] = np.log(self.x[1, : self.rounds[1]] / self.x[0, : self.rounds[1]])
        for nodes in rounds:
            blame[nodes] *= blame[self.parent[nodes]]
        return blame

    def _marginals(self) -> np.ndarray:
        log_odds = self.x[:, : self.rounds[1]]
        if isinstance(self.walks.model, Matchings):
            log_odds = np.log(self.walks.weight[self.sites]) - np.log(log_odds[::-1]).reshape(2, 2, -1).sum(axis=1)
        return np.minimum(np.exp(-_softplus(-log_odds)) * [[1 - _ROUNDING], [1 + _ROUNDING]], 1)


def _softplus(x: np.ndarray) -> np.ndarray:
    return np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x)))


def _bit(vertex: np.ndarray) -> np.ndarray:
    return np.uint64(1) << (vertex.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(58))

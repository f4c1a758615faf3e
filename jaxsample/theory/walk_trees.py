"""The self-avoiding-walk tree of a site, and the influences on it."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from jaxsample.errors import BadInput, TooLarge, whole_number
from jaxsample.models import FREE, Ising, Model, require_model
from jaxsample.theory.inputs import for_each

MAX_NODES = 1 << 19


@dataclass(frozen=True, eq=False)
class WalkTree:
    """Arrays over nodes, each after its parent. Node 0 is the root, whose parent is -1."""

    model: Model
    marginal: float  # of the root: the same on the tree as on the graph
    site: np.ndarray = field(repr=False)  # that a node is a copy of
    parent: np.ndarray = field(repr=False)
    depth: np.ndarray = field(repr=False)
    spin: np.ndarray = field(repr=False)  # of a pinned leaf, or of one that closes a cycle; else -1
    log_odds: np.ndarray = field(repr=False)  # ln R, in the node's own subtree
    influence: np.ndarray = field(repr=False)  # I_T(root → node)

    @property
    def site_influences(self) -> np.ndarray:
        """I_G(root → w) for each site w of the graph: the sum over its copies."""
        return np.bincount(self.site, self.influence, self.model.n_sites)

    @property
    def level_influences(self) -> np.ndarray:
        """Σ |I_T(root → node)| at each depth. Their total bounds the same sum on the graph."""
        return np.bincount(self.depth, np.abs(self.influence))


def walk_tree(model: Any, root: Hashable, *, max_nodes: int = MAX_NODES) -> Any:
    """The `WalkTree` of a free site, by label: Weitz's tree, or for matchings Godsil's, with a node for each edge.

    On a tree, influences multiply along paths; for hard-core each factor is -R / (1 + R) (equation 1).

    >>> import jaxsample as js
    >>> walk_tree(js.HardCore(js.Graph.from_edges([(0, 1), (1, 2)])), 0).site_influences.round(3)
    array([ 1.   , -0.333,  0.167])
    """
    max_nodes = whole_number("max_nodes", max_nodes, 1)

    def build(given: Any) -> WalkTree:
        model = require_model(given)
        site = model.site_position(root)
        if model.fixed[site] != FREE or (not isinstance(model, Ising) and model.site_values()[site] == 0):
            raise BadInput(
                f"The {model.site_kind} {root!r} can take one spin only, and has no influence: give another."
            )
        return (_godsil if model.site_kind == "edge" else _weitz)(model, site, max_nodes)

    return for_each(model, build)


def _walks(model: Model, site: int, max_nodes: int) -> np.ndarray:
    """Rows of vertex, edge, parent, depth and spin, depth first. For matchings, node 0 is an end of the root."""
    edge_sites, incidence = model.site_kind == "edge", model.graph.incidence
    nodes: list[tuple[int, int, int, int, int]] = []
    path: list[int] = []
    place: dict[int, int] = {}
    waiting = [(int(model.graph.edges[site, 0]) if edge_sites else site, -1, -1, 0)]
    while waiting:
        vertex, edge, parent, depth = waiting.pop()
        while len(path) > depth:
            del place[path.pop()]
        if edge_sites:
            if vertex in place or (depth and model.fixed[edge] != FREE):
                continue
            spin = FREE
        else:
            spin = int(path[-1] > path[place[vertex] + 1]) if vertex in place else int(model.fixed[vertex])
        nodes.append((vertex, edge, parent, depth, spin))
        if len(nodes) > max_nodes + edge_sites:
            raise TooLarge(
                f"The walk tree of {model.site_kind} {model.site_label(site)!r} has more than {max_nodes:,} nodes. "
                "Pin the sites far from it, or raise max_nodes."
            )
        if spin == FREE:
            place[vertex] = depth
            path.append(vertex)
            around = slice(*incidence.start[vertex : vertex + 2])
            steps = list(zip(incidence.neighbour[around].tolist(), incidence.edge[around].tolist(), strict=True))
            if edge_sites and not depth:  # the root edge goes on last, to be node 1
                steps.sort(key=lambda step: step[1] == site)
            waiting += [(onward, by, len(nodes) - 1, depth + 1) for onward, by in steps if by != edge]
    return np.array(nodes).T


def _levels(depth: np.ndarray) -> list[np.ndarray]:
    """The nodes at each depth from 1."""
    return np.split(np.argsort(depth, kind="stable"), np.cumsum(np.bincount(depth))[:-1])[1:]


def _multiply_down(factor: np.ndarray, parent: np.ndarray, depth: np.ndarray) -> np.ndarray:
    influence = np.ones(len(parent))
    for level in _levels(depth):
        influence[level] = factor[level] * influence[parent[level]]
    return influence


def _weitz(model: Model, site: int, max_nodes: int) -> WalkTree:
    from scipy.special import expit

    vertex, edge, parent, depth, spin = _walks(model, site, max_nodes)
    own, ising = np.asarray(model.site_values(), float)[vertex], isinstance(model, Ising)
    with np.errstate(divide="ignore"):
        odds = np.where(spin == FREE, own if ising else np.log(own), np.where(spin == 1, np.inf, -np.inf))
    weight = np.r_[0.0, np.asarray(model.edge_values(), float)[edge[1:]]]
    for level in reversed(_levels(depth)):
        on, off = -np.logaddexp(0, -odds[level]), -np.logaddexp(0, odds[level])
        pull = weight[level]
        np.add.at(odds, parent[level], np.logaddexp(on + pull, off) - np.logaddexp(on, off + pull) if ising else off)
    factor = expit(odds + weight) - expit(odds - weight) if ising else -expit(odds) * (spin == FREE)
    return WalkTree(
        model, float(expit(odds[0])), vertex, parent, depth, spin, odds, _multiply_down(factor, parent, depth)
    )


def _godsil(model: Model, site: int, max_nodes: int) -> WalkTree:
    _, edge, parent, depth, spin = _walks(model, site, max_nodes)
    fugacity = np.asarray(model.site_values(), float)[edge]
    # `crowd` is 1 / P(the far end is free). At node 0 it leaves the root edge out.
    crowd = np.ones(len(edge))
    for level in reversed(_levels(depth)):
        np.add.at(crowd, parent[level], np.where(level == 1, 0, fugacity[level] / crowd[level]))
    odds, factor = fugacity / crowd, -fugacity / crowd / crowd[parent]
    odds[1] /= crowd[0]
    # Without node 0, the other edges at that end hang from the root edge.
    parent, depth = np.r_[-1, np.maximum(parent[2:] - 1, 0)], depth[1:] - (np.cumsum(depth[1:] == 1) == 1)
    with np.errstate(divide="ignore"):
        log_odds = np.log(odds[1:])
    influence = _multiply_down(factor[1:], parent, depth)
    return WalkTree(model, float(odds[1] / (1 + odds[1])), edge[1:], parent, depth, spin[1:], log_odds, influence)

"""Counting simple paths: the d-branching value, and the rate at which paths multiply."""

import math
from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np

from jaxsample.errors import whole_number
from jaxsample.graphs import Graph
from jaxsample.models.parameters import position
from jaxsample.results import Estimate
from jaxsample.theory.inputs import for_each, graph_of, number

MAX_WORK = 1 << 25  # vertices on all the paths that are listed

_FEW = 16
_SAMPLED = 256


class PathCounts(NamedTuple):
    counts: np.ndarray  # N_l, for l from 0
    complete: bool  # no path is longer


def _count(graph: Graph, roots: np.ndarray, max_work: int, max_length: float = math.inf) -> PathCounts:
    """Counts as length × root, for as many lengths as `max_work` allows."""
    incidence, forest = graph.incidence, _is_forest(graph)
    origin, columns, counts = np.arange(len(roots)), roots[None].astype(np.int32), [np.ones(len(roots), np.int64)]
    while len(counts) <= max_length:
        max_work -= (int(graph.degrees[columns[-1]].sum()) + len(roots)) * len(columns)
        if max_work < 0:
            break
        owner, onward, _ = incidence.around(columns[-1])
        fresh = (columns[:, owner] != onward).all(axis=0)
        if not fresh.any():
            return PathCounts(np.array(counts), True)
        # In a forest, a walk that never turns back is a path.
        columns = np.vstack([columns[-1 if forest else 0 :, owner[fresh]], onward[fresh]], dtype=np.int32)
        origin = origin[owner[fresh]]
        counts.append(np.bincount(origin, minlength=len(roots)))
    return PathCounts(np.array(counts), False)


def _is_forest(graph: Graph) -> bool:
    if graph.m >= graph.n:
        return False
    from scipy.sparse import coo_array, csgraph

    matrix = coo_array((np.ones(graph.m, bool), graph.edges.T), (graph.n, graph.n))
    return csgraph.connected_components(matrix, directed=False, return_labels=False) == graph.n - graph.m


def path_counts(graph: Any, vertex: Hashable, *, max_work: int = MAX_WORK) -> Any:
    """N_l, the number of simple paths of l edges from a vertex (Definition 7), for as many l as `max_work` allows.

    >>> import jaxsample as js
    >>> path_counts(js.Graph.from_edges([(0, 1), (1, 2), (0, 2)]), 0)
    PathCounts(counts=array([1, 2, 2]), complete=True)
    """
    max_work = whole_number("max_work", max_work, 1)

    def count(given: Any) -> PathCounts:
        graph = graph_of(given)
        counts, complete = _count(graph, np.array([position(graph, "vertex", vertex)]), max_work)
        return PathCounts(counts[:, 0], complete)

    return for_each(graph, count)


def branching_value(graph: Any, d: float, vertex: Hashable | None = None, *, max_work: int = MAX_WORK) -> Any:
    """An `Estimate` of S_v = Σ N_l / d^l (Definition 7); without a vertex, of the largest S_v.

    Where the paths are too many to list, it is a truncated lower bound, and `high` is infinite.

    >>> import jaxsample as js
    >>> print(branching_value(js.grid(1, 3), d=2))
    2 (exact)
    """
    d, max_work = number("d", d, strictly=True), whole_number("max_work", max_work, 1)

    def sums(counts: np.ndarray) -> np.ndarray:
        with np.errstate(divide="ignore", over="ignore"):
            return np.exp(np.log(counts) - np.arange(len(counts))[:, None] * math.log(d)).sum(axis=0)

    def value(given: Any) -> Estimate:
        graph = graph_of(given)
        roots = np.arange(graph.n) if vertex is None else np.array([position(graph, "vertex", vertex)])
        counts, complete = _count(graph, roots, max_work)
        if not complete and len(roots) > _FEW:
            # The most promising vertices can go further alone.
            leading = roots[np.lexsort((graph.degrees[roots], sums(counts)))[-_FEW:]]
            counts = max(counts, _count(graph, leading, max_work).counts, key=len)
        found = float(sums(counts).max(initial=0))
        return Estimate(
            value=found,
            low=found,
            high=found if complete else math.inf,
            confidence=1.0,
            quantity=f"{d:g}-branching value",
            method="every path" if complete else f"a lower bound, truncated at paths of {len(counts) - 1} edges",
        )

    return for_each(graph, value)


def growth_rate(graph: Any) -> Any:
    """The factor by which simple paths multiply with each edge, √(N_l / N_(l-2)) at l about ln n, and at most 10.

    It stands in for the connective constant: d on G(n, d/n), and Δ - 1 on a random regular graph. It is an average
    over at most 256 vertices, and may miss a small dense part.

    >>> import jaxsample as js
    >>> growth_rate(js.grid(1, 2))
    0.0
    """

    def rate(given: Any) -> float:
        graph = graph_of(given)
        degrees, length = graph.degrees, min(max(math.ceil(math.log(max(graph.n, 1))), 3), 10)
        roots = np.random.default_rng(0).permutation(np.flatnonzero(degrees))[:_SAMPLED]
        while len(roots):
            counts, complete = _count(graph, roots, MAX_WORK, length)
            if complete:
                return 0.0
            if len(counts) > 3:
                return math.sqrt(counts[-1].sum() / counts[-3].sum())
            roots = roots[: len(roots) // 4]
        return float(degrees @ (degrees - 1.0) / max(2 * graph.m, 1))  # N_2 / N_1, where even three steps are too many

    return for_each(graph, rate)

"""The graph type: simple, undirected and immutable."""

from __future__ import annotations

import warnings
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from jaxsample.arrays import is_pandas, offsets, read_only, run_starts, segments, stable_order
from jaxsample.errors import BadInput, whole_number

MAX_VERTICES = 200_000_000
MAX_EDGES = 500_000_000


class Incidence(NamedTuple):
    """The edges at each vertex: entries `start[v]` to `start[v + 1]` give the other end and the edge's position."""

    start: np.ndarray
    neighbour: np.ndarray
    edge: np.ndarray

    @classmethod
    def of(cls, n: int, edges: np.ndarray) -> Incidence:
        ends = edges.ravel()
        order = stable_order(ends)
        return cls(offsets(np.bincount(ends, minlength=n)), ends[order ^ 1], order >> 1)

    def degrees(self, vertices: np.ndarray) -> np.ndarray:
        return self.start[vertices + 1] - self.start[vertices]

    def around(self, vertices: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Every edge at these vertices, as (index into `vertices`, other end, edge)."""
        owner, place = segments(self.degrees(vertices))
        entry = self.start[vertices][owner] + place
        return owner, self.neighbour[entry], self.edge[entry]


@dataclass(frozen=True, eq=False, repr=False)
class Graph:
    """A simple undirected graph. Make one with `from_edges`, `from_adjacency`, a generator or a reader.

    `edges` is an m × 2 array of positions in `labels`. Attributes are arrays of floats, NaN where a value is
    missing. `notes` says what was dropped or merged on the way in.
    """

    n: int
    edges: np.ndarray
    labels: Sequence[Hashable]
    vertex_attributes: Mapping[str, np.ndarray] = field(default_factory=dict)
    edge_attributes: Mapping[str, np.ndarray] = field(default_factory=dict)
    notes: tuple[str, ...] = ()

    @classmethod
    def from_edges(
        cls,
        edges: Iterable[Any],
        n: int | None = None,
        *,
        labels: Sequence[Hashable] | None = None,
        vertex_attributes: Mapping[str, Any] | None = None,
        edge_attributes: Mapping[str, Any] | None = None,
    ) -> Graph:
        """A graph from pairs. Integers are positions from 0 to n - 1; anything else is a label.

        A self-loop is dropped and its vertex stays. An edge given more than once, either way round, counts once,
        and an attribute on which its copies disagree is missing there. `labels` names the positions.

        >>> Graph.from_edges([(0, 1), (1, 0), (2, 2)])
        Graph(n=3, m=1)
        """
        size_is_open = n is None and labels is None
        pairs, labels = _positions(edges, n, labels)
        if size_is_open and isinstance(labels, range) and len(pairs) and pairs.min() > 0:
            warnings.warn(
                f"Integers are positions from 0, so this graph has {pairs.min():,} isolated vertices before its first "
                "edge. If that is meant, give n=. If the integers are labels, pass networkx.Graph(edges) instead.",
                stacklevel=2,
            )
        loops = pairs[:, 0] == pairs[:, 1]
        first_copy = _first_copies(pairs, len(labels))
        keep = (first_copy == np.arange(len(pairs))) & ~loops
        repeats = len(pairs) - keep.sum() - loops.sum()
        notes = [f"dropped {loops.sum():,} self-loop(s)"] if loops.any() else []
        notes += [f"merged {repeats:,} repeated edge(s)"] if repeats else []
        on_edges = {}
        for name, values in _attributes(edge_attributes, len(pairs), "edge").items():
            differs = np.zeros(len(pairs), bool)
            differs[first_copy[values != values[first_copy]]] = True
            lost = np.count_nonzero(differs & keep & ~np.isnan(values))
            notes += [f"left {name!r} missing on {lost:,} edge(s) whose copies disagree"] if lost else []
            values[differs] = np.nan
            on_edges[name] = values[keep]
        on_vertices = _attributes(vertex_attributes, len(labels), "vertex")
        return cls(len(labels), read_only(pairs[keep]), labels, on_vertices, on_edges, tuple(notes))

    @classmethod
    def from_adjacency(cls, matrix: Any) -> Graph:
        """A graph from a square matrix, dense or sparse: an edge for each entry that is not 0, in either triangle.

        The entries become the edge attribute "weight". A pandas DataFrame gives the labels too.
        """
        from scipy import sparse

        labels = matrix.index.tolist() if is_pandas(matrix, "DataFrame") else None
        if labels is not None and len(labels) == matrix.shape[1]:
            names = [str(name) for name in matrix.columns]
            if sorted(names) == sorted(map(str, labels)):
                matrix = matrix.iloc[:, np.argsort(names)[np.argsort(np.argsort(list(map(str, labels))))]]
            elif labels == list(range(len(labels))):  # only the columns have names
                labels = matrix.columns.tolist()
            else:
                raise BadInput("The adjacency matrix has other labels on its rows than on its columns: give the same.")
        try:
            as_given = sparse.issparse(matrix) or np.iscomplexobj(matrix)
            entries = sparse.coo_array(matrix if as_given else np.asarray(matrix, float), copy=True)
        except (TypeError, ValueError) as error:
            raise BadInput(f"The adjacency matrix is not a matrix of numbers ({error}).") from None
        if entries.ndim != 2 or entries.shape[0] != entries.shape[1]:
            raise BadInput(f"The adjacency matrix has shape {entries.shape}: give a square one.")
        entries.sum_duplicates()
        entries.eliminate_zeros()
        if np.iscomplexobj(entries.data) or np.isnan(entries.data).any():
            raise BadInput("The adjacency matrix holds NaN or complex entries: give real numbers, 0 for no edge.")
        pairs = np.stack([entries.row, entries.col], axis=1)
        return cls.from_edges(pairs, entries.shape[0], labels=labels, edge_attributes={"weight": entries.data})

    @property
    def m(self) -> int:
        return len(self.edges)

    @cached_property
    def degrees(self) -> np.ndarray:
        return read_only(np.bincount(self.edges.ravel(), minlength=self.n))

    @property
    def max_degree(self) -> int:
        return int(self.degrees.max(initial=0))

    @cached_property
    def incidence(self) -> Incidence:
        return Incidence.of(self.n, self.edges)

    @cached_property
    def edge_labels(self) -> Sequence[tuple[Hashable, Hashable]]:
        return [(self.labels[a], self.labels[b]) for a, b in self.edges.tolist()]

    @cached_property
    def vertex_index(self) -> Mapping[Hashable, int]:
        """The position of each vertex label."""
        return {label: position for position, label in enumerate(self.labels)}

    @cached_property
    def edge_index(self) -> Mapping[Hashable, int]:
        """The position of each pair of labels, either way round."""
        return {pair: position for position, (a, b) in enumerate(self.edge_labels) for pair in ((a, b), (b, a))}

    def to_networkx(self) -> Any:
        import networkx as nx

        graph = nx.Graph()
        graph.add_nodes_from(self.labels)
        graph.add_edges_from(self.edge_labels)
        for name, values in self.vertex_attributes.items():
            nx.set_node_attributes(graph, dict(zip(self.labels, values.tolist(), strict=True)), name)
        for name, values in self.edge_attributes.items():
            nx.set_edge_attributes(graph, dict(zip(self.edge_labels, values.tolist(), strict=True)), name)
        return graph

    def __repr__(self) -> str:
        return f"Graph(n={self.n}, m={self.m})"


def _positions(edges: Any, n: int | None, labels: Sequence[Hashable] | None) -> tuple[np.ndarray, Sequence[Hashable]]:
    """The edges as an m × 2 array of positions, and the label of each position."""
    if n is not None:
        n = whole_number("n", n, most=MAX_VERTICES)
    pairs = np.asarray(edges) if hasattr(edges, "shape") else _pair_array(edges)
    if pairs.size == 0:
        pairs = np.zeros((0, 2), np.int32)
    if pairs.ndim != 2 or pairs.shape[1] != 2:
        raise BadInput(f"The edges have shape {pairs.shape}: give m × 2, or use Graph.from_adjacency for a matrix.")
    whole_number("the number of edges", len(pairs), most=MAX_EDGES)
    if pairs.dtype.kind == "f":
        if not (np.abs(pairs) < 2**53).all() or (pairs % 1).any():
            raise BadInput("The edges hold numbers that are not whole: give positions from 0 to n - 1.")
    elif pairs.dtype.kind not in "iu":
        if labels is not None:
            raise BadInput("With labels=, the edges must be positions in that list: give integers.")
        index: dict[Hashable, int] = {}
        pairs = np.array([index.setdefault(end, len(index)) for end in pairs.ravel().tolist()]).reshape(-1, 2)
        labels = list(index)
        if any(label is None or (isinstance(label, float) and np.isnan(label)) for label in labels):
            raise BadInput("An edge has None or NaN for an end: give two vertices for each edge.")
    if labels is None:
        labels = range(
            whole_number("n", int(pairs.max()) + 1 if len(pairs) else 0, most=MAX_VERTICES) if n is None else n
        )
    elif not isinstance(labels, range):
        labels = labels.tolist() if isinstance(labels, np.ndarray) else list(labels)
        try:
            distinct = len(set(labels))
        except TypeError as error:
            raise BadInput(f"A label cannot be a dict key ({error}): give numbers, strings or tuples.") from None
        if distinct < len(labels):
            raise BadInput("Two vertices have the same label: give each its own.")
    if n is not None and n != len(labels):
        raise BadInput(f"n={n}, but there are {len(labels)} labels: leave n out, or give integer positions.")
    outside = (pairs < 0) | (pairs >= len(labels))
    if outside.any():
        raise BadInput(
            f"An edge has the end {pairs[outside][0]}, but positions run from 0 to n - 1 = {len(labels) - 1}."
        )
    return pairs.astype(np.int32), labels


def _pair_array(edges: Iterable[Any]) -> np.ndarray:
    """Python pairs as an array, without NumPy turning mixed labels into strings or tuples into axes."""
    try:
        pairs: Any = (None if isinstance(edge, str) else edge for edge in edges)  # "ab" would unpack as a pair
        ends = [end for a, b in pairs for end in (a, b)]
        kinds = set(map(type, set(ends)))
    except (TypeError, ValueError):
        raise BadInput("Each edge must be a pair of vertices, such as (0, 1) or ('a', 'b').") from None
    if all(issubclass(kind, int | np.integer) for kind in kinds):
        whole_number("n", max(int(max(ends, default=0)), 0) + 1, most=MAX_VERTICES)
        return np.array(ends).reshape(-1, 2)
    return np.fromiter(ends, object, len(ends)).reshape(-1, 2)


def _first_copies(pairs: np.ndarray, n: int) -> np.ndarray:
    """For each pair, the index of the first pair with the same ends."""
    a, b = pairs.T
    key = np.minimum(a, b).astype(np.int64) * n + np.maximum(a, b)
    if run_starts(np.sort(key)).all():
        return np.arange(len(key))
    order = np.argsort(key)
    starts = run_starts(key[order])
    first = np.empty(len(key), np.int64)
    first[order] = np.minimum.reduceat(order, np.flatnonzero(starts))[np.cumsum(starts) - 1]
    return first


def _attributes(given: Mapping[str, Any] | None, count: int, kind: str) -> dict[str, np.ndarray]:
    try:
        result = {name: np.array(values, float) for name, values in (given or {}).items()}
    except (TypeError, ValueError) as error:
        raise BadInput(f"The {kind} attributes are not all numbers ({error}): give real numbers.") from None
    for name, values in result.items():
        if values.shape != (count,):
            raise BadInput(f"The {kind} attribute {name!r} has shape {values.shape}: give {count} values.")
    return result

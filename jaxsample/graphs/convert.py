"""Other libraries' graphs as a `Graph`."""

import sys
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np

from jaxsample.errors import BadInput
from jaxsample.graphs.graph import Graph


def as_graph(graph: Any) -> Graph:
    """A `Graph` from a `Graph`, a networkx graph or a SciPy sparse adjacency matrix. Directions are ignored."""
    if isinstance(graph, Graph):
        return graph
    # A library that the caller has not imported cannot have made the object, and importing it is slow.
    networkx, sparse = sys.modules.get("networkx"), sys.modules.get("scipy.sparse")
    if networkx and isinstance(graph, networkx.Graph):
        return _from_networkx(graph)
    if sparse and sparse.issparse(graph):
        return Graph.from_adjacency(graph)
    raise BadInput(
        f"Expected a graph, got {type(graph).__name__}: give a js.Graph, a networkx graph or a SciPy sparse matrix. "
        "For pairs use js.Graph.from_edges, for a dense matrix js.Graph.from_adjacency, for a file js.read_graph."
    )


def _from_networkx(graph: Any) -> Graph:
    index = {label: position for position, label in enumerate(graph)}
    # A comprehension, since list() would first walk the whole graph to count the edges.
    edges = [(index[a], index[b], data) for a, b, data in graph.edges(data=True)]
    return Graph.from_edges(
        np.array([edge[:2] for edge in edges], np.int32),
        labels=list(index),
        vertex_attributes=_numeric_columns([data for _, data in graph.nodes(data=True)]),
        edge_attributes=_numeric_columns([edge[2] for edge in edges]),
    )


def _numeric_columns(records: Sequence[Mapping[Any, Any]]) -> dict[str, np.ndarray]:
    columns: dict[str, np.ndarray] = {}
    for position, record in enumerate(records):
        for name, value in record.items():
            if isinstance(name, str) and isinstance(value, Real):
                if name not in columns:
                    columns[name] = np.full(len(records), np.nan)
                columns[name][position] = value
    return columns

"""The graph type, generators and readers."""

from jaxsample.graphs.convert import as_graph
from jaxsample.graphs.generators import gnp, grid, random_regular, torus
from jaxsample.graphs.graph import Graph
from jaxsample.graphs.readers import FORMATS, read_graph, read_graphs

__all__ = ["FORMATS", "Graph", "as_graph", "gnp", "grid", "random_regular", "read_graph", "read_graphs", "torus"]

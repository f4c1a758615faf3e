"""The graph type, generators and readers."""

from jaxsample.graphs.convert import as_graph
from jaxsample.graphs.generators import gnp, grid, random_regular, torus
from jaxsample.graphs.graph import Graph

__all__ = ["Graph", "as_graph", "gnp", "grid", "random_regular", "torus"]

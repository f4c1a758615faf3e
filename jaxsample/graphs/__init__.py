"""The graph type and generators. The readers, in `readers`, load only when a file is read."""

from jaxsample.graphs.convert import as_graph
from jaxsample.graphs.generators import gnp, grid, lattice, random_regular, torus
from jaxsample.graphs.graph import Graph

__all__ = ["Graph", "as_graph", "gnp", "grid", "lattice", "random_regular", "torus"]

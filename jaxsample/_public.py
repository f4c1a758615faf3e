"""The names that `import jaxsample as js` offers."""

from jaxsample.errors import BadInput, JaxSampleError, NotMixed, TooLarge
from jaxsample.graphs import Graph, gnp, grid, random_regular, read_graph, read_graphs, torus
from jaxsample.models import HardCore, Ising, Matchings, Model
from jaxsample.models.uai import read_model
from jaxsample.results import Batch, Estimate, Guarantee, Samples, Trace
from jaxsample.sampling import Kernel, kernel, sample

__all__ = [
    "BadInput",
    "Batch",
    "Estimate",
    "Graph",
    "Guarantee",
    "HardCore",
    "Ising",
    "JaxSampleError",
    "Kernel",
    "Matchings",
    "Model",
    "NotMixed",
    "Samples",
    "TooLarge",
    "Trace",
    "gnp",
    "grid",
    "kernel",
    "random_regular",
    "read_graph",
    "read_graphs",
    "read_model",
    "sample",
    "torus",
]

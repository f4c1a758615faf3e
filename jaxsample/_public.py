"""The names that `import jaxsample as js` offers."""

from jaxsample.errors import BadInput, JaxSampleError, NotMixed, TooLarge
from jaxsample.graphs import Graph, gnp, grid, random_regular, torus
from jaxsample.models import HardCore, Ising, Matchings, Model
from jaxsample.results import Estimate, Guarantee, Samples

__all__ = [
    "BadInput",
    "Estimate",
    "Graph",
    "Guarantee",
    "HardCore",
    "Ising",
    "JaxSampleError",
    "Matchings",
    "Model",
    "NotMixed",
    "Samples",
    "TooLarge",
    "gnp",
    "grid",
    "random_regular",
    "torus",
]

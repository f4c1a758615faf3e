"""Fast, provably right samples of independent sets, Ising spins and matchings on sparse graphs."""

from typing import TYPE_CHECKING

from jaxsample.lazy import lazy_names

if TYPE_CHECKING:  # for editors and type checkers, which cannot follow the table below
    from jaxsample import diagnostics, exact, experiments, theory
    from jaxsample.counting import log_z
    from jaxsample.diagnostics.brackets import marginal_brackets
    from jaxsample.diagnostics.influence import spectral_independence
    from jaxsample.diagnostics.operators import spectral_gap
    from jaxsample.diagnostics.tv import tv_curve, tv_distance
    from jaxsample.dynamics import Dynamics
    from jaxsample.errors import BadInput, Hint, JaxSampleError, NotMixed, TooLarge
    from jaxsample.fitting import Fit, fit
    from jaxsample.graphs import Graph, gnp, grid, lattice, random_regular, torus
    from jaxsample.graphs.readers import read_graph, read_graphs
    from jaxsample.models import Ensemble, HardCore, Ising, LogFactors, Matchings, Model, Recursion, swap
    from jaxsample.models.uai import read_model
    from jaxsample.results import Batch, Estimate, Guarantee, Ladder, Samples, Trace
    from jaxsample.results.storage import load
    from jaxsample.sampling import Kernel, kernel, sample

__version__ = "0.2.0"

# `jaxsample --help` does not wait for JAX, nor sampling for xarray.
_NAMES = {
    "errors": ("BadInput", "Hint", "JaxSampleError", "NotMixed", "TooLarge"),
    "graphs": ("Graph", "gnp", "grid", "lattice", "random_regular", "torus"),
    "graphs.readers": ("read_graph", "read_graphs"),
    "models": ("Ensemble", "HardCore", "Ising", "LogFactors", "Matchings", "Model", "Recursion", "swap"),
    "models.uai": ("read_model",),
    "results": ("Batch", "Estimate", "Guarantee", "Ladder", "Samples", "Trace"),
    "results.storage": ("load",),
    "dynamics": ("Dynamics",),
    "sampling": ("Kernel", "kernel", "sample"),
    "diagnostics.tv": ("tv_curve", "tv_distance"),
    "diagnostics.brackets": ("marginal_brackets",),
    "diagnostics.operators": ("spectral_gap",),
    "diagnostics.influence": ("spectral_independence",),
    "counting": ("log_z",),
    "fitting": ("Fit", "fit"),
}
__getattr__, __dir__, __all__ = lazy_names(__name__, _NAMES, ("diagnostics", "exact", "experiments", "theory"))

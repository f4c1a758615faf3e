"""Hard-core, Ising and matchings: the sites, the weights and the tree recursion of each."""

from jaxsample.models.base import Model
from jaxsample.models.checks import MODELS, implied_model, require_model
from jaxsample.models.differences import Differences
from jaxsample.models.ensemble import Ensemble
from jaxsample.models.exclusion import ExclusionModel
from jaxsample.models.factors import LogFactors
from jaxsample.models.hardcore import HardCore
from jaxsample.models.ising import Ising
from jaxsample.models.lanes import Lanes
from jaxsample.models.matchings import Matchings
from jaxsample.models.parameters import FREE
from jaxsample.models.recursion import Recursion, swap

__all__ = [
    "FREE",
    "MODELS",
    "Differences",
    "Ensemble",
    "ExclusionModel",
    "HardCore",
    "Ising",
    "Lanes",
    "LogFactors",
    "Matchings",
    "Model",
    "Recursion",
    "implied_model",
    "require_model",
    "swap",
]

"""Hard-core, Ising and matchings: the sites, the weights and the tree recursion of each."""

from jaxsample.models.base import FREE, Model, require_model
from jaxsample.models.exclusion import ExclusionModel
from jaxsample.models.hardcore import HardCore
from jaxsample.models.ising import Ising
from jaxsample.models.matchings import Matchings

MODELS: dict[str, type[Model]] = {kind.name: kind for kind in (HardCore, Ising, Matchings)}

__all__ = ["FREE", "MODELS", "ExclusionModel", "HardCore", "Ising", "Matchings", "Model", "require_model"]

"""The path from a model of independent sites to a given one, which annealing and tempering both follow."""

import numpy as np

from jaxsample.models.base import Model
from jaxsample.models.ising import Ising


def scaled(model: Model, share: float) -> Model:
    """The model at this share of its strength: its fugacities, or its couplings, times `share`.

    Constant factors are the same at every share: sites pinned to 1 keep their fugacity, and Ising its offset.
    Fields are not scaled.
    """
    if not isinstance(model, Ising):
        occupied = model.pins == 1
        factor = np.where(occupied, 1, share) if occupied.any() else share
        return model.with_params(fugacity=factor * model.params["fugacity"])
    given = model.params["coupling"] if "coupling" in model.params else np.log(model.params["edge_weight"]) / 2
    weaker = Ising(model.graph, coupling=share * given, field=model.params["field"], offset=float(model.log_offset))
    return weaker.with_pins(model.pins)

"""Which sites a diagnostic is about."""

from typing import Any

import numpy as np

from jaxsample.models import FREE, ExclusionModel, Model
from jaxsample.plan import check_threshold


def given_threshold(degree_threshold: Any) -> int | None:
    """D for a quantity of the distribution alone, where "auto" sums nothing out."""
    threshold = check_threshold(degree_threshold, "random")
    return threshold if isinstance(threshold, int) else None


def free_sites(model: Model, threshold: int | None = None) -> np.ndarray:
    """A mask of the sites of U that can take both spins."""
    free = model.fixed == FREE
    if isinstance(model, ExclusionModel):
        free &= np.asarray(model.site_values()) > 0
    if threshold is not None:
        low = model.graph.degrees <= threshold
        free &= low if model.site_kind == "vertex" else low[model.graph.edges].all(axis=1)
    return free

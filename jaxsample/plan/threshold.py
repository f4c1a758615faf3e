"""`degree_threshold="auto"`: a fixed formula of the model, never a timing."""

import numpy as np

from jaxsample.arrays import group_max
from jaxsample.plan.split import Split, split_at
from jaxsample.plan.union import Union

AUTO_SHARE = 0.25
_LARGEST_COMPONENT = 256
_GATHER_COST = 0.03


def max_degrees(union: Union) -> np.ndarray:
    return group_max(union.vertex_model, union.degrees, len(union.models))


def added_share(union: Union, split: Split) -> np.ndarray:
    """For each model, about how much summing out adds to the cost of a sweep. Each cycle may double a tree."""
    costs = union.recursion
    walk = (costs.node_cost * split.nodes + costs.leaf_cost * split.leaves) * 2.0 ** np.minimum(split.excess, 60)
    component_cost = (split.boundary + split.sites) * (costs.root_cost + walk)
    component_cost[split.size > _LARGEST_COMPONENT] = np.inf
    # The neighbours of the dearest component each have a colour, and so a part-empty tile, to themselves.
    padding = group_max(split.model, component_cost, len(union.models))
    plain_sweep = union.per_model(union.site_model, union.free) + 2 * _GATHER_COST * union.per_model(union.edge_model)
    return (union.per_model(split.model, component_cost) + padding) / np.maximum(plain_sweep, 1)


def auto_thresholds(union: Union) -> np.ndarray:
    """For each model the smallest D that adds at most AUTO_SHARE, by bisection. It may sum out nothing."""
    affordable = max_degrees(union)
    # Half the mean degree always sums out too much, and large splits are the slow ones to look at.
    too_dear = union.per_model(union.edge_model) // np.maximum(union.per_model(union.vertex_model), 1)
    while (searching := affordable - too_dear > 1).any():
        middle = np.where(searching, (affordable + too_dear + 1) // 2, affordable)
        fits = added_share(union, split_at(union, middle)) <= AUTO_SHARE
        affordable, too_dear = np.where(fits, middle, affordable), np.where(fits, too_dear, middle)
    return affordable

"""The paper's thresholds, constants and bounds, as numbers. Lemmas and theorems carry the paper's numbering."""

from jaxsample.theory.contraction import Contraction, contraction, influence_bound, level_sums
from jaxsample.theory.factorisation import (
    MixingTheorem,
    block_mixing_bound,
    block_multiplier,
    hardcore_marginal_bound,
    least_block_size,
    mixing_theorem,
)
from jaxsample.theory.paths import PathCounts, branching_value, growth_rate, path_counts
from jaxsample.theory.thresholds import critical_edge_weight, critical_fugacity, luby_vigoda_fugacity, paper_steps
from jaxsample.theory.walk_trees import WalkTree, walk_tree

__all__ = [
    "Contraction",
    "MixingTheorem",
    "PathCounts",
    "WalkTree",
    "block_mixing_bound",
    "block_multiplier",
    "branching_value",
    "contraction",
    "critical_edge_weight",
    "critical_fugacity",
    "growth_rate",
    "hardcore_marginal_bound",
    "influence_bound",
    "least_block_size",
    "level_sums",
    "luby_vigoda_fugacity",
    "mixing_theorem",
    "paper_steps",
    "path_counts",
    "walk_tree",
]

"""What the kernels need of an ensemble's differences, for one block."""

import numpy as np

from jaxsample.arrays import padded
from jaxsample.kernels import LaneTables
from jaxsample.models import Lanes
from jaxsample.plan import Plan
from jaxsample.plan.tables import capacity


def lane_tables(lanes: Lanes, plan: Plan, words: np.ndarray) -> LaneTables:
    """For a block that runs these words. `plan` is that of the lanes' common model."""
    differences, tables = lanes.differences, LaneTables()
    site_of_row = np.maximum(plan.sources.sites, 0)  # what padding reads is never used

    def over_edges(table: np.ndarray) -> np.ndarray:
        return padded(np.concatenate([np.zeros_like(table[:1]), table]), 1 + capacity(len(table)))

    if lanes.pin_words:
        may, must = (padded(each[:, words], len(each) + 1)[site_of_row] for each in lanes.pin_words)
        tables = tables._replace(may_be_one=may, must_be_one=must)
    if differences.sites.factors is not None:
        factors = lanes.factors_in(differences.sites, words)
        tables = tables._replace(site_factors=factors if len(factors) == 1 else factors[site_of_row])
    if differences.levels and lanes.level_words is not None:
        planes = lanes.level_words[..., words]
        planes = planes if planes.shape[1] == 1 else planes[:, site_of_row]
        tables = tables._replace(levels=np.array(differences.levels[:2], np.float32), level_planes=tuple(planes))
    if differences.edges.differs:
        tables = tables._replace(leaf_edges=np.maximum(plan.sources.leaves + 1, 0))
    if lanes.negative_words is not None:
        tables = tables._replace(negative=over_edges(lanes.negative_words[:, words]))
    if differences.edges.factors is not None:
        factors = lanes.factors_in(differences.edges, words)
        tables = tables._replace(edge_factors=factors if len(factors) == 1 else over_edges(factors))
    return tables

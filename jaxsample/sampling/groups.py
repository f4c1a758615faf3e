"""Models that are planned as one graph, and the pieces of work on them."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from jaxsample import kernels
from jaxsample.arrays import padded
from jaxsample.models import Model
from jaxsample.plan import Plan, gather_weights
from jaxsample.seeds import Key


@dataclass(frozen=True, eq=False)
class Group:
    """Models that run as one graph. Those that are not `wanted` ride along, and their states are ignored."""

    plan: Plan
    positions: np.ndarray  # in the batch
    models: list[Model]
    keys: list[Key]
    wanted: np.ndarray

    @cached_property
    def problem(self) -> kernels.Problem:
        """On the host, and without the words of any block."""
        tags = [0 if threshold is None else threshold + 1 for threshold in self.plan.thresholds]
        keys = padded(np.column_stack([self.keys, tags]).astype(np.uint32), len(self.plan.tables.sites))
        return kernels.Problem(self.plan.tables, gather_weights(self.plan.sources, self.models), keys, None)

    @cached_property
    def leader(self) -> int:
        """The position of one wanted model. In a forward run they all move together."""
        return int(self.positions[self.wanted][0])

    def members(self) -> list[tuple[int, slice]]:
        """Each wanted model's position in the batch, and its sites in the group."""
        return [
            (int(self.positions[member]), self.plan.sites_of(member)) for member in np.flatnonzero(self.wanted).tolist()
        ]

    def per_model(self, reduce: np.ufunc, by_site: np.ndarray) -> np.ndarray:
        """An array over sites reduced to one over models; 0 for a model without sites."""
        start = self.plan.site_start
        result = np.zeros((len(self.models), *by_site.shape[1:]), by_site.dtype)
        filled = np.diff(start) > 0
        result[filled] = reduce.reduceat(by_site, start[:-1][filled], axis=0)
        return result


class Job(NamedTuple):
    group: Group
    words: np.ndarray  # which words of the chains
    width: int  # the block's, which may be more
    bounds: int

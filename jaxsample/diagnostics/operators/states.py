"""The states of some free sites, with every other free site at 0, and the flips that join them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from jaxsample.errors import TooLarge
from jaxsample.models import Ising, Model

MAX_STATES = 1 << 20
MAX_SITES = 1 << 12

# The log-weight of two sites that exclude each other. It is finite so that 0 times it is 0.
EXCLUDED = -1e200


@dataclass(frozen=True)
class States:
    """State 0 has every site at 0. Flip f turns site `sites[place[f]]` on, from state `lower[f]` to `upper[f]`."""

    sites: np.ndarray
    log_weights: np.ndarray
    place: np.ndarray
    lower: np.ndarray
    upper: np.ndarray

    def __len__(self) -> int:
        return len(self.log_weights)

    def occupancy(self) -> Any:
        """The states as a sparse state × site matrix."""
        from scipy.sparse import csr_array

        return csr_array((np.ones(len(self.place), np.int8), (self.upper, self.place)), (len(self), len(self.sites)))

    def cleared(self, places: np.ndarray) -> np.ndarray:
        """What each state becomes when the sites of this mask are set to 0."""
        result, flips = np.arange(len(self), dtype=np.int32), places[self.place]
        result[self.upper[flips]] = self.lower[flips]
        while ((further := result[result]) != result).any():
            result = further
        return result


def interactions(model: Model, site: int, others: np.ndarray) -> np.ndarray:
    """What the log-weight gains when `site` and each of the `others` are at 1 together."""
    graph, row = model.graph, np.zeros(model.n_sites)
    if model.site_kind == "edge":
        row[graph.incidence.around(graph.edges[site])[2]] = EXCLUDED
    else:
        _, neighbours, edges = graph.incidence.around(np.array([site]))
        row[neighbours] = 4 * np.asarray(model.couplings[edges], float) if isinstance(model, Ising) else EXCLUDED
    return row[others]


def _lone_gains(model: Model, sites: np.ndarray) -> np.ndarray:
    """The log-weight of each site at 1 alone."""
    own = np.asarray(model.site_values(), float)[sites]
    if not isinstance(model, Ising):
        return np.log(own, out=np.full(len(own), -np.inf), where=own > 0)
    owner, neighbours, edges = model.graph.incidence.around(sites)
    pulls = np.where(model.fixed[neighbours] == 1, 1, -1) * np.asarray(model.edge_values(), float)[edges]
    return own + np.bincount(owner, pulls, len(sites))


def list_states(model: Model, sites: np.ndarray, what: str) -> States:
    """Add one site at a time: each state that admits it gets a child, and each flip between two such states a copy."""
    refusal = TooLarge(
        f"{what} of {model!r} has {len(sites):,} sites, and is past the limit of {MAX_STATES:,} states or "
        f"{MAX_SITES:,} sites. Pin some sites, or use js.spectral_gap, which estimates the gap at any size."
    )
    if len(sites) > MAX_SITES or (isinstance(model, Ising) and 1 << len(sites) > MAX_STATES):
        raise refusal
    log_weights, flips = np.zeros(1), np.zeros((3, 0), np.int32)
    for turn, alone in enumerate(_lone_gains(model, sites)):
        place, lower, upper = flips
        gains = alone + np.bincount(upper, interactions(model, sites[turn], sites[:turn])[place], len(log_weights))
        admits = gains > EXCLUDED / 2
        parents = np.flatnonzero(admits)
        if len(log_weights) + len(parents) > MAX_STATES:
            raise refusal
        child = (len(log_weights) - 1 + np.cumsum(admits)).astype(np.int32)
        copied = admits[upper]
        copies = [place[copied], child[lower[copied]], child[upper[copied]]]
        new = [np.full(len(parents), turn), parents, child[parents]]
        flips = np.concatenate([flips, copies, new], axis=1, dtype=np.int32)
        log_weights = np.concatenate([log_weights, log_weights[parents] + gains[parents]])
    return States(sites, log_weights, *flips)

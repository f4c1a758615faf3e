"""The states of some free sites, with every other free site at 0, and the flips that join them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from jaxsample.errors import Message, Phrase, TooLarge
from jaxsample.models import Model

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


def interactions(model: Model, sites: np.ndarray, others: np.ndarray) -> Iterator[np.ndarray]:
    """For each of `sites`, what the log-weight gains when it and each of the `others` are at 1 together."""
    at_zero, at_one = model.log_factors().pulls
    for site in sites:
        row, (neighbours, bonds) = np.zeros(model.n_sites), model.neighbours(site)
        row[neighbours] = np.maximum(at_one[bonds] - at_zero[bonds], EXCLUDED)
        yield row[others]


def _has_many_free_choices(model: Model, sites: np.ndarray, alone: np.ndarray) -> bool:
    """Whether a greedy state has so many sites at 1 that its subsets alone are past the limit."""
    gains, ones = alone.astype(float), 0
    for turn, together in enumerate(interactions(model, sites, sites)):
        if gains[turn] > EXCLUDED / 2:
            gains, ones = gains + together, ones + 1
            if 1 << ones > MAX_STATES:
                return True
    return False


def list_states(model: Model, sites: np.ndarray, what: str) -> States:
    """Add one site at a time: each state that admits it gets a child, and each flip between two such states a copy."""
    refusal = TooLarge(
        Message(f"{what} of ", model.mention, f" has {len(sites):,} sites, and is past the limit of "),
        f"{MAX_STATES:,} states or {MAX_SITES:,} sites. Pin some sites",
        Phrase(", or use js.spectral_gap, which estimates the gap at any size.", "."),
    )
    if len(sites) > MAX_SITES or (not model.has_hard_constraints and 1 << len(sites) > MAX_STATES):
        raise refusal
    log_weights, flips = np.zeros(1), np.zeros((3, 0), np.int32)
    alone = model.log_odds(np.maximum(model.fixed, 0))[sites]
    if 1 << len(sites) > MAX_STATES and _has_many_free_choices(model, sites, alone):
        raise refusal
    for turn, together in enumerate(interactions(model, sites, sites)):
        place, lower, upper = flips
        gains = alone[turn] + np.bincount(upper, together[place], len(log_weights))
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

"""Valid states from any bits, for random starts and for starts under each chain's own pins."""

import numpy as np

from jaxsample.arrays import run_starts, scramble, stable_order
from jaxsample.models.base import Model
from jaxsample.packing import ALL

Pins = tuple[np.ndarray, np.ndarray]  # site × word: where a site may be 1, and where it must be


def made_valid(model: Model, wanted: np.ndarray, pins: Pins | None = None) -> np.ndarray:
    """Packed states that obey all pins, and are otherwise as `wanted`. A valid state stays as it is.

    A site gives way to any that excludes it and is pinned to 1, or is wanted and comes first in a scrambled order.
    """
    must = (model.fixed == 1)[:, None] * ALL
    wanted = wanted & model.movable[:, None] * ALL
    if pins:
        wanted, must = wanted & pins[0], must | pins[1]
    if model.has_hard_constraints:
        group, site = model.exclusion_groups()
        order = np.lexsort((scramble(site), group))
        group, site = group[order], site[order]
        if pins:
            wanted &= ~_preceded(group, site, must) & ~_preceded(group[::-1], site[::-1], must)
        wanted &= ~_preceded(group, site, wanted)
    return wanted | must


def _preceded(group: np.ndarray, site: np.ndarray, words: np.ndarray) -> np.ndarray:
    """For each site, the chains in which one that is listed before it, in any of its groups, is 1."""
    earlier = np.zeros((len(site), words.shape[1]), np.uint32)
    earlier[1:] = words[site[:-1]] * (group[1:] == group[:-1])[:, None]
    reach = 1
    while len(later := reach + 1 + np.flatnonzero(group[reach + 1 :] == group[: -reach - 1])):
        earlier[later] |= earlier[later - reach]
        reach *= 2
    found, by_site = np.zeros_like(words), stable_order(site)
    if len(site):
        starts = np.flatnonzero(run_starts(site[by_site]))
        found[site[by_site[starts]]] = np.bitwise_or.reduceat(earlier[by_site], starts, axis=0)
    return found

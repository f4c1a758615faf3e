"""Every pinning of a tiny model at once."""

import numpy as np

from jaxsample import exact
from jaxsample.errors import TooLarge
from jaxsample.models import Model

MOST_SITES = 12
UNPINNED = 2


def pinning_table(model: Model, sites: np.ndarray) -> np.ndarray | None:
    """The probability of each pinning, with an axis (0, 1, UNPINNED) for each site; None if that is out of reach."""
    if len(sites) > MOST_SITES:
        return None
    try:
        states, probabilities = exact.distribution(model)
    except TooLarge:
        return None
    if probabilities.min() < 1e-290:
        return None  # a possible pinning would look impossible
    codes = np.zeros(len(states), np.int64)
    for site in sites:
        codes = 2 * codes + states[:, site]
    table = np.bincount(codes, probabilities, 1 << len(sites)).reshape((2,) * len(sites))
    for axis in range(len(sites)):
        table = np.concatenate([table, table.sum(axis=axis, keepdims=True)], axis=axis)
    return table


def least_marginal(table: np.ndarray) -> float:
    """The smallest positive probability of a spin, over all sites and pinnings."""
    least = 1.0
    for axis in range(table.ndim):
        zero, one, both = np.moveaxis(table, axis, 0).reshape(3, -1)
        for part in (zero, one):
            least = min(least, (part[part > 0] / both[part > 0]).min(initial=1))
    return float(least)


def largest_eigenvalue(table: np.ndarray) -> float:
    """The largest λ1(Ψ) over all pinnings."""
    flat, largest = table.ravel(), 0.0
    strides = 3 ** np.arange(table.ndim)
    pinnings = np.flatnonzero(_leaves_only_free_sites(table))
    unpinned = pinnings[:, None] // strides % 3 == UNPINNED
    counts = unpinned.sum(axis=1)
    for count in range(table.ndim, 1, -1):
        at = pinnings[counts == count]
        steps = strides[np.nonzero(unpinned[counts == count])[1].reshape(-1, count)]
        v, w = np.tril_indices(count, -1)
        # From UNPINNED, two steps down an axis is spin 0 and one step is spin 1.
        p00, p01, p10, p11 = (
            flat[at[:, None] - a * steps[:, v] - b * steps[:, w]] / flat[at, None] for a in (2, 1) for b in (2, 1)
        )
        spread = np.sqrt((p00 + p01) * (p10 + p11)) * np.sqrt((p00 + p10) * (p01 + p11))
        correlations = np.zeros((len(at), count, count))
        correlations[:, v, w] = (p00 * p11 - p01 * p10) / np.where(spread > 0, spread, 1)
        # No eigenvalue is above the largest row sum (Gershgorin), which rules out most pinnings.
        row_sums = np.abs(correlations).sum(axis=1) + np.abs(correlations).sum(axis=2)
        largest = float(np.linalg.eigvalsh(correlations[row_sums.max(axis=1) > largest]).max(initial=largest))
    return largest


def _leaves_only_free_sites(table: np.ndarray) -> np.ndarray:
    """The possible pinnings that force no further site. Any other has the law of the one that pins those sites too."""
    possible = table > 0
    kept = np.array(possible)
    for axis in range(table.ndim):
        zero, one, _ = np.moveaxis(possible, axis, 0)
        np.moveaxis(kept, axis, 0)[UNPINNED] &= zero & one
    return kept

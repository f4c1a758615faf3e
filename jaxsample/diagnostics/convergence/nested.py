"""Nested R-hat, for many short chains."""

from typing import Any

import numpy as np

from jaxsample.diagnostics.convergence.packed import count_planes, lanes, never_moved, site_blocks
from jaxsample.diagnostics.convergence.series import is_batch, plain_values, series_blocks, traced_words
from jaxsample.diagnostics.influence.sites import free_sites
from jaxsample.errors import BadInput, whole_number
from jaxsample.results import Samples


def nested_rhat(samples: Any, superchains: Any, name: str | None = None) -> Any:
    """√(1 + B / W), the variance between superchains over that within them (Margossian and others, equation 8).

    The chains of one superchain should share a start, and different superchains should start far apart.
    `superchains` is their number, for runs of consecutive chains, or a label for each chain. `samples` and `name` are
    as in `chain_summary`, but one draw is enough. With M stationary chains a superchain and one draw, it is near
    √(1 + 1/M). It is infinite for what never moved, and NaN for a site that is not free.

    >>> round(float(nested_rhat([[0], [2], [2], [4]], superchains=2)), 3)
    1.414
    """
    if is_batch(samples):
        return [nested_rhat(each, superchains, name) for each in samples]
    if isinstance(samples, Samples) and name is None:
        words = traced_words(samples)
        draws, found = words.shape[2], np.zeros(len(words))
        members = _members(superchains, samples.chains, draws)
        for at in site_blocks(words):
            planes = enumerate(count_planes(words[at]))
            means = np.divide(sum(lanes(plane, samples.chains) * 2.0**digit for digit, plane in planes), draws)
            variances = means * (1 - means) * draws / max(draws - 1, 1)
            found[at] = _nested(means[:, members], variances, never_moved(words[at]) & (draws > 1))
        return np.where(free_sites(samples.model), found, np.nan)
    values = plain_values(samples, name)
    draws, found = values.shape[1], np.zeros(values[0, 0].size)
    members = _members(superchains, len(values), draws)
    for at, part in series_blocks(values):
        stuck = (part == part[:, :, :1]).all(axis=(1, 2)) & (draws > 1)
        shifted = part.astype(float) - part[:, :1, :1]  # so that equal values have a variance of exactly 0
        found[at] = _nested(shifted.mean(axis=2)[:, members], shifted.var(axis=2, ddof=int(draws > 1)), stuck)
    return found.reshape(values.shape[2:])[()]


def _nested(means: np.ndarray, variances: np.ndarray, stuck: np.ndarray) -> np.ndarray:
    """`means` is series × superchain × chain, and `variances` series × chain."""
    within = variances.mean(axis=1) + means.var(axis=2, ddof=int(means.shape[2] > 1)).mean(axis=1)
    between = means.mean(axis=2).var(axis=1, ddof=1)
    return np.sqrt(1 + np.divide(between, within, out=np.full(len(means), np.inf), where=(within > 0) & ~stuck))


def _members(superchains: Any, chains: int, draws: int) -> np.ndarray:
    """The chains of each superchain, as rows."""
    if np.ndim(superchains):
        _, labels, sizes = np.unique(superchains, return_inverse=True, return_counts=True)
        count, even = len(sizes), labels.shape == (chains,) and (sizes == sizes[0]).all()
    else:
        count, labels = whole_number("superchains", superchains, 2), np.arange(chains)
        even = chains % count == 0
    if count < 2 or not even:
        raise BadInput(
            f"superchains={superchains!r:.60} does not split {chains:,} chains evenly: give a divisor that is 2 or "
            "more, or one label for each chain, with every label equally often."
        )
    if count == chains and draws == 1:
        raise BadInput(f"With one draw, {count:,} superchains of one chain have no variance within: give fewer.")
    return np.argsort(labels, kind="stable").reshape(count, -1)

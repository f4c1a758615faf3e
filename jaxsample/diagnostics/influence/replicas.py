"""Stationary replicas along time, as three independent matrices of bits."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from jaxsample.diagnostics.influence.bit_matrix import BitMatrix
from jaxsample.diagnostics.influence.starts import CHAINS, guaranteed_starts
from jaxsample.dynamics import Dynamics, resolve
from jaxsample.errors import TooLarge
from jaxsample.models import Model
from jaxsample.packing import LANES, count_chains
from jaxsample.results import Guarantee, Samples
from jaxsample.runtime import Progress
from jaxsample.sampling import sample
from jaxsample.seeds import Key, seed_of

_FIT, _CHOOSE, _TEST = slice(0, 48), slice(48, 64), slice(64, CHAINS // LANES)  # in words
MOST_BYTES, _BATCH_BYTES = 1 << 30, 1 << 27
RARE = 16  # a site is seen if so many of the fitting chains show each of its spins


class Run(NamedTuple):
    model: Model
    key: Key
    draws: int
    thin: int
    test_delay: int = 0  # the chains that test a direction run so much later than the others


def most_draws(model: Model) -> int:
    return MOST_BYTES // (CHAINS // 8 * max(model.n_sites, 1))


def stationary_runs(
    runs: Sequence[Run],
    dynamics: str | Dynamics = "sweep",
    threshold: Any = "auto",
    *,
    accept_diagnosed: bool,
    progress: Progress | None = None,
) -> Iterator[tuple[int, Samples, Guarantee]]:
    """For each run: its position, its recorded states, and the guarantee of their starts. Like runs go together."""
    groups: dict[tuple[int, int], list[list[int]]] = {}
    for position, run in enumerate(runs):
        if run.draws > most_draws(run.model):
            raise TooLarge(
                f"{CHAINS * run.draws:,} samples of ",
                run.model.mention,
                f" are past the limit of {MOST_BYTES:,} bytes, at one bit a spin. "
                "Ask for fewer samples, or use a smaller graph.",
            )
        lists = groups.setdefault((run.draws, run.thin), [[]])
        if sum(runs[each].model.n_sites for each in lists[-1]) * run.draws * CHAINS // 8 > _BATCH_BYTES:
            lists.append([])
        lists[-1].append(position)
    for (draws, thin), lists in groups.items():
        for positions in lists:
            models = [runs[position].model for position in positions]
            seeds = [seed_of(runs[position].key) for position in positions]
            starts = guaranteed_starts(models, seeds, accept_diagnosed, progress)
            options: dict[str, Any] = {resolve(dynamics).unit: 0, "draws": draws, "thin": thin, "record": ["states"]}
            options |= {"dynamics": dynamics, "degree_threshold": threshold, "progress": progress or False}
            results = sample(models, init=starts, **options)
            if any(delays := [runs[position].test_delay for position in positions]):
                delayed = sample(models, init=list(map(_delayed, starts, delays)), **options)
                for result, later in zip(results, delayed, strict=True):
                    _recorded_words(result)[:, _TEST] = _recorded_words(later)
            yield from zip(positions, results, (start.guarantee for start in starts), strict=True)


def _recorded_words(result: Samples) -> np.ndarray:
    assert result.trace is not None and result.trace.words is not None
    return result.trace.words


def _delayed(start: Samples, delay: int) -> Samples:
    words = start.words[:, _TEST]
    return replace(start, words=words, chains=LANES * words.shape[1], time=start.time + delay)


class Replicas:
    """A run's chains in three independent sets: to `fit` directions, to `choose` among them, and to `test` one.

    They hold the wanted `sites` that are seen, each with its rarer spin as 1. `unseen` counts the others.
    """

    def __init__(self, result: Samples, wanted: np.ndarray) -> None:
        assert result.trace is not None and result.trace.words is not None
        words = result.trace.words
        self.model, self.fit_words = result.model, words[:, _FIT]
        showing = (np.bitwise_or.reduce(self.fit_words, axis=2), ~np.bitwise_and.reduce(self.fit_words, axis=2))
        self.seen = np.minimum(*map(count_chains, showing)) >= RARE
        self.means = result.trace.ones[:, _FIT].sum(axis=1) / (LANES * _FIT.stop * result.trace.draws)
        self.sites, self.unseen = np.flatnonzero(wanted & self.seen), int((wanted & ~self.seen).sum())
        self.flip = self.means[self.sites] > 0.5
        self.fit, self.choose, self.test = (
            BitMatrix(words[:, part], self.sites, self.flip) for part in (_FIT, _CHOOSE, _TEST)
        )

    def share_of_ones(self, combine: Any, rows: np.ndarray) -> np.ndarray:
        """For each of `rows`, the share of bits set in `combine(fit_words, some rows)`."""
        step = max((1 << 18) // self.fit_words[0].size, 1)
        parts = (combine(self.fit_words, rows[top : top + step]) for top in range(0, len(rows), step))
        shares = [count_chains(part.reshape(len(part), -1)) / (LANES * part[0].size) for part in parts]
        return np.concatenate([np.zeros(0), *shares])


def ratio(numerators: np.ndarray, denominators: np.ndarray) -> tuple[float, float]:
    """The ratio of two means over independent chains, and its standard error by the delta method."""
    scale = denominators.mean()
    value = numerators.mean() / scale
    return float(value), float((numerators - value * denominators).std(ddof=1) / scale / np.sqrt(len(numerators)))

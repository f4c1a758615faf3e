"""Choosing the bounds that a model allows, and sharing the risk of error among them."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from jaxsample.diagnostics.tv import repeats
from jaxsample.diagnostics.tv.binomial import at_least, at_most
from jaxsample.diagnostics.tv.estimate import Ceiling, Gap, PlugIn, TVEstimate
from jaxsample.diagnostics.tv.events import Dealt, event_gap
from jaxsample.diagnostics.tv.features import select_chains
from jaxsample.diagnostics.tv.histogram import histograms
from jaxsample.diagnostics.tv.listing import StateSpace, count_ceiling
from jaxsample.errors import Message
from jaxsample.models import Model
from jaxsample.packing import chain_mask, count_chains
from jaxsample.seeds import Key, fold

# Shares of the risk. They depend on nothing that the chains show, and add up to 1.
_PAIR_RISK, _INTERVAL_RISK, _COUNT_RISK, _INVALID_RISK, _GAP_RISK = 0.2, 0.1, 0.2, 0.05, 0.45

_SHARP_FLOOR = 0.05  # below this noise floor, no statistic sees much that the counts miss
_SHORT_LIST = 1 << 20  # states × sites, up to which events are chosen on the list itself
_COMPARED_SPINS, _MOST_COMPARED, _FEWEST_COMPARED = 1 << 28, 1 << 18, 1 << 10
_COUNTS_AT_ONCE = 1 << 18
_PORTION_SPINS, _PORTION_BYTES = 1 << 26, 1 << 28


class Reference(NamedTuple):
    """Samples of the model that are independent of the chains, if any could be drawn. `doubt` says what they lack."""

    words: np.ndarray | None = None
    doubt: str = ""


class Comparison(NamedTuple):
    gap: Gap
    plug_in: PlugIn


def most_compared(model: Model) -> int:
    """How many chains are compared, or paired, with perfect samples."""
    return max(min(_COMPARED_SPINS // max(model.n_sites, 1), _MOST_COMPARED), _FEWEST_COMPARED)


def invalid_words(model: Model, words: np.ndarray) -> np.ndarray:
    """A bit for each chain of weight 0. A few words at a time, as the check has a row for each edge."""
    step = max((1 << 23) // (model.n_sites + 2 * model.graph.m + 1), 1)
    parts = [model.invalid_chains(words[:, first : first + step]) for first in range(0, words.shape[1], step)]
    return np.concatenate(parts)


class Judge:
    """Gathers the evidence on one model's chains at so many times, and gives a verdict for each time.

    Each verdict is wrong with probability at most `risk`. Nothing here depends on other models.
    """

    def __init__(self, model: Model, space: StateSpace | None, chains: int, times: int, key: Key, risk: float) -> None:
        self.model, self.space, self.chains, self.times, self.key = model, space, chains, times, key
        self.compared = min(chains, most_compared(model))
        self._risk, self._rng = risk, np.random.default_rng(fold(key, 0))
        self._floor = space.noise_floor(chains) if space else np.nan
        counts_suffice = self._floor <= _SHARP_FLOOR
        self._with_trends = space is not None and not counts_suffice and space.states.size <= _SHORT_LIST
        self.needs_reference = not counts_suffice and not self._with_trends
        self._gap_risk = risk * _GAP_RISK / (2 if space and self.needs_reference else 1)
        self._histograms = space and histograms(space, times, chains)
        self._invalid = np.zeros(times, np.int64)
        self._comparisons: dict[int, Comparison] = {}
        self._ceilings: list[list[Ceiling]] = [[Ceiling(1.0, "nothing")] for _ in range(times)]
        self._dealt: Dealt | None = None
        self._doubt = ""
        self.perfect: np.ndarray | None = None  # `compared` perfect samples, as words

    def take(self, reference: Reference) -> None:
        words, self._doubt = reference
        self.perfect = None if reference.doubt else words
        if words is None or not self.needs_reference:
            return
        self._dealt = Dealt(self.model, words, self.compared, self._rng)
        if not self.space:
            self._prints = repeats.fingerprints(words, self.compared)
            self._floor = repeats.plug_in(self.model, words, self._prints, None)

    def add(self, first: int, words: np.ndarray, chains: int) -> None:
        """Count some more chains (site × time × word), from the time numbered `first` on.

        The first chains to come at a time are also compared with the reference.
        """
        (sites, times, width), mask = words.shape, chain_mask(chains)
        invalid = invalid_words(self.model, words.reshape(sites, times * width)).reshape(times, width) & mask
        self._invalid[first : first + times] += count_chains(invalid)
        if self._histograms:
            self._histograms.add(first, words, mask & ~invalid)
        for index in range(first, first + times) if self._dealt else ():
            if index not in self._comparisons:
                self._comparisons[index] = self._compare(np.ascontiguousarray(words[:, index - first]), chains)

    def _compare(self, words: np.ndarray, chains: int) -> Comparison:
        assert self._dealt is not None
        if chains > self.compared:
            words = select_chains(words, np.sort(self._rng.choice(chains, self.compared, replace=False)))
            chains = self.compared
        gap = event_gap(self.model, Dealt(self.model, words, chains, self._rng), self._dealt, self._gap_risk)
        plug_in = np.nan
        if not self.space:
            plug_in = repeats.plug_in(self.model, words, repeats.fingerprints(words, chains), self._prints)
        return Comparison(gap._replace(low=0.0) if self._doubt else gap, PlugIn(plug_in, self._floor))

    def add_pairs(self, apart: Iterable[int], pairs: int) -> None:
        """At each time, so many of the `pairs` of a chain and a perfect sample differed."""
        self._add_ceilings(apart, pairs, _PAIR_RISK, "pairs that differ")

    def add_intervals(self, still_open: Iterable[int], intervals: int) -> None:
        self._add_ceilings(still_open, intervals, _INTERVAL_RISK, "open intervals")

    def _add_ceilings(self, counts: Iterable[int], trials: int, share: float, things: str) -> None:
        for ceilings, count in zip(self._ceilings, counts, strict=True):
            ceilings.append(Ceiling(at_most(count, trials, self._risk * share), f"{count:,} {things} of {trials:,}"))

    def add_proof(self, ceiling: Ceiling) -> None:
        """A bound that holds for certain, at every time."""
        for ceilings in self._ceilings:
            ceilings.append(ceiling)

    def verdicts(self, **context: Any) -> list[TVEstimate]:
        return [self._verdict(index, *listed, context) for index, listed in enumerate(self._from_counts())]

    def _from_counts(self) -> Iterator[tuple[list[Gap], float | None]]:
        """For each time, the gaps and the plug-in that the counts of the states give, if there are any."""
        if not self.space or not self._histograms:
            yield from [([], None)] * self.times
            return
        step = max(_COUNTS_AT_ONCE // self.space.size, 1)
        for first in range(0, self.times, step):
            counts = self._histograms.counts(slice(first, first + step))
            gaps = self.space.gaps(counts, self.chains, self._gap_risk, self._rng, self._with_trends)
            yield from zip(gaps, self.space.plug_in(counts, self.chains).tolist(), strict=True)

    def _verdict(self, index: int, listed: list[Gap], counted: float | None, context: dict[str, Any]) -> TVEstimate:
        chains, invalid = self.chains, int(self._invalid[index])
        gaps, ceilings, plug_in = [*listed], [*self._ceilings[index]], PlugIn()
        if comparison := self._comparisons.get(index):
            gaps.append(comparison.gap)
            plug_in = comparison.plug_in
        gaps.append(Gap(invalid / chains, at_least(invalid, chains, self._risk * _INVALID_RISK), "invalid states"))
        if counted is not None:
            plug_in = PlugIn(counted, self._floor)
            ceilings.append(count_ceiling(counted, chains, self._risk * _COUNT_RISK))
        best = max(gaps, key=lambda gap: max(gap.low, 0))
        low = max(best.low, 0.0)
        # A measured difference outranks a proof, so that a fault in the sampler shows.
        high, source = min((each for each in ceilings if each.high >= low), key=lambda each: each.high)
        notes = [f"lower bound from {best.event}", f"upper bound from {source}" if high < 1 else "no upper bound"]
        notes += [
            f"the lower bound contradicts {each.source}: chance or a fault" for each in ceilings if each.high < low
        ]
        method = "; ".join(notes)
        # With nothing to compare the chains with, 0 would look like a finding.
        value = max(gap.value for gap in gaps) if len(gaps) > 1 else high
        return TVEstimate(
            value=min(max(value, low), high),
            low=low,
            high=high,
            method=Message(method, "; ", self._doubt) if self._doubt else method,
            plug_in=plug_in.value,
            noise_floor=plug_in.noise_floor,
            invalid_share=invalid / chains,
            chains=chains,
            **context,
        )


def portions(judges: Iterable[Judge]) -> Iterator[list[Judge]]:
    """Runs of consecutive judges whose chains and counts can be held together, so that any batch fits in memory."""
    portion: list[Judge] = []
    sites = chains = size = 0
    for judge in judges:
        own_size = judge.space.size * (4 * judge.times + judge.model.n_sites + 16) if judge.space else 0
        spins = (sites + judge.model.n_sites + 1) * max(chains, judge.chains)
        if portion and (spins > _PORTION_SPINS or size + own_size > _PORTION_BYTES):
            yield portion
            portion, sites, chains, size = [], 0, 0, 0
        portion.append(judge)
        sites, chains, size = sites + judge.model.n_sites + 1, max(chains, judge.chains), size + own_size
    if portion:
        yield portion

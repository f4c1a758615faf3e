"""The chains of many members side by side, as the lanes of one model's words."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from jaxsample.lane_totals import own_totals, site_totals
from jaxsample.models.differences import Differences, Varied
from jaxsample.packing import LANES, ChainRange, pack, words_for

_WORDS_AT_ONCE = 1 << 22


@dataclass(frozen=True, eq=False)
class Lanes:
    """Each member has `chains` lanes in a row. A spare lane runs as one more chain of the member before it."""

    differences: Differences
    chains: int

    @property
    def stride(self) -> int:
        """Members start at even lanes, so that the pairs whose overlap is recorded never span two of them."""
        return self.chains + self.chains % 2 * (self.chains > 1)

    @property
    def total(self) -> int:
        return self.differences.count * self.stride

    def of_member(self, member: int) -> ChainRange:
        return ChainRange(member * self.stride, self.chains)

    def members_in(self, words: np.ndarray) -> np.ndarray:
        """For these words, the member in each lane: word × lane."""
        return np.minimum((LANES * words[:, None] + np.arange(LANES)) // self.stride, self.differences.count - 1)

    @cached_property
    def pin_words(self) -> tuple[np.ndarray, np.ndarray] | None:
        """Where a site may be 1, and where it must be: each site × word."""
        pins = self.differences.pins
        if pins is None:
            return None
        return self._packed(pins, lambda some: some != 0), self._packed(pins, lambda some: some == 1)

    @cached_property
    def negative_words(self) -> np.ndarray | None:
        """Where a coupling is negative: edge × word."""
        negative = self.differences.edges.negative
        return None if negative is None else self._packed(negative, np.asarray)

    @cached_property
    def level_words(self) -> np.ndarray | None:
        """Each chain's level, in bit planes: plane × site × word, with one site if that stands for all."""
        levels = self.differences.levels
        if levels is None:
            return None
        planes = range(len(levels.sites).bit_length() - 1)
        return np.array([self._packed(levels.chosen >> plane & 1, np.asarray) for plane in planes])

    def _packed(self, table: np.ndarray, test: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        words = np.empty((table.shape[1], words_for(self.total)), np.uint32)
        step = max(_WORDS_AT_ONCE // LANES // max(len(words), 1), 4)  # few enough bytes to stay in a cache
        for first in range(0, words.shape[1], step):
            some = np.arange(first, min(first + step, words.shape[1]))
            words[:, first : first + step] = pack(test(table[self.members_in(some).ravel()]))
        return words

    def factors_in(self, varied: Varied, words: np.ndarray) -> np.ndarray:
        """Place × lane × word."""
        assert varied.factors is not None
        return np.ascontiguousarray(varied.factors[self.members_in(words)].T)

    @property
    def bytes_per_word(self) -> int:
        """Of the tables that a device needs for each word of chains."""
        found = self.differences
        factors = sum(each.factors.shape[1] for each in (found.sites, found.edges) if each.factors is not None)
        pins = 0 if found.pins is None else 2 * found.common.n_sites
        signs = 0 if found.edges.negative is None else found.common.graph.m
        return 8 * (LANES * factors + pins + signs)  # padding may double them

    def energies(self, states: np.ndarray, words: np.ndarray) -> np.ndarray:
        """The energy of each chain in its own member. `states` (site × word) may hold these words several times."""
        common = self.differences.common
        if not self.differences.members:
            return common.observables()["energy"](states)
        constant, on_sites, on_edges = self.differences.energies
        a, b = common.graph.edges.T
        total = np.tile(constant[self.members_in(words).ravel()], states.shape[1] // len(words))
        step = max(_WORDS_AT_ONCE // states.shape[1], 1)
        for first in range(0, max(len(a), len(states)), step):
            some = slice(first, first + step)
            total += self._total(on_sites, some, states[some], words)
            total += self._total(on_edges, some, states[a[some]] ^ states[b[some]], words)
        return total

    def _total(self, varied: Varied, places: slice, bits: np.ndarray, words: np.ndarray) -> np.ndarray:
        """For each chain, the sum of its member's values at those of the places where its bit is set."""
        members, repeats, shared = self.members_in(words), bits.shape[1] // len(words), varied.shared[places]
        if varied.factors is not None and varied.factors.shape[1] > 1 and len(bits):
            return own_totals(bits, self.factors_in(varied._replace(factors=varied.factors[:, places]), words))
        if varied.negative is None:
            total = site_totals(bits, shared)
        else:  # flipping the bits of negative sign adds the sizes of all of those
            negative = pack(varied.negative[:, places][members.ravel()])
            total = site_totals(bits ^ np.tile(negative, repeats), shared)
            total = total - np.tile(site_totals(negative, shared), repeats)
        return total if varied.factors is None else total * np.tile(varied.factors[members.ravel(), 0], repeats)

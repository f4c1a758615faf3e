"""The upper bound from pairs: each chain runs beside a partner that starts at a perfect sample, on the same bits.

The partner has the model's law at every time, so by the coupling lemma the chain's distance from the model is at most
the chance that the two differ. That needs the perfect samples to be independent of the bits that move them.

Where sites are summed out, the partner drops them and keeps the marginal law of the rest, which is the law that the
dynamics keeps. Finalisation draws them again for both from the same bits, so a pair that has met stays equal.
"""

from collections.abc import Sequence

import numpy as np

from jaxsample.diagnostics.tv.judge import Judge
from jaxsample.diagnostics.tv.runs import LiveChains, Stack
from jaxsample.packing import LANES, chain_mask, count_chains, words_for
from jaxsample.runtime import Engine


class Partners:
    """Partners for the first chains of each of the engine's models whose judge has perfect samples.

    The engine has the chains' own keys. `pairs` holds the number for each model, which is 0 if it has none.
    """

    def __init__(
        self, engine: Engine, stack: Stack, judges: Sequence[Judge], span: tuple[int, int], most_words: int
    ) -> None:
        # A dynamics that keeps more than the state has no start that is known to be stationary.
        paired = [] if engine.dynamics.extras else [p for p in engine.positions if judges[p].perfect is not None]
        self.pairs = np.zeros(len(judges), np.int64)
        self.pairs[paired] = [min(judges[position].compared, LANES * most_words) for position in paired]
        self._stack, self._width = stack, words_for(int(self.pairs.max()))
        self._masks = np.zeros((len(judges), self._width), np.uint32)
        for count in np.unique(self.pairs[paired]).tolist():
            self._masks[self.pairs == count, : words_for(count)] = chain_mask(count)
        self._chains, self.work = None, 0.0
        if paired:
            start = stack.filled([judge.perfect for judge in judges], self._width)
            self._chains = LiveChains(engine, stack, range(self._width), span, start)
            self.work = self._chains.work

    @property
    def have_met(self) -> bool:
        return self._chains is None

    def differing(self, time: int, states: np.ndarray) -> np.ndarray:
        """For each model, the pairs that differ when its chains have these states (rows of the stack) at this time."""
        if self._chains is None:
            return np.zeros_like(self.pairs)
        differences = self._chains.at(time) ^ states[:, : self._width]
        counts = count_chains(self._stack.any_in_each(differences) & self._masks)
        if not counts.any():
            self._chains = None  # pairs that have met move together, so the partners need run no further
        return counts

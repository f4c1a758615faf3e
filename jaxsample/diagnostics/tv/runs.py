"""The chains of several models, kept on the devices and looked at at rising times."""

from collections.abc import Sequence

import numpy as np

from jaxsample.arrays import offsets
from jaxsample.dynamics import Snapshot
from jaxsample.models import Model
from jaxsample.runtime import Block, Engine, Piece, run


class Stack:
    """The sites of some models laid end to end, as the rows of one array of words."""

    def __init__(self, models: Sequence[Model]) -> None:
        self.starts = offsets(np.array([model.n_sites for model in models]))
        self.rows = int(self.starts[-1])

    def of(self, position: int) -> slice:
        return slice(self.starts[position], self.starts[position + 1])

    def rows_of(self, positions: np.ndarray) -> np.ndarray | slice:
        """The rows of the models at these rising positions."""
        if positions[-1] - positions[0] == len(positions) - 1:
            return slice(self.starts[positions[0]], self.starts[positions[-1] + 1])
        return np.concatenate([np.arange(self.starts[position], self.starts[position + 1]) for position in positions])

    def filled(self, parts: Sequence[np.ndarray | None], width: int) -> np.ndarray:
        """Each model's words, cut or padded to this width. Those that are None are 0."""
        words = np.zeros((self.rows, width), np.uint32)
        for position, part in enumerate(parts):
            if part is not None:
                words[self.of(position), : part.shape[1]] = part[:, :width]
        return words

    def any_in_each(self, words: np.ndarray) -> np.ndarray:
        """Model × word: the chains that have a bit at some site of the model."""
        found, has_sites = np.zeros((len(self.starts) - 1, words.shape[1]), np.uint32), np.diff(self.starts) > 0
        found[has_sites] = np.bitwise_or.reduceat(words, self.starts[:-1][has_sites], axis=0)
        return found


class LiveChains:
    """The chains of these words of each of the engine's models, which will run over the times in `span`.

    They start at `start`, which has one column for each word or one for all, or else with every free site at 0.
    """

    def __init__(
        self, engine: Engine, stack: Stack, words: range, span: tuple[int, int], start: np.ndarray | None
    ) -> None:
        self._engine, self._stack, self._words = engine, stack, words
        first, last = span

        def begin(block: Block) -> Block:
            if start is None:
                block.start()
                block.time = first
            else:
                every_word = np.broadcast_to(start, (stack.rows, len(words)))
                block.start(Snapshot(first, every_word[self._place(block)]))
            return block

        pieces = [Piece(group, np.array(words), last - first) for group in engine.groups]
        self._blocks = run(engine, begin, pieces)
        self.work = (last - first) * sum(block.work for block in self._blocks)

    def at(self, time: int) -> np.ndarray:
        """The finalised states, as rows of the stack. Those of models that the engine does not run mean nothing."""
        found = np.zeros((self._stack.rows, len(self._words)), np.uint32)

        def look(block: Block, _: object) -> None:
            block.advance_to(time)
            found[self._place(block)] = block.finished()

        self._engine.workers.map(look, self._blocks)
        return found

    def _place(self, block: Block) -> tuple[np.ndarray | slice, slice]:
        first = block.words[0] - self._words.start
        return self._stack.rows_of(block.group.positions), slice(first, first + len(block.words))

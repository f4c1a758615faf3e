"""Watching intervals close, for pilots, coupling times and the upper bound on TV distance."""

import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from jaxsample.packing import LANES, unpack
from jaxsample.runtime.block import Block
from jaxsample.runtime.engine import Engine
from jaxsample.runtime.groups import Piece
from jaxsample.runtime.runner import run
from jaxsample.runtime.state import UNSTARTED, RunState

# From some models' positions, the time and their numbers of open sites, to a mask of those to give up on.
GivingUp = Callable[[np.ndarray, int, np.ndarray], np.ndarray]


class Watch:
    """Intervals are opened wide at `start`, and looked at at the rising times in `looks` and at each model's limit.

    `closed_at` (model × word × lane) is the first such time at which a chain's interval was one state, or infinite.
    The state needs rows only for models whose watch may be interrupted, by a checkpoint or a `horizon`.
    """

    def __init__(
        self,
        state: RunState,
        looks: Sequence[int] | np.ndarray,
        limits: np.ndarray,
        start: int = 0,
        gives_up: GivingUp | None = None,
    ) -> None:
        self.state, self._looks, self._limits, self._start = state, np.array(looks), limits, start
        self._gives_up = gives_up
        self.closed_at = state.per_model("closed_at", np.float64, (LANES,), fill=np.inf)
        self.ended = state.per_model("ended", np.int32)
        self._upper = state.per_site("upper", np.uint32)

    def run(self, engine: Engine, length: float, stage: str | None = None, horizon: float = math.inf) -> None:
        """Watch for about `length`. If some of a group's models end and the rest pass `horizon`, those are left."""
        # Closing times must not depend on where a run stopped, as hosts have to agree on them.
        task = partial(self._watch, engine.dynamics.resumes_intervals_exactly, horizon)
        run(engine, task, engine.pieces(self.state.width, length), stage=stage, bounds=2)

    def run_to_the_end(self, engine: Engine, length: float, stage: str) -> None:
        """For many chains of one model, in a state without rows. Hosts share the words, and each ended one is kept."""
        state, (group,) = self.state, engine.groups

        def task(block: Block) -> None:
            self._watch(False, math.inf, block)
            for word in block.words.tolist():
                state.commit_word(0, word, np.zeros(0, np.uint32))

        state.share()
        run(
            engine,
            task,
            [Piece(group, np.flatnonzero(~state.committed(0)), length)],
            stage=stage,
            state=state,
            bounds=2,
        )

    def skip_lanes_from(self, lane: int) -> None:
        """Do not wait for the later lanes of any word. Their times are 0."""
        self.closed_at[:, :, lane:] = 0

    def times(self, position: int) -> np.ndarray:
        return self.closed_at[position].ravel()[: self.state.chains]

    def _watch(self, may_stop: bool, horizon: float, block: Block) -> None:
        state, group, watching = self.state, block.group, block.group.wanted.copy()
        limits = self._limits[group.positions]
        if (reached := int(state.clock[group.leader, block.words[0]])) == UNSTARTED:
            block.start_intervals(self._start)
        else:
            state.resume_intervals(block, self._upper, reached)

        def commit() -> None:
            with state.commit_intervals(block, self._upper, watching):
                pass

        pause = state.pauses(commit) if may_stop else None
        while True:
            if (due := watching & ((block.time in self._looks) | (limits == block.time))).any():
                watching[due] = ~self._look(block, due)
            if not watching.any():
                return None
            if may_stop and block.time >= horizon and not watching.all():
                return commit()
            next_look = self._looks[self._looks > block.time][:1]
            block.advance_to(int(min(limits[watching].min(), *next_look, math.inf)), pause)

    def _look(self, block: Block, due: np.ndarray) -> np.ndarray:
        """Note what has closed, and tell which of the members that are due have ended. Looking twice does no harm."""
        (open_chains, open_sites), positions, now = block.openness(), block.group.positions[due], block.time
        closed = unpack(open_chains[due], LANES * len(block.words)).T.reshape(len(positions), -1, LANES) == 0
        index = np.ix_(positions, block.words)
        with self.state.store.writing():
            self.closed_at[index] = np.minimum(self.closed_at[index], np.where(closed, now, np.inf))
            ended = np.isfinite(self.closed_at[index]).all(axis=(1, 2)) | (now >= self._limits[positions])
            if self._gives_up:
                ended |= self._gives_up(positions, now, open_sites[due])
            self.ended[index] = ended[:, None]
        return ended

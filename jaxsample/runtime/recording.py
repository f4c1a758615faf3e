"""Long runs: observables along each chain, at draws `thin` sweeps or steps apart."""

import time
from collections.abc import Mapping
from functools import partial

import numpy as np

from jaxsample.dynamics import Dynamics, Snapshot
from jaxsample.errors import BadInput
from jaxsample.models import Lanes, Model
from jaxsample.packing import LANES, ChainRange
from jaxsample.results import Trace
from jaxsample.runtime.block import Block
from jaxsample.runtime.engine import Engine
from jaxsample.runtime.observables import Observables
from jaxsample.runtime.runner import pieces_by_length, run
from jaxsample.runtime.state import RunState, columns

_BUFFER_WORDS = 1 << 23


class Recorder:
    """Draw 0 is the sample itself, so every draw has its guarantee. Under tempering, each rung is a *copy*."""

    def __init__(
        self,
        state: RunState,
        models: list[Model],
        dynamics: Dynamics,
        observables: Observables,
        draws: int,
        thin: int,
        lanes: Lanes | None = None,
    ) -> None:
        self.state, self.models, self.observables, self.draws, self.thin = state, models, observables, draws, thin
        self._dynamics, self._lanes, self._copies = dynamics, lanes, dynamics.recorded_copies
        stored_copies = (self._copies,) if self._copies > 1 else ()

        def by_copy(array: np.ndarray) -> np.ndarray:
            return array if stored_copies else array[:, :, None]

        self.drawn = state.per_model("drawn", np.int32)
        # Where members share a word, how often a site was 1 is counted for each chain, in bit planes.
        self._counts_by_chain = bool(lanes and lanes.differences.members)
        if self._counts_by_chain:
            self.ones = by_copy(state.per_site("ones", np.uint32, (*stored_copies, draws.bit_length())))
        else:
            self.ones = by_copy(state.per_site("ones", np.int32 if draws * LANES < 2**31 else np.int64, stored_copies))
        self.states = None
        if observables.whole_states:
            self.states = by_copy(state.per_site("states", np.uint32, (*stored_copies, draws)))
        self.values = {}  # model × word × copy × (lane, or pair of lanes) × draw
        for name in observables.each:
            example = observables.example(name, models[0])
            known = state.store.array(f"example/{name}", example)
            if known.shape != example.shape or not np.allclose(known, example, rtol=1e-4, equal_nan=True):
                raise BadInput(
                    f"The checkpoint recorded another observable as {name!r}: restore it, or choose another path."
                )
            axes = (*stored_copies, len(example), draws, *example.shape[1:])
            self.values[name] = by_copy(state.per_model(f"trace/{name}", example.dtype, axes))

    def run(self, engine: Engine, first_draw: Mapping[int, int]) -> None:
        """Record the models at these positions, each from the time of its first draw."""
        positions = np.array(list(first_draw))
        # Models run together only if they began together and have come equally far.
        reached = np.column_stack([list(first_draw.values()), self.drawn[positions], self.state.clock[positions]])
        cohorts, cohort_of = np.unique(reached, axis=0, return_inverse=True)
        for cohort, began in enumerate(cohorts[:, 0].tolist()):
            some, pieces = engine.only(positions[cohort_of.ravel() == cohort]), []
            for group in some.groups:
                drawn = self.drawn[group.leader]
                pieces += pieces_by_length(group, (self.draws - drawn.astype(np.int64)) * self.thin, drawn < self.draws)
            run(some, partial(self._record, began), pieces, stage="recording draws", state=self.state)

    def _record(self, began: int, block: Block) -> None:
        state, done = self.state, int(self.drawn[block.group.leader, block.words[0]])
        state.resume(block)
        # Draws are observed many at a time, side by side as if they were more chains.
        room = max(_BUFFER_WORDS // max(block.group.plan.site_start[-1] * len(block.words) * self._copies, 1), 1)
        period = state.store.checkpoint.period if state.store.checkpoint else np.inf
        while done < self.draws:
            buffer, deadline = [], time.monotonic() + period
            for draw in range(done, min(done + room, self.draws)):
                block.advance_to(began + draw * self.thin)
                buffer.append(self._draw(block, is_first=not draw) & state.mask[block.words])
                if time.monotonic() >= deadline:
                    break
            self._commit(block, np.stack(buffer, axis=1), done)
            done += len(buffer)

    def _draw(self, block: Block, is_first: bool) -> np.ndarray:
        """Site × copy × word."""
        words = self.state.read(block, self.state.words) if is_first else block.finished()
        if self._copies == 1:
            return words[:, None]
        copies = self._dynamics.copies_in(Snapshot(block.time, words, block.extras()))
        return copies[: len(words), :, : self._copies].swapaxes(1, 2)

    def _commit(self, block: Block, words: np.ndarray, done: int) -> None:
        """`words` is site × draw × copy × word."""
        state, (_, count, copies, width) = self.state, words.shape
        draws, at = slice(done, done + count), columns(block.words)
        side_by_side = words.reshape(len(words), count * copies * width)
        found = {
            (name, position): self._observed(name, position, side_by_side[sites], block.words)
            for position, sites in block.group.members()
            for name in self.values
        }
        ones = state.read(block, self.ones)
        if self._counts_by_chain:
            ones = _counted_on(ones, words, done)
        else:
            ones += np.bitwise_count(words).sum(axis=1, dtype=ones.dtype).swapaxes(1, 2)
        with state.commit(block, words[:, -1, -1], block.extras()) as index:
            self.drawn[index] = done + count
            for (name, position), values in found.items():
                stored = self.values[name][position]
                by_draw = values.reshape(count, copies, width, stored.shape[2], *values.shape[1:])
                stored[at, :, :, draws] = np.moveaxis(by_draw, (0, 2), (3, 0))
            state.write(block, self.ones, ones, block.group.wanted)
            if self.states is not None:
                state.write(block, self.states[..., draws], words.swapaxes(1, 3), block.group.wanted)

    def _observed(self, name: str, position: int, states: np.ndarray, words: np.ndarray) -> np.ndarray:
        if self._lanes and self.observables.built_in.get(name) == "energy":
            return self._lanes.energies(states, words)
        return self.observables.each[name](self.models[position], states)

    def trace(self, position: int, own: ChainRange, copy: int = -1, energy_factor: float = 1) -> Trace:
        """The draws of some chains of a model. Energies were recorded in the last copy's terms."""
        sites, first_word = self.state.sites_of(position), own.first // LANES
        words = slice(first_word, -(-own.lanes.stop // LANES))
        by_chain = {}
        for name, values in self.values.items():
            lanes_in_a_value = LANES // values.shape[3]
            listed = values[position, words, copy].reshape(-1, *values.shape[4:])
            by_chain[name] = listed[own.first % LANES // lanes_in_a_value :][: own.chains // lanes_in_a_value]
            if energy_factor != 1 and self.observables.built_in.get(name) == "energy":
                by_chain[name] = energy_factor * by_chain[name]
        ones = self.ones[sites, :, copy]
        if self._counts_by_chain:
            ones = np.bitwise_count(own.taken_from(ones)) @ (1 << np.arange(ones.shape[2]))
        states = None if self.states is None else self.states[sites, :, copy]
        if states is not None and self._counts_by_chain:
            states = own.taken_from(states)
        return Trace(chains=own.chains, draws=self.draws, thin=self.thin, observables=by_chain, ones=ones, words=states)


def _counted_on(counts: np.ndarray, words: np.ndarray, done: int) -> np.ndarray:
    """Counts in bit planes (site × word × copy × plane) of `done` draws, with these further draws added."""
    planes = counts.swapaxes(1, 3).swapaxes(0, 1).copy()
    for draw in range(words.shape[1]):
        carry = words[:, draw]
        for plane in planes[: (done + draw + 1).bit_length()]:
            plane ^= carry
            carry = carry & ~plane
    return planes.swapaxes(0, 1).swapaxes(1, 3)

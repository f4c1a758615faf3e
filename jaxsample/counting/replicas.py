"""Chains of many models that run as one batch, and averages along them."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol

import numpy as np

from jaxsample.counting import tallies
from jaxsample.counting.job import CountTask
from jaxsample.dynamics import Sweep
from jaxsample.errors import whole_number
from jaxsample.models import Model
from jaxsample.packing import LANES
from jaxsample.plan.tiling import Shape
from jaxsample.runtime import MAX_TIME, Block, DeviceTally, Engine, Group, Piece, RunState, run
from jaxsample.sampling import by_other_chains
from jaxsample.seeds import StreamTag, fold

_FLUSH = 512  # observations that a float32 total holds without losing digits that matter
_FRESH_STARTS = 2048  # sweeps, which take about as long as perfect starts from another chain do
_LARGE = 20_000  # sites, from which starting the chains costs more than a few degrees of freedom are worth


class Observer(Protocol):
    """What to average: a kernel of `tallies`, its probes, and `features` numbers that are linear in its totals."""

    features: int

    @property
    def kernel(self) -> Callable[..., Any]: ...

    def probes(self, group: Group) -> np.ndarray: ...

    def read(self, group: Group, totals: np.ndarray) -> np.ndarray:
        """Member × feature × word."""


class ReplicaBatch:
    """Each word of 32 chains of each model is an independent replica. The models of a group run equally long.

    `memory` is about how many sweeps each model takes to forget a state, and `proven` whether its start was perfect.
    """

    def __init__(self, job: CountTask, models: Sequence[Model], observer: Observer) -> None:
        self.job, self.models, self.observer = job, list(models), observer
        self.words = 16 if job.model.n_sites > _LARGE else 32
        key = job.fresh_key()
        keys = [fold(key, position) for position in range(len(models))]
        self.engine = Engine(models, keys, Sweep(), None, job.workers, job.progress, usual_words=self.words)
        self.groups = self.engine.groups
        self.state = RunState(models, LANES * self.words, Sweep())
        self.memory, self.proven = np.zeros(len(models), np.int64), np.zeros(len(models), bool)
        self.sweep_updates = np.array(
            [(group.plan.site_start[-1] + 16.0) * LANES * self.words for group in self.groups]
        )
        self._time = 0
        self._borrowers: set[int] = set()

    def tally(self, group: Group, shape: Shape, observing: bool = True) -> DeviceTally:
        totals = np.zeros((len(group.plan.tables.sites), tallies.COLUMNS, shape.words), np.float32)
        watched = tallies.Watched(self.observer.probes(group), np.int32(observing))
        return DeviceTally(self.observer.kernel, totals, watched)

    def per_group(self, reduce: np.ufunc, by_model: np.ndarray) -> np.ndarray:
        return np.array([reduce.reduce(by_model[group.positions]) for group in self.groups])

    def per_model(self, by_group: np.ndarray) -> np.ndarray:
        return np.repeat(by_group, [len(group.models) for group in self.groups])

    def average(self, stage: str, gaps: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        """Run each group for its gap, then average over its length in sweeps: model × feature × word.

        Sweeps may never leave the phase of a borrowed start, so those are drawn again and again.
        """
        if not self._borrowers or lengths.max() <= _FRESH_STARTS:
            return self._average(stage, gaps, lengths)
        means = np.zeros((len(self.models), self.observer.features, self.words))
        for done in range(0, int(lengths.max()), _FRESH_STARTS):
            now = np.clip(lengths - done, 0, _FRESH_STARTS)
            shares = self.per_model(now / np.maximum(lengths, 1))
            self.borrow_starts([position for position in sorted(self._borrowers) if shares[position]])
            means += shares[:, None, None] * self._average(stage, 0 * gaps if done else gaps, now)
        return means

    def borrow_starts(self, positions: Sequence[int]) -> list[int]:
        """Give these models new perfect starts from another chain, and tell which of them got those."""
        engine = self.engine.on_stream(StreamTag.BORROWED_STARTS, self._time) if positions else self.engine
        found = by_other_chains(engine, positions, self.state.chains, self.job.max_sweeps)
        for position, words in found.items():
            self.state.snapshot(position).words[...] = words
        self._borrowers |= found.keys()
        return list(found)

    def _average(self, stage: str, gaps: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        sweeps, index_of = gaps + lengths, {group: index for index, group in enumerate(self.groups)}
        self.state.clock[...] = start = self._time
        self._time = whole_number("the sweeps that this error needs", start + int(sweeps.max()), 0, MAX_TIME)
        self.job.updates += float(self.sweep_updates @ sweeps)
        means = np.zeros((len(self.models), self.observer.features, self.words))

        def task(block: Block) -> None:
            group, index = block.group, index_of[block.group]
            end = start + int(sweeps[index])
            self.state.resume(block)
            block.tally_to(start + int(gaps[index]), self.tally(group, block.shape, observing=False))
            while block.time < end:
                totals = np.asarray(block.tally_to(min(block.time + _FLUSH, end), self.tally(group, block.shape)))
                found = self.observer.read(group, totals[:, :, : len(block.words)])
                means[group.positions, :, block.words[0] : block.words[-1] + 1] += found / (LANES * lengths[index])
            self.state.commit_chains(block)

        longest_first = [index for index in np.argsort(-sweeps) if sweeps[index]]
        pieces = [Piece(self.groups[index], np.arange(self.words), sweeps[index]) for index in longest_first]
        run(self.engine, task, pieces, stage=stage, usual_blocks=True)
        return means

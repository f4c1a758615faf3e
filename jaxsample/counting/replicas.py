"""Chains of many models that run as one batch, and averages along them."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any, NamedTuple, Protocol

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
_FEATURES = 2
_NARROW_BLOCK = 16  # words. A pilot has one word and pays for a whole block, which counts where runs are short.


class Observer(Protocol):
    """What to average: a kernel of `tallies`, its probes, and two features that are linear in its totals.

    `details` holds what the observer needs to know of each member of the group.
    """

    @property
    def kernel(self) -> Callable[..., Any]: ...

    def probes(self, group: Group, details: Sequence[Any]) -> np.ndarray: ...

    def read(self, group: Group, details: Sequence[Any], totals: np.ndarray) -> np.ndarray:
        """Wanted member × feature × word."""


class Family(NamedTuple):
    """Some models whose chains one count needs. In a `ladder`, they are one graph at rising strengths."""

    job: CountTask
    models: Sequence[Model]
    observer: Observer
    details: Sequence[Any]
    ladder: bool


@dataclass(frozen=True, eq=False)
class Berth:
    """Where a family's models lie in a batch. They are cut into `teams`, and the models of a team run equally long."""

    batch: "ReplicaBatch"
    family: Family
    positions: range
    teams: list[range]

    @property
    def proven(self) -> np.ndarray:
        return self.batch.proven[self.positions]

    @property
    def sweep_updates(self) -> np.ndarray:
        """For each team."""
        return self.per_team(np.add, self.batch.sweep_updates)

    def per_team(self, reduce: np.ufunc, by_position: np.ndarray) -> np.ndarray:
        return np.array([reduce.reduce(by_position[team.start : team.stop]) for team in self.teams])

    def fill(self, by_position: np.ndarray, by_team: np.ndarray) -> None:
        for team, value in zip(self.teams, by_team, strict=True):
            by_position[team.start : team.stop] = value


class ReplicaBatch:
    """The chains of one large family, or of many small ones. Each word of 32 chains is an independent replica.

    Every model has its own key and its own clock, so nothing that a family sees depends on the others.
    `memory` is about how many sweeps each model takes to forget a state, and `proven` whether its start was perfect.
    """

    def __init__(self, families: Sequence[Family]) -> None:
        # The counts of one call differ only in their models and keys, so the first speaks for all.
        self.settings, self.observer = families[0].job, families[0].observer
        self.models = [model for family in families for model in family.models]
        self._details = [detail for family in families for detail in family.details]
        self.words, shared = 16 if self.settings.model.n_sites > _LARGE else 32, self.settings.shares_tiles
        keys = []
        for family in families:
            key = family.job.fresh_key()
            keys += [fold(key, index) for index in range(len(family.models))]
        workers, progress, width = (
            self.settings.workers,
            self.settings.progress,
            _NARROW_BLOCK if shared else self.words,
        )
        self.engine = Engine(self.models, keys, Sweep(), None, workers, progress, usual_words=width)
        self.state = RunState(self.models, LANES * self.words, Sweep())

        count = len(self.models)
        self.memory, self.proven = np.zeros(count, np.int64), np.zeros(count, bool)
        self.sweep_updates = np.array([(model.n_sites + 2.0) * LANES * self.words for model in self.models])
        self._time, self._borrows = np.zeros(count, np.int64), np.zeros(count, bool)
        spans = [range(*ends) for ends in pairwise(accumulate((len(each.models) for each in families), initial=0))]
        groups = [range(group.positions[0], group.positions[-1] + 1) for group in self.engine.groups]
        self.berths = [
            Berth(self, family, span, [span] if shared else groups)
            for family, span in zip(families, spans, strict=True)
        ]

    def tally(self, group: Group, shape: Shape, observing: bool = True) -> DeviceTally:
        totals = np.zeros((len(group.plan.tables.sites), tallies.COLUMNS, shape.words), np.float32)
        watched = tallies.Watched(self.observer.probes(group, self._details_of(group)), np.int32(observing))
        return DeviceTally(self.observer.kernel, totals, watched)

    def _details_of(self, group: Group) -> list[Any]:
        return [self._details[position] for position in group.positions.tolist()]

    def average(self, stage: str, runs: Sequence[tuple[Berth, np.ndarray, np.ndarray]]) -> list[np.ndarray]:
        """Run each team of these berths for its gap, then average over its length in sweeps.

        `runs` holds (berth, gaps, lengths), and each gets an array of model × feature × word. Sweeps may never leave
        the phase of a borrowed start, so in a long run those are drawn again and again.
        """
        gaps, lengths = np.zeros((2, len(self.models)), np.int64)
        interrupted = np.zeros(len(self.models), bool)
        for berth, own_gaps, own_lengths in runs:
            berth.fill(gaps, own_gaps)
            berth.fill(lengths, own_lengths)
            berth.fill(interrupted, berth.per_team(np.logical_or, self._borrows) & (own_lengths > _FRESH_STARTS))
            berth.family.job.updates += float(berth.sweep_updates @ (own_gaps + own_lengths))
        whole_number("the sweeps that this error needs", int((self._time + gaps + lengths).max()), 0, MAX_TIME)
        totals, left = np.zeros((len(self.models), _FEATURES, self.words)), lengths
        while (gaps + left).any():
            now = np.where(interrupted, np.minimum(left, _FRESH_STARTS), left)
            self.borrow_starts(np.flatnonzero(interrupted & self._borrows & (now > 0)).tolist())
            self._run(stage, gaps, now, totals)
            gaps, left = 0 * gaps, left - now
        means = totals / (LANES * np.maximum(lengths, 1))[:, None, None]
        return [means[berth.positions] for berth, _, _ in runs]

    def borrow_starts(self, positions: Sequence[int]) -> list[int]:
        """Give these models new perfect starts from another chain, and tell which of them got those."""
        by_time = defaultdict(list)
        found: dict[int, np.ndarray] = {}
        for position in positions:
            by_time[int(self._time[position])].append(position)
        for time, alike in by_time.items():
            engine = self.engine.on_stream(StreamTag.BORROWED_STARTS, time)
            found |= by_other_chains(engine, alike, self.state.chains, self.settings.max_sweeps)
        for position, words in found.items():
            self.state.snapshot(position).words[...] = words
            self._borrows[position] = True
        return list(found)

    def _run(self, stage: str, gaps: np.ndarray, lengths: np.ndarray, totals: np.ndarray) -> None:
        """Add to each model's totals. Models share tiles if they have the same clock, gap and length."""
        self.state.clock[...] = self._time[:, None]
        starts, ends = self._time + gaps, self._time + gaps + lengths

        def task(block: Block) -> None:
            group, end = block.group, int(ends[block.group.leader])
            details, words = self._details_of(group), slice(block.words[0], block.words[-1] + 1)
            self.state.resume(block)
            if block.time < starts[group.leader]:
                block.tally_to(int(starts[group.leader]), self.tally(group, block.shape, observing=False))
            while block.time < end:
                seen = np.asarray(block.tally_to(min(block.time + _FLUSH, end), self.tally(group, block.shape)))
                found = self.observer.read(group, details, seen[:, :, : len(block.words)])
                totals[group.wanted_positions, :, words] += found
            self.state.commit_chains(block)

        alike = defaultdict(list)
        for position in np.flatnonzero(ends > self._time).tolist():
            alike[self._time[position], starts[position], ends[position]].append(position)
        pieces = [
            Piece(group, np.arange(self.words), end - time)
            for (time, _, end), positions in alike.items()
            for group in self.engine.only(positions).groups
        ]
        run(self.engine, task, sorted(pieces, key=lambda piece: -piece.length), stage=stage, usual_blocks=True)
        self._time = ends

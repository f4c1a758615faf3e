"""A pilot on its own random bits: do a model's intervals close, and how soon? Its samples are thrown away."""

import math
from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

import numpy as np

from jaxsample.results.packing import LANES
from jaxsample.sampling.block import Block
from jaxsample.sampling.engine import Engine
from jaxsample.seeds import fold

_PILOT_STREAM = 1 << 32
_LOOK_GROWTH = 1.15
# A stall is a wait of _PATIENCE times as long as the run had lasted when the open sites last fell by a fifth.
_PATIENCE, _PROGRESS, _LEAST_SWEEPS = 4, 0.8, 48


class Closing(NamedTuple):
    """The times by which half and all of the pilot's 32 intervals had closed."""

    half: int
    last: int

    def time_for(self, open_share: float) -> int:
        """A time after which about this share is still open, as the tail is geometric."""
        decay = max(self.last - self.half, 0.15 * self.half) / math.log(LANES)
        return math.ceil(max(self.half + decay * math.log(0.5 / open_share), 1))


class Verdicts(NamedTuple):
    closed: dict[int, Closing]
    slow: list[int]  # still making progress at their limit


def closing_times(engine: Engine, limits: Mapping[int, int]) -> Verdicts:
    """Run each model's intervals until they close, stall or reach its limit."""
    engine = engine.using(keys=[fold(key, _PILOT_STREAM) for key in engine.keys])
    engine.progress.begin("pilot: closing intervals")
    verdicts = Verdicts({}, [])
    while engine.groups:
        jobs = engine.jobs(engine.every(1), min(limits.values()) / 8, bounds=2)
        undecided = engine.run(partial(_watch, engine, limits, verdicts), jobs)
        engine = engine.only(position for positions in undecided for position in positions)
    return verdicts


def _watch(engine: Engine, limits: Mapping[int, int], verdicts: Verdicts, block: Block) -> list[int]:
    """Decide a group's models. Returns a slow few undecided, to start again without the others' weight."""
    group, positions = block.group, block.group.positions.tolist()
    sites, watching = np.diff(group.plan.site_start) + 1, group.wanted.copy()
    limit = np.array([limits.get(position, 0) for position in positions])
    least = _LEAST_SWEEPS * np.array([engine.sweep_length(position) for position in positions])
    half, fewest, progressed = np.zeros_like(sites), np.full(len(sites), np.inf), np.zeros_like(sites)
    leave_at = math.inf
    block.start_intervals()
    while watching.any() and block.time < leave_at:
        block.advance_to(math.ceil(max(block.time * _LOOK_GROWTH, 1)))
        unsettled, now = block.unsettled()[:, 0], block.time
        open_sites = group.per_model(np.add, np.bitwise_count(unsettled).astype(np.int64))
        open_chains = np.bitwise_count(group.per_model(np.bitwise_or, unsettled))
        half[(half == 0) & (open_chains <= LANES // 2)] = now
        better = open_sites <= _PROGRESS * fewest
        fewest[better], progressed[better] = open_sites[better], now

        closed, stalled = open_sites == 0, now >= np.maximum(least, _PATIENCE * progressed)
        for member in np.flatnonzero(watching & closed):
            verdicts.closed[positions[member]] = Closing(int(half[member]), now)
        verdicts.slow.extend(group.positions[watching & ~closed & ~stalled & (now >= limit)].tolist())
        watching &= ~closed & ~stalled & (now < limit)
        if 4 * sites[watching].sum() < sites[group.wanted].sum():
            leave_at = min(leave_at, 2 * now)
    return group.positions[watching].tolist()

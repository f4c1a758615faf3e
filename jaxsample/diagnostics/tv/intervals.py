"""The upper bound from intervals: from any start, a chain is within P(its interval is still open) of the model."""

from collections.abc import Sequence

import numpy as np

from jaxsample.diagnostics.tv.judge import Judge
from jaxsample.runtime import Engine, RunState, Watch
from jaxsample.seeds import StreamTag

_MOST_INTERVALS = 1 << 20
_FEWEST_INTERVALS = 1 << 10


def intervals_for(chains: int) -> int:
    return min(max(chains, _FEWEST_INTERVALS), _MOST_INTERVALS)


def with_early_looks(engine: Engine, start: int, times: Sequence[int]) -> list[int]:
    """The times, and ever rarer ones on the way to the last, at which to see whether all has met."""
    sweep = max(engine.sweep_length(position) for position in engine.positions)
    early = (start + (16 * sweep << doublings) for doublings in range(32))
    return sorted({*times, *(time for time in early if time < times[-1])})


def watch_intervals(
    engine: Engine, judges: Sequence[Judge], positions: Sequence[int], start: int, times: Sequence[int]
) -> None:
    """Give the judges at these positions a bound at each of the rising times, for chains anywhere at time `start`."""
    if not positions or not engine.dynamics.has_intervals:
        return
    engine = engine.only(positions).on_stream(StreamTag.TV_DISTANCE, 2)
    counts = {position: intervals_for(judges[position].chains) for position in positions}
    state = RunState(engine.models, max(counts.values()), engine.dynamics, only=())
    watch = Watch(state, with_early_looks(engine, start, times), np.full(len(judges), times[-1]), start)
    watch.run(engine, times[-1] - start, "closing intervals")
    for position, count in counts.items():
        closed = np.searchsorted(np.sort(watch.times(position)[:count]), times, side="right")
        judges[position].add_intervals((count - closed).tolist(), count)

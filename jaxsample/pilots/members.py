"""Which members of an ensemble have intervals that close, and how soon?"""

import numpy as np

from jaxsample.runtime import Engine, RunState, RunStore, Watch
from jaxsample.seeds import StreamTag

_LOOK_GROWTH = 1.08


def member_closing_times(engine: Engine, trial: int, limit: int, store: RunStore) -> np.ndarray:
    """For each member of the engine's lanes, the sweeps after which all its intervals had closed, or infinity.

    Every member is watched. A coupling has no cap, so a single one that stalled unseen would never let it end.
    """
    lanes = engine.lanes
    assert lanes is not None
    looks = np.unique(np.ceil(_LOOK_GROWTH ** np.arange(np.log(limit) / np.log(_LOOK_GROWTH)))).astype(int)
    state = RunState(engine.models, lanes.total, engine.dynamics, store, only=[], across_hosts=True)
    watch = Watch(state, looks, np.array([limit]))
    watch.run_to_the_end(engine.on_stream(StreamTag.CLOSING_PILOT, trial), min(limit, 32), "pilot: closing intervals")
    return watch.times(0).reshape(-1, lanes.stride).max(axis=1)

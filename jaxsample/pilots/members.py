"""Which members of an ensemble have intervals that close, and how soon?"""

import numpy as np

from jaxsample.runtime import Engine, RunState, Watch
from jaxsample.seeds import StreamTag

_LOOK_GROWTH = 1.08


def member_closing_times(engine: Engine, limit: int) -> np.ndarray:
    """For each member of the engine's lanes, the sweeps after which all its intervals had closed, or infinity.

    Every member is watched. A coupling has no cap, so a single one that stalled unseen would never let it end.
    """
    lanes = engine.lanes
    assert lanes is not None
    looks = np.unique(np.ceil(_LOOK_GROWTH ** np.arange(np.log(limit) / np.log(_LOOK_GROWTH)))).astype(int)
    watch = Watch(RunState(engine.models, lanes.total, engine.dynamics, only=[]), looks, np.array([limit]))
    watch.run(engine.on_stream(StreamTag.CLOSING_PILOT), min(limit, 32), "pilot: closing intervals")
    return watch.times(0).reshape(-1, lanes.stride).max(axis=1)

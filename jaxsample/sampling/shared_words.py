"""What ensembles and each chain's own pins have in common: members that run as the lanes of one model."""

import math
from dataclasses import replace

import numpy as np

from jaxsample.dynamics import Tempering
from jaxsample.models import Differences, Lanes
from jaxsample.packing import LANES, words_for
from jaxsample.pilots import PILOT_CHAINS, member_closing_times
from jaxsample.runtime import Engine
from jaxsample.sampling.driver import Resources
from jaxsample.sampling.lists import tuned
from jaxsample.sampling.request import Request
from jaxsample.sampling.routes import QUICK, ByCoupling, Finding
from jaxsample.seeds import Key

FULL_VECTOR = 512  # chains. A CPU takes as long for fewer
_BEYOND_THE_PILOT = 1.1


def can_share_words(request: Request) -> bool:
    """Lanes that differ sum nothing out, and a diagnosis needs a thousand chains of each member."""
    dynamics, sums_out = request.dynamics, isinstance(request.degree_threshold, int)
    return dynamics.lanes_may_differ and not sums_out and (request.length is not None or dynamics.has_intervals)


def as_lanes(request: Request, lanes: Lanes, key: Key) -> Request:
    """The request as one of a single model. Perfect samples meet any `epsilon`, for every member."""
    common, chains = lanes.differences.common, lanes.total
    return replace(
        request, models=[common], keys=[key], chains=chains, degree_threshold=None, epsilon=None, lanes=lanes
    )


def closing_members(request: Request, resources: Resources) -> tuple[np.ndarray, Finding]:
    """For a request of lanes: a mask of the members that a coupling can take, and how far back that should start."""
    lanes, store = request.lanes, resources.store
    assert lanes is not None
    if (times := store.get("closing_times")) is None:
        chains = min(max(FULL_VECTOR // lanes.differences.count, 1), LANES)
        pilot = lanes if chains == lanes.chains else Lanes(lanes.differences, chains)
        workers, progress, width = resources.workers, resources.progress, words_for(lanes.total)
        engine = Engine(
            request.models, request.keys, request.dynamics, None, workers, progress, None, width, lanes=pilot
        )
        times = member_closing_times(engine, min(request.max_sweeps or QUICK.sweeps, QUICK.sweeps))
        with store.writing():
            store.put("closing_times", times)
    closed = np.isfinite(times)
    return closed, Finding(ByCoupling.name, math.ceil(_BEYOND_THE_PILOT * times[closed].max(initial=1)))


def one_ladder(
    request: Request, tempering: Tempering, differences: Differences | None, key: Key, resources: Resources
) -> Tempering:
    """`tempering` with scales that are tuned on the members together, or if they can't share words, on the first."""
    if differences is None or not tempering.lanes_may_differ:
        return tempering.on(tuned(request.only([0]), tempering, resources)[0])
    some = differences.only(np.arange(0, differences.count, math.ceil(differences.count / PILOT_CHAINS)))
    lanes = Lanes(some, PILOT_CHAINS // some.count // 2 * 2 or 1)
    return tempering.on(tuned(as_lanes(request, lanes, key), tempering, resources, lanes)[0])

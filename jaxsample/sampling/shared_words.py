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
_BEYOND_THE_PILOT, _MOST_TRIALS = 1.1, 4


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
    """For a request of lanes: a mask of the members that a coupling can take, and how far back that should start.

    A member may have just one pilot chain. So where some stall, the others may have been lucky, and are tried again.
    """
    lanes, workers, progress = request.lanes, resources.workers, resources.progress
    assert lanes is not None
    left, longest = np.arange(lanes.differences.count), 1.0
    limit, width = min(request.max_sweeps or QUICK.sweeps, QUICK.sweeps), words_for(lanes.total)
    for trial in range(_MOST_TRIALS):
        chains = min(max(FULL_VECTOR // len(left), 1), LANES)
        pilot = Lanes(lanes.differences.only(left), chains) if trial or chains != lanes.chains else lanes
        engine = Engine(
            request.models, request.keys, request.dynamics, None, workers, progress, None, width, lanes=pilot
        )
        times = member_closing_times(engine, trial, limit, resources.store.section(f"trial-{trial}"))
        closed = np.isfinite(times)
        left, longest = left[closed], times[closed].max(initial=1)
        if closed.all() or not closed.any():
            break
    finding = Finding(ByCoupling.name, math.ceil(_BEYOND_THE_PILOT * longest))
    return np.isin(np.arange(lanes.differences.count), left), finding


def one_ladder(
    request: Request, tempering: Tempering, differences: Differences | None, key: Key, resources: Resources
) -> Tempering:
    """`tempering` with scales that suit all the members, or as it is if they can't run as lanes."""
    if differences is None or not tempering.lanes_may_differ:
        return tempering
    count = min(differences.count, PILOT_CHAINS // LANES)
    spread = np.linspace(0, differences.count - 1, count).round().astype(int)
    lanes = Lanes(differences.only(differences.by_strength()[spread]), PILOT_CHAINS // count // 2 * 2)
    return tempering.on(tuned(as_lanes(request, lanes, key), tempering, resources, lanes)[0])

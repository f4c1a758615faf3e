"""What ensembles and each chain's own pins have in common: members that run as the lanes of one model."""

import itertools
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
from jaxsample.sampling.routes import PATIENT, QUICK, ByCoupling, Finding
from jaxsample.seeds import Key

FULL_VECTOR = 512  # chains. A CPU takes as long for fewer
_BEYOND_THE_PILOT, _RETRIALS = 1.1, 3
_SWEEPS_FOR_A_MEMBER, _MOST_SWEEPS = 64, 4096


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
    lanes, workers, progress, trials = request.lanes, resources.workers, resources.progress, itertools.count()
    assert lanes is not None
    count, width = lanes.differences.count, words_for(lanes.total)

    def closing_times(members: np.ndarray, limit: int) -> np.ndarray:
        chains, trial = min(max(FULL_VECTOR // len(members), 1), LANES), next(trials)
        is_whole = (len(members), chains) == (count, lanes.chains)  # then its words are packed only once
        pilot = lanes if is_whole else Lanes(lanes.differences.only(members), chains)
        engine = Engine(
            request.models, request.keys, request.dynamics, None, workers, progress, None, width, lanes=pilot
        )
        return member_closing_times(engine, trial, limit, resources.store.section(f"trial-{trial}"))

    patience = request.max_sweeps or PATIENT.limit(request.models[0].sweep_cost)
    limit = min(patience, QUICK.sweeps)
    times = closing_times(np.arange(count), limit)
    # Where most have closed, the rest may just be the tail. Waiting for many costs less than a route for each.
    slow = np.flatnonzero(np.isinf(times))
    longer = min(patience, _SWEEPS_FOR_A_MEMBER * len(slow), _MOST_SWEEPS)
    if len(slow) <= count / 2 and longer > limit:
        times[slow] = closing_times(slow, longer)
        limit = longer if np.isfinite(times[slow]).any() else limit
    # A member may have just one pilot chain. So where some stall, the others may have been lucky, and are tried again.
    tried = count
    for _ in range(_RETRIALS):
        left = np.flatnonzero(np.isfinite(times))
        if len(left) in (0, tried):
            break
        times[left], tried = closing_times(left, limit), len(left)
    closed = np.isfinite(times)
    return closed, Finding(ByCoupling.name, math.ceil(_BEYOND_THE_PILOT * times[closed].max(initial=1)))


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

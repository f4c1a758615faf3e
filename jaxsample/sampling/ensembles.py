"""Sampling a `js.Ensemble`. The members that can't share words, or gain nothing by it, run as a plain list."""

import warnings
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from jaxsample.dynamics import Tempering
from jaxsample.errors import Hint, Phrase
from jaxsample.models import MODELS, Differences, Ensemble, Lanes
from jaxsample.models.ensemble import first_mismatch
from jaxsample.packing import words_for
from jaxsample.results import Samples
from jaxsample.sampling.driver import Resources, sample_together
from jaxsample.sampling.lists import sample_list, with_known_ladders
from jaxsample.sampling.request import Request
from jaxsample.sampling.routes import Finding
from jaxsample.sampling.shared_words import FULL_VECTOR, as_lanes, can_share_words, closing_members, one_ladder
from jaxsample.sampling.starts import Start
from jaxsample.seeds import joint_key

_FEW_CHAINS = 96  # below this, even updates chain by chain cost less than a packed vector that is mostly empty
_HINTED_MODELS, _HINTED_CHAINS = 32, 64


def sample_ensemble(request: Request, ensemble: Ensemble, resources: Resources) -> list[Samples]:
    differences, tempering, has_one_ladder = ensemble.differences, request.dynamics, True
    if isinstance(tempering, Tempering):
        request, ladders = with_known_ladders(request, tempering)
        if not any(ladders.values()):
            tempering = one_ladder(request, tempering, differences, joint_key(request.keys), resources)
        elif has_one_ladder := len(set(ladders.values())) == 1:
            tempering = tempering.on(ladders[0])
        request = replace(request, dynamics=tempering)
    if not (differences and has_one_ladder and can_share_words(request) and _gains(request, differences)):
        return sample_list(request, resources)
    if request.length is not None:
        return _side_by_side(request, differences, resources)

    whole = as_lanes(request, Lanes(differences, request.chains), joint_key(request.keys))
    closed, finding = closing_members(whole, resources)
    results: dict[int, Samples] = {}
    if quick := np.flatnonzero(closed).tolist():
        found = _side_by_side(request.only(quick), differences.only(np.array(quick)), resources, finding)
        results |= zip(quick, found, strict=True)
    if slow := np.flatnonzero(~closed).tolist():
        results |= zip(slow, sample_list(request.only(slow), resources.section("apart")), strict=True)
    return [results[position] for position in range(len(ensemble))]


def _gains(request: Request, differences: Differences) -> bool:
    """Whether the members start and are observed alike, and sharing words is faster than giving each its own."""
    if len({(start.time, start.is_random) for start in request.starts}) > 1:
        return False
    recorded = set(request.observables.built_in.values()) if request.observables else set()
    if recorded - {"size", "overlap"} and type(request.models[0]) not in MODELS.values():
        return False  # what a model of the caller's observes may depend on its parameters in any way
    is_slower = differences.by_lane and request.models[0].is_packed
    return request.chains < (_FEW_CHAINS if is_slower else FULL_VECTOR)


def _side_by_side(
    request: Request, differences: Differences, resources: Resources, chosen: Finding | None = None
) -> list[Samples]:
    lanes = Lanes(differences, request.chains)
    shared = as_lanes(request, lanes, joint_key(request.keys))
    if request.starts:
        shared = replace(shared, starts=[_joined(request.starts, lanes, request.dynamics.copies)])
    if isinstance(shared.dynamics, Tempering):
        shared = replace(shared, dynamics=replace(shared.dynamics, swaps_by_chain=True))
    finished = sample_together(shared, resources.section("shared"), chosen)
    members = enumerate(zip(request.models, request.keys, strict=True))
    return [finished.samples(0, (model, key, lanes.of_member(member))) for member, (model, key) in members]


def _joined(starts: Sequence[Start], lanes: Lanes, copies: int) -> Start:
    if starts[0].is_random:
        return starts[0]
    depth = copies if any(start.copies is not None for start in starts) else 1
    joined = np.zeros((len(starts[0].words), words_for(lanes.total), depth), np.uint32)
    for member, start in enumerate(starts):
        lanes.of_member(member).put_into(joined, start.words[..., None] if start.copies is None else start.copies)
    return Start(joined[..., -1], lanes.total, None, starts[0].time, copies=joined)


def hint_at_ensemble(request: Request) -> None:
    """Warn if a plain list would run many times faster as an ensemble."""
    is_wasteful = len(request.models) >= _HINTED_MODELS and request.chains <= _HINTED_CHAINS
    if (
        is_wasteful
        and type(request.models[0]) in MODELS.values()
        and can_share_words(request)
        and not first_mismatch(request.models)
    ):
        waste = f"These {len(request.models):,} models have one graph and few chains, so their words are mostly empty. "
        remedy = Phrase("Pass js.Ensemble(models)", "Give --ensemble")
        warnings.warn(Hint(waste, remedy, " to share words, which is several times faster."), stacklevel=3)

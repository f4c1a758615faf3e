"""Choosing tempering's ladders: scales between which swaps fail equally often (Syed et al.)."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from jaxsample.arrays import offsets
from jaxsample.dynamics import Snapshot, Tempering
from jaxsample.dynamics.tempering import MAX_RUNGS
from jaxsample.packing import ChainRange
from jaxsample.pilots.mixing import PILOT_CHAINS
from jaxsample.runtime import Engine, RunState, RunStore, run_forward
from jaxsample.seeds import StreamTag

_FIRST_RUNGS = 12
_STAGE_TIMES = (0, 8, 16, 32, 64, 128)  # a ladder is tried from each of these to the next
_REJECTION, _EVEN_ENOUGH = 0.45, 0.08


class _Cohort(NamedTuple):
    """The models whose ladders have equally many rungs in one stage. They share tiles."""

    positions: list[int]
    tempering: Tempering
    state: RunState


def tuned_ladders(engine: Engine, tempering: Tempering, store: RunStore) -> list[np.ndarray]:
    """Scales for each of the engine's models. `store` holds the stage that is under way, and then the result."""
    engine, tempering = engine.on_stream(StreamTag.LADDER_TUNING), replace(tempering, swaps_by_chain=bool(engine.lanes))
    if store.get("stage") is None:
        first = [np.linspace(0, 1, _FIRST_RUNGS) ** model.ladder_power for model in engine.models]
        with store.writing():
            _keep(store, 0, first, np.ones(len(first), bool))
    stage, flat, ends, pending = (np.array(store.get(name)) for name in ("stage", "scales", "ends", "pending"))
    ladders = np.split(flat, ends[:-1])
    cohorts = _cohorts(engine, tempering, ladders, pending, store)
    for began, end in zip(_STAGE_TIMES[stage:], _STAGE_TIMES[stage + 1 :], strict=False):
        starts: dict[int, Snapshot] = {}
        for positions, ladder, state in cohorts:
            run_forward(engine.only(positions).running(ladder), state, end, "tuning the ladder")
            for position in positions:
                last, power = state.snapshot(position), engine.models[position].ladder_power
                rates = np.min([ladder.swap_rates(last, own, began) for own in _members(engine)], axis=0)
                ladders[position], below, is_even = _respaced(ladders[position], rates, power)
                pending[position] = not is_even and end < _STAGE_TIMES[-1]
                if pending[position]:  # each new rung starts from the old one below it
                    starts[position] = ladder.snapshot_at(last.words, end, ladder.copies_in(last)[..., below])
        with store.writing():
            _keep(store, _STAGE_TIMES.index(end), ladders, pending)
            cohorts = _cohorts(engine, tempering, ladders, pending, store, starts)
    return ladders


def by_rung_count(ladders: Mapping[int, Sequence[float] | np.ndarray]) -> dict[int, list[int]]:
    """The positions of the ladders that have each number of rungs."""
    counts = sorted(set(map(len, ladders.values())))
    return {count: [position for position, each in ladders.items() if len(each) == count] for count in counts}


def _members(engine: Engine) -> list[ChainRange]:
    """The chains of each member. One ladder for several must suit whichever swaps least between each pair of rungs."""
    if engine.lanes is None:
        return [ChainRange(0, PILOT_CHAINS)]
    return [engine.lanes.of_member(member) for member in range(engine.lanes.differences.count)]


def _respaced(scales: np.ndarray, rates: np.ndarray, power: int) -> tuple[np.ndarray, np.ndarray, bool]:
    """Better scales, the old rung below each of them, and whether the old ones were good already."""
    from scipy.special import erfinv

    # For Gaussian statistics the rejection rate is erf of the distance, which tells far rungs apart too.
    distance = np.cumsum([0, *erfinv(np.clip(1 - rates, 1e-3, 0.9999))])
    count = int(np.clip(np.ceil(distance[-1] / erfinv(_REJECTION)) + 1, 2, MAX_RUNGS))
    marks = np.linspace(0, distance[-1], count)
    is_even = abs(count / len(scales) - 1) < _EVEN_ENOUGH and np.ptp(rates) < _EVEN_ENOUGH
    below = np.searchsorted(distance, marks, side="right") - 1
    return np.interp(marks, distance, scales ** (1 / power)) ** power, below, bool(is_even)


def _keep(store: RunStore, stage: int, ladders: Sequence[np.ndarray], pending: np.ndarray) -> None:
    store.clear()
    store.put("stage", np.array(stage))
    store.put("scales", np.concatenate(ladders))
    store.put("ends", offsets(np.array([len(each) for each in ladders]))[1:])
    store.put("pending", pending.copy())


def _cohorts(
    engine: Engine,
    tempering: Tempering,
    ladders: Sequence[np.ndarray],
    pending: np.ndarray,
    store: RunStore,
    starts: Mapping[int, Snapshot] | None = None,
) -> list[_Cohort]:
    cohorts, chains = [], engine.lanes.total if engine.lanes else PILOT_CHAINS
    for count, positions in by_rung_count({p: ladders[p] for p in np.flatnonzero(pending).tolist()}).items():
        # Other models may ride along in a cohort's plans, on any ladder that is as long.
        ladder = tempering.on_each([each if len(each) == count else ladders[positions[0]] for each in ladders])
        state = RunState(engine.models, chains, ladder, store.section(f"{count}-rungs"), only=positions)
        for position in positions:
            if starts:
                state.put(position, starts[position])
        cohorts.append(_Cohort(positions, ladder, state))
    return cohorts

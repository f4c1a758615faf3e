"""`js.tv_curve`, and the mixing time read from it."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from jaxsample.diagnostics.tv.distance import packed_states
from jaxsample.diagnostics.tv.intervals import interval_ceilings
from jaxsample.diagnostics.tv.judge import INTERVAL_RISK, Judge, Tally, most_compared, state_space
from jaxsample.dynamics import Dynamics, Snapshot, is_one_chain, resolve
from jaxsample.errors import BadInput, fraction, whole_number
from jaxsample.exact.costs import concrete
from jaxsample.models import Model
from jaxsample.packing import ALL, LANES, words_for
from jaxsample.pilots import accepted
from jaxsample.results import Estimate
from jaxsample.runtime import (
    ADVANCE,
    FINISH,
    MAX_TIME,
    Block,
    Engine,
    Piece,
    Progress,
    Report,
    compiling,
    progress_from,
    run,
)
from jaxsample.seeds import StreamTag, fold, key_of

if TYPE_CHECKING:
    import xarray as xr

MAX_CHAINS = 2**32 - LANES
MAX_TIMES = 10_000
_WAVE_SPINS, _WAVE_CHAINS = 1 << 28, 1 << 20


def tv_curve(
    model: Model,
    times: Iterable[int],
    dynamics: str | Dynamics = "sweep",
    *,
    chains: int | None = None,
    seed: Any = 0,
    degree_threshold: int | str | None = "auto",
    init: Any = None,
    confidence: float = 0.95,
    accept_diagnosed: bool = False,
    progress: bool | Report | Progress | None = None,
) -> xr.Dataset:
    """d(t) = TV(law of the finalised chain at time t, model), from one run of the chains and one of their intervals.

    The Dataset has `value`, `low`, `high`, `plug_in`, `noise_floor`, `invalid_share` and `method` over `time`, as
    `js.tv_distance` has. The band from `low` to `high` holds at all times together with probability `confidence`.

    >>> import jaxsample as js
    >>> curve = tv_curve(js.HardCore(js.grid(3)), [0, 1, 30], chains=4096)
    >>> bool(curve.low[0] > 0.9 and curve.high[2] < 0.01)
    True

    Args:
        model: One model.
        times: Sweeps, or for "random" and "metropolis" steps. They are sorted, and repeats dropped.
        dynamics: "sweep", "random", "metropolis" or "cliques".
        chains: By default 2^22 / sites, from 1,024 to 65,536. Any number streams through bounded memory.
        seed: The chains are those of `js.sample` with this seed.
        degree_threshold: D, as for `js.sample`.
        init: The one state at which every chain starts: by default all free sites are 0.
        confidence: Of the whole band.
        accept_diagnosed: Allow "diagnosed" references where no theorem excludes a phase that the checks would miss.
        progress: True for a bar on stderr, or a function of (stage, share done or None).
    """
    import xarray as xr

    model, key, times = concrete(model), key_of(seed), _checked_times(times)
    dynamics = resolve(dynamics, is_one_chain)
    threshold = dynamics.threshold(degree_threshold)
    default = min(max((1 << 22) // max(model.n_sites, 1), 1 << 10), 1 << 16)
    chains = default if chains is None else whole_number("chains", chains, 1, MAX_CHAINS)
    risk, start = (1 - fraction("confidence", confidence)) / len(times), _checked_start(init, model)
    judge_key, space = fold(key, StreamTag.TV_DISTANCE), state_space(model, len(times))
    used = chains if space else min(chains, most_compared(model))
    with progress_from(progress) as tracker:
        engine = Engine(
            [model], [key], dynamics, threshold, progress=tracker, usual_words=min(words_for(used), _wave(model))
        )
        with compiling(engine, ADVANCE, FINISH):
            judge = Judge(model, space, used, judge_key, risk, tracker, accepted(accept_diagnosed))
        tallies = [Tally(space) for _ in times]
        for index, words, count in _stream(engine, times, used, start):
            judge.add(tallies[index], words, count)
        ceilings: list[list[Any]] = [[] for _ in times]
        if dynamics.has_intervals:
            apart = engine.on_stream(StreamTag.TV_DISTANCE, 2)
            ceilings = [[each] for each in interval_ceilings(apart, 0, times, chains, risk * INTERVAL_RISK)]
    found = [judge.verdict(tally, ceiling) for tally, ceiling in zip(tallies, ceilings, strict=True)]
    names = ("value", "low", "high", "plug_in", "noise_floor", "invalid_share", "method")
    columns = {name: np.array([getattr(each, name) for each in found]) for name in names}
    # Every update keeps the model's law, so the distance never rises, and a bound serves its neighbours too.
    columns["low"] = np.maximum.accumulate(columns["low"][::-1])[::-1]
    columns["high"] = np.maximum(np.minimum.accumulate(columns["high"]), columns["low"])
    columns["value"] = np.clip(columns["value"], columns["low"], columns["high"])
    attributes = {
        "model": repr(model),
        "dynamics": dynamics.name,
        "degree_threshold": "none" if engine.thresholds[0] is None else engine.thresholds[0],  # netCDF has no None
        "unit": dynamics.unit,
        "chains": used,
        "confidence": confidence,
    }
    return xr.Dataset({name: ("time", column) for name, column in columns.items()}, {"time": times}, attributes)


def mixing_time(curve: xr.Dataset, epsilon: float = 0.25) -> Estimate:
    """min {t : d(t) ≤ epsilon} for the curve's start, with the curve's confidence. It is inf beyond the curve's end.

    >>> import jaxsample as js
    >>> found = mixing_time(tv_curve(js.HardCore(js.grid(3)), range(12), chains=4096))
    >>> 1 <= found.low <= found.value <= found.high < 12
    True
    """
    epsilon, times = fraction("epsilon", epsilon), require_curve(curve)["time"].values

    def first_within(name: str) -> float:
        return float(min(times[curve[name].values <= epsilon], default=math.inf))

    threshold = curve.attrs["degree_threshold"]
    return Estimate(
        value=first_within("value"),
        low=float(max(times[curve["low"].values > epsilon], default=-1) + 1),
        high=first_within("high"),
        confidence=float(curve.attrs["confidence"]),
        quantity=f"mixing time to TV distance {epsilon:g}",
        dynamics=curve.attrs["dynamics"],
        degree_threshold=None if isinstance(threshold, str) else int(threshold),
        unit=curve.attrs["unit"],
    )


def require_curve(curve: Any) -> xr.Dataset:
    if not {"value", "low", "high"} <= set(getattr(curve, "data_vars", ())) or "unit" not in curve.attrs:
        raise BadInput(f"Expected a curve, got {type(curve).__name__}: give the result of js.tv_curve.")
    return curve


def _wave(model: Model) -> int:
    """The words of chains that are held at once."""
    return words_for(max(min(_WAVE_SPINS // max(model.n_sites, 1), _WAVE_CHAINS), 1 << 10))


def _stream(
    engine: Engine, times: list[int], chains: int, start: np.ndarray | None
) -> Iterator[tuple[int, np.ndarray, int]]:
    """(index of the time, finalised words, chains in them), for one wave of chains after another."""
    (group,), total = engine.groups, words_for(chains)
    wave = _wave(engine.models[0])

    def begin(block: Block) -> Block:
        block.start(None if start is None else Snapshot(0, np.repeat(start, len(block.words), axis=1)))
        return block

    def states_at(job: tuple[Block, int], _: Any) -> np.ndarray:
        block, time = job
        block.advance_to(time)
        return block.finished()

    for first in range(0, total, wave):
        blocks = run(engine, begin, [Piece(group, np.arange(first, min(first + wave, total)), times[-1])])
        if not first:
            engine.progress.begin("sampling", times[-1] * sum(block.work for block in blocks) * max(total / wave, 1))
        for index, time in enumerate(times):
            words = np.concatenate(engine.workers.map(states_at, [(block, time) for block in blocks]), axis=1)
            yield index, words, min(LANES * wave, chains - LANES * first)


def _checked_times(times: Any) -> list[int]:
    if isinstance(times, str) or not isinstance(times, Iterable) or getattr(times, "ndim", 1) != 1:
        raise BadInput(f"times={times!r:.40} is not valid: give a list of whole numbers, such as range(20).")
    found = set()
    for count, time in enumerate(times, 1):
        whole_number("the number of times", count, most=MAX_TIMES)
        found.add(whole_number("a time", time, most=MAX_TIME))
    if not found:
        raise BadInput("times is empty: give at least one, such as range(20).")
    return sorted(found)


def _checked_start(init: Any, model: Model) -> np.ndarray | None:
    if init is None:
        return None
    words = packed_states([model.in_site_order("init", init)], model, "[init]")[0] * ALL
    if model.invalid_chains(words).any():
        raise BadInput(f"init has weight 0 in {model!r}: give a valid state that agrees with the pins.")
    return words

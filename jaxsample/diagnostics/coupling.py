"""How long chains take to forget their start: the times at which intervals close."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from jaxsample.dynamics import Dynamics, Patience, RandomScan, SharedScan, has_intervals, resolve
from jaxsample.errors import fraction, whole_number
from jaxsample.models import FREE
from jaxsample.packing import LANES, words_for
from jaxsample.results import Estimate
from jaxsample.runtime import MAX_TIME, Engine, GivingUp, Models, Progress, Report, RunState, Watch, progress_from

_RESOLUTION = 64
_MOST_CHAINS = 1 << 24
_PATIENCE = Patience(4096, 1e10)  # in site updates of all the chains
_SHARING_SITES, _LEAST_SEQUENCES = 2048, 16


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class CouplingTimes:
    """For each chain, the time by which all starts had met: infinite if they had not by `limit`.

    The first `independent` times are independent. Each later chain shares the sequence of sites of one of those.
    """

    times: np.ndarray
    independent: int
    limit: int
    dynamics: str
    degree_threshold: int | None
    unit: str

    def quantile(self, share: float = 0.5, confidence: float = 0.95) -> Estimate:
        """The time by which this share of intervals close, with a distribution-free interval.

        By the coupling inequality, `quantile(1 - ε).high` is an upper bound on the mixing time t_mix(ε).
        """
        from scipy.stats import binom

        share, confidence = fraction("share", share), fraction("confidence", confidence)
        count, ordered = len(self.times), np.r_[0, np.sort(self.times[: self.independent]), np.inf]
        first, last = (int(rank) for rank in binom.interval(confidence, self.independent, share))
        value = float(np.sort(self.times)[math.ceil(share * count) - 1])
        sharing = f" on {self.independent:,} sequences of sites" if self.independent < count else ""
        return Estimate(
            value=value,
            low=float(min(ordered[first], value, self.limit)),
            high=float(max(ordered[last + 1], value)),
            confidence=confidence,
            quantity=f"coupling time, {share:g} quantile",
            method=f"{count:,} intervals{sharing}, {np.isinf(self.times).sum():,} still open at {self.limit:,}",
            dynamics=self.dynamics,
            degree_threshold=self.degree_threshold,
            unit=self.unit,
        )

    def __repr__(self) -> str:
        return f"CouplingTimes({self.quantile()!r})"


def coupling_times(
    model: Any,
    chains: int = 256,
    dynamics: str | Dynamics = "sweep",
    degree_threshold: int | str | None = "auto",
    *,
    max_sweeps: int | None = None,
    seed: Any = 0,
    progress: bool | Report | Progress | None = None,
) -> Any:
    """The first time at which the bounding interval of each chain (Huber) is a single state.

    By then every start gives the same state, so TV(t) ≤ P(time > t) from the worst start. Times past 128 are rounded
    up, by at most 1/64. An interval that stays open proves nothing: for matchings they often do while the chain mixes.
    `max_sweeps` is from 256 to 4,096 by default, by the model's size; for "random", a sweep is |U| steps.

    Under "random", a model of 2,048 free sites or more has one sequence of sites for every 32 chains, and at least 16
    sequences. The interval of a quantile rests on one chain of each, so more `chains` narrow it.

    >>> import jaxsample as js
    >>> coupling_times(js.HardCore(js.gnp(10, 0)), chains=4).times  # without edges, one sweep forgets everything
    array([1., 1., 1., 1.])
    """
    models, chains = Models.of(model), whole_number("chains", chains, 1, _MOST_CHAINS)
    dynamics = resolve(dynamics, has_intervals)
    threshold = dynamics.threshold(degree_threshold)
    max_sweeps = None if max_sweeps is None else whole_number("max_sweeps", max_sweeps, 1, MAX_TIME)
    keys = models.keys(seed)
    found: dict[int, CouplingTimes] = {}
    sharing = [dynamics == RandomScan() and (each.fixed == FREE).sum() >= _SHARING_SITES for each in models.each]
    with progress_from(progress) as tracker:
        for shares in sorted(set(sharing)):
            positions = [position for position, each in enumerate(sharing) if each == shares]
            some, their_keys = [models.each[p] for p in positions], [keys[p] for p in positions]
            moved_by = SharedScan(by_word=True) if shares else dynamics
            engine = Engine(some, their_keys, moved_by, threshold, progress=tracker)
            found |= dict(zip(positions, watched_intervals(engine, chains, max_sweeps), strict=True))
    return [found[position] for position in range(len(found))] if models.batch else found[0]


def watched_intervals(
    engine: Engine, chains: int, max_sweeps: int | None = None, gives_up: GivingUp | None = None
) -> list[CouplingTimes]:
    """The coupling times of each of the engine's models."""
    dynamics, shares = engine.dynamics, isinstance(engine.dynamics, SharedScan)
    independent = max(words_for(chains), min(chains, _LEAST_SEQUENCES)) if shares else chains
    running = LANES * independent if shares else chains
    sweep_lengths = [engine.sweep_length(position) for position in engine.positions]
    patiences = [_PATIENCE.limit(running * max(each.n_sites, 1) * dynamics.slowdown) for each in engine.models]
    limits = np.minimum(np.multiply(max_sweeps or patiences, sweep_lengths, dtype=np.int64), MAX_TIME)
    # An interval stays open until each of its sites has been updated.
    looks = [look for look in _looks(int(limits.max())) if not 0 < look < min(sweep_lengths)]
    watch = Watch(RunState(engine.models, running, dynamics, only=()), looks, limits, gives_up=gives_up)
    if shares:
        watch.skip_lanes_from(math.ceil(chains / independent))
    watch.run(engine, limits.min() / 4, stage="closing intervals")
    return [
        CouplingTimes(
            times=watch.times(position).reshape(independent, -1).T.ravel()[:chains],
            independent=independent,
            limit=int(limit),
            dynamics=RandomScan.name if shares else dynamics.name,
            degree_threshold=engine.thresholds[position],
            unit=dynamics.unit,
        )
        for position, limit in enumerate(limits)
    ]


def _looks(until: int) -> list[int]:
    """They depend on no model, so that a batch changes no result."""
    looks = [0]
    while looks[-1] < until:
        looks.append(looks[-1] + max(looks[-1] // _RESOLUTION, 1))
    return looks

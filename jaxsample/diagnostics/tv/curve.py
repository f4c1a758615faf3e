"""`js.tv_curve`."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from jaxsample.diagnostics.tv.band import Band
from jaxsample.diagnostics.tv.distance import packed_states
from jaxsample.diagnostics.tv.intervals import intervals_for, watch_intervals, with_early_looks
from jaxsample.diagnostics.tv.judge import Judge, most_compared, portions
from jaxsample.diagnostics.tv.listing import state_space
from jaxsample.diagnostics.tv.pairs import Partners
from jaxsample.diagnostics.tv.references import give_references
from jaxsample.diagnostics.tv.runs import LiveChains, Stack
from jaxsample.dynamics import Dynamics, is_one_chain, resolve
from jaxsample.errors import BadInput, fraction, whole_number
from jaxsample.exact.costs import concrete
from jaxsample.models import Model
from jaxsample.packing import ALL, LANES, words_for
from jaxsample.pilots import accepted
from jaxsample.runtime import ADVANCE, FINISH, MAX_TIME, Engine, Models, Progress, Report, compiling, progress_from
from jaxsample.seeds import Key, StreamTag, fold

MAX_CHAINS = 2**32 - LANES
MAX_TIMES = 10_000
FEWEST_DEFAULT_CHAINS, _MOST_DEFAULT_CHAINS, _DEFAULT_SPINS = 1 << 10, 1 << 16, 1 << 22
_WAVE_SPINS, _WAVE_CHAINS = 1 << 28, 1 << 20
_HELD_WORDS, _HELD_CHAINS = 1 << 25, 1 << 20  # over all the times that the judges are handed at once


def tv_curve(
    model: Model | Sequence[Model],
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
) -> Any:
    """d(t) = TV(law of the finalised chain at time t, model), as an xarray Dataset. A list of models gives a list.

    The Dataset has `value`, `low`, `high`, `plug_in`, `noise_floor`, `invalid_share` and `method` over `time`, as
    `js.tv_distance` has. The band from `low` to `high` holds at all times together with probability `confidence`.

    >>> import jaxsample as js
    >>> curve = tv_curve(js.HardCore(js.grid(3)), [0, 1, 30], chains=4096)
    >>> bool(curve.low[0] > 0.9 and curve.high[2] < 0.01)
    True

    Args:
        model: A model, or a list of them, which share tiles. Given its seed, a curve is the same in any list.
        times: Sweeps, or for "random" and "metropolis" steps. They are sorted, and repeats dropped.
        dynamics: "sweep", "random", "metropolis" or "cliques".
        chains: By default about 2^22 / sites, from 1,024 to 65,536. Any number streams through bounded memory.
        seed: An int or a JAX key, or one for each model. The chains are those of `js.sample` with this seed.
        degree_threshold: D, as for `js.sample`.
        init: The one state at which every chain starts, or a list with one for each model. By default all free sites
            are 0.
        confidence: Of the whole band of one model.
        accept_diagnosed: Allow "diagnosed" references where no theorem excludes a phase that the checks would miss.
        progress: As for `js.sample`.
    """
    models = Models.of(model)
    bands = tv_bands(
        models.each,
        times,
        dynamics,
        keys=models.keys(seed),
        chains=chains,
        degree_threshold=degree_threshold,
        inits=init if models.batch or init is None else [init],
        confidence=confidence,
        accept_diagnosed=accept_diagnosed,
        progress=progress,
    )
    return [band.to_dataset() for band in bands] if models.batch else bands[0].to_dataset()


def default_chains(model: Model) -> int:
    """A power of two, so that models of about one size run equally many."""
    nearest = 2 ** round(math.log2(_DEFAULT_SPINS / max(model.n_sites, 1)))
    return min(max(nearest, FEWEST_DEFAULT_CHAINS), _MOST_DEFAULT_CHAINS)


def tv_bands(
    models: Sequence[Model],
    times: Iterable[int],
    dynamics: str | Dynamics,
    *,
    keys: Sequence[Key],
    chains: int | None,
    degree_threshold: int | str | None,
    inits: Any = None,
    confidence: float,
    accept_diagnosed: bool,
    progress: bool | Report | Progress | None,
) -> list[Band]:
    """The curves of `tv_curve`, before they are made Datasets."""
    models, times, dynamics = list(map(concrete, models)), _checked_times(times), resolve(dynamics, is_one_chain)
    threshold, accept_diagnosed = dynamics.threshold(degree_threshold), accepted(accept_diagnosed)
    chains = None if chains is None else whole_number("chains", chains, 1, MAX_CHAINS)
    risk, starts = (1 - fraction("confidence", confidence)) / len(times), _checked_starts(inits, models)

    def judge_of(model: Model, key: Key) -> Judge:
        space, asked = state_space(model, len(times)), chains or default_chains(model)
        used = asked if space else min(asked, most_compared(model))
        return Judge(model, space, used, len(times), fold(key, StreamTag.TV_DISTANCE), risk)

    bands: list[Band] = []
    with progress_from(progress) as tracker:
        for judges in portions(map(judge_of, models, keys)):
            own = slice(len(bands), len(bands) + len(judges))
            stack = Stack(models[own])
            width = min(words_for(max(judge.chains for judge in judges)), _wave(stack))
            engine = Engine(models[own], keys[own], dynamics, threshold, progress=tracker, usual_words=width)
            with compiling(engine, ADVANCE, FINISH):
                give_references(judges, tracker, accept_diagnosed)
            _measure(engine, stack, judges, times, None if starts is None else stack.filled(starts[own], 1))
            for judge, used in zip(judges, engine.thresholds, strict=True):
                about = {
                    "model": repr(judge.model),
                    "dynamics": dynamics.name,
                    "degree_threshold": "none" if used is None else used,  # netCDF has no None
                    "unit": dynamics.unit,
                    "chains": judge.chains,
                    "confidence": confidence,
                }
                bands.append(Band.of(times, judge.verdicts(), about))
    return bands


def _wave(stack: Stack) -> int:
    """The words of chains that are held at once."""
    return words_for(max(min(_WAVE_SPINS // max(stack.rows, 1), _WAVE_CHAINS), 1 << 10))


def _measure(engine: Engine, stack: Stack, judges: list[Judge], times: list[int], start: np.ndarray | None) -> None:
    """Run the chains in waves, the first beside its partners, and tell the judges all that they show."""
    total, wave, span = words_for(max(judge.chains for judge in judges)), _wave(stack), (0, times[-1])
    partners, differing = Partners(engine, stack, judges, span, wave), {}

    def beside_partners(chains: LiveChains) -> Iterator[np.ndarray]:
        asked = set(times)
        for time in with_early_looks(engine, 0, times):
            if time in asked or not partners.have_met:
                states = chains.at(time)
                differing[time] = partners.differing(time, states)
            if time in asked:
                yield states

    for first in range(0, total, wave):
        words = range(first, min(first + wave, total))
        chains = LiveChains(engine, stack, words, span, start)
        if not first:
            engine.progress.begin("sampling", chains.work * total / len(words) + partners.work)
        _hand_over(map(chains.at, times) if first else beside_partners(chains), stack, words, judges)

    by_model = np.column_stack([differing[time] for time in times]).tolist()
    for judge, counts, pairs in zip(judges, by_model, partners.pairs.tolist(), strict=True):
        if pairs:
            judge.add_pairs(counts, pairs)
    # A pair has met by the time that its interval closes, so intervals can help only where they are more.
    outnumbered = [position for position, j in enumerate(judges) if partners.pairs[position] < intervals_for(j.chains)]
    watch_intervals(engine, judges, outnumbered, 0, times)


def _hand_over(states: Iterator[np.ndarray], stack: Stack, words: range, judges: list[Judge]) -> None:
    """Give each judge its chains among these words. Many times go together, as a call costs more than a small model."""
    times = judges[0].times
    step = max(min(_HELD_WORDS // max(stack.rows * len(words), 1), _HELD_CHAINS // (LANES * len(words))), 1)
    for first in range(0, times, step):
        held = np.empty((stack.rows, min(step, times - first), len(words)), np.uint32)
        for index in range(held.shape[1]):
            held[:, index] = next(states)
        for position, judge in enumerate(judges):
            if (chains := min(judge.chains - LANES * words.start, LANES * len(words))) > 0:
                judge.add(first, held[stack.of(position), :, : words_for(chains)], chains)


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


def _checked_starts(inits: Any, models: Sequence[Model]) -> list[np.ndarray] | None:
    """A column of words for each model."""
    if inits is None:
        return None
    if isinstance(inits, str) or not hasattr(inits, "__len__") or len(inits) != len(models):
        raise BadInput(f"For a batch of {len(models)} models, init must be a list with one state for each.")
    starts = []
    for init, model in zip(inits, models, strict=True):
        starts.append(packed_states([model.in_site_order("init", init)], model, "[init]")[0] * ALL)
        if model.invalid_chains(starts[-1]).any():
            raise BadInput("init has weight 0 in ", model.mention, ": give a valid state that agrees with the pins.")
    return starts

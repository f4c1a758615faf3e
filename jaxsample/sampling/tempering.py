"""`dynamics="tempering"`: choosing a ladder and a length, and handing out every rung."""

from dataclasses import replace
from typing import Any

import numpy as np

from jaxsample.errors import BadInput
from jaxsample.models import Ising, Model
from jaxsample.models.scaling import scaled
from jaxsample.results import Batch, Guarantee, Ladder, Samples, Trace
from jaxsample.results.packing import ALL, chain_mask, words_for
from jaxsample.sampling.devices import Workers
from jaxsample.sampling.diagnosed import PILOT_CHAINS, SAFETY_FACTOR, opposed_words, passed_checks
from jaxsample.sampling.engine import Engine
from jaxsample.sampling.ladders import LadderRun
from jaxsample.sampling.progress import Progress
from jaxsample.sampling.recording import Observable, parse_record
from jaxsample.sampling.request import Request
from jaxsample.sampling.routes import sweep_cost
from jaxsample.sampling.starts import Start
from jaxsample.seeds import Key, fold

MAX_RUNGS = 1024
_TUNING_STREAM, _DIAGNOSIS_STREAM = (1 << 32) + 2, (1 << 32) + 3
_TUNING_ROUNDS = (8, 8, 16, 32, 64)
_REJECTION, _EVEN_ENOUGH = 0.45, 0.08
_MOST_ROUNDS, _MOST_UPDATES, _LEAST_ROUNDS = 1 << 14, 6e8, 256


def temper(request: Request, ladder: Any, workers: Workers, progress: Progress) -> Batch:
    scales = None if ladder is None else _checked(ladder)
    record = parse_record(request.record, request.models)

    def one_model(position: int, workers: Workers, progress: Progress) -> Samples:
        model, key = request.models[position], request.keys[position]
        engine = Engine([model], [key], "sweep", None, workers, progress, usual_words=words_for(request.chains))
        run = _begin(engine, key, request.chains, scales, request.starts[position] if request.starts else None)
        if request.length is None:
            length, guarantee = _diagnose(engine, run.scales, request.max_sweeps)
        else:
            length, guarantee = request.length, Guarantee("none", f"a fixed run of {request.length:,} sweeps and swaps")
        run, trace = run.advanced(engine, length, "tempering"), None
        if request.draws:
            run, trace = _recorded(engine, run, request.draws, request.thin, *record)
        return replace(_result(model, run, guarantee), trace=trace)

    return Batch(workers.share_out(one_model, len(request.models), progress, "tempering"))


def _recorded(
    engine: Engine, run: LadderRun, draws: int, thin: int, observables: dict[str, Observable], whole_states: bool
) -> tuple[LadderRun, Trace]:
    """Draws of the last rung. The first is its state now."""
    ones, states = np.zeros(run.state.words.shape[1:], np.int64), []
    values: dict[str, list[np.ndarray]] = {name: [] for name in observables}
    for draw in range(draws):
        run = run.advanced(engine, thin, "recording draws") if draw else run
        words = run.state.words[-1].copy()
        ones += np.bitwise_count(words)
        states += [words] * whole_states
        for name, observe in observables.items():
            values[name].append(observe(engine.models[0], words)[: run.chains])
    by_chain = {name: np.stack(each, axis=1) for name, each in values.items()}
    packed = np.stack(states, axis=2) if whole_states else None
    return run, Trace(chains=run.chains, draws=draws, thin=thin, observables=by_chain, ones=ones, words=packed)


def _checked(ladder: Any) -> np.ndarray:
    try:
        scales = np.array(ladder, float)
    except (TypeError, ValueError):
        scales = np.zeros(0)
    rising = scales.ndim == 1 and 2 <= len(scales) <= MAX_RUNGS and (np.diff(scales) > 0).all()
    if not rising or scales[0] < 0 or scales[-1] != 1:
        raise BadInput(
            f"ladder={ladder!r:.60} is not valid: give 2 to {MAX_RUNGS} rising shares of the model's fugacity or "
            "coupling, from 0 or more up to 1, such as [0, 0.5, 1]."
        )
    return scales


def _begin(engine: Engine, key: Key, chains: int, scales: np.ndarray | None, start: Start | None) -> LadderRun:
    """Every rung at the start, or an earlier ladder as it was left."""
    if start and start.ladder and (scales is None or np.array_equal(scales, start.ladder.scales)):
        words = np.stack([rung.words for rung in start.ladder.rungs])
        if not any((engine.models[0].invalid_chains(rung) & chain_mask(chains)).any() for rung in words):
            return LadderRun.at(start.ladder.scales, key, chains, words, start.time)
    scales = _tuned(engine) if scales is None else scales
    words = start.words if start else (engine.models[0].fixed == 1)[:, None] * ALL
    return LadderRun.at(scales, key, chains, words, start.time if start else 0)


def _tuned(engine: Engine) -> np.ndarray:
    """Scales between which swaps fail equally often (Syed et al.), from a pilot on its own random bits."""
    from scipy.special import erfinv

    model, key = engine.models[0], fold(engine.keys[0], _TUNING_STREAM)
    power = 1 if isinstance(model, Ising) else 2  # near 0, the distance between fugacities goes as their roots
    run = LadderRun.at(np.linspace(0, 1, 12) ** power, key, PILOT_CHAINS, (model.fixed == 1)[:, None] * ALL)
    for rounds in _TUNING_ROUNDS:
        run = run.advanced(engine, rounds, "tuning the ladder")
        # For Gaussian statistics the rejection rate is erf of the distance, which tells far rungs apart too.
        distance = np.cumsum([0, *erfinv(np.clip(1 - run.swap_rates, 1e-3, 0.9999))])
        count = int(np.clip(np.ceil(distance[-1] / erfinv(_REJECTION)) + 1, 2, MAX_RUNGS))
        marks = np.linspace(0, distance[-1], count)
        scales = np.interp(marks, distance, run.scales ** (1 / power)) ** power
        if abs(count / len(run.scales) - 1) < _EVEN_ENOUGH and np.ptp(run.swap_rates) < _EVEN_ENOUGH:
            return scales
        below = np.searchsorted(distance, marks, side="right") - 1
        run = LadderRun.at(scales, key, PILOT_CHAINS, run.state.words[below], run.time)
    return run.scales


def _diagnose(engine: Engine, scales: np.ndarray, max_sweeps: int | None) -> tuple[int, Guarantee]:
    """Double a pilot's length until every rung passes the mixing checks, and replicas have been up and down."""
    from jaxsample.sampling.mixing_checks import first_failure

    model, key = engine.models[0], fold(engine.keys[0], _DIAGNOSIS_STREAM)
    limit = max_sweeps or max(min(_MOST_ROUNDS, _MOST_UPDATES / sweep_cost(model) / len(scales)), _LEAST_ROUNDS)
    starts, words = opposed_words(model, key)
    run = LadderRun.at(scales, key, PILOT_CHAINS, words).advanced(engine, 8, "pilot: opposed starts")
    while True:
        earlier, run = (
            run.state.words,
            run.advanced(engine, run.time, f"pilot: opposed starts, to time {2 * run.time:,}"),
        )
        failures = (
            first_failure(model, starts, earlier[rung], run.state.words[rung], repeats=len(scales))
            for rung in reversed(range(len(scales)))
        )
        travelled = run.round_trips.mean() >= 1
        reason = next(filter(None, failures), None) if travelled else "few replicas have been up and down the ladder"
        if reason is None:
            return SAFETY_FACTOR * run.time, passed_checks(run.time, f"sweeps on {len(scales)} rungs")
        if 2 * run.time > limit:
            return min(run.time, _LEAST_ROUNDS), Guarantee("none", f"after {run.time:,} sweeps, {reason}")


def _result(model: Model, run: LadderRun, guarantee: Guarantee) -> Samples:
    last = Samples(
        model=model,
        words=run.state.words[-1],
        chains=run.chains,
        guarantee=guarantee,
        key=run.key,
        summed_out=np.zeros(model.n_sites, bool),
        dynamics="tempering",
        time=run.time,
    )
    weaker = zip(run.scales[:-1].tolist(), run.state.words[:-1], strict=True)
    rungs = (*(replace(last, model=scaled(model, scale), words=words) for scale, words in weaker), last)
    ladder = Ladder(scales=run.scales, rungs=rungs, swap_rates=run.swap_rates, round_trips=run.round_trips)
    return replace(last, ladder=ladder)

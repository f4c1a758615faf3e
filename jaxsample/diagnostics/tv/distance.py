"""`js.tv_distance`."""

from typing import Any

import numpy as np

from jaxsample.diagnostics.tv.density import checked_log_prob, density_bounds, find_log_z
from jaxsample.diagnostics.tv.estimate import Ceiling, PlugIn, TVEstimate
from jaxsample.diagnostics.tv.intervals import interval_ceilings
from jaxsample.diagnostics.tv.judge import INTERVAL_RISK, Judge, Tally, invalid_words, state_space
from jaxsample.diagnostics.tv.repeats import log_weights
from jaxsample.dynamics import NAMED, unit_of
from jaxsample.errors import BadInput, Message, Phrase, fraction
from jaxsample.exact.costs import concrete
from jaxsample.models import Model
from jaxsample.packing import count_chains, pack, words_for
from jaxsample.pilots import accepted
from jaxsample.results import Batch, Samples
from jaxsample.runtime import Engine, Progress, Report, progress_from
from jaxsample.seeds import Key, StreamTag, fold, key_of, seed_of


def tv_distance(
    samples: Any,
    model: Model | None = None,
    log_prob: Any = None,
    *,
    confidence: float = 0.95,
    seed: Any = 0,
    log_z: Any = None,
    log_z_error: float = 0.05,
    accept_diagnosed: bool = False,
    progress: bool | Report | Progress | None = None,
) -> Any:
    """The distance max_A |q(A) - p(A)| between the law q of some independent states and a model's law p.

    `low` is the gap on one event, chosen on half of the chains and measured on the rest. `high` comes from the
    samples' guarantee, from intervals of the same dynamics, D and length (the coupling lemma), or from the counts
    on a small state space; else it is 1. `value` is the gap that was seen, so on a large graph it may fall short.

    >>> import jaxsample as js
    >>> model = js.HardCore(js.grid(1, 2))
    >>> found = tv_distance([[0, 0], [0, 1]] * 5000, model)  # never the third state
    >>> found.low < 1 / 3 < found.high, round(found.plug_in, 3)
    (True, 0.333)

    Args:
        samples: A result of `js.sample`, or a chain × site array of 0s and 1s from any sampler. A batch gives a list.
        model: The model to compare with: by default the result's own.
        log_prob: ln q of each state, normalised, or a function that gives it for the array of states. The distance
            is then estimated itself at any size, as the mean of max(0, 1 - p/q).
        confidence: The least probability that the interval as a whole is right.
        seed: For the split into halves and the reference samples, which are independent of `samples` for any seed.
        log_z: With `log_prob`, ln Z as a number or an `Estimate`. By default it is computed.
        log_z_error: The error allowed to ln Z, where it is not cheap to find exactly.
        accept_diagnosed: Allow "diagnosed" references where no theorem excludes a phase that the checks would miss.
        progress: True for a bar on stderr, or a function of (stage, share done or None).
    """
    risk, key = 1 - fraction("confidence", confidence), fold(key_of(seed), StreamTag.TV_DISTANCE)
    accept_diagnosed = accepted(accept_diagnosed)
    if isinstance(samples, Batch):
        if any(given is not None for given in (model, log_prob, log_z)):
            raise BadInput("A batch is compared with its own models: with model= or log_prob=, pass one result.")
        return [
            tv_distance(each, confidence=confidence, seed=seed, accept_diagnosed=accept_diagnosed, progress=progress)
            for each in samples
        ]
    if log_z is not None and log_prob is None:
        raise BadInput("log_z= serves only to normalise the model against log_prob: give log_prob= too.")
    context: dict[str, Any] = {}
    if isinstance(samples, Samples):
        own = model is None or model is samples.model
        model = concrete(samples.model if model is None else model)
        if (model.site_kind, model.n_sites) != (samples.model.site_kind, samples.model.n_sites):
            whose = Message("The samples are of ", samples.model.mention)
            raise BadInput(whose, ", with other sites than ", model.mention, ": use the same graph.")
        words, chains, key = samples.words_for(model), samples.chains, fold(key, *samples.key)
        context = {"dynamics": samples.dynamics, "degree_threshold": samples.degree_threshold}
        context |= {
            "unit": samples.dynamics and unit_of(samples.dynamics),
            "guarantee": samples.guarantee if own else None,
        }
    elif model is None:
        raise BadInput(f"Got {type(samples).__name__} and no model: give a result of js.sample, or states and a model.")
    else:
        own, model = False, concrete(model)
        words, chains = packed_states(samples, model, "states")

    if log_prob is not None:
        if callable(log_prob):
            log_prob = log_prob(samples.states if isinstance(samples, Samples) else np.asarray(samples))
        log_ratios = -checked_log_prob(log_prob, chains) + log_weights(model, words, chains)
        found = find_log_z(model, log_z, log_z_error, seed_of(key), risk, accept_diagnosed)
        return TVEstimate(**density_bounds(log_ratios, found, risk), **_describe(model, words, chains), **context)

    with progress_from(progress) as tracker:
        judge = Judge(model, state_space(model), chains, key, risk, tracker, accept_diagnosed)
        tally = Tally(judge.space)
        judge.add(tally, words, chains)
        ceilings = _ceilings(samples, fold(key, 2), risk * INTERVAL_RISK, tracker) if own else []
    return judge.verdict(tally, ceilings, confidence=confidence, **context)


def packed_states(given: Any, model: Model, name: str) -> tuple[np.ndarray, int]:
    given = model.in_site_order(name, given)
    try:
        states = np.asarray(given)
    except ValueError:
        raise BadInput(f"The rows of {name} differ in length: give {model.n_sites:,} values for each chain.") from None
    if states.ndim != 2 or states.shape[1] != model.n_sites or not len(states) or states.dtype.kind not in "biuf":
        raise BadInput(
            f"{name} has shape {states.shape} and type {states.dtype}: give numbers, chain × site, for one chain or "
            f"more and the {model.n_sites:,} sites of ",
            model.mention,
            ".",
        )
    step, parts = 32 * words_for((1 << 24) // max(model.n_sites, 1) + 1), []
    for first in range(0, len(states), step):
        part = states[first : first + step]
        if (wrong := (part != 0) & (part != 1)).any():
            remedy = Phrase("For spins ±1, pass spins > 0.", "Write the spin -1 as 0.")
            raise BadInput(f"{name} holds {part[wrong][0]}: give 0 or 1 at each site. ", remedy)
        parts.append(pack(part))
    return np.concatenate(parts, axis=1), len(states)


def _describe(model: Model, words: np.ndarray, chains: int) -> dict[str, Any]:
    invalid, plug_in = invalid_words(model, words, chains), PlugIn()
    if space := state_space(model):
        counts = np.asarray(space.add(space.empty(), words, chains, invalid))[: space.size]
        plug_in = PlugIn(space.plug_in(counts, chains), space.noise_floor(chains))
    share = int(count_chains(invalid)) / chains
    return {"plug_in": plug_in.value, "noise_floor": plug_in.noise_floor, "invalid_share": share, "chains": chains}


def _ceilings(samples: Samples, key: Key, risk: float, progress: Progress) -> list[Ceiling]:
    """What the way in which the samples were made proves of them."""
    guarantee = samples.guarantee
    if guarantee.kind in ("exact", "certified"):
        return [Ceiling(guarantee.epsilon or 0.0, f"the guarantee {guarantee.kind!r}")]
    dynamics = NAMED.get(samples.dynamics or "")
    if dynamics is None or not dynamics.has_intervals:
        return []
    # What came before may have been another chain or another model, so only the last call counts.
    length = (guarantee.length or 0) + (0 if samples.trace is None else (samples.trace.draws - 1) * samples.trace.thin)
    threshold = dynamics.threshold(samples.degree_threshold)
    engine = Engine([concrete(samples.model)], [key], dynamics, threshold, progress=progress)
    return interval_ceilings(engine, samples.time - length, [samples.time], samples.chains, risk)

"""`js.tv_distance`."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from jaxsample.diagnostics.tv.density import checked_log_prob, density_bounds, find_log_z
from jaxsample.diagnostics.tv.estimate import PlugIn, TVEstimate
from jaxsample.diagnostics.tv.histogram import histograms
from jaxsample.diagnostics.tv.judge import Judge, invalid_words, portions
from jaxsample.diagnostics.tv.listing import state_space
from jaxsample.diagnostics.tv.references import give_references
from jaxsample.diagnostics.tv.repeats import log_weights
from jaxsample.diagnostics.tv.replay import bound_from_above, last_run
from jaxsample.dynamics import unit_of
from jaxsample.errors import BadInput, Message, Phrase, fraction
from jaxsample.exact.costs import concrete
from jaxsample.models import Model
from jaxsample.packing import chain_mask, count_chains, pack, words_for
from jaxsample.pilots import accepted
from jaxsample.results import Batch, Samples
from jaxsample.runtime import Models, Progress, Report, progress_from
from jaxsample.seeds import Key, StreamTag, batch_keys, fold, key_of, seed_of


class _Tested(NamedTuple):
    """Some states, and the model that they are compared with."""

    model: Model
    words: np.ndarray
    chains: int
    key: Key
    own: Samples | None  # the result that they came as, if this is its own model
    context: dict[str, Any]  # fields of the estimate


def tv_distance(
    samples: Any,
    model: Model | Sequence[Model] | None = None,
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
    samples' guarantee, from perfect samples that run beside the chains or from intervals (both by the coupling
    lemma), or from the counts on a small state space; else it is 1. `value` is the gap that was seen, so on a large
    graph it may fall short.

    >>> import jaxsample as js
    >>> model = js.HardCore(js.grid(1, 2))
    >>> found = tv_distance([[0, 0], [0, 1]] * 5000, model)  # never the third state
    >>> found.low < 1 / 3 < found.high, round(found.plug_in, 3)
    (True, 0.333)

    Args:
        samples: A result of `js.sample`, or a chain × site array of 0s and 1s from any sampler. A list of
            those gives a list, in which each estimate is what it would be alone.
        model: The model to compare with: by default the result's own. For a list of samples, a list of models.
        log_prob: ln q of each state, normalised, or a function that gives it for the array of states. The distance
            is then estimated itself at any size, as the mean of max(0, 1 - p/q).
        confidence: The least probability that the interval as a whole is right.
        seed: For the split into halves and the reference samples, which are independent of `samples` for any seed.
            A list of samples takes one seed for all, or one for each.
        log_z: With `log_prob`, ln Z as a number or an `Estimate`. By default it is computed.
        log_z_error: The error allowed to ln Z, where it is not cheap to find exactly.
        accept_diagnosed: Allow "diagnosed" references where no theorem excludes a phase that the checks would miss.
        progress: As for `js.sample`.
    """
    risk, accept_diagnosed = 1 - fraction("confidence", confidence), accepted(accept_diagnosed)
    if log_z is not None and log_prob is None:
        raise BadInput("log_z= serves only to normalise the model against log_prob: give log_prob= too.")
    is_batch = _holds_results(samples) or (model is not None and Models.of(model).batch)
    if is_batch and log_prob is not None:
        raise BadInput("A batch is judged without log_prob=: with that, pass one set of states and its model.")
    tested = _each_tested(samples, model, seed) if is_batch else [_tested(samples, model, key_of(seed))]

    if log_prob is not None:
        (one,) = tested
        if callable(log_prob):
            log_prob = log_prob(samples.states if isinstance(samples, Samples) else np.asarray(samples))
        log_ratios = -checked_log_prob(log_prob, one.chains) + log_weights(one.model, one.words, one.chains)
        found = find_log_z(one.model, log_z, log_z_error, seed_of(one.key), risk, accept_diagnosed)
        return TVEstimate(**density_bounds(log_ratios, found, risk), **_describe(one), **one.context)

    estimates: list[TVEstimate] = []
    judges = (Judge(each.model, state_space(each.model), each.chains, 1, each.key, risk) for each in tested)
    with progress_from(progress) as tracker:
        for portion in portions(judges):
            cases = list(zip(tested[len(estimates) : len(estimates) + len(portion)], portion, strict=True))
            in_need = [judge for each, judge in cases if judge.needs_reference or (each.own and last_run(each.own))]
            give_references(in_need, tracker, accept_diagnosed)
            bound_from_above([(each.own, judge) for each, judge in cases if each.own], tracker)
            tracker.begin("comparing with the model", len(cases))
            for each, judge in cases:
                judge.add(0, each.words[:, None], each.chains)
                estimates += judge.verdicts(confidence=confidence, **each.context)
                tracker.add(1)
    return estimates if is_batch else estimates[0]


def _holds_results(given: Any) -> bool:
    if isinstance(given, Batch):
        return True
    return isinstance(given, list | tuple) and any(isinstance(each, Samples) for each in given[:1])


def _each_tested(samples: Any, model: Any, seed: Any) -> list[_Tested]:
    is_list = isinstance(samples, list | tuple) or getattr(samples, "ndim", 0) == 3
    count = len(samples) if is_list else None
    models = None if model is None else Models.of(model)
    if count is None or (models and (not models.batch or len(models.each) != count)):
        raise BadInput("A batch is compared with its own models, or with a list that has one model for each sample.")
    try:
        keys = [key_of(seed)] * count
    except BadInput:
        keys = batch_keys(seed, count)
    return [_tested(samples[index], models and models.each[index], key) for index, key in enumerate(keys)]


def _tested(samples: Any, model: Any, key: Key) -> _Tested:
    key = fold(key, StreamTag.TV_DISTANCE)
    if not isinstance(samples, Samples):
        if model is None:
            given = type(samples).__name__
            raise BadInput(f"Got {given} and no model: give a result of js.sample, or states and a model.")
        model = concrete(model)
        return _Tested(model, *packed_states(samples, model, "states"), key, None, {})
    if samples.pins is not None and model is None:
        raise BadInput(
            "Each of these chains has pins of its own, so they share no law: give the model to compare with."
        )
    own = samples if samples.pins is None and (model is None or model is samples.model) else None
    model = concrete(samples.model if model is None else model)
    if (model.site_kind, model.n_sites) != (samples.model.site_kind, samples.model.n_sites):
        whose = Message("The samples are of ", samples.model.mention)
        raise BadInput(whose, ", with other sites than ", model.mention, ": use the same graph.")
    context = {
        "dynamics": samples.dynamics,
        "degree_threshold": samples.degree_threshold,
        "unit": samples.dynamics and unit_of(samples.dynamics),
        "guarantee": samples.guarantee if own else None,
    }
    return _Tested(model, samples.words_for(model), samples.chains, fold(key, *samples.key), own, context)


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


def _describe(tested: _Tested) -> dict[str, Any]:
    model, words, chains = tested.model, tested.words, tested.chains
    invalid, plug_in = invalid_words(model, words) & chain_mask(chains), PlugIn()
    if space := state_space(model):
        histogram = histograms(space, 1, chains)
        histogram.add(0, words[:, None], (chain_mask(chains) & ~invalid)[None])
        plug_in = PlugIn(space.plug_in(histogram.counts(slice(1)), chains).item(), space.noise_floor(chains))
    share = int(count_chains(invalid)) / chains
    return {"plug_in": plug_in.value, "noise_floor": plug_in.noise_floor, "invalid_share": share, "chains": chains}

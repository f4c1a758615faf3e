"""`pins=`: each chain is conditioned on its own row, as if it were a member of an ensemble."""

import zlib
from collections import defaultdict
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from jaxsample.arrays import power_of_two, read_only
from jaxsample.dynamics import Tempering
from jaxsample.errors import BadInput, Phrase
from jaxsample.models import FREE, Differences, Lanes, Model
from jaxsample.models.feasible import made_valid
from jaxsample.packing import ALL, LANES, chain_mask, pack, unpack, words_for
from jaxsample.results import Guarantee, Samples
from jaxsample.sampling.driver import Resources, sample_together
from jaxsample.sampling.lists import sample_list, with_known_ladders
from jaxsample.sampling.request import Request
from jaxsample.sampling.shared_words import as_lanes, can_share_words, closing_members, one_ladder
from jaxsample.sampling.starts import Start
from jaxsample.seeds import Key, StreamTag, fold

_STRONGEST_FIRST = ("exact", "certified", "diagnosed", "none")


class _Some(NamedTuple):
    """Some of the chains, which are the first of a result's."""

    chains: np.ndarray
    samples: Samples


def pinned_lanes(model: Model, given: Any) -> Lanes:
    """The argument `pins`, checked."""
    if np.ma.isMaskedArray(given):
        given = np.ma.filled(given.astype(np.result_type(given.dtype, np.int8)), FREE)
    try:
        pins = np.asarray(model.in_site_order("pins", given))
    except ValueError:
        pins = np.zeros(())
    if pins.ndim != 2 or pins.shape[1] != model.n_sites or not len(pins):
        raise BadInput(
            f"pins has shape {pins.shape}: give a row for each chain, and a column for each of the {model.n_sites} "
            "sites. ",
            Phrase("For the same pins in all chains, use model.with_pins."),
        )
    is_whole = pins.dtype.kind in "biu" and pins.min(initial=0) >= FREE and pins.max(initial=0) <= 1
    if not is_whole and (wrong := ~np.isin(pins, (FREE, 0, 1))).any():
        chain, site = np.unravel_index(wrong.argmax(), wrong.shape)
        raise BadInput(
            f"The pin of {model.site_kind} {model.site_label(int(site))!r} in chain {chain} is "
            f"{pins.item(chain, site)!r}: give 0 or 1, or -1 for free (spin -1 is 0)."
        )
    lanes = Lanes(Differences(model, len(pins), read_only(pins.astype(np.int8))), 1)
    assert lanes.pin_words is not None
    may, must = lanes.pin_words
    invalid = model.invalid_chains((must | (model.pins == 1)[:, None] * ALL) & may) & chain_mask(len(pins))
    for chain in np.flatnonzero(unpack(invalid[None], len(pins)))[:1].tolist():
        _model_of_chain(model, pins, chain)  # which raises, with the cause
    return lanes


def key_under_pins(key: Key, lanes: Lanes) -> Key:
    """Pins are often parts of samples that had the same seed. On the same bits, the chains would copy those."""
    return fold(key, StreamTag.OWN_PINS, *(zlib.crc32(words.data) for words in lanes.pin_words or ()))


def _model_of_chain(model: Model, pins: np.ndarray, chain: int) -> Model:
    own = pins[chain]
    for site in np.flatnonzero((own != FREE) & (model.pins == 1 - own)).tolist():
        raise BadInput(
            f"Contradictory pins in chain {chain}: {model.site_kind} {model.site_label(site)!r} is pinned to "
            f"{int(own[site])}, and the model pins it to {model.pins[site]}. Keep one."
        )
    try:
        return model.with_pins(np.where(own == FREE, model.pins, own))
    except BadInput as error:
        raise BadInput(f"In chain {chain}: ", error.message) from None


def sample_pinned(request: Request, lanes: Lanes, resources: Resources) -> Samples:
    tempering, shares = request.dynamics, can_share_words(request)
    if request.draws and not shares:
        raise BadInput(
            "Under each chain's own pins, draws need sweeps that sum nothing out, or tempering of a fixed length: "
            "leave the dynamics and the degree threshold out."
        )
    if isinstance(tempering, Tempering):
        request, ladders = with_known_ladders(request, tempering)
        if not ladders[0]:
            tempering = one_ladder(request, tempering, lanes.differences, request.keys[0], resources)
        request = replace(request, dynamics=tempering.on(ladders[0]) if ladders[0] else tempering)
    request = replace(request, starts=[_clamped(request.models[0], start, lanes) for start in request.starts])
    whole = as_lanes(request, lanes, request.keys[0])
    if shares and request.length is not None:
        return sample_together(whole, resources).samples(0)
    closed, finding = closing_members(whole, resources) if shares else (np.zeros(request.chains, bool), None)
    if closed.all():
        return sample_together(whole, resources, finding).samples(0)

    undrawn = replace(request, draws=None, observables=None, pins=None)
    parts = _one_model_a_row(undrawn, lanes, np.flatnonzero(~closed), resources)
    if len(quick := np.flatnonzero(closed)):
        shared = as_lanes(undrawn, Lanes(lanes.differences.only(quick), 1), request.keys[0])
        parts.append(_Some(quick, sample_together(shared, resources.section("shared"), finding).samples(0)))
    samples = _merged(request, parts)
    if not request.draws or (samples.guarantee.route == "failed" and not request.keep_failures):
        return samples
    drawing = replace(whole, length=0, starts=[Start(samples.words, samples.chains, samples.key, samples.time)])
    return replace(sample_together(drawing, resources.section("draws")).samples(0), guarantee=samples.guarantee)


def _clamped(model: Model, start: Start, lanes: Lanes) -> Start:
    if start.is_random:
        return start
    copies = start.words[..., None] if start.copies is None else start.copies
    copies = np.stack([made_valid(model, words, lanes.pin_words) for words in np.moveaxis(copies, 2, 0)], axis=2)
    return Start(copies[..., -1], lanes.total, start.key, start.time, copies=copies)


def _one_model_a_row(request: Request, lanes: Lanes, chains: np.ndarray, resources: Resources) -> list[_Some]:
    """These chains by any route, from a model for each distinct row. Rows that are about as common run together."""
    model, pins = request.models[0], lanes.differences.pins
    assert pins is not None
    alike, by_size = defaultdict(list), defaultdict(list)
    for chain in chains.tolist():
        alike[pins[chain].tobytes()].append(chain)
    for same in alike.values():
        by_size[power_of_two(max(len(same), LANES))].append(np.array(same))
    parts: list[_Some] = []
    for size, rows in sorted(by_size.items()):
        listed = replace(
            request,
            models=[_model_of_chain(model, pins, same[0]) for same in rows],
            keys=[fold(request.keys[0], StreamTag.OWN_PINS, int(same[0])) for same in rows],
            chains=size,
            starts=[_of_chains(start, np.resize(same, size)) for start in request.starts for same in rows],
        )
        parts += map(_Some, rows, sample_list(listed, resources.section(f"{size}-chains")))
    return parts


def _of_chains(start: Start, chains: np.ndarray) -> Start:
    if start.is_random:
        return start
    word, lane = np.divmod(chains.astype(np.uint32), LANES)
    return Start(pack((start.words[:, word] >> lane & 1).T), len(chains), None, start.time)


def _merged(request: Request, parts: list[_Some]) -> Samples:
    model = request.models[0]
    states = np.empty((request.chains, model.n_sites), np.int8)
    for chains, samples in parts:
        states[chains] = unpack(samples.words[:, : words_for(len(chains))], len(chains))
    weakest = max(parts, key=lambda part: _STRONGEST_FIRST.index(part.samples.guarantee.kind))
    guarantee: Guarantee = weakest.samples.guarantee
    if request.length is None:
        method = f"each chain by a route of its own, and chain {weakest.chains[0]} thus: {guarantee.method}"
        guarantee = replace(guarantee, method=method)
    return Samples(
        model=model,
        words=pack(states),
        chains=request.chains,
        guarantee=guarantee,
        key=request.keys[0],
        summed_out=np.logical_or.reduce([part.samples.summed_out for part in parts]),
        dynamics=request.dynamics.name,
        degree_threshold=request.degree_threshold if isinstance(request.degree_threshold, int) else None,
        time=max(part.samples.time for part in parts),
        pins=request.pins,
    )

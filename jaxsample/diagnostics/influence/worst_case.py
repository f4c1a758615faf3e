"""Spectral independence in the worst case over pinnings."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from jaxsample.diagnostics.influence.independence import spectral_independence
from jaxsample.diagnostics.influence.matrix import CHEAP, exact_influence
from jaxsample.diagnostics.influence.pinnings import largest_eigenvalue, pinning_table
from jaxsample.diagnostics.influence.sites import free_sites, given_threshold
from jaxsample.errors import BadInput, TooLarge, fraction, whole_number
from jaxsample.models import FREE, Model
from jaxsample.results import Estimate
from jaxsample.runtime import Models, Progress, Report, progress_from
from jaxsample.seeds import Key, batch_keys, seed_of

_PINNED_SHARE = 0.1
_SITES_TRIED = 2048
_QUANTITY = "worst-case spectral independence"


def worst_case_independence(
    model: Any,
    degree_threshold: int | None = None,
    *,
    tries: int | None = None,
    seed: Any = 0,
    confidence: float = 0.95,
    accept_diagnosed: bool = False,
    progress: bool | Report | Progress | None = None,
) -> Any:
    """η = max over pinnings τ of U of λ1(Ψ_τ): Definition 6 of the paper, for the model under its own pins.

    With at most 12 free sites in U every pinning is tried, and `low == high`. Otherwise `value` and `low` are a lower
    bound from a search, and `high` is only the trivial |U| - 1. Where eigenvalues are exact, the search changes one pin
    at a time, `tries` times (by default 2,048 / |U|). Where they need samples, it tries no pins and a tenth pinned.
    The other arguments are those of `spectral_independence`, and a list of models shares tiles as it does there.

    >>> import jaxsample as js
    >>> print(worst_case_independence(js.HardCore(js.grid(1, 2), fugacity=3)))
    0.75 (exact)
    """
    models, threshold = Models.of(model), given_threshold(degree_threshold)
    confidence = fraction("confidence", confidence)
    tries = None if tries is None else whole_number("tries", tries)
    keys = models.keys(seed)
    with progress_from(progress) as tracker:
        tracker.begin("trying pinnings", len(keys))
        found = {}
        for position, (each, key) in enumerate(zip(models.each, keys, strict=True)):
            with suppress(TooLarge):
                found[position] = _without_samples(each, threshold, tries, key)
            tracker.add(1)
        pinned = {at: _pinnings(models.each[at], threshold, keys[at]) for at in range(len(keys)) if at not in found}
        # The pinnings of one model divide the risk between them, so models with equally many can share a call.
        for count in sorted(set(map(len, pinned.values()))):
            positions = [at for at in pinned if len(pinned[at]) == count]
            estimates = spectral_independence(
                [each for at in positions for each in pinned[at]],
                threshold,
                seed=[seed_of(key) for at in positions for key in batch_keys(seed_of(keys[at]), count)],
                confidence=1 - (1 - confidence) / count,
                accept_diagnosed=accept_diagnosed,
                progress=tracker,
            )
            for index, at in enumerate(positions):
                found[at] = best_of_pinnings(models.each[at], estimates[index * count :][:count], confidence)
    labelled = [replace(found[position], quantity=_QUANTITY) for position in range(len(keys))]
    return labelled if models.batch else labelled[0]


def best_of_pinnings(model: Model, estimates: Sequence[Estimate], confidence: float) -> Estimate:
    """The lower bound on η that follows from sampled spectral independences, which hold together at this confidence."""
    best = max(estimates, key=lambda estimate: estimate.low)
    trivial = float(free_sites(model, best.degree_threshold).sum() - 1)
    tried = f"the best of {len(estimates)} pinnings" if len(estimates) > 1 else "the model's own pins"
    method = f"a lower bound: {tried}, from samples"
    return replace(best, value=best.low, high=trivial, confidence=confidence, method=method, quantity=_QUANTITY)


def _without_samples(model: Model, threshold: int | None, tries: int | None, key: Key) -> Estimate:
    sites = np.flatnonzero(free_sites(model, threshold))
    table = pinning_table(model, sites) if len(sites) > 1 else np.ones(())
    if table is not None:
        value = largest_eigenvalue(table)
        return Estimate(value=value, low=value, high=value, method="every pinning", degree_threshold=threshold)
    trivial = len(sites) - 1.0
    tries = _SITES_TRIED // len(sites) if tries is None else tries
    value = min(_climb(model, threshold, sites, tries, np.random.default_rng(key)), trivial)
    method = f"a lower bound: the best of {tries + 1:,} pinnings"
    return Estimate(value=value, low=value, high=trivial, confidence=1.0, method=method, degree_threshold=threshold)


def _pinnings(model: Model, threshold: int | None, key: Key) -> list[Model]:
    """The model as it is, and with a random tenth of its free sites pinned to each spin that they can all take."""
    chosen = free_sites(model, threshold).copy()
    chosen[chosen] = np.random.default_rng(key).random(chosen.sum()) < _PINNED_SHARE
    spins = (0,) if model.has_hard_constraints else (0, 1)
    return [model, *(model.with_pins(np.where(chosen, spin, model.pins)) for spin in spins)]


def _climb(model: Model, threshold: int | None, sites: np.ndarray, tries: int, rng: np.random.Generator) -> float:
    best = exact_influence(model, threshold, CHEAP).eigenvalue
    for _ in range(tries):
        pins, site = model.pins.copy(), rng.choice(sites)
        pins[site] = rng.choice([spin for spin in (FREE, 0, 1) if spin != pins[site]])
        with suppress(BadInput, TooLarge):  # a pinning that no state agrees with, or one that lost the cheap order
            candidate = model.with_pins(pins)
            value = exact_influence(candidate, threshold, CHEAP).eigenvalue
            if value >= best - 1e-12:
                model, best = candidate, max(best, value)
    return best

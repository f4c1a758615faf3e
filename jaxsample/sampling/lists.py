"""A list of models. Under tempering each has its own ladder, and those with equally many rungs share tiles."""

from dataclasses import replace

import numpy as np

from jaxsample.dynamics import Tempering
from jaxsample.models import Lanes
from jaxsample.packing import words_for
from jaxsample.pilots import by_rung_count, tuned_ladders
from jaxsample.results import Samples
from jaxsample.runtime import Engine
from jaxsample.sampling import migration
from jaxsample.sampling.driver import Resources, sample_together
from jaxsample.sampling.request import Request

_SITES_AT_ONCE = 1 << 18  # the pilots hold 1,024 chains of each on every rung


def sample_list(request: Request, resources: Resources) -> list[Samples]:
    tempering = request.dynamics
    if not isinstance(tempering, Tempering):
        return sample_together(request, resources).of_each_model()
    results: dict[int, Samples] = {}
    if resources.store.get(migration.TEMPERED) is not None:
        resources = resources._replace(across_hosts=False)
        for position, section, old in migration.tempered_models(tempering, len(request.models), resources.store):
            begun = replace(request.only([position]), dynamics=old)
            results[position] = sample_together(begun, resources.section(section)).samples(0)
    left = np.array([position for position in range(len(request.models)) if position not in results], int)
    part = np.cumsum([request.models[position].n_sites for position in left]) // _SITES_AT_ONCE
    for index in np.unique(part).tolist():
        positions = left[part == index].tolist()
        found = _tempered(request.only(positions), tempering, resources.section(f"part-{index}"))
        results |= zip(positions, found, strict=True)
    return [results[position] for position in range(len(results))]


def _tempered(request: Request, tempering: Tempering, resources: Resources) -> list[Samples]:
    request, ladders = with_known_ladders(request, tempering)
    if untuned := [position for position, ladder in ladders.items() if not ladder]:
        ladders |= zip(untuned, tuned(request.only(untuned), tempering, resources), strict=True)
    results: dict[int, Samples] = {}
    for count, positions in by_rung_count(ladders).items():
        cohort = replace(request.only(positions), dynamics=tempering.on_each([ladders[p] for p in positions]))
        found = sample_together(cohort, resources.section(f"{count}-rungs")).of_each_model()
        results |= zip(positions, found, strict=True)
    return [results[position] for position in range(len(results))]


def with_known_ladders(request: Request, tempering: Tempering) -> tuple[Request, dict[int, tuple[float, ...]]]:
    """The request with the rungs that its starts go on with, and each model's scales: none if they must be tuned."""
    ladders, starts = dict.fromkeys(range(len(request.models)), tempering.scales), list(request.starts)
    for position, start in enumerate(starts):
        if start.ladder and (with_rungs := start.on_its_ladder(request.models[position], tempering.scales)):
            starts[position], ladders[position] = with_rungs, tempering.on(start.ladder.scales).scales
    return replace(request, starts=starts), ladders


def tuned(
    request: Request, tempering: Tempering, resources: Resources, lanes: Lanes | None = None
) -> list[tuple[float, ...]]:
    """Scales for each model, or if there are `lanes`, one set for all the members of those."""
    workers, progress, width = resources.workers, resources.progress, words_for(request.chains)
    engine = Engine(request.models, request.keys, tempering, None, workers, progress, usual_words=width, lanes=lanes)
    return [tempering.on(each).scales for each in tuned_ladders(engine, tempering, resources.store.section("tuning"))]

"""Resuming a checkpoint of format 1, which release 0.1.0 wrote in two layouts and under another order of updates.

A finished model's samples are kept, a forward run goes on from its states, and pilots start again. So does a half-done
coupling, whole: its sweeps can't be replayed, and keeping only the chains that met would be biased.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from jaxsample.dynamics import Tempering
from jaxsample.packing import ALL, LANES, count_chains
from jaxsample.runtime import RunStore
from jaxsample.sampling import findings as stored
from jaxsample.sampling.routes import Finding, Sampling

Arrays = dict[str, np.ndarray]

TEMPERED = "tempered_by_version_1"  # which each host ran by itself
_ROUTES = (None, "coupling", "elimination", "diagnosis", "failed")


def from_version_1(arrays: Arrays, draws: int | None) -> Arrays:
    """The arrays as format 2 names them. Tempering had a page for each model, named by its position."""
    if "clock" in arrays:
        return _from_one_state(arrays)
    pages: dict[str, Arrays] = defaultdict(dict)
    for name, array in arrays.items():
        position, _, field = name.partition("/")
        pages[position][field] = array
    return {TEMPERED: np.array(True)} | {
        f"model-{position}/{name}": array
        for position, page in pages.items()
        if page["phase"] == "sampling"
        for name, array in _from_page(page, draws).items()
    }


def tempered_models(tempering: Tempering, count: int, store: RunStore) -> Iterator[tuple[int, str, Tempering]]:
    """Each begun model's position, its section of the store, and its ladder, whose rungs kept their fields."""
    for position in range(count):
        if (scales := store.section(f"model-{position}").get("scales")) is not None:
            yield position, f"model-{position}", replace(tempering.on(scales), keep_fields=True)


def _from_one_state(old: Arrays) -> Arrays:
    new = {name: array for name, array in old.items() if not name.startswith("pilot/")}
    new["old_schedule"] = np.ones_like(new["clock"])
    routes, lengths, reasons = (new.pop(name, np.zeros(1, int)).tolist() for name in ("route", "length", "reason"))
    if all(routes):  # else the pilots were still running, or the length is fixed
        new[stored.NAME] = stored.encoded(
            Finding(_ROUTES[route], length, reason=reason, settled=True)
            for route, length, reason in zip(routes, lengths, reasons, strict=True)
        )
    return new


def _from_page(page: Arrays, draws: int | None) -> Arrays:
    rungs, (*_, time, _) = page["words"], page["run"].tolist()
    (kind, method), width = page["guarantee"].tolist(), rungs.shape[2]
    finding = Finding("diagnosis" if kind == "diagnosed" else "failed", int(page["end"]), reason=method, settled=True)
    new = {
        stored.NAME: stored.encoded([finding]),  # which a fixed length overrides
        "scales": page["scales"],
        "words": rungs[-1].copy(),
        "rungs": np.moveaxis(rungs, 0, 2),
        "clock": np.full((1, width), time, np.int32),
        "version": np.ones((1, width), np.int32),
    }
    new |= {name: page[name].T[None] for name in ("seen_first", "seen_last", "swaps", "round_trips")}
    new |= {name: array for name, array in page.items() if name.startswith("example/")}
    if draws and (drawn := int(page.get("drawn", 0))):
        new |= {"drawn": np.full((1, width), drawn, np.int32), "ones": page["ones"]}
        for name, by_draw in page.items():
            if name == "draws/state":
                new["states"] = np.zeros((*rungs.shape[1:], draws), np.uint32)
                new["states"][..., :drawn] = np.moveaxis(by_draw, 0, 2)
            elif name.startswith("draws/"):
                by_chain = np.zeros((width * LANES, draws, *by_draw.shape[2:]), by_draw.dtype)
                by_chain[: by_draw.shape[1], :drawn] = by_draw.swapaxes(0, 1)
                new[name.replace("draws/", "trace/", 1)] = by_chain.reshape(1, width, LANES, *by_chain.shape[1:])
    return new


def restart_half_done(sampling: Sampling, findings: Mapping[int, Finding]) -> dict[int, Finding]:
    """The findings, with those forgotten whose coupling must start again, and may now need another route.

    Only once the hosts have shared what they hold is it known which couplings were finished.
    """
    coupling, state, old_schedule = sampling.coupling, sampling.state, sampling.old_schedule
    if coupling is None or not old_schedule.any():
        return dict(findings)
    unproven, started = coupling.unproven & state.mask, coupling.started
    round_is_whole = ((unproven == 0) | (started == started.max(axis=1, keepdims=True))).all(axis=1)
    few_are_open = count_chains(unproven) <= sampling.request.allowed_open
    finished = round_is_whole & few_are_open & ~coupling.paused.any(axis=1)
    again = [
        position
        for position in np.flatnonzero(old_schedule.any(axis=1) & ~finished).tolist()
        if findings[position].route == "coupling" or not findings[position].settled
    ]
    findings = {**findings, **dict.fromkeys(again, Finding())}
    stored.save_findings(state.store, findings.values())
    coupling.started[again], coupling.unproven[again], coupling.paused[again] = 0, ALL, 0
    state.forget(np.array(again, int))
    old_schedule[again] = 0
    return findings

"""Which cells run together, and running them so that one failure spoils no other cell."""

from collections.abc import Iterable, Sequence
from typing import Any

import jax

from jaxsample.dynamics import resolve
from jaxsample.errors import TooLarge
from jaxsample.experiments.cells import Cell, ModelMaker
from jaxsample.experiments.measures import MEASURES, memory_of
from jaxsample.experiments.records import OUT_OF_TIME, Outcome
from jaxsample.experiments.wording import in_config_terms
from jaxsample.memory import host_memory

# A batch is what a kill can lose: some seconds of sweeps.
_MOST_CELLS = 4096
_CPU_SPINS, _ACCELERATOR_SPINS = 1 << 29, 1 << 34
_SHORT_WAIT = 1024  # vertices: below this, waiting costs less than compiling for each size


def batches(cells: Iterable[Cell]) -> list[list[Cell]]:
    most_spins = _CPU_SPINS if jax.default_backend() == "cpu" else _ACCELERATOR_SPINS
    found: list[list[Cell]] = []
    filling: dict[Any, tuple[list[Cell], float]] = {}
    for cell in cells:
        measure, options = cell.settings["measure"], cell.options
        if not MEASURES[measure].batched:
            found.append([cell])
            continue
        # Single-site chains of one batch step together, so a small graph waits on a large one.
        size = resolve(options.get("dynamics", "sweep")).sweep_length(max(cell.settings["n"], _SHORT_WAIT))
        key = (measure, cell.settings["model"], size, repr(sorted(options.items())))
        spins = cell.sites * options.get("chains", MEASURES[measure].usual_chains)
        members, held = filling.get(key, ([], 0))
        if not members or len(members) == _MOST_CELLS or held + spins > most_spins:
            members, held = [], 0
            found.append(members)
        members.append(cell)
        filling[key] = members, held + spins
    return found


def compute(cells: Sequence[Cell], maker: ModelMaker) -> list[Outcome]:
    """The outcomes of one batch. If it fails it is halved, until the cells that fail stand alone."""
    try:
        found = _take(cells, maker)
    except Exception as error:
        if type(error).__name__ == OUT_OF_TIME:
            raise
        found = [error.with_traceback(None)]  # its frames may hold the very memory that ran out
    if len(found) < len(cells):
        return compute(cells[: len(cells) // 2], maker) + compute(cells[len(cells) // 2 :], maker)
    return [
        Outcome(cell.id, dict(cell.settings), error=f"{type(each).__name__}: {in_config_terms(each)}")
        if isinstance(each, Exception)
        else Outcome(cell.id, dict(cell.settings), each, phases_judged=True)
        for cell, each in zip(cells, found, strict=True)
    ]


def _take(cells: Sequence[Cell], maker: ModelMaker) -> list[Any]:
    first = cells[0]
    measure, options = MEASURES[first.settings["measure"]], dict(first.options)
    # A process that the system kills records nothing, and would die at the same cell on every resume.
    if (needed := max(map(memory_of, cells))) > host_memory():
        raise TooLarge(f"The cell needs about {needed / 1e9:,.1f} GB, more than this job may use: lower n or chains.")
    if options.get("degree_threshold") == "none":
        options["degree_threshold"] = None
    if measure.batched:
        return measure.take([maker.model(cell) for cell in cells], [cell.seed for cell in cells], **options)
    if "graphs" in options:
        models = [maker.model(first, member) for member in range(options.pop("graphs"))]
        return [measure.take(models, first.seed, **options)]
    return [measure.take(maker.model(first), first.seed, **options)]

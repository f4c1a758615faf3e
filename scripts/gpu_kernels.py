"""Each kernel that runs sweeps, with the program and the arguments that it would get on a GPU."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np

import jaxsample as js
from jaxsample.counting import tallies
from jaxsample.dynamics import Cliques, Dynamics, Sweep, Tempering
from jaxsample.models import Lanes
from jaxsample.packing import words_for
from jaxsample.plan.tiling import ACCELERATOR
from jaxsample.runtime import BlockProgram, Engine
from jaxsample.runtime.groups import Job
from jaxsample.runtime.lane_tables import lane_tables

WORKS = ("sweeps", "intervals", "finalisation", "tempering", "counting", "cliques", "ensemble")
RUNGS = 8


def works_for(model: js.Model) -> tuple[str, ...]:
    return tuple(work for work in WORKS if work != "cliques" or model.sites_exclude)


def ensemble_of(model: js.Model) -> js.Ensemble:
    """Members that differ in the signs of their couplings, or if they have none, in their pins."""
    if model.sites_exclude:
        return js.Ensemble([model, model.with_pins(np.where(np.arange(model.n_sites) == 0, 0, model.pins))])
    return js.Ensemble(js.Ising(model.graph, coupling=sign * model.couplings, field=model.fields) for sign in (1, -1))


def kernel_for(
    model: js.Model, work: str, chains: int, threshold: Any = "auto", dynamics: Dynamics | None = None
) -> tuple[Callable[..., Any], BlockProgram, tuple[Any, ...]]:
    """The kernel, its static argument, and the others or their outlines. It uses up the second of those."""
    dynamics = dynamics or {"tempering": Tempering().on(np.linspace(0, 1, RUNGS)), "cliques": Cliques()}.get(
        work, Sweep()
    )
    bounds = 2 if work in ("intervals", "cliques") else 1
    lanes = Lanes(ensemble_of(model).differences, 2) if work == "ensemble" else None
    threshold = threshold if work in ("sweeps", "intervals", "finalisation") else None
    engine = Engine([lanes.differences.common if lanes else model], [(0, 0)], dynamics, threshold, lanes=lanes)
    engine.workers.limits = ACCELERATOR
    words = words_for(chains)
    shape, problem = engine.lay_out(Job(engine.pieces(words, 1)[0], words, bounds))
    if lanes:
        one_word = lane_tables(lanes, engine.groups[0].plan, np.arange(1))
        tables = jax.tree.map(lambda table: jax.ShapeDtypeStruct((*table.shape[:-1], words), table.dtype), one_word)
        problem = problem._replace(lanes=tables._replace(leaf_edges=one_word.leaf_edges))
    program, rows = BlockProgram(dynamics.for_compiling(), shape), len(problem.tables.sites)
    extras = {}
    for name, extra in dynamics.extras.items():
        sizes = rows if extra.per_site else 1, words, extra.depth(shape.copies)
        extras[name] = jax.ShapeDtypeStruct(sizes, extra.dtype)
    if bounds == 2:
        state = jax.eval_shape(program.start_intervals, problem, None)
    else:
        state = jax.eval_shape(program.start, problem, None, extras)
    time, count = np.uint32(0), np.int32(0)
    if work == "finalisation":
        return BlockProgram.finished, program, (problem, state, time)
    if work == "counting":
        totals = jax.ShapeDtypeStruct((rows, tallies.COLUMNS, words), np.float32)
        watched = tallies.Watched(np.zeros(1, np.int32), np.int32(1))
        return tallies.tally_sites, program, (problem, (state, totals), watched, time, count)
    return BlockProgram.advance, program, (problem, state, time, count)

"""`run`: the one way in which chains get onto the devices, and its simplest use."""

import threading
from collections.abc import Callable, Sequence
from typing import TypeVar

import jax
import numpy as np

from jaxsample.arrays import padded
from jaxsample.kernels import Problem
from jaxsample.plan.tiling import Shape
from jaxsample.runtime.block import Block
from jaxsample.runtime.engine import Engine
from jaxsample.runtime.groups import Group, Job, Piece
from jaxsample.runtime.lane_tables import lane_tables
from jaxsample.runtime.state import RunState

Result = TypeVar("Result")


def run(
    engine: Engine,
    task: Callable[[Block], Result],
    pieces: Sequence[Piece],
    *,
    stage: str | None = None,
    state: RunState | None = None,
    bounds: int = 1,
    usual_blocks: bool = False,
) -> list[Result]:
    """Cut the pieces into blocks, and call `task` on each from the workers' threads.

    With a `state`, the hosts divide the pieces, and then exchange what their tasks committed to it. `bounds` is 2 for
    intervals. `usual_blocks` keeps to the shape of the main run, for kernels that were compiled ahead.
    """
    jobs = engine.jobs(state.own_share(pieces) if state else pieces, bounds, usual_blocks)
    if stage:
        engine.progress.begin(stage, sum(engine.work(job) * job.piece.length for job in jobs))
    mask = state.mask if state else None
    placements = {device: _Placement(engine, device, mask) for device in engine.workers.devices}

    def on_block(job: Job, device: jax.Device) -> Result:
        return task(Block(engine, job, device, placements[device].place))

    results = engine.workers.map(on_block, jobs)
    if state:
        state.share()
    return results


class _Placement:
    """The arrays of the last group that ran on a device. Jobs come group by group, so its other blocks reuse them."""

    def __init__(self, engine: Engine, device: jax.Device, mask: np.ndarray | None) -> None:
        self._engine, self._device, self._mask, self._lock = engine, device, mask, threading.Lock()
        self._group: Group | None = None
        self._layouts: dict[tuple[int, str], tuple[Shape, Problem]] = {}

    def place(self, job: Job) -> tuple[Shape, Problem]:
        group, words, _ = job.piece
        with self._lock:
            if group is not self._group:
                self._group, self._layouts = group, {}
            if (job.width, job.tuning) not in self._layouts:
                shape, problem = self._engine.lay_out(job)
                for _, placed in self._layouts.values():  # the large arrays are the same in every layout
                    problem = problem._replace(tables=placed.tables, weights=placed.weights)
                self._layouts[job.width, job.tuning] = shape, jax.device_put(problem, self._device)
            shape, problem = self._layouts[job.width, job.tuning]
        problem = problem._replace(word_numbers=padded(words.astype(np.uint32), shape.words))
        if self._engine.lanes:
            tables = lane_tables(self._engine.lanes, group.plan, np.asarray(problem.word_numbers))
            problem = problem._replace(lanes=jax.device_put(tables, self._device))
        if self._mask is not None:
            problem = problem._replace(word_masks=padded(self._mask[words], shape.words))
        return shape, problem


def pieces_by_length(group: Group, lengths: np.ndarray, due: np.ndarray) -> list[Piece]:
    """The words that are due, those together that have equally far to go."""
    return [Piece(group, np.flatnonzero(due & (lengths == each)), each) for each in np.unique(lengths[due]).tolist()]


def run_forward(engine: Engine, state: RunState, until: int, stage: str = "sampling") -> None:
    """Bring every chain of the engine's models to time `until`, from where the state has it or else from all 0."""

    def task(block: Block) -> None:
        state.resume(block)
        block.advance_to(until, state.pauses(lambda: state.commit_chains(block)))
        state.commit_chains(block, last=True)

    pieces = []
    for group in engine.groups:
        clock = state.clock[group.leader]
        due = (clock < until) | ~state.committed(group.leader)  # even a run of length 0 finalises its start
        pieces += pieces_by_length(group, until - clock.astype(np.int64), due)
    run(engine, task, pieces, stage=stage, state=state)

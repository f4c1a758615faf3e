"""Chains on a device, and the compiled kernels that move and read them."""

from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxsample import kernels
from jaxsample.arrays import Array
from jaxsample.dynamics.base import Dynamics, Snapshot, State
from jaxsample.errors import Cancelled
from jaxsample.kernels import Chains, Problem, openness
from jaxsample.kernels.shapes import Index, SiteWords, Time
from jaxsample.plan.loops import Tuning
from jaxsample.plan.tables import Weights, room_for_models
from jaxsample.plan.tiling import Shape
from jaxsample.runtime.devices import compiled, outlines
from jaxsample.runtime.engine import Engine
from jaxsample.runtime.groups import Group, Job, Piece

Pause = Callable[[bool], None]  # called between strides, and told whether the run is cancelled


class BlockProgram(NamedTuple):
    """What a block's kernels are compiled for. They are its methods, and it is their static argument."""

    dynamics: Dynamics
    shape: Shape

    def start(self, problem: Problem, words: SiteWords | None, extras: Mapping[str, Array]) -> State:
        return self.dynamics.start(self.shape, problem, words, extras)

    def start_intervals(self, problem: Problem, bounds: Array | None) -> Chains:
        return self.dynamics.start_intervals(self.shape, problem, bounds)

    def advance(self, problem: Problem, state: State, time: Time, count: Index) -> State:
        return self.dynamics.advance(self.shape, problem, state, time, count)

    def finished(self, problem: Problem, state: State, time: Time) -> tuple[SiteWords, State]:
        """Returning the state too lets XLA finalise it in place."""
        state = self.dynamics.finalise(self.shape, problem, state, time)
        return self.words(problem, state), state

    def words(self, problem: Problem, state: State) -> SiteWords:
        return self.dynamics.words(problem, state)

    def extras(self, problem: Problem, state: State) -> dict[str, Array]:
        return self.dynamics.extras_of(problem, state)

    def bounds(self, problem: Problem, intervals: Chains) -> Array:
        return kernels.by_site(problem.tables, intervals)

    def copy_of_lower_bound(self, chains: Chains) -> Chains:
        return jax.tree.map(jnp.copy, kernels.lower_bound(chains))


class DeviceTally(NamedTuple):
    """Sums along the chains, kept on the device.

    `kernel(program, problem, (state, totals), given, time, count)` advances the state and returns the new pair.
    """

    kernel: Callable[..., tuple[State, Any]]
    totals: Any
    given: Any
    period: int = 1  # `count` is a multiple of this


class Block:
    """Some words of one group's chains, or of their intervals, on one device."""

    def __init__(self, engine: Engine, job: Job, device: jax.Device, place: Callable[[Job], tuple[Shape, Problem]]):
        """`place` lays a job out, and puts its arrays on the device."""
        self.group, self.words, self.device = job.piece.group, job.piece.words, device
        self._engine, self.work, dynamics = engine, engine.work(job), engine.dynamics.for_compiling()
        self.shape, self._problem = place(job._replace(tuning="usual"))
        self._program = BlockProgram(dynamics, self.shape)
        # Only `advance_to` is tuned to the run, so that all runs share the other kernels.
        tuned_shape, self._tuned_problem = (self.shape, self._problem) if job.tuning == "usual" else place(job)
        self._tuned = BlockProgram(dynamics, tuned_shape)
        self._advance = compiled(BlockProgram.advance, device.platform, donate=True, threaded=job.tuning == "threaded")
        self.time = 0

    def start(self, snapshot: Snapshot | None = None) -> None:
        """Put the chains where a snapshot has them, or at time 0 with every free site at 0."""
        shape = self.shape
        extras: dict[str, np.ndarray] = {}
        for name, extra in self._engine.dynamics.extras.items():
            rows = len(self._problem.tables.sites) if extra.per_site else room_for_models(len(self.group.models))
            extras[name] = np.zeros((rows, shape.words, extra.depth(shape.copies)), extra.dtype)
            if snapshot:
                _corner(extras[name], snapshot.extras[name].shape)[...] = snapshot.extras[name]
        self.state = self._call(BlockProgram.start, self._problem, snapshot and self._padded(snapshot.words), extras)
        self.time = snapshot.time if snapshot else 0

    def start_intervals(self, time: int = 0, bounds: np.ndarray | None = None) -> None:
        """Open the intervals wide, or put them at these bounds (site × bound × word)."""
        self.state = self._call(
            BlockProgram.start_intervals, self._problem, None if bounds is None else self._padded(bounds)
        )
        self.time = time

    def use_weights(self, weights: Weights) -> None:
        """Go on under other parameters."""
        placed = jax.device_put(weights, self.device)
        self._problem = self._problem._replace(weights=placed)
        self._tuned_problem = self._tuned_problem._replace(weights=placed)

    def advance_to(self, time: int, pause: Pause | None = None) -> None:
        for clock, count in self._strides(time, pause):
            moved = self._advance(self.device, self._tuned, self._tuned_problem, self.state, clock, count)
            self.state = jax.block_until_ready(moved)

    def tally_to(self, time: int, tally: DeviceTally) -> Any:
        """Advance with a tally's kernel, and return its totals."""
        kernel = compiled(tally.kernel, self.device.platform, donate=True)
        totals, given = jax.device_put((tally.totals, tally.given), self.device)
        for clock, count in self._strides(time, period=tally.period):
            moved = kernel(self.device, self._program, self._problem, (self.state, totals), given, clock, count)
            self.state, totals = jax.block_until_ready(moved)
        return totals

    def _strides(self, time: int, pause: Pause | None = None, period: int = 1) -> Iterator[tuple[np.uint32, np.int32]]:
        """The way to `time` in short calls, as (time, count), so that progress shows and Ctrl-C is heard."""
        stride = period * max(int(self._engine.workers.limits.call_work / self.work / period), 1)
        while self.time < time:
            cancelled = self._engine.workers.cancelled.is_set()
            if pause:
                pause(cancelled)
            if cancelled:
                raise Cancelled
            count = min(stride, time - self.time)
            yield self._clock(), np.int32(count)
            self.time += count
            self._engine.progress.add(count * self.work)

    def finished(self, last: bool = False) -> np.ndarray:
        """The finalised states now, site × word; for intervals, of the lower bounds. `last` may use the chains up."""
        if self.shape.final is None:
            return self._fetch(self._call(BlockProgram.words, self._problem, self.state))
        in_place = last and self.state.spins.shape[1] == 1
        chains = self.state if in_place else self._call(BlockProgram.copy_of_lower_bound, self.state)
        shared_with_intervals = self._program._replace(shape=replace(self.shape, cover_planes=1))
        finish = compiled(BlockProgram.finished, self.device.platform, donate=True)
        return self._fetch(finish(self.device, shared_with_intervals, self._problem, chains, self._clock())[0])

    def extras(self) -> dict[str, np.ndarray]:
        """The rest of a snapshot, with the padding of its first and last axes still on."""
        found = self._call(BlockProgram.extras, self._problem, self.state) if self._engine.dynamics.extras else {}
        return {name: np.asarray(array)[:, : len(self.words)] for name, array in found.items()}

    def bounds(self) -> np.ndarray:
        """The intervals as they stand, site × bound × word."""
        return self._fetch(self._call(BlockProgram.bounds, self._problem, self.state))

    def openness(self) -> tuple[np.ndarray, np.ndarray]:
        """For each model of the group, its open chains (by word), and the open sites in the first word's chains."""
        kernel = openness.of_one_model if len(self.group.models) == 1 else openness.of_each_model
        # A pilot has one word, and need not pay for the padding.
        words = 1 if len(self.words) == 1 and len(self.group.models) > 1 else self.shape.words
        found = compiled(kernel, self.device.platform)(self.device, words, self._problem.tables, self.state)
        chains, sites = (np.asarray(each)[: len(self.group.models)] for each in found)
        return chains[:, : len(self.words)], sites.sum(axis=1, dtype=np.int64)

    def _call(self, kernel: Callable[..., Any], *arguments: Any) -> Any:
        return compiled(kernel, self.device.platform)(self.device, self._program, *arguments)

    def _clock(self) -> np.uint32:
        return np.uint32(self.time % 2**32)

    def _padded(self, words: np.ndarray) -> np.ndarray:
        block = np.zeros((len(self._problem.tables.sites), *words.shape[1:-1], self.shape.words), np.uint32)
        _corner(block, words.shape)[...] = words
        return block

    def _fetch(self, by_site: Array) -> np.ndarray:
        return np.asarray(by_site)[: self.group.plan.site_start[-1], ..., : len(self.words)]


def _corner(array: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    return array[tuple(slice(size) for size in shape)]


class Upcoming(NamedTuple):
    """A kernel to compile ahead. `arguments` gives arrays shaped like those that follow its `Problem`."""

    kernel: Callable[..., Any]
    arguments: Callable[[Group, Shape, State], tuple[Any, ...]]
    tuning: Tuning = "usual"


ADVANCE = Upcoming(BlockProgram.advance, lambda _, __, state: (state, np.uint32(0), np.int32(0)), "brief")
FINISH = Upcoming(BlockProgram.finished, lambda _, __, state: (state, np.uint32(0)))


def tally_ahead(kernel: Callable[..., Any], make: Callable[[Group, Shape], DeviceTally]) -> Upcoming:
    def arguments(group: Group, shape: Shape, state: State) -> tuple[Any, ...]:
        tally = make(group, shape)
        return (state, tally.totals), tally.given, np.uint32(0), np.int32(0)

    return Upcoming(kernel, arguments)


@contextmanager
def compiling(engine: Engine, *upcoming: Upcoming) -> Iterator[None]:
    """Compile kernels for the usual block of chains on another thread, while the body compiles or runs others."""

    def prepare(group: Group, device: jax.Device) -> None:
        width = engine.usual_width(group, 1)
        for kernel, arguments, tuning in upcoming:
            shape, problem = engine.lay_out(Job(Piece(group, np.arange(width), 0), width, 1, tuning))
            if kernel is not BlockProgram.finished or shape.final:
                program = BlockProgram(engine.dynamics.for_compiling(), shape)
                state = jax.eval_shape(partial(BlockProgram.start, program), problem, None, {})
                given = outlines((problem, *arguments(group, shape, state)), device)
                compiled(kernel, device.platform, donate=True).prepare(device, program, *given)

    with ThreadPoolExecutor(1) as pool:
        # Chains with extras can't be outlined without a snapshot.
        groups = [] if engine.dynamics.extras else engine.groups[:1]
        ahead = [pool.submit(prepare, group, engine.workers.devices[0]) for group in groups]
        yield
        for each in ahead:
            each.result()

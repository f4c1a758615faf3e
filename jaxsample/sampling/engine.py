"""A batch as groups of models with one plan each, and their chains as blocks that fit a device."""

from __future__ import annotations

import copy
import math
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import jax
import numpy as np

from jaxsample import kernels
from jaxsample.arrays import padded
from jaxsample.models import FREE, Model
from jaxsample.plan import Plan, Threshold, gather_weights, make_plan
from jaxsample.plan.tables import FIRST_ROW, Weights
from jaxsample.plan.tiling import block_width, bytes_per_word, shape_for, table_bytes
from jaxsample.results.packing import LANES
from jaxsample.sampling.devices import Cancelled, Workers, compiled
from jaxsample.sampling.progress import Progress
from jaxsample.seeds import Key

Result = TypeVar("Result")

_SINGLE_SITE_COST = 500  # in packed updates
_COMPILING = 5  # compiling another shape takes about as long as this many calls
_WORTH_KEEPING = 0.8  # a plan is reused while this share of its sites is wanted


@dataclass(frozen=True, eq=False)
class Group:
    """Models that run as one graph. Those that are not `wanted` ride along, and their states are ignored."""

    plan: Plan
    positions: np.ndarray  # in the batch
    models: list[Model]
    keys: list[Key]
    wanted: np.ndarray

    @cached_property
    def weights(self) -> Weights:
        return gather_weights(self.plan.sources, self.models)

    @cached_property
    def key_table(self) -> np.ndarray:
        tags = [0 if threshold is None else threshold + 1 for threshold in self.plan.thresholds]
        return padded(np.column_stack([self.keys, tags]).astype(np.uint32), len(self.plan.tables.sites))

    @cached_property
    def leader(self) -> int:
        """The position of one wanted model. In a forward run they all move together."""
        return int(self.positions[self.wanted][0])

    def members(self) -> list[tuple[int, slice]]:
        """Each wanted model's position in the batch, and its sites in the group."""
        return [
            (int(self.positions[member]), self.plan.sites_of(member)) for member in np.flatnonzero(self.wanted).tolist()
        ]

    def per_model(self, reduce: np.ufunc, by_site: np.ndarray) -> np.ndarray:
        """An array over sites reduced to one over models; 0 for a model without sites."""
        start = self.plan.site_start
        result = np.zeros((len(self.models), *by_site.shape[1:]), by_site.dtype)
        filled = np.diff(start) > 0
        result[filled] = reduce.reduceat(by_site, start[:-1][filled], axis=0)
        return result


class Job(NamedTuple):
    group: Group
    words: np.ndarray  # which words of the chains
    width: int  # the block's, which may be more
    bounds: int


class Engine:
    """Plans a batch once, and runs tasks on its blocks over all workers."""

    def __init__(
        self,
        models: Sequence[Model],
        keys: Sequence[Key],
        dynamics: str,
        threshold: Threshold,
        workers: Workers | None = None,
        progress: Progress | None = None,
        group_rows: int | None = None,
        usual_words: int | None = None,
    ) -> None:
        self.models, self.keys, self.dynamics, self.threshold = list(models), list(keys), dynamics, threshold
        self.workers, self.progress = workers or Workers(), progress or Progress()
        self.group_rows = group_rows or self.workers.appetite.group_rows
        self._usual_words = usual_words
        self.progress.begin("planning")
        self.groups = self._plan(range(len(models)), 0)
        self._all_groups = len(self.groups)
        self.thresholds: list[int | None] = [None] * len(models)
        self.summed_out = [np.zeros(0, bool)] * len(models)
        for group in self.groups:
            for member, (position, sites) in enumerate(group.members()):
                self.thresholds[position] = group.plan.thresholds[member]
                self.summed_out[position] = group.plan.summed_out[sites]

    def _plan(self, positions: Iterable[int], least_rows: int) -> list[Group]:
        lists: list[list[int]] = []
        filling: dict[type, tuple[list[int], int]] = {}
        for position in positions:
            model = self.models[position]
            rows = max(model.n_sites, 1)
            members, used = filling.get(type(model), ([], 0))
            if not members or used + rows > self.group_rows:
                members, used = [], FIRST_ROW
                lists.append(members)
            members.append(position)
            filling[type(model)] = members, used + rows
        if len(lists) > len(filling):  # the groups of a long batch all take one shape, and compile once
            least_rows = self.group_rows

        def plan(members: list[int], _: Any) -> Group:
            models = [self.models[position] for position in members]
            planned = make_plan(models, self.dynamics == "sweep", self.threshold, least_rows=least_rows)
            keys = [self.keys[position] for position in members]
            return Group(planned, np.array(members), models, keys, np.ones(len(members), bool))

        return self.workers.map(plan, lists)

    def only(self, positions: Iterable[int]) -> Engine:
        """This engine for some of its models. Positions keep their meaning."""
        chosen = np.zeros(len(self.models), bool)
        chosen[list(positions)] = True
        engine, again, least_rows = copy.copy(self), [], 0
        engine.groups = []
        for group in self.groups:
            wanted, rows = chosen[group.positions] & group.wanted, np.diff(group.plan.site_start) + 1
            if rows[wanted].sum() >= _WORTH_KEEPING * rows.sum():
                engine.groups.append(group if (wanted == group.wanted).all() else replace(group, wanted=wanted))
            elif wanted.any():
                again += group.positions[wanted].tolist()
                least_rows = max(least_rows, min(len(group.plan.tables.sites), self.group_rows))
        engine.groups += self._plan(sorted(again), least_rows)
        return engine

    def using(self, *, keys: Sequence[Key] | None = None, models: Sequence[Model] | None = None) -> Engine:
        """The same plans with other keys, or other parameters that leave equal couplings equal."""
        engine = copy.copy(self)
        engine.keys, engine.models = list(keys or self.keys), list(models or self.models)
        engine.groups = [
            replace(
                group,
                keys=[engine.keys[p] for p in group.positions],
                models=[engine.models[p] for p in group.positions],
            )
            for group in self.groups
        ]
        return engine

    @property
    def positions(self) -> list[int]:
        return sorted(position for group in self.groups for position in group.positions[group.wanted].tolist())

    def sweep_length(self, position: int) -> int:
        """The units of time in which each of a model's sites is updated about once."""
        if self.dynamics == "sweep":
            return 1
        return max(int((self.models[position].fixed == FREE).sum() - self.summed_out[position].sum()), 1)

    def _width(self, group: Group, words: int, groups: int, bounds: int, copies: int) -> int:
        """The best number of words in a block, when each of so many groups runs `words` in all."""
        threads, plan = len(self.workers.devices), group.plan
        sharing = 1 if groups >= 2 * threads else threads // math.gcd(threads, groups)
        per_word = copies * bytes_per_word(plan, bounds)
        memory = self.workers.memory(table_bytes(plan) + min(words, 16) * per_word)
        return block_width(plan, words, sharing, self.workers.appetite, memory, per_word, bounds)

    def jobs(
        self, wanted: Iterable[tuple[Group, np.ndarray]], time: float, bounds: int = 1, copies: int = 1
    ) -> list[Job]:
        """Blocks for running some words of some groups for about so long. A short run borrows the main run's shape."""
        jobs = []
        for group, words in (part for part in wanted if len(part[1])):
            best = self._width(group, len(words), len(self.groups), bounds, copies)
            usual = self._width(group, self._usual_words or len(words), self._all_groups, bounds, copies)
            waste = time * self.work(Job(group, words, abs(usual - best), bounds)) * len(self.groups)
            width = usual if waste < _COMPILING * self.workers.appetite.call_work else best
            jobs += [Job(group, words[first : first + width], width, bounds) for first in range(0, len(words), width)]
        return jobs

    def every(self, words: int) -> list[tuple[Group, np.ndarray]]:
        """The first `words` words of every group."""
        return [(group, np.arange(words)) for group in self.groups]

    def work(self, job: Job) -> float:
        """About how many packed updates one unit of time costs."""
        per_chain = job.group.plan.work if self.dynamics == "sweep" else _SINGLE_SITE_COST * len(job.group.models)
        return (per_chain + 16) * LANES * job.width * job.bounds

    def run(self, task: Callable[[Block], Result], jobs: Sequence[Job]) -> list[Result]:
        placed: dict[Any, tuple[Group, Any]] = {}  # the last group on each device, as jobs come group by group
        placing = {device: threading.Lock() for device in self.workers.devices}

        def on_block(job: Job, device: Any) -> Result:
            with placing[device]:
                group, problem = placed.get(device, (None, None))
                if problem is None or group is not job.group:
                    problem = kernels.Problem(job.group.plan.tables, job.group.weights, job.group.key_table, None)
                    problem = jax.device_put(problem, device)
                    placed[device] = job.group, problem
            numbers = jax.device_put(padded(job.words.astype(np.uint32), job.width), device)
            return task(Block(self, job, problem._replace(word_numbers=numbers), device))

        return self.workers.map(on_block, jobs)


class Block:
    """Some words of one group's chains, or of their intervals, on one device."""

    def __init__(self, engine: Engine, job: Job, problem: kernels.Problem, device: Any) -> None:
        self.group, self.words, self.problem, self.device = job.group, job.words, problem, device
        self.shape = shape_for(job.group.plan, engine.dynamics, job.width, engine.workers.appetite, job.bounds)
        self._engine, self._work = engine, engine.work(job)
        self.time = 0

    def call(self, kernel: Callable[..., Any], *arguments: Any) -> Any:
        return compiled(kernel, self.device.platform)(self.device, self.shape, *arguments)

    def start(self, words: np.ndarray | None = None, time: int = 0) -> None:
        """Put the chains at these states (site × word), or every free site at 0."""
        self.chains, self.time = self.call(kernels.start, self.problem.tables, self._padded(words)), time

    def start_intervals(self, time: int = 0, bounds: np.ndarray | None = None) -> None:
        """Open the intervals wide, or put them at these bounds (site × bound × word)."""
        self.chains, self.time = self.call(kernels.start_intervals, self.problem.tables, self._padded(bounds)), time

    def _padded(self, words: np.ndarray | None) -> np.ndarray | None:
        if words is None:
            return None
        block = np.zeros((len(self.group.plan.tables.sites), *words.shape[1:-1], self.shape.words), np.uint32)
        block[: len(words), ..., : len(self.words)] = words
        return block

    def strides(
        self, time: int, pause: Callable[[bool], None] | None = None, cost: float = 1
    ) -> Iterator[tuple[np.uint32, np.int32]]:
        """The way to `time` in short calls, as (time, count). Between them `pause` is told if the run is cancelled."""
        work = cost * self._work
        stride = max(int(self._engine.workers.appetite.call_work / work), 1)
        while self.time < time:
            cancelled = self._engine.workers.cancelled.is_set()
            if pause:
                pause(cancelled)
            if cancelled:
                raise Cancelled
            count = min(stride, time - self.time)
            yield self._clock(), np.int32(count)
            self.time += count
            self._engine.progress.add(count * work)

    def advance_to(self, time: int, pause: Callable[[bool], None] | None = None) -> None:
        advance, fixed = (
            compiled(kernels.advance, self.device.platform, donate=(2,)),
            (self.device, self.shape, self.problem),
        )
        for clock, count in self.strides(time, pause):
            if not advance.prepare(*fixed, self.chains, clock, count, wait=False):
                compiled(kernels.finished, self.device.platform).prepare(*fixed, self.chains, clock)  # rather than idle
            self.chains = jax.block_until_ready(advance(*fixed, self.chains, clock, count))

    def finished(self) -> np.ndarray:
        """The finalised states now, site × word. For intervals, those of the lower bounds."""
        return self._fetch(self.call(kernels.finished, self.problem, self.chains, self._clock()))

    def unsettled(self) -> np.ndarray:
        """Where the intervals are still open, site × word."""
        return self._fetch(self.call(kernels.unsettled, self.problem, self.chains))

    def bounds(self) -> np.ndarray:
        """The intervals as they stand, site × bound × word."""
        return self._fetch(self.call(kernels.spins, self.problem, self.chains))

    def _clock(self) -> np.uint32:
        return np.uint32(self.time % 2**32)

    def _fetch(self, by_site: Any) -> np.ndarray:
        return np.asarray(by_site)[: self.group.plan.site_start[-1], ..., : len(self.words)]

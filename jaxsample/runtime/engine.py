"""A batch as groups of models with one plan each, and their chains as blocks that fit a device."""

import copy
import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Self

import jax
import numpy as np

from jaxsample.arrays import padded
from jaxsample.dynamics import Dynamics
from jaxsample.kernels import Problem
from jaxsample.models import FREE, Lanes, Model
from jaxsample.packing import ALL, LANES
from jaxsample.plan import Threshold
from jaxsample.plan.loops import Tuning
from jaxsample.plan.schedule import schedule_for
from jaxsample.plan.tables import FIRST_ROW
from jaxsample.plan.tiling import Shape, block_width, bytes_per_word, row_cost, suits_single_words, table_bytes
from jaxsample.runtime.devices import Workers
from jaxsample.runtime.groups import Group, Job, Piece
from jaxsample.runtime.progress import Progress
from jaxsample.seeds import Key, fold

_COMPILING = 8  # compiling another shape takes about as long as this many calls
_THREADED_ROWS = 1 << 20
_WORTH_KEEPING = 0.8  # a plan is reused while this share of its sites is wanted


class Engine:
    """A batch of models, planned once for one dynamics. `usual_words` is the width of the main run."""

    def __init__(
        self,
        models: Sequence[Model],
        keys: Sequence[Key],
        dynamics: Dynamics,
        threshold: Threshold,
        workers: Workers | None = None,
        progress: Progress | None = None,
        group_rows: int | None = None,
        usual_words: int | None = None,
        any_couplings: bool = False,
        lanes: Lanes | None = None,
    ) -> None:
        """With `lanes`, the one model is what they have in common."""
        self.lanes = lanes
        self.models, self.keys, self.dynamics, self.threshold = list(models), list(keys), dynamics, threshold
        self.workers, self.progress = workers or Workers(), progress or Progress()
        self.group_rows = group_rows or self.workers.limits.group_rows
        self._usual_words, self._any_couplings = usual_words, any_couplings
        self.progress.begin("planning")
        self._plan_afresh(range(len(models)))

    def _plan_afresh(self, positions: Iterable[int]) -> None:
        self.groups = self._plan(positions, 0)
        self._all_groups = len(self.groups)
        self.thresholds: list[int | None] = [None] * len(self.models)
        self.summed_out = [np.zeros(0, bool)] * len(self.models)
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

        def planned(members: list[int], _: jax.Device) -> Group:
            models = [self.models[position] for position in members]
            keys = [self.keys[position] for position in members]
            options = {
                "any_couplings": self._any_couplings,
                "by_lane": bool(self.lanes and self.lanes.differences.by_lane),
            }
            plan = self.dynamics.plan(models, self.threshold, least_rows=least_rows, **options)
            return Group(plan, np.array(members), models, keys, np.ones(len(members), bool))

        return self.workers.map(planned, lists)

    def only(self, positions: Iterable[int]) -> Self:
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

    def on_stream(self, *path: int) -> Self:
        """The same plans with other random bits, such as a pilot's."""
        engine = copy.copy(self)
        engine.keys = [fold(key, *path) for key in self.keys]
        engine.groups = [replace(group, keys=[engine.keys[p] for p in group.positions]) for group in self.groups]
        return engine

    def running(self, dynamics: Dynamics) -> Self:
        """The same plans for another dynamics that plans alike."""
        engine = copy.copy(self)
        engine.dynamics = dynamics
        return engine

    def replanned(self, dynamics: Dynamics, threshold: Threshold, positions: Iterable[int]) -> Self:
        """Some of the models, planned for another dynamics. Positions keep their meaning."""
        engine = self.running(dynamics)
        engine.threshold = threshold
        engine._plan_afresh(sorted(positions))
        return engine

    @property
    def positions(self) -> list[int]:
        return sorted(position for group in self.groups for position in group.wanted_positions.tolist())

    def sweep_length(self, position: int) -> int:
        """The units of time in which each of a model's sites is updated about once."""
        moving = np.count_nonzero(self.models[position].fixed == FREE) - np.count_nonzero(self.summed_out[position])
        return self.dynamics.sweep_length(int(moving))

    def pieces(self, words: int, length: float) -> list[Piece]:
        """The first `words` words of every group."""
        return [Piece(group, np.arange(words), length) for group in self.groups]

    def jobs(self, pieces: Iterable[Piece], bounds: int = 1, usual_blocks: bool = False) -> list[Job]:
        """The pieces, cut into blocks. They take the main run's width, unless another saves more than it compiles."""
        jobs = []
        for piece in (piece for piece in pieces if len(piece.words)):
            whole = Job(piece, self.usual_width(piece.group, len(piece.words), bounds), bounds)
            if not usual_blocks:
                fitted = self._width(piece.group, len(piece.words), len(self.groups), bounds)
                fastest = min((whole._replace(width=width) for width in (fitted, 1)), key=self._duration)
                if self._duration(whole) - self._duration(fastest) > _COMPILING * self.workers.limits.call_work:
                    whole = fastest
                whole = whole._replace(tuning=self._tuning(whole))
            for first in range(0, len(piece.words), whole.width):
                jobs.append(whole._replace(piece=piece._replace(words=piece.words[first : first + whole.width])))
        return jobs

    def usual_width(self, group: Group, words: int, bounds: int = 1) -> int:
        if suits_single_words(group.plan, max(self._usual_words or 0, words)):
            return 1
        return self._width(group, self._usual_words or words, self._all_groups, bounds)

    def _width(self, group: Group, words: int, groups: int, bounds: int) -> int:
        """The best number of words in a block, when each of so many groups runs `words` in all."""
        threads, plan, limits = len(self.workers.devices), group.plan, self.workers.limits
        sharing = 1 if groups >= 2 * threads else threads // math.gcd(threads, groups)
        per_word = self.dynamics.room_for_copies(limits) * bytes_per_word(plan, bounds)
        per_word += self.lanes.bytes_per_word if self.lanes else 0
        memory = self.workers.memory(table_bytes(plan) + min(words, 16) * per_word)
        return block_width(plan, words, sharing, limits, memory, per_word)

    def _block_count(self, whole: Job) -> int:
        """In all, if every group ran so many words in blocks this wide."""
        return math.ceil(len(whole.piece.words) / whole.width) * len(self.groups)

    def _duration(self, whole: Job) -> float:
        """The work of the busiest worker."""
        return math.ceil(self._block_count(whole) / len(self.workers.devices)) * self.work(whole) * whole.piece.length

    def _tuning(self, whole: Job) -> Tuning:
        has_spare_cores = self.workers.platform == "cpu" and 2 * self._block_count(whole) <= len(self.workers.devices)
        if has_spare_cores and len(whole.piece.group.plan.tables.sites) >= _THREADED_ROWS:
            return "threaded"
        return "brief" if 0 < self._duration(whole) <= _COMPILING * self.workers.limits.call_work else "usual"

    def work(self, job: Job) -> float:
        """About how many packed updates a block costs in one unit of time."""
        plan = job.piece.group.plan
        return (self.dynamics.work(plan) + 16) * LANES * row_cost(plan, job.width, job.bounds) * job.bounds

    def lay_out(self, job: Job) -> tuple[Shape, Problem]:
        """What a job's kernels are compiled for, and their arrays on the host."""
        group, words, _ = job.piece
        shape = self.dynamics.shape(group.plan, job.width, self.workers.limits, job.bounds, job.tuning)
        dynamics = self.dynamics.for_models(group.positions.tolist())
        return shape, Problem(
            tables=group.plan.tables,
            weights=group.weights,
            keys=group.key_table,
            word_numbers=padded(words.astype(np.uint32), shape.words),
            word_masks=np.full(shape.words, ALL),
            schedule=schedule_for(group.plan, shape.loops, shape.final),
            constants=dynamics.constants(group.plan, group.models, group.keys, shape),
        )

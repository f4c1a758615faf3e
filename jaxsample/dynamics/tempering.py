"""Non-reversible parallel tempering (Okabe et al.): another dynamics on each rung, then swaps of even or odd pairs."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxsample.arrays import Array, power_of_two
from jaxsample.dynamics.base import Dynamics, Extra, MixingPilot, Patience, Snapshot, Traces
from jaxsample.dynamics.sweep import Sweep
from jaxsample.errors import Argument, BadInput
from jaxsample.kernels import Chains, Problem
from jaxsample.kernels.shapes import Index, SiteWords, Time
from jaxsample.kernels.state import factors_at, repeat
from jaxsample.kernels.swaps import Ladders, Rungs, swapped
from jaxsample.lazy import MadeOnDemand
from jaxsample.models import Model
from jaxsample.packing import LANES, ChainRange
from jaxsample.plan import Plan, Threshold
from jaxsample.plan.loops import Tuning
from jaxsample.plan.tables import FIRST_ROW, Site, room_for_models, table_of
from jaxsample.plan.terms import terms_of
from jaxsample.plan.tiling import DeviceLimits, Shape
from jaxsample.results import Ladder, Samples
from jaxsample.seeds import Key, StreamTag, fold

MAX_RUNGS = 1024
_ONE: Any = 1  # a Python int, so that the loop has a static length
_COUNTERS = Ladders._fields[1:]


@dataclass(frozen=True)
class Tempering(Dynamics):
    """Each chain is a ladder of one model. Rung k is the model at 1 / `scales[k]` times its temperature.

    Without `scales`, `js.sample` tunes them for each model. With `keep_fields`, an Ising model's rungs differ in their
    couplings alone, and draws are recorded on the last rung only.
    """

    inner: Dynamics = field(default_factory=Sweep)
    scales: tuple[float, ...] = ()
    keep_fields: bool = False
    # `js.sample` sets these two.
    own_scales: tuple[tuple[float, ...], ...] = field(default=(), repr=False)  # for each model, all as long as `scales`
    swaps_by_chain: bool = field(default=False, repr=False)

    name = "tempering"
    crosses_phases = True
    mixing_pilot = MixingPilot(StreamTag.LADDER_PILOT, 16, Patience(1 << 14, 6e8))

    def __post_init__(self) -> None:
        if self.inner.unit != self.unit or self.inner.extras:
            raise BadInput(f"Tempering can't wrap {self.inner!r}: give a dynamics of one chain that runs in sweeps.")

    def on(self, ladder: Any) -> Self:
        """With these scales, checked."""
        try:
            scales = np.array(ladder, float)
        except (TypeError, ValueError):
            scales = np.zeros(0)
        rising = scales.ndim == 1 and 2 <= len(scales) <= MAX_RUNGS and (np.diff(scales) > 0).all()
        if not rising or scales[0] < 0 or scales[-1] != 1:
            raise BadInput(
                Argument("ladder", ladder),
                f" is not valid: give 2 to {MAX_RUNGS} rising shares of the model's fugacity or inverse temperature, "
                "from 0 or more up to 1, such as 0, 0.5, 1. For temperatures, divide the model's by each.",
            )
        return replace(self, scales=tuple(scales.tolist()), own_scales=())

    def on_each(self, ladders: Sequence[Any]) -> Self:
        """With a ladder for each model of the batch. They have equally many rungs."""
        own = tuple(tuple(np.asarray(ladder, float).tolist()) for ladder in ladders)
        return replace(self, scales=own[0], own_scales=own if len(set(own)) > 1 else ())

    def for_models(self, positions: Sequence[int]) -> Self:
        if not self.own_scales:
            return self
        own = tuple(self.own_scales[position] for position in positions)
        return replace(self, scales=own[0], own_scales=own)

    @property
    def lanes_may_differ(self) -> bool:
        return self.inner.lanes_may_differ

    @property
    def extras(self) -> Mapping[str, Extra]:
        return {
            "rungs": Extra(per_site=True, dtype=np.uint32, per_copy=True),
            "seen_first": Extra(per_site=False, dtype=np.uint32, per_copy=True),
            "seen_last": Extra(per_site=False, dtype=np.uint32, per_copy=True),
            "swaps": Extra(per_site=False, dtype=np.uint32, per_copy=True, per_lane=self.swaps_by_chain),
            "round_trips": Extra(per_site=False, dtype=np.int32, per_lane=True),
        }

    def plan(self, models: Sequence[Model], threshold: Threshold, **options: Any) -> Plan:
        return self.inner.plan(models, threshold, **options)

    def shape(self, plan: Plan, words: int, limits: DeviceLimits, bounds: int = 1, tuning: Tuning = "usual") -> Shape:
        # The pilots' short runs share the main run's kernel, which is slow to compile.
        return replace(self.inner.shape(plan, words, limits), copies=self.room_for_copies(limits))

    def constants(self, plan: Plan, models: Sequence[Model], keys: Sequence[Key], shape: Shape) -> Any:
        room, holds_sites = room_for_models(len(models)), self.keep_fields and plan.recursion.logarithmic
        ladders = self.own_scales or (self.scales,)
        floats = np.zeros((3, shape.copies, room if self.own_scales else 1), np.float32)
        for member, (model, scales) in enumerate(zip(models, ladders, strict=False)):
            on_sites, on_edges, on_terms = model.rung_factors(np.array(scales))
            on_sites = np.ones(self.copies) if holds_sites else on_sites
            floats[:, : self.copies, member] = on_sites, on_edges, [*np.diff(on_terms), 0]
        rung_keys = np.zeros((shape.copies, room, 3), np.uint32)
        rung_keys[: self.copies, : len(keys), :2] = [[fold(key, rung) for key in keys] for rung in range(self.copies)]
        terms, owners = terms_of(plan, models, not holds_sites), _owners(plan, models)
        leaf_owners = _leaf_owners(plan, models) if self.own_scales else None
        rungs = Rungs(np.int32(self.copies), rung_keys, floats[0], floats[1], floats[2], terms, owners)
        return rungs, leaf_owners, self.inner.constants(plan, models, keys, shape)

    def for_compiling(self) -> Self:
        return type(self)(self.inner.for_compiling())

    def work(self, plan: Plan) -> float:
        return 2 * self.copies * self.inner.work(plan)  # the swaps take about as long as the sweeps

    @property
    def slowdown(self) -> float:
        return self.copies * self.inner.slowdown

    @property
    def copies(self) -> int:
        return len(self.scales)

    @property
    def recorded_copies(self) -> int:
        return 1 if self.keep_fields else self.copies

    def room_for_copies(self, limits: DeviceLimits) -> int:
        """Loops of static length sweep the padding too, so they get little of it."""
        return 4 * math.ceil(self.copies / 4) if limits.tiles.static else power_of_two(max(self.copies, 32))

    def start(self, shape: Shape, problem: Problem, words: SiteWords | None, extras: Mapping[str, Array]) -> Ladders:
        chains = lax.map(lambda rung: self.inner.start(shape, problem, rung, {}), jnp.moveaxis(extras["rungs"], 2, 0))
        return Ladders(chains, *(jnp.moveaxis(extras[name], 2, 0) for name in _COUNTERS))

    def advance(self, shape: Shape, problem: Problem, state: Ladders, time: Time, count: Index) -> Ladders:
        rungs, leaf_owners, inner_constants = problem.constants
        weights = problem.weights

        def one_round(done: Index, ladders: Ladders) -> Ladders:
            now = time + done.astype(np.uint32)

            def one_rung(rung: Index, chains: Chains) -> Chains:
                sites = weights.sites * factors_at(rungs.site_scale[rung], rungs.owners.spins)
                leaves = weights.leaves * factors_at(rungs.edge_scale[rung], leaf_owners)[:, None]
                here = problem._replace(
                    weights=weights._replace(sites=sites, leaves=leaves),
                    keys=rungs.keys[rung],
                    constants=inner_constants,
                )
                moved = self.inner.advance(shape, here, _rung(chains, rung), now, _ONE)
                return jax.tree.map(lambda old, new: lax.dynamic_update_index_in_dim(old, new, rung, 0), chains, moved)

            chains = repeat(shape.copies if shape.static else None, rungs.real, one_rung, ladders.chains)
            return swapped(shape, problem, rungs, ladders._replace(chains=chains), now)

        return lax.fori_loop(0, count, one_round, state)

    def words(self, problem: Problem, state: Ladders) -> SiteWords:
        rungs = problem.constants[0]
        return self.inner.words(problem, _rung(state.chains, rungs.real - 1))

    def extras_of(self, problem: Problem, state: Ladders) -> dict[str, Array]:
        rungs = lax.map(lambda chains: self.inner.words(problem, chains), state.chains)
        arrays = {"rungs": rungs} | {name: getattr(state, name) for name in _COUNTERS}
        return {name: jnp.moveaxis(array, 0, 2) for name, array in arrays.items()}

    def snapshot_at(self, words: np.ndarray, time: int, copies: np.ndarray | None = None) -> Snapshot:
        return Snapshot(time, words, {"rungs": words[..., None] if copies is None else copies})

    def copies_in(self, snapshot: Snapshot) -> np.ndarray:
        return snapshot.extras["rungs"]

    def not_mixed_because(self, snapshot: Snapshot) -> str | None:
        return "few replicas have been up and down the ladder" if snapshot.extras["round_trips"].mean() < 1 else None

    def swap_rates(self, snapshot: Snapshot, own: ChainRange, began: int) -> np.ndarray:
        """Between each rung and the next. A pair is tried in the rounds that have its parity."""
        rounds, parity = snapshot.time - began, np.arange(self.copies - 1) % 2
        tried = (rounds + (began % 2 == parity)) // 2 * own.chains
        accepted = snapshot.extras["swaps"][0]
        if self.swaps_by_chain:
            word, lane = np.divmod(own.first + np.arange(own.chains), LANES)
            accepted = accepted.reshape(len(accepted), self.copies, LANES)[word, :, lane]
        return np.where(tried, accepted[:, :-1].sum(axis=0) / np.maximum(tried, 1), np.nan)

    def completed(self, samples: Samples, snapshot: Snapshot, began: int, own: ChainRange, traces: Traces) -> Samples:
        def rung(index: int) -> Samples:
            model, scale = samples.model, self.scales[index]
            if index == self.copies - 1:
                return samples
            return replace(
                samples,
                model=model.scaled(scale) if self.keep_fields else model.tempered(scale),
                words=own.taken_from(self.copies_in(snapshot)[..., index]),
                trace=None if self.keep_fields else traces(index, model.tempered_energy(scale)),
            )

        ladder = Ladder(
            scales=np.array(self.scales),
            rungs=MadeOnDemand(self.copies, rung),
            swap_rates=self.swap_rates(snapshot, own, began),
            round_trips=snapshot.extras["round_trips"].reshape(-1)[own.lanes],
        )
        return replace(samples, ladder=ladder)

    @property
    def unit_in_words(self) -> str:
        return f"sweeps on {self.copies} rungs"


def _rung(chains: Chains, rung: Index) -> Chains:
    return jax.tree.map(lambda array: array[rung], chains)


def _owners(plan: Plan, models: Sequence[Model]) -> Chains:
    """The model of each row of the spins, and of the covers."""
    vertices = np.repeat(np.arange(len(models), dtype=np.int32), [model.graph.n for model in models])
    covers = table_of((vertices,), FIRST_ROW, plan.cover_rows)[:, 0] if plan.cover_rows else None
    return Chains(np.ascontiguousarray(Site(*plan.tables.sites.T).model), covers)


def _leaf_owners(plan: Plan, models: Sequence[Model]) -> np.ndarray:
    """The model of each group of leaves."""
    ends = np.cumsum([model.graph.m for model in models])
    return np.searchsorted(ends, plan.sources.leaves.max(axis=1), side="right").astype(np.int32)

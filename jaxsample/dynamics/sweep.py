"""The default: every site of the chain once, a colour class at a time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from jax import lax

from jaxsample.dynamics.base import Dynamics
from jaxsample.kernels import Chains, Problem
from jaxsample.kernels.shapes import Index, Time
from jaxsample.kernels.sweep import Sweeping, one_sweep, with_scratch
from jaxsample.models import Model
from jaxsample.plan import Plan, Threshold, make_plan
from jaxsample.plan.tables import FINAL, LONE_STARS
from jaxsample.plan.tiling import Shape

Totals = TypeVar("Totals")


@dataclass(frozen=True)
class Sweep(Dynamics):
    """Heat-bath updates of the vertices of degree at most D, with the others summed out."""

    name = "sweep"
    has_intervals = True
    sums_out = True
    auto_threshold = "auto"

    def plan(self, models: Sequence[Model], threshold: Threshold, **options: Any) -> Plan:
        return make_plan(models, True, threshold, **options)

    @property
    def lanes_may_differ(self) -> bool:
        return type(self).advance is Sweep.advance

    def is_reversible(self, model: Model, threshold: int | None) -> bool:
        """Classes are shuffled, but kinds of update, and a star's sites, run in a fixed order."""
        kinds = set(self.plan([model], threshold).classes.kind.tolist()) - {FINAL}
        return len(kinds) <= 1 and all(kind < LONE_STARS for kind in kinds)

    def advance(self, shape: Shape, problem: Problem, state: Chains, time: Time, count: Index) -> Chains:
        return self.advance_and_observe(shape, problem, state, None, time, count, lambda *_: None)[0]

    def advance_and_observe(
        self,
        shape: Shape,
        problem: Problem,
        chains: Chains,
        totals: Totals,
        time: Time,
        count: Index,
        observe: Callable[[Chains, Totals], Totals],
    ) -> tuple[Chains, Totals]:
        """`advance`, adding to the `totals` after every sweep."""

        def sweep(done: Index, carry: tuple[Sweeping, Totals]) -> tuple[Sweeping, Totals]:
            sweeping, totals = carry
            sweeping = one_sweep(shape, problem, sweeping, time + done.astype(np.uint32))
            return sweeping, observe(sweeping.chains, totals)

        sweeping, totals = lax.fori_loop(0, count, sweep, (with_scratch(shape, problem, chains), totals))
        return sweeping.chains, totals

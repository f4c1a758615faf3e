"""Figure 1 for chains that share their sequence of sites, so that a step moves whole words."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from jaxsample.dynamics.base import Dynamics
from jaxsample.kernels import Chains, Index, Problem, Time
from jaxsample.kernels.windows import steps_in_windows
from jaxsample.models import Model
from jaxsample.plan import Plan, Threshold
from jaxsample.plan.loops import Tuning
from jaxsample.plan.tiling import DeviceLimits, Shape
from jaxsample.plan.windows import WindowPlan, WindowShape, WindowTables, plan_windows, window_shape
from jaxsample.seeds import Key

_SLOWDOWN, _SLOWDOWN_BY_WORD = 3, 12
_TURN_COST = 100  # in packed updates of each chain


@dataclass(frozen=True)
class SharedScan(Dynamics):
    """Each chain is exactly `RandomScan`'s, with random bits of its own for the draws. Only the sites are shared.

    So the chains are not independent, unless they are perfect samples: those have the model's law whatever the
    sequence. All chains share one sequence. With `by_word` each word has its own, and words are independent.
    """

    by_word: bool = False

    name = "random with shared sites"
    unit = "steps"
    has_intervals = True
    sums_out = True
    shares_order = False
    has_negative_eigenvalues = False

    def plan(self, models: Sequence[Model], threshold: Threshold, **options: Any) -> WindowPlan:
        return plan_windows(models, threshold, whole_rows=not self.by_word, **options)

    def shape(self, plan: Plan, words: int, limits: DeviceLimits, bounds: int = 1, tuning: Tuning = "usual") -> Shape:
        assert isinstance(plan, WindowPlan)
        return window_shape(plan, words, limits, bounds)

    def constants(self, plan: Plan, models: Sequence[Model], keys: Sequence[Key], shape: Shape) -> WindowTables:
        assert isinstance(plan, WindowPlan)
        return plan.window_tables

    def advance(self, shape: Shape, problem: Problem, state: Chains, time: Time, count: Index) -> Chains:
        assert isinstance(shape, WindowShape)
        sequence_numbers = problem.word_numbers if self.by_word else np.zeros(1, np.uint32)
        return steps_in_windows(shape, problem, state, time, count, sequence_numbers)

    def is_reversible(self, model: Model, threshold: int | None) -> bool:
        return True

    def sweep_length(self, moving_sites: int) -> int:
        return max(moving_sites, 1)

    def work(self, plan: Plan) -> float:
        assert isinstance(plan, WindowPlan)
        return self.slowdown * len(plan.thresholds) + _TURN_COST / max(plan.parallel_steps, 1)

    @property
    def slowdown(self) -> float:
        return _SLOWDOWN_BY_WORD if self.by_word else _SLOWDOWN

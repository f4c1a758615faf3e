"""What the dynamics share that update one site a step, chosen uniformly and independently in every chain."""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np

from jaxsample.arrays import Array
from jaxsample.dynamics.base import Dynamics
from jaxsample.kernels import Chains, Problem
from jaxsample.kernels.bernoulli import Uniform
from jaxsample.kernels.shapes import Index, Time
from jaxsample.kernels.single_site import LARGE_HUB, ShapeWithHubs, steps
from jaxsample.models import Model
from jaxsample.plan import Plan
from jaxsample.plan.loops import Tuning
from jaxsample.plan.tiling import DeviceLimits, Shape

_STEP_COST, _SLOWDOWN = 500, 100  # in packed updates: a step of a small model, and a step among many


@dataclass(frozen=True)
class OneSiteAStep(Dynamics):
    unit = "steps"
    shares_order = False

    @abstractmethod
    def new_spin(self, uniform: Uniform, odds: Array, logarithmic: bool, old: Array) -> Array:
        """The spin of the chosen site, from its conditional odds or their logarithm."""

    @abstractmethod
    def flip_chances(self, gain: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For exact operators: the chances of 0 to 1 and of 1 to 0, where the spin 1 adds `gain` to ln(weight)."""

    def shape(self, plan: Plan, words: int, limits: DeviceLimits, bounds: int = 1, tuning: Tuning = "usual") -> Shape:
        shape = super().shape(plan, words, limits, bounds, tuning)
        has_hubs = plan.most_leaves > LARGE_HUB and not plan.recursion.edge_sites
        return ShapeWithHubs(**vars(shape)) if has_hubs else shape

    def advance(self, shape: Shape, problem: Problem, state: Chains, time: Time, count: Index) -> Chains:
        return steps(shape, problem, state, time, count, self.new_spin)

    def is_reversible(self, model: Model, threshold: int | None) -> bool:
        return True

    def sweep_length(self, moving_sites: int) -> int:
        return max(moving_sites, 1)

    def work(self, plan: Plan) -> float:
        return _STEP_COST * len(plan.thresholds)

    @property
    def slowdown(self) -> float:
        return _SLOWDOWN

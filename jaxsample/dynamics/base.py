"""What every dynamics has. A new one needs a `name` and `advance`, and overrides the rest where it differs."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from jaxsample import kernels
from jaxsample.arrays import Array
from jaxsample.errors import Argument, BadInput, Message, Phrase, whole_number
from jaxsample.kernels import Problem
from jaxsample.kernels.shapes import Index, SiteWords, Time
from jaxsample.models import Model
from jaxsample.packing import LANES, ChainRange
from jaxsample.plan import Plan, Threshold, make_plan
from jaxsample.plan.loops import Tuning
from jaxsample.plan.tiling import DeviceLimits, Shape, shape_for
from jaxsample.results import Samples, Trace
from jaxsample.seeds import Key, StreamTag

State = Any  # a pytree on the device: `kernels.Chains`, unless a dynamics starts something else
Traces = Callable[[int, float], Trace | None]  # from a copy, and the factor on its energies
LEAST_PATIENCE = 256


class Patience(NamedTuple):
    """How long a pilot may try. It depends on the model, and never on the clock."""

    sweeps: int
    updates: float  # of one chain

    def limit(self, sweep_cost: float) -> int:
        """The most sweeps, if one costs so many updates."""
        return int(max(min(self.sweeps, self.updates / sweep_cost), LEAST_PATIENCE))


class MixingPilot(NamedTuple):
    stream: StreamTag
    first_check: int  # in sweeps
    patience: Patience


class Extra(NamedTuple):
    """An array that chains need beside their states. It is (site or model) × word × (copy, lane, or copy and lane)."""

    per_site: bool
    dtype: type
    per_copy: bool = False
    per_lane: bool = False

    def depth(self, copies: int) -> int:
        """The length of its last axis."""
        return (copies if self.per_copy else 1) * (LANES if self.per_lane else 1)


class Snapshot(NamedTuple):
    """Chains on the host: all that they need to go on."""

    time: int
    words: np.ndarray  # site × word
    extras: Mapping[str, np.ndarray] = MappingProxyType({})


@dataclass(frozen=True)
class Dynamics(ABC):
    """A Markov chain whose stationary law is the model's. It is a hashable value, and kernels are compiled for it."""

    name: ClassVar[str]
    unit: ClassVar[str] = "sweeps"  # of time
    has_intervals: ClassVar[bool] = False  # whether `advance` also moves a lower and an upper bound on all chains
    resumes_intervals_exactly: ClassVar[bool] = True  # from their bounds; if not, they come back a little wider
    sums_out: ClassVar[bool] = False  # whether it takes a degree threshold
    auto_threshold: ClassVar[Threshold] = None  # what "auto" stands for
    crosses_phases: ClassVar[bool] = False  # so that asking for it accepts diagnosed samples, and rules out others
    shares_order: ClassVar[bool] = True  # whether all chains visit the sites in one order
    has_exact_operator: ClassVar[bool] = True
    has_negative_eigenvalues: ClassVar[bool] = True
    mixing_pilot: ClassVar[MixingPilot] = MixingPilot(StreamTag.MIXING_PILOT, 8, Patience(1 << 13, 1.5e8))

    # Planning, on the host.

    def threshold(self, given: object) -> Threshold:
        """The argument `degree_threshold`, checked."""
        if isinstance(given, str):
            if given != "auto":
                choices = Phrase("a whole number, None or 'auto'", "a whole number, none or auto")
                raise BadInput(Argument("degree_threshold", given), " is not valid: give ", choices, ".")
            return self.auto_threshold
        if given is None:
            return None
        if not self.sums_out:
            remedy = Message("leave ", Argument.named("degree_threshold"), " out, or use 'sweep' or 'random'.")
            raise BadInput(Argument("dynamics", self.name), " sums nothing out: ", remedy)
        return min(whole_number("degree_threshold", given), 2**31 - 2)

    def plan(self, models: Sequence[Model], threshold: Threshold, **options: Any) -> Plan:
        """The tables of models that run as one graph. By default each model's rows stand together, in no classes."""
        return make_plan(models, False, threshold, **options)

    def shape(self, plan: Plan, words: int, limits: DeviceLimits, bounds: int = 1, tuning: Tuning = "usual") -> Shape:
        return shape_for(plan, words, limits, bounds, tuning)

    def constants(self, plan: Plan, models: Sequence[Model], keys: Sequence[Key], shape: Shape) -> Any:
        """Any further arrays that `advance` reads, as `problem.constants`."""
        return None

    def for_compiling(self) -> Self:
        """This value without the fields that only decide `constants`, so that changing those compiles nothing."""
        return self

    def for_models(self, positions: Sequence[int]) -> Self:
        """This value for some models of the batch, if it holds something for each of them."""
        return self

    @property
    def lanes_may_differ(self) -> bool:
        """Whether `advance` heeds `problem.lanes`. If not, an ensemble runs as a plain list."""
        return False

    @property
    def extras(self) -> Mapping[str, Extra]:
        return {}

    def is_reversible(self, model: Model, threshold: int | None) -> bool:
        """Whether a unit of time is known to satisfy detailed balance, averaged over the orders that it may take."""
        return False

    # Costs, which size the blocks and the pilots' budgets.

    def sweep_length(self, moving_sites: int) -> int:
        """The units of time in which each of so many sites is updated about once."""
        return 1

    def work(self, plan: Plan) -> float:
        """About how many packed updates a unit of time costs for one chain."""
        return plan.work

    @property
    def slowdown(self) -> float:
        """About how many plain sweeps take as long as its `sweep_length`."""
        return 1

    @property
    def copies(self) -> int:
        """The states that each chain holds."""
        return 1

    @property
    def recorded_copies(self) -> int:
        """1 if `draws=` records the sample alone, or else `copies`."""
        return 1

    def room_for_copies(self, limits: DeviceLimits) -> int:
        return self.copies

    # Pure JAX, on the device. `time` is a uint32 that wraps below 0, and names the random bits.

    def start(self, shape: Shape, problem: Problem, words: SiteWords | None, extras: Mapping[str, Array]) -> State:
        """Chains at these valid states, or with every free site at 0."""
        return kernels.start(shape, problem, words)

    def start_intervals(self, shape: Shape, problem: Problem, bounds: Array | None) -> kernels.Chains:
        """Intervals that hold every state, or with these bounds (site × bound × word)."""
        return kernels.start_intervals(shape, problem.tables, bounds)

    @abstractmethod
    def advance(self, shape: Shape, problem: Problem, state: State, time: Time, count: Index) -> State:
        """Run `count` units of time, from the one numbered `time`."""

    def finalise(self, shape: Shape, problem: Problem, state: State, time: Time) -> State:
        """Draw the summed-out sites exactly, given the rest."""
        return kernels.finalise(shape, problem, state, time)

    def words(self, problem: Problem, state: State) -> SiteWords:
        """The states, in the models' own order of sites."""
        return kernels.by_site(problem.tables, state)[:, 0]

    def extras_of(self, problem: Problem, state: State) -> dict[str, Array]:
        return {}

    # Reading snapshots, on the host.

    def snapshot_at(self, words: np.ndarray, time: int, copies: np.ndarray | None = None) -> Snapshot:
        """Chains that start at these states, or if a chain holds several, at these `copies` (site × word × copy)."""
        return Snapshot(time, words)

    def copies_in(self, snapshot: Snapshot) -> np.ndarray:
        """Site × word × copy."""
        return snapshot.words[..., None]

    def not_mixed_because(self, snapshot: Snapshot) -> str | None:
        """A reason of the dynamics' own, beside the mixing checks."""
        return None

    def completed(self, samples: Samples, snapshot: Snapshot, began: int, own: ChainRange, traces: Traces) -> Samples:
        """A result, with all else that its `own` chains of the snapshot have found since time `began`."""
        return samples

    @property
    def unit_in_words(self) -> str:
        return self.unit

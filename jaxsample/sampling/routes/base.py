"""What a route is, and what the routes learn about each model."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar, NamedTuple, Self

import numpy as np

from jaxsample.dynamics import Dynamics, Patience
from jaxsample.packing import words_for
from jaxsample.pilots import SAFETY_FACTOR
from jaxsample.results import Guarantee
from jaxsample.runtime import (
    MAX_TIME,
    Coupling,
    Engine,
    Progress,
    Recorder,
    RunState,
    RunStore,
    Workers,
    digest,
    failing_together,
)
from jaxsample.sampling.request import Request


@dataclass(frozen=True)
class Finding:
    """What has been found out about one model so far."""

    route: str | None = None  # the name of the route that it takes
    length: int = 0  # in sweeps or steps
    slow: bool = False  # its intervals are closing, but so slowly that a later route may take over
    cost: float = 0  # of a coupling, in plain sweeps, for a usual number of chains
    reason: str = ""  # why it has no proof, or no diagnosis
    cut_short: int = 0  # the limit in sweeps of a pilot that was still getting on when it got there
    others: str = ""  # why other chains than the one asked for gave no proof
    others_cut_short: int = 0
    open_sites: float = 0  # the fewest in a chain that any pilot's intervals came down to, if none closed
    parts: Sequence[tuple[str | None, int]] = ()  # if it is sampled component by component, their routes and lengths
    exclusion: str = ""  # what rules out hidden phases
    refused: bool = False  # by this call: another may resume it with `accept_diagnosed`
    settled: bool = False  # an earlier call has tried every proof, so samples may have been drawn

    @property
    def needs_a_proof(self) -> bool:
        return self.route is None and not self.settled

    @property
    def route_taken(self) -> str | None:
        return "failed" if self.refused else self.route


class Sampled(NamedTuple):
    guarantee: Guarantee
    time: int | None  # of the sample; None if no chains were run


@dataclass(frozen=True)
class Sampling:
    """One call of `js.sample`, planned."""

    request: Request
    engine: Engine
    state: RunState
    coupling: Coupling | None
    recorder: Recorder | None
    old_schedule: np.ndarray  # set for the words of a model from a checkpoint of version 1, until it starts again
    _other_engines: dict[Dynamics, Engine] = field(default_factory=dict)

    @classmethod
    def planned(
        cls,
        request: Request,
        workers: Workers,
        progress: Progress,
        store: RunStore,
        words_file: Path | None = None,
        across_hosts: bool = False,
        held_chains: int = 0,
    ) -> Self:
        """With `held_chains`, the state has room for only so many, which is enough to choose the routes."""
        models, dynamics, lanes = request.models, request.dynamics, request.lanes
        chains, width = held_chains or request.chains, words_for(request.chains)
        # Each host has its own memory and its own checkpoint. All that the hosts share must exist before they first do.
        with failing_together() if across_hosts else nullcontext():
            state = RunState(models, chains, dynamics, store, words_file=words_file, across_hosts=across_hosts)
            recorder = None
            if request.draws and request.observables:
                recorder = Recorder(state, models, dynamics, request.observables, request.draws, request.thin, lanes)
            coupling = Coupling(state) if request.length is None and dynamics.has_intervals else None
            old_schedule = state.per_model("old_schedule", np.int32)
        state.share()
        # A resumed run keeps its groups, even on another kind of device.
        group_rows = int(store.array("group_rows", np.array(workers.limits.group_rows)))
        threshold = request.degree_threshold
        engine = Engine(models, request.keys, dynamics, threshold, workers, progress, group_rows, width, lanes=lanes)
        return cls(request, engine, state, coupling, recorder, old_schedule)

    def patience(self, position: int, patience: Patience) -> int:
        """The most sweeps that a model's pilot may run."""
        cost = self.engine.dynamics.slowdown * self.engine.models[position].sweep_cost
        return self.request.max_sweeps or patience.limit(cost)

    def engine_of(self, dynamics: Dynamics, positions: Iterable[int]) -> Engine:
        """These models, planned for another dynamics that sums nothing out. Its pilot's plans are kept for its run."""
        known = self._other_engines.get(dynamics)
        if known is None or not set(positions) <= set(known.positions):
            known = self._other_engines[dynamics] = self.engine.replanned(dynamics, None, positions)
        return known.only(positions)

    def pilot_store(self, name: str, positions: Iterable[int]) -> RunStore:
        """A pilot's place in a checkpoint. Another call may run it on other models, so its name tells them apart."""
        return self.state.store.section("pilot").section(f"{name}-{digest([list(positions)])[:8]}")


class Route(ABC):
    """Pilots use their own bits and every host runs them alike, so a model's route is independent of its samples."""

    name: ClassVar[str]

    @abstractmethod
    def applies(self, sampling: Sampling, position: int, finding: Finding) -> bool:
        """Whether to try this route on a model."""

    @abstractmethod
    def attempt(self, sampling: Sampling, findings: Mapping[int, Finding]) -> dict[int, Finding]:
        """Try it on the models at these positions. Those that can take it get its `name` as their `route`."""

    @abstractmethod
    def sample(self, sampling: Sampling, findings: Mapping[int, Finding]) -> dict[int, Sampled]:
        """Put the samples of the models that take it into the run's state."""


def choose_routes(
    sampling: Sampling, routes: Sequence[Route], known: Mapping[int, Finding] | None = None
) -> dict[int, Finding]:
    """Try the routes in their order, on each model to which they apply."""
    findings = dict(known or dict.fromkeys(range(len(sampling.request.models)), Finding()))
    for route in routes:
        if due := {p: finding for p, finding in findings.items() if route.applies(sampling, p, finding)}:
            findings |= route.attempt(sampling, due)
    return findings


def follow_routes(sampling: Sampling, routes: Sequence[Route], findings: Mapping[int, Finding]) -> dict[int, Sampled]:
    outcomes: dict[int, Sampled] = {}
    for name, route in {route.name: route for route in routes}.items():
        if taking := {p: finding for p, finding in findings.items() if finding.route_taken == name}:
            outcomes |= route.sample(sampling, taking)
    return outcomes


def in_units(engine: Engine, position: int, sweeps: int) -> int:
    """A pilot's limit, in the time of the engine's dynamics."""
    return min(sweeps * engine.sweep_length(position), MAX_TIME // (2 * SAFETY_FACTOR))


def by_length(lengths: Mapping[int, int]) -> dict[int, list[int]]:
    """The positions that have each length, the shortest first."""
    positions = defaultdict(list)
    for position, length in lengths.items():
        positions[length].append(position)
    return dict(sorted(positions.items()))

"""From a checked request to results: plan, choose each model's route, follow it, and record draws."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple, Self

from jaxsample.models import Model
from jaxsample.packing import ChainRange
from jaxsample.results import Samples
from jaxsample.runtime import ADVANCE, FINISH, Progress, RunStore, Workers, compiling
from jaxsample.sampling import migration
from jaxsample.sampling.findings import save_findings, saved_findings
from jaxsample.sampling.request import Request
from jaxsample.sampling.routes import ROUTES, Finding, Sampled, Sampling, choose_routes, follow_routes
from jaxsample.seeds import Key


class Resources(NamedTuple):
    """Where a call runs, and where it keeps what it has got. None of this changes a sample."""

    workers: Workers
    progress: Progress
    store: RunStore
    words_file: Path | None = None
    across_hosts: bool = True

    def section(self, name: str) -> Self:
        """For a part of the call that runs by itself."""
        return self._replace(store=self.store.section(name), words_file=None)


@dataclass(frozen=True)
class Finished:
    sampling: Sampling
    outcomes: dict[int, Sampled]

    def of_each_model(self) -> list[Samples]:
        return [self.samples(position) for position in range(len(self.outcomes))]

    def samples(self, position: int, member: tuple[Model, Key, ChainRange] | None = None) -> Samples:
        """The result of a model, or of a `member` that had some of its chains."""
        request, engine, outcome = self.sampling.request, self.sampling.engine, self.outcomes[position]
        model, key, own = member or (request.models[position], request.keys[position], ChainRange(0, request.chains))
        snapshot, recorder = self.sampling.state.snapshot(position), self.sampling.recorder
        traces = partial(recorder.trace, position, own) if recorder and outcome.time is not None else lambda *_: None
        samples = Samples(
            model=model,
            words=own.taken_from(snapshot.words) if member else snapshot.words,
            chains=own.chains,
            guarantee=outcome.guarantee,
            key=key,
            summed_out=engine.summed_out[position],
            dynamics=request.dynamics.name,
            degree_threshold=engine.thresholds[position],
            time=snapshot.time,
            trace=traces(),
            pins=request.pins,
        )
        began = request.starts[position].time if request.starts else 0
        return request.dynamics.for_models([position]).completed(samples, snapshot, began, own, traces)


def sample_together(request: Request, resources: Resources, chosen: Finding | None = None) -> Finished:
    """Sample models that share tiles, each by its own route or all by the `chosen` one."""
    sampling = Sampling.planned(request, *resources)
    upcoming = [FINISH]
    if sampling.recorder and request.length is None and not request.lanes:
        upcoming.append(ADVANCE)
    with compiling(sampling.engine, *upcoming):
        findings = dict.fromkeys(range(len(request.models)), chosen) if chosen else _routes_of(sampling)
        outcomes = follow_routes(sampling, ROUTES, findings)
    sampled = {position: outcome.time for position, outcome in outcomes.items() if outcome.time is not None}
    if sampling.recorder and sampled:
        sampling.recorder.run(sampling.engine, sampled)
    return Finished(sampling, outcomes)


def _routes_of(sampling: Sampling) -> dict[int, Finding]:
    """Run the pilots, and keep what they found in the checkpoint, in place of the pilots themselves."""
    store = sampling.state.store
    findings = migration.restart_half_done(sampling, saved_findings(store, len(sampling.request.models)))
    findings = choose_routes(sampling, ROUTES, findings)
    with store.writing():
        save_findings(store, (replace(finding, settled=True) for finding in findings.values()))
        store.section("pilot").clear()
    return findings

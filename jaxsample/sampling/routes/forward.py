"""The routes that run chains forward and prove nothing: a fixed length, a diagnosed one, and a failure that is kept."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from jaxsample.errors import BadInput
from jaxsample.models.feasible import made_valid
from jaxsample.packing import ALL
from jaxsample.pilots import (
    ACCEPT,
    PILOT_CHAINS,
    SAFETY_FACTOR,
    TEMPER,
    UNEXCLUDED,
    exclusions,
    mixing_times,
    more_sweeps,
)
from jaxsample.results import Guarantee
from jaxsample.results.guarantee import failure
from jaxsample.runtime import run_forward
from jaxsample.sampling.routes.base import Finding, Route, Sampled, Sampling, by_length, in_units
from jaxsample.sampling.routes.intervals import PATIENT
from jaxsample.seeds import StreamTag, fold

_KEPT_SWEEPS = 256
_TOSSED_WORDS = 1 << 24


@dataclass(frozen=True)
class FixedLength(Route):
    name = "fixed"

    def applies(self, sampling: Sampling, position: int, finding: Finding) -> bool:
        return sampling.request.length is not None

    def attempt(self, sampling: Sampling, findings: Mapping[int, Finding]) -> dict[int, Finding]:
        return dict.fromkeys(findings, Finding(self.name, sampling.request.length or 0))

    def sample(self, sampling: Sampling, findings: Mapping[int, Finding]) -> dict[int, Sampled]:
        request, length = sampling.request, sampling.request.length or 0
        ends = dict.fromkeys(findings, length)
        for position, start in enumerate(request.starts):
            ends[position] += start.time
            if start.is_random:
                _start_at_random(sampling, position)
            else:
                sampling.state.put(position, request.dynamics.snapshot_at(start.words, start.time, start.copies))
        _run_until(sampling, ends)
        method = f"a fixed run of {length:,} {request.dynamics.unit_in_words}"
        method += " from init" if request.starts else ""
        guarantee = Guarantee("none", method, route="fixed", length=length)
        return {position: Sampled(guarantee, end) for position, end in ends.items()}


def _start_at_random(sampling: Sampling, position: int) -> None:
    """Fair coins, made valid, on every rung. They are tossed word by word, so more chains leave the first alone."""
    request, state, model = sampling.request, sampling.state, sampling.request.models[position]
    rng, copies = np.random.default_rng(fold(request.keys[position], StreamTag.RANDOM_STARTS)), request.dynamics.copies
    step = max(_TOSSED_WORDS // (copies * (model.n_sites + model.graph.m + 1)), 1)
    for first in range(0, state.width, step):
        at = slice(first, min(first + step, state.width))
        coins = rng.integers(2**32, size=((at.stop - first) * copies, model.n_sites), dtype=np.uint32).T
        pins = request.lanes and request.lanes.pin_words
        own_pins = (pins[0][:, at].repeat(copies, axis=1), pins[1][:, at].repeat(copies, axis=1)) if pins else None
        words = made_valid(model, coins, own_pins).reshape(model.n_sites, at.stop - first, copies)
        state.put(position, request.dynamics.snapshot_at(words[..., -1], 0, words), at)


@dataclass(frozen=True)
class ByDiagnosis(Route):
    name = "diagnosis"

    def applies(self, sampling: Sampling, position: int, finding: Finding) -> bool:
        """A checkpoint may hold a diagnosis that another call accepted, so those are judged too."""
        return sampling.request.epsilon is None and finding.route in (None, self.name)

    def attempt(self, sampling: Sampling, findings: Mapping[int, Finding]) -> dict[int, Finding]:
        engine, found = sampling.engine, _judged(sampling, findings)
        due = [position for position, finding in found.items() if finding.route is None and not finding.refused]
        if not due:
            return found
        if (sampling.state.clock[due] > 0).any():
            raise BadInput(
                "The checkpoint holds chains that were refused and then kept, which a diagnosis can't take over. "
                "Repeat the call that made it, or choose another path."
            )
        limits = {p: in_units(engine, p, sampling.patience(p, engine.dynamics.mixing_pilot.patience)) for p in due}
        for position, mixing in mixing_times(engine.only(due), limits, sampling.pilot_store("mixing", limits)).items():
            if mixing.failure:
                cut_short = 0 if mixing.stuck else limits[position] // engine.sweep_length(position)
                found[position] = Finding(NoRoute.name, reason=mixing.failure, cut_short=cut_short)
            else:
                found[position] = replace(found[position], route=self.name, length=SAFETY_FACTOR * mixing.time)
        return found

    def sample(self, sampling: Sampling, findings: Mapping[int, Finding]) -> dict[int, Sampled]:
        _run_until(sampling, {position: finding.length for position, finding in findings.items()})
        outcomes = {}
        for position, finding in findings.items():
            method = (
                f"{finding.length:,} {sampling.request.dynamics.unit_in_words}; {PILOT_CHAINS:,} pilot chains passed "
                f"the mixing checks at {finding.length // SAFETY_FACTOR:,}"
            )
            method += f"; no phase is hidden, by {finding.exclusion}" if finding.exclusion else ""
            guarantee = Guarantee("diagnosed", method, route="diagnosis", length=finding.length)
            outcomes[position] = Sampled(guarantee, finding.length)
        return outcomes


def _judged(sampling: Sampling, findings: Mapping[int, Finding]) -> dict[int, Finding]:
    """The findings, `refused` unless something excludes hidden phases or the caller accepts the risk."""
    if sampling.request.accept_diagnosed or sampling.request.dynamics.crosses_phases:
        return {position: replace(finding, refused=False) for position, finding in findings.items()}
    models, given = sampling.engine.models, sampling.request.max_sweeps
    sweeps = {p: given or PATIENT.limit(models[p].sweep_cost) for p, each in findings.items() if not each.exclusion}
    known = {position: finding.exclusion for position, finding in findings.items()}
    known |= exclusions(sampling.engine, sweeps, sampling.pilot_store("plain", sweeps))
    return {p: replace(finding, exclusion=known[p], refused=not known[p]) for p, finding in findings.items()}


@dataclass(frozen=True)
class NoRoute(Route):
    """Takes the models that are left, and those that were refused. Their chains run only if they are to be kept."""

    name = "failed"

    def applies(self, sampling: Sampling, position: int, finding: Finding) -> bool:
        return finding.route is None and not finding.refused

    def attempt(self, sampling: Sampling, findings: Mapping[int, Finding]) -> dict[int, Finding]:
        return {position: replace(finding, route=self.name) for position, finding in findings.items()}

    def sample(self, sampling: Sampling, findings: Mapping[int, Finding]) -> dict[int, Sampled]:
        request, engine, state = sampling.request, sampling.engine, sampling.state
        lengths = {p: finding.length or _KEPT_SWEEPS * engine.sweep_length(p) for p, finding in findings.items()}
        if request.keep_failures:
            _run_until(sampling, lengths)
        outcomes = {}
        for position, finding in findings.items():
            pins_alone = (engine.models[position].fixed == 1)[:, None] * ALL
            state.put(position, request.dynamics.snapshot_at(pins_alone, 0))
            reason = "; ".join(filter(None, [finding.reason or "no proof was found", finding.others]))
            cut_short = max(finding.cut_short, finding.others_cut_short)
            remedies = [more_sweeps(cut_short)] if cut_short else []
            if finding.refused:
                reason, remedies = f"{reason}; {UNEXCLUDED}", [*remedies, ACCEPT]
            if request.epsilon is None and not request.dynamics.crosses_phases:
                remedies.append(TEMPER)
            ran = int(np.clip(state.clock[position].min(), 0, lengths[position]))
            guarantee = failure(reason, ran, request.dynamics.unit, tuple(remedies))
            outcomes[position] = Sampled(guarantee, lengths[position] if request.keep_failures else None)
        return outcomes


def _run_until(sampling: Sampling, ends: Mapping[int, int]) -> None:
    for end, positions in by_length(ends).items():
        # Models that share a plan move together, so those that have come less far must catch up by themselves.
        cohort = np.unique(sampling.state.clock[positions], axis=0, return_inverse=True)[1].ravel()
        for each in range(cohort.max() + 1):
            run_forward(sampling.engine.only(np.array(positions)[cohort == each]), sampling.state, end)

"""Perfect or certified samples by coupling from the past, where a pilot's intervals close."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from jaxsample.dynamics import Patience, RandomScan, SharedScan
from jaxsample.pilots import closing_times
from jaxsample.results import Guarantee
from jaxsample.runtime import MAX_TIME, Engine
from jaxsample.sampling.routes.base import Finding, Route, Sampled, Sampling, by_length, in_units

QUICK, PATIENT = Patience(256, math.inf), Patience(1 << 14, 5e8)
_STALLED = Finding(reason="intervals stall")
_USUAL_OPEN_SHARE = 1e-4


@dataclass(frozen=True)
class ByCoupling(Route):
    patience: Patience

    name = "coupling"

    def applies(self, sampling: Sampling, position: int, finding: Finding) -> bool:
        # Where the tighter intervals of cliques were tried first and stalled, these would only be more to compile.
        is_hopeless = bool(finding.others) and not finding.others_cut_short
        is_worth_trying = (self.patience == QUICK and not is_hopeless) or finding.slow
        return finding.needs_a_proof and sampling.engine.dynamics.has_intervals and is_worth_trying

    def attempt(self, sampling: Sampling, findings: Mapping[int, Finding]) -> dict[int, Finding]:
        engine, given = _coupled_engine(sampling.engine, findings), sampling.request.max_sweeps
        most_sweeps = QUICK.sweeps if self.patience == QUICK else MAX_TIME
        costs = {position: engine.dynamics.slowdown * engine.models[position].sweep_cost for position in findings}
        sweeps = {position: min(given or self.patience.limit(cost), most_sweeps) for position, cost in costs.items()}
        found = self.piloted(sampling, engine, sweeps, f"closing-{self.patience.sweeps}")
        for position, before in findings.items():
            if before.others:
                fewest = min(found[position].open_sites, before.open_sites)
                found[position] = replace(
                    found[position], others=before.others, others_cut_short=before.others_cut_short, open_sites=fewest
                )
        return found

    def piloted(self, sampling: Sampling, engine: Engine, sweeps: Mapping[int, int], name: str) -> dict[int, Finding]:
        """What a pilot of at most so many sweeps finds for each of the engine's models."""
        allowed, limits = _allowed_open(sampling, engine), {p: in_units(engine, p, sweeps[p]) for p in sorted(sweeps)}
        closed, slow, open_sites = closing_times(engine, limits, sampling.pilot_store(name, limits))
        found = {position: replace(_STALLED, open_sites=open_sites[position]) for position in limits}
        for position in slow:
            reached = limits[position] // engine.sweep_length(position)
            reason = f"intervals are still closing after {reached:,} sweeps"
            found[position] = replace(found[position], slow=True, reason=reason, cut_short=reached)
        open_share = max(allowed / 4, 0.1) / sampling.request.chains
        for group in engine.groups:
            members = [position for position in group.wanted_positions.tolist() if position in closed]
            lengths = _shared_lengths([closed[position].time_for(open_share) for position in members], not allowed)
            for position, length in zip(members, lengths, strict=True):
                # The number of chains must not decide whether another route takes over.
                usual = closed[position].time_for(_USUAL_OPEN_SHARE) / engine.sweep_length(position)
                cost = usual * engine.dynamics.slowdown
                found[position] = Finding(self.name, length, slow=usual > QUICK.sweeps, cost=cost)
        return found

    def sample(self, sampling: Sampling, findings: Mapping[int, Finding]) -> dict[int, Sampled]:
        title = "coupling from the past"
        # These were finished under a checkpoint of version 1. Their unproven chains must not run on under other bits.
        kept = {position: finding for position, finding in findings.items() if sampling.old_schedule[position].any()}
        due = {position: finding for position, finding in findings.items() if position not in kept}
        outcomes = self.coupled(sampling, sampling.engine, kept, title)
        return outcomes | self.coupled(sampling, _coupled_engine(sampling.engine, due), due, title)

    def coupled(
        self, sampling: Sampling, engine: Engine, findings: Mapping[int, Finding], title: str
    ) -> dict[int, Sampled]:
        request = sampling.request
        outcomes: dict[int, Sampled] = {}
        assert sampling.coupling is not None
        for back, positions in by_length({p: finding.length for p, finding in findings.items()}).items():
            sampling.coupling.run(engine.only(positions), back, _allowed_open(sampling, engine))
            method = f"{title}, starting {back:,} {engine.dynamics.unit} back or more"
            guarantee = Guarantee("exact", method, None, "coupling", back)
            if request.allowed_open:  # even if every interval closed, stopping there may have depended on the samples
                guarantee = replace(guarantee, kind="certified", epsilon=request.epsilon)
            outcomes |= dict.fromkeys(positions, Sampled(guarantee, 0))
        return outcomes


def _coupled_engine(engine: Engine, positions: Iterable[int]) -> Engine:
    """A perfect sample has the model's law whatever the sequence of sites, so Figure 1's chains may share theirs."""
    if engine.dynamics == RandomScan():
        return engine.replanned(SharedScan(), engine.threshold, positions)
    return engine.only(positions)


def _allowed_open(sampling: Sampling, engine: Engine) -> int:
    """Chains that share their sites are independent only once all of them have met."""
    return 0 if isinstance(engine.dynamics, SharedScan) else sampling.request.allowed_open


def _shared_lengths(times: list[int], perfect: bool) -> list[int]:
    """A few lengths, so that models run together. Perfect samples do not depend on theirs, and can share more."""
    lengths = np.ceil(2 ** (np.ceil(4 * np.log2(times)) / 4))
    if times and perfect:
        alike = lengths <= 3 * np.median(lengths)
        lengths[alike] = lengths[alike].max()
    return lengths.astype(int).tolist()

"""Bringing replicas to equilibrium: by proof where intervals close, and else from below and from above."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from scipy import special

from jaxsample.counting.job import Untrusted
from jaxsample.counting.replicas import Berth, ReplicaBatch
from jaxsample.dynamics import Patience
from jaxsample.errors import Remedy
from jaxsample.packing import ALL, LANES
from jaxsample.pilots import (
    ACCEPT,
    PILOT_CHAINS,
    SAFETY_FACTOR,
    UNEXCLUDED,
    closing_times,
    exclusions,
    mixing_times,
    more_sweeps,
)
from jaxsample.results import Guarantee
from jaxsample.runtime import Coupling, compiling, tally_ahead

_PATIENCE = Patience(1 << 12, 1e8)
_UNKNOWN_MEMORY = 64  # sweeps. It only sizes the first round: from perfect starts, any length gives a right interval.
_ALARM = 1e-5


def settle(batch: ReplicaBatch) -> dict[Berth, Untrusted]:
    """Start every chain. Returns the families that can't be trusted, whose chains are left as they are."""
    pilots = _Pilots(batch)
    # A family's last model is the likeliest to be refused, which then costs no other pilot and no other kernel.
    pilots.close([berth.positions[-1] for berth in batch.berths])
    if pilots.trusted:
        with compiling(batch.engine, tally_ahead(batch.observer.kernel, batch.tally)):
            pilots.close([position for berth in pilots.trusted for position in berth.positions[:-1]])
    pilots.diagnose([position for berth in pilots.trusted for position in _unproven(berth)[-1:]])
    pilots.diagnose([position for berth in pilots.trusted for position in _unproven(berth)[:-1]])

    coupled = [position for berth in pilots.trusted for position in berth.positions if pilots.back[position]]
    _couple(batch, coupled, pilots.back)
    for berth in pilots.trusted:
        berth.family.job.updates += 2 * float(berth.sweep_updates @ berth.per_team(np.maximum, pilots.back))
        if unproven := _unproven(berth):
            _approach(berth, unproven)
    return pilots.failures


def _couple(batch: ReplicaBatch, positions: list[int], back: np.ndarray) -> None:
    """Perfect starts. Models that share tiles all go as far back as the slowest, so slow ones are kept apart."""
    coupling, alike = Coupling(batch.state), defaultdict(list)
    for position in positions:
        alike[int(back[position]).bit_length() if len(batch.berths) > 1 else 0].append(position)
    for each in alike.values():
        coupling.run(batch.engine.only(each), back)


def _unproven(berth: Berth) -> list[int]:
    return [position for position in berth.positions if not berth.batch.proven[position]]


class _Pilots:
    """What the pilots have found: how far `back` each model's coupling starts, and each family's first failure."""

    def __init__(self, batch: ReplicaBatch) -> None:
        self._batch, self._owners = batch, [berth for berth in batch.berths for _ in berth.positions]
        self._limits = [batch.settings.max_sweeps or _PATIENCE.limit(model.sweep_cost) for model in batch.models]
        self.back = np.zeros(len(batch.models), np.int64)
        self.failures: dict[Berth, Untrusted] = {}

    @property
    def trusted(self) -> list[Berth]:
        return [berth for berth in self._batch.berths if berth not in self.failures]

    def close(self, positions: Sequence[int]) -> None:
        """See whose intervals close. The rest get perfect starts from another chain where they can.

        One that is left fails its family, unless it may be diagnosed.
        """
        batch, limits = self._batch, {position: self._limits[position] for position in positions}
        closed, slow, _ = closing_times(batch.engine.only(limits), limits)
        for position, closing in closed.items():
            self.back[position] = closing.time_for(0.1 / (LANES * batch.words))
            batch.proven[position], batch.memory[position] = True, closing.half
        for position in batch.borrow_starts(sorted(limits.keys() - closed.keys())):
            batch.proven[position], batch.memory[position] = True, _UNKNOWN_MEMORY
        if batch.settings.accept_diagnosed:
            return
        unproven = {position: limit for position, limit in limits.items() if not batch.proven[position]}
        for position in sorted(unproven.keys() - exclusions(batch.engine, unproven).keys()):
            if position in slow:
                reason = f"intervals are still closing after {limits[position]:,} sweeps"
                self._fail(position, f"{reason}; {UNEXCLUDED}", (more_sweeps(limits[position]), ACCEPT))
            else:
                self._fail(position, f"intervals stall; {UNEXCLUDED}", (ACCEPT,))

    def diagnose(self, positions: Sequence[int]) -> None:
        """Find how soon these models' chains pass the mixing checks."""
        if not positions:
            return
        batch, limits = self._batch, {position: self._limits[position] for position in positions}
        for position, mixing in mixing_times(batch.engine.only(positions), limits).items():
            if mixing.failure:
                self._fail(position, mixing.failure, () if mixing.stuck else (more_sweeps(limits[position]),))
            batch.memory[position] = mixing.time
            self._owners[position].family.job.updates += PILOT_CHAINS * batch.models[position].n_sites * mixing.time

    def _fail(self, position: int, reason: str, remedies: tuple[Remedy, ...]) -> None:
        self.failures.setdefault(self._owners[position], Untrusted(reason, remedies))


def _approach(berth: Berth, unproven: list[int]) -> None:
    """The first half of the words anneals up from the trivial state, and the second down from extreme states."""
    batch, first, last = berth.batch, berth.positions[0], berth.positions[-1]
    states = {position: batch.state.snapshot(position).words for position in berth.positions}
    half = batch.words // 2
    rng = np.random.default_rng(berth.family.job.fresh_key())
    for position in unproven:
        extremes = batch.models[position].opposed_states(rng).T * ALL
        states[position][:, :half] = extremes[:, :1]
        states[position][:, half:] = extremes[:, np.arange(half) % extremes.shape[1]]
    times = berth.per_team(np.maximum, np.where(batch.proven, 0, batch.memory))
    stage = "annealing up and down" if berth.family.ladder else "burning in"
    for _ in unproven if berth.family.ladder else ():
        batch.average(stage, [(berth, times, 0 * times)])
        for position in reversed(unproven):
            states[position][:, :half] = states[max(position - 1, first)][:, :half]
        for position in unproven:
            states[position][:, half:] = states[min(position + 1, last)][:, half:]
    batch.average(stage, [(berth, SAFETY_FACTOR * times, 0 * times)])


def compare_directions(terms: np.ndarray) -> None:
    """`terms` are the unproven models' parts of ln Z, model × word. Both halves of the words must give one sum."""
    up, down = terms.sum(axis=0).reshape(2, -1)
    gap, noise = abs(up.mean() - down.mean()), np.sqrt((up.var(ddof=1) + down.var(ddof=1)) / len(up))
    if gap > -special.stdtrit(2 * len(up) - 2, _ALARM / 2) * noise + 1e-9:
        raise Untrusted(f"chains that came from below and from above disagree on ln Z by {gap:.3g}")


def guarantee_of(proven: Sequence[bool] | np.ndarray, things: str) -> Guarantee:
    closed = int(np.sum(proven))
    if closed == len(proven):
        return Guarantee("exact", f"chains started from perfect samples on all {closed:,} {things}", route="coupling")
    return Guarantee(
        "diagnosed",
        f"perfect starts on {closed:,} of {len(proven):,} {things}; on the rest the mixing checks passed, and chains "
        "from below and from above agreed",
        route="diagnosis",
    )

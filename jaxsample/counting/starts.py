"""Bringing replicas to equilibrium: by proof where intervals close, and else from below and from above."""

from collections.abc import Sequence

import numpy as np
from scipy import special

from jaxsample.counting.job import Untrusted
from jaxsample.counting.replicas import ReplicaBatch
from jaxsample.dynamics import Patience
from jaxsample.packing import ALL, LANES
from jaxsample.pilots import (
    ACCEPT,
    PILOT_CHAINS,
    SAFETY_FACTOR,
    UNEXCLUDED,
    Closing,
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


def settle(replicas: ReplicaBatch, ladder: bool) -> None:
    """Start every chain. In a `ladder`, the models are one graph at rising strengths. Raises `Untrusted`."""
    models, given = replicas.models, replicas.job.max_sweeps
    limits = {position: given or _PATIENCE.limit(model.sweep_cost) for position, model in enumerate(models)}
    back = np.zeros(len(limits), np.int64)
    # The last model is the likeliest to be refused, which then costs no other pilot and no other kernel.
    *others, last = limits
    closed = _closing_or_excused(replicas, {last: limits[last]})
    with compiling(replicas.engine, tally_ahead(replicas.observer.kernel, replicas.tally)):
        closed |= _closing_or_excused(replicas, {position: limits[position] for position in others})
    for position, closing in closed.items():
        back[position], replicas.memory[position] = closing.time_for(0.1 / (LANES * replicas.words)), closing.half
    replicas.proven[back > 0] = True
    unproven = np.flatnonzero(~replicas.proven).tolist()
    for positions in (unproven[-1:], unproven[:-1]):  # the last is the likeliest to fail
        for position, mixing in mixing_times(replicas.engine.only(positions), limits).items() if positions else ():
            if mixing.failure:
                raise Untrusted(mixing.failure, () if mixing.stuck else (more_sweeps(limits[position]),))
            replicas.memory[position] = mixing.time
            replicas.job.updates += PILOT_CHAINS * models[position].n_sites * mixing.time
    replicas.job.updates += 2 * float(replicas.sweep_updates @ replicas.per_group(np.maximum, back))
    Coupling(replicas.state).run(replicas.engine.only(np.flatnonzero(back)), back)
    if unproven:
        _approach(replicas, unproven, ladder)


def _closing_or_excused(replicas: ReplicaBatch, limits: dict[int, int]) -> dict[int, Closing]:
    """Whose intervals close within their limits. The rest get perfect starts from another chain where they can.

    Raises `Untrusted` if one that is left may not be diagnosed.
    """
    closed, slow, _ = closing_times(replicas.engine.only(limits), limits)
    still_open = sorted(limits.keys() - closed.keys())
    for position in replicas.borrow_starts(still_open):
        replicas.proven[position], replicas.memory[position] = True, _UNKNOWN_MEMORY
    if not replicas.job.accept_diagnosed:
        unproven = {position: limits[position] for position in still_open if not replicas.proven[position]}
        for position in sorted(unproven.keys() - exclusions(replicas.engine, unproven).keys()):
            if position in slow:
                reason = f"intervals are still closing after {limits[position]:,} sweeps"
                raise Untrusted(f"{reason}; {UNEXCLUDED}", (more_sweeps(limits[position]), ACCEPT))
            raise Untrusted(f"intervals stall; {UNEXCLUDED}", (ACCEPT,))
    return closed


def _approach(replicas: ReplicaBatch, unproven: list[int], ladder: bool) -> None:
    """The first half of the words anneals up from the trivial state, and the second down from extreme states."""
    states = [replicas.state.snapshot(position).words for position in range(len(replicas.models))]
    half = replicas.words // 2
    rng = np.random.default_rng(replicas.job.fresh_key())
    for position in unproven:
        extremes = replicas.models[position].opposed_states(rng).T * ALL
        states[position][:, :half] = extremes[:, :1]
        states[position][:, half:] = extremes[:, np.arange(half) % extremes.shape[1]]
    times = replicas.per_group(np.maximum, np.where(replicas.proven, 0, replicas.memory))
    for _ in unproven if ladder else ():
        replicas.average("annealing up and down", times, 0 * times)
        for position in reversed(unproven):
            states[position][:, :half] = states[max(position - 1, 0)][:, :half]
        for position in unproven:
            states[position][:, half:] = states[min(position + 1, len(states) - 1)][:, half:]
    replicas.average("annealing up and down" if ladder else "burning in", SAFETY_FACTOR * times, 0 * times)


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

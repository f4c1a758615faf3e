"""Lower bounds on spectral gaps, from the times at which intervals close."""

from collections.abc import Sequence

import numpy as np

from jaxsample.diagnostics.coupling import watched_intervals
from jaxsample.dynamics import Dynamics, RandomScan, Sweep
from jaxsample.models import Model
from jaxsample.packing import LANES
from jaxsample.plan import Threshold
from jaxsample.runtime import Engine, Progress
from jaxsample.seeds import Key

_INTERVALS = 512
_HALVING_SWEEPS, _LARGE = 96, 1024
_STILL_OPEN = np.array([0, 4, 16, 64])  # a bound is taken at each time that leaves so many of them open


def gaps_from_below(
    models: Sequence[Model], keys: Sequence[Key], chain: Dynamics, threshold: Threshold, risk: float, progress: Progress
) -> list[float]:
    """A bound for each model, which is wrong with probability at most `risk`, and 0 if its intervals stay open.

    Figure 1's comes from the intervals of sweeps, which are independent and packed.
    """
    from scipy.special import betaincinv

    if not models:
        return []
    watched = Sweep() if chain == RandomScan() else chain
    engine = Engine(models, keys, watched, threshold, progress=progress)
    sites = np.array([model.n_sites for model in models])

    def have_stalled(positions: np.ndarray, time: int, open_sites: np.ndarray) -> np.ndarray:
        """A large model whose open sites halve more slowly than this would only run to its limit."""
        open_share = open_sites / (LANES * np.maximum(sites[positions], 1))
        return (time >= _HALVING_SWEEPS) & (sites[positions] >= _LARGE) & (open_share > 0.5 ** (time / _HALVING_SWEEPS))

    # Clopper and Pearson's upper limits on the chance that an interval is open at those times.
    open_shares = betaincinv(_STILL_OPEN + 1, _INTERVALS - _STILL_OPEN, 1 - risk / len(_STILL_OPEN))
    bounds = []
    for position, intervals in enumerate(watched_intervals(engine, _INTERVALS, gives_up=have_stalled)):
        times = np.maximum(np.sort(intervals.times)[-1 - _STILL_OPEN], 1)
        if watched.is_reversible(models[position], intervals.degree_threshold):  # then |λ2|^t ≤ P(open at t)
            gaps = -np.expm1(np.log(open_shares) / times)
        else:  # corr(f_0, f_t) ≤ √P(open at t), and 1 - corr grows at most as t²
            gaps = (1 - np.sqrt(open_shares)) / times**2
        if watched != chain:
            in_one_sweep, in_all = _removed_to_reach(1 - gaps), _removed_to_reach(np.sqrt(open_shares))
            gaps = np.maximum(in_one_sweep, in_all / times) / engine.running(chain).sweep_length(position)
        bounds.append(float(gaps.max()) + 0.0)
    return bounds


def _removed_to_reach(correlations: np.ndarray) -> np.ndarray:
    """The least Σ |f - P f|², over some updates P that together leave a function f of norm 1 with this correlation c.

    Heat-bath updates are projections. So the Cauchy-Schwarz inequality gives (1 - c)² ≤ (1 - c²) Σ |f - P f|², as in
    the quantum union bound. For the slowest mode of Figure 1, each sweep adds |U| times its gap to that sum.
    """
    return (1 - correlations) / (1 + correlations)

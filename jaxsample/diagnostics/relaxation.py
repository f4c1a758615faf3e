"""The spectral gap of a large model, from the slowest mode of stationary replicas."""

import math
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from typing import Any

import numpy as np

from jaxsample.arrays import power_of_two
from jaxsample.diagnostics.copied_runs import runs_by_word
from jaxsample.diagnostics.gap_bounds import gaps_from_below
from jaxsample.diagnostics.influence.modes import top_modes
from jaxsample.diagnostics.influence.replicas import CHAINS, Replicas, Run, ratio, stationary_runs
from jaxsample.diagnostics.influence.sites import free_sites
from jaxsample.dynamics import Dynamics, RandomScan, SharedScan, is_one_chain, resolve
from jaxsample.errors import fraction
from jaxsample.packing import LANES
from jaxsample.plan import Threshold
from jaxsample.results import Estimate
from jaxsample.runtime import ADVANCE, Engine, Models, Progress, Report, compiling, progress_from
from jaxsample.seeds import StreamTag, fold

_USUAL_SPINS, _LEAST_DRAWS, _MOST_DRAWS = 1.25e8, 4, 64
_LAGS = (1, 3, 5, 9, 15, 31)  # odd, so that λ^t keeps the order of the eigenvalues
_MOST_DROP = 0.75
_SAMPLES_A_SITE = 512  # with so many, the directions hardly favour the chains that fitted them, which may choose too


def gap_estimate(
    model: Any,
    dynamics: str = "random",
    degree_threshold: int | str | None = None,
    seed: Any = 0,
    confidence: float = 0.95,
    *,
    accept_diagnosed: bool = False,
    progress: bool | Report | Progress | None = None,
) -> Any:
    """1 - λ2 for one step or sweep, from samples.

    For any f and odd t, corr(f(X_0), f(X_t)) ≤ λ2^t in a reversible stationary chain. `value` and `high` come from the
    slowest linear f that is found, measured on other chains: they bound the gap from **above**, and are tight only if
    the slowest mode is nearly linear. `low` comes from the times at which intervals close, and is 0 where they do not,
    and for "metropolis". For "sweep", λ2 is that of a sweep averaged over the orders of its colour classes and their
    reverses. The chains start from `js.sample`, which is given `accept_diagnosed`.

    >>> import jaxsample as js
    >>> gap = gap_estimate(js.HardCore(js.gnp(20, 0)))  # without edges the gap is 1/n
    >>> gap.low < 1 / 20 < gap.high < 1 / 18
    True
    """
    models, confidence = Models.of(model), fraction("confidence", confidence)
    chain = resolve(dynamics, is_one_chain)
    threshold = chain.threshold(degree_threshold)
    runs = []
    for each, key in zip(models.each, models.keys(seed), strict=True):
        sites = int(free_sites(each, threshold if isinstance(threshold, int) else None).sum())
        draws = np.clip(power_of_two(_USUAL_SPINS / CHAINS / max(each.n_sites, 1)), _LEAST_DRAWS, _MOST_DRAWS)
        run = Run(each, fold(key, StreamTag.SPECTRAL_GAP), int(draws), power_of_two(sites / 2) | 1)
        if chain.shares_order:  # so a test is held out only on other sweeps
            run = run._replace(thin=1, test_delay=run.draws + run.key[0] % 2**30)
        runs.append(run)

    found = {}
    moved_by = SharedScan(by_word=True) if chain == RandomScan() else chain
    with progress_from(progress) as tracker, _compiling_ahead(runs, moved_by, threshold):
        options: dict[str, Any] = {"accept_diagnosed": accept_diagnosed, "progress": tracker}
        if isinstance(moved_by, SharedScan):
            results = runs_by_word(runs, moved_by, threshold, **options)
        else:
            results = stationary_runs(runs, moved_by, threshold, **options)
        for position, result, guarantee in results:
            if (moving := free_sites(result.model) & ~result.summed_out).any():
                tracker.begin("finding the slowest mode")
                lags = _LAGS if chain.is_reversible(result.model, result.degree_threshold) else (1,)
                estimate = _from_above(Replicas(result, moving), runs[position], moved_by, lags, confidence)
            else:
                estimate = Estimate(value=1.0, low=1.0, high=1.0, method="the chain has one state")
            found[position] = replace(estimate, degree_threshold=result.degree_threshold, guarantee=guarantee)

        # The sampler's pilot has already found out whose intervals close.
        closing = [
            position
            for position, each in found.items()
            if chain.has_intervals and not each.low and each.guarantee and each.guarantee.route == "coupling"
        ]
        some, keys = [runs[p].model for p in closing], [fold(runs[p].key, 1) for p in closing]
        lows = gaps_from_below(some, keys, chain, threshold, (1 - confidence) / 2, tracker)
    for position, low in zip(closing, lows, strict=True):
        estimate = found[position]
        method = estimate.method + (", and from below by coupling" if low else "")
        found[position] = replace(estimate, low=min(low, estimate.value), method=method)
    labels: dict[str, Any] = {"quantity": "spectral gap", "dynamics": chain.name, "unit": chain.unit}
    labelled = [replace(found[position], **labels) for position in range(len(runs))]
    return labelled if models.batch else labelled[0]


def relaxation_time(
    model: Any,
    dynamics: str = "random",
    degree_threshold: int | str | None = None,
    seed: Any = 0,
    confidence: float = 0.95,
    *,
    accept_diagnosed: bool = False,
    progress: bool | Report | Progress | None = None,
) -> Any:
    """1 / (1 - λ2) in steps or sweeps, from `gap_estimate`: `value` and `low` bound it from **below**.

    `high` is infinite where intervals do not close. For a small model, `transition_operator` has the exact figure.
    """
    options: dict[str, Any] = {"accept_diagnosed": accept_diagnosed, "progress": progress}
    gaps = gap_estimate(model, dynamics, degree_threshold, seed, confidence, **options)
    return [relaxation_from(gap) for gap in gaps] if isinstance(gaps, list) else relaxation_from(gaps)


def relaxation_from(gap: Estimate) -> Estimate:
    value, low, high = (1 / each if each > 0 else math.inf for each in (gap.value, gap.high, gap.low))
    return replace(gap, value=value, low=low, high=high, quantity="relaxation time", method=f"1 / gap ({gap.method})")


def _compiling_ahead(runs: list[Run], chain: Dynamics, threshold: Threshold) -> AbstractContextManager[None]:
    """Compiling is most of the call for one model, so its chain compiles while its starts are drawn."""
    if len(runs) != 1:
        return nullcontext()
    return compiling(Engine([runs[0].model], [runs[0].key], chain, threshold, usual_words=CHAINS // LANES), ADVANCE)


def _from_above(replicas: Replicas, run: Run, chain: Dynamics, lags: tuple[int, ...], confidence: float) -> Estimate:
    largest = 2.0 if chain.has_negative_eigenvalues else 1.0
    if not len(replicas.sites):
        method = "not measured, as every free site is too rare"
        return Estimate(value=1.0, low=0.0, high=largest, confidence=confidence, method=method)
    # Over a short time the Dirichlet form of Σ a x is Σ a² (the flip rate of x), so slow modes maximise Var over that.
    flips = replicas.share_of_ones(lambda words, rows: words[rows, :, 1:] ^ words[rows, :, :-1], replicas.sites)
    weights = flips + 1 / (replicas.fit.chains * run.draws)
    basis = top_modes(replicas, weights, 1.0, np.random.default_rng(run.key)).basis
    values = replicas.choose.project(basis)
    if replicas.fit.chains * run.draws >= _SAMPLES_A_SITE * len(replicas.sites):
        values = np.concatenate([values, replicas.fit.project(basis)])

    def gaps(series: np.ndarray, lag: int) -> tuple[float, float]:
        drop, margin = _decorrelation(series, lag, confidence, chain)
        value, high = (min(_gap(each, lag * run.thin), largest) for each in (drop, drop + margin))
        return value, high

    # A correlation that has nearly died is mostly fitted noise, and its t-th root would look like a slow mode. So each
    # lag is judged by mixtures that were fitted to the other half of the chains.
    lags = tuple(lag for lag in lags if 2 * lag <= run.draws)
    halves = np.split(values, 2)
    for_second, for_first = (_slowest_mixtures(half, lags) for half in halves)
    mixed = {lag: np.concatenate([halves[0] @ for_first[lag], halves[1] @ for_second[lag]]) for lag in lags}
    alive = [lag for lag, series in mixed.items() if _decorrelation(series, lag, confidence, chain)[0] < _MOST_DROP]
    lag = min(alive or [1], key=lambda lag: gaps(mixed[lag], lag)[1])
    slowest = basis @ _slowest_mixtures(values, (lag,))[lag]
    value, high = gaps(replicas.test.project(slowest[:, None])[:, :, 0], lag)
    method = f"from above by the slowest linear mode at lag {lag * run.thin:,}"
    method += " of shuffled sweeps" if chain.shares_order else ""
    return Estimate(value=value, low=0.0, high=high, confidence=confidence, method=method)


def _slowest_mixtures(values: np.ndarray, lags: tuple[int, ...]) -> dict[int, np.ndarray]:
    """For each lag, the mixture of these series that changes least for its variance (Molgedey and Schuster)."""
    flat = values.reshape(-1, values.shape[2])
    variances, axes = np.linalg.eigh(flat.T @ flat)
    kept = variances > 1e-8 * variances[-1]
    whiten = axes[:, kept] / np.sqrt(variances[kept] / len(flat)) if kept.any() else axes
    mixtures = {}
    for lag in lags:
        changes = (values[:, lag:] - values[:, :-lag]).reshape(-1, values.shape[2])
        mixtures[lag] = whiten @ np.linalg.eigh(whiten.T @ (changes.T @ changes) @ whiten)[1][:, 0]
    return mixtures


def _decorrelation(series: np.ndarray, lag: int, confidence: float, chain: Dynamics) -> tuple[float, float]:
    """1 - corr(f_0, f_lag) for a centred chain × draw series, and how far its upper confidence limit lies above it."""
    from scipy.special import stdtrit

    changes = (series[:, lag:] - series[:, :-lag]) ** 2 / 2
    squares = (series[:, lag:] ** 2 + series[:, :-lag] ** 2) / 2
    if not squares.any():
        return 1.0, math.inf
    # Chains that share their sites are not independent, so the error comes from the spread between their words.
    independent = len(series) // LANES if isinstance(chain, SharedScan) else len(series)
    drop, error = ratio(*(each.reshape(independent, -1).mean(axis=1) for each in (changes, squares)))
    score = float(stdtrit(independent - 1, (1 + confidence) / 2))
    if chain.shares_order:  # all chains take the classes in one order, so that part of the error shows only along time
        error = math.hypot(error, math.sqrt(lag) * ratio(changes.mean(axis=0), squares.mean(axis=0))[1])
    # Where moves are few the normal limit is too low, and is 0 with none: allow for score² more of the largest.
    unseen_moves = score**2 * lag * max(changes.max() / squares.mean(), 2) / changes.size
    return drop, score * error + unseen_moves


def _gap(drop: float, time: int) -> float:
    """1 - λ, where λ^time = 1 - drop and `time` is odd."""
    return -math.expm1(math.log1p(-drop) / time) if drop < 1 else 1 + (drop - 1) ** (1 / time)

"""Spectral independence under a model's own pins: exact, or bracketed from samples."""

import math
from collections.abc import Iterator
from dataclasses import replace
from statistics import NormalDist
from typing import Any

import numpy as np

from jaxsample.arrays import power_of_two
from jaxsample.diagnostics.influence.bit_matrix import BitMatrix
from jaxsample.diagnostics.influence.matrix import AFFORDABLE, CHEAP, exact_influence
from jaxsample.diagnostics.influence.modes import top_modes
from jaxsample.diagnostics.influence.replicas import (
    Replicas,
    Run,
    most_draws,
    ratio,
    stationary_runs,
)
from jaxsample.diagnostics.influence.sites import free_sites, given_threshold
from jaxsample.diagnostics.influence.starts import CHAINS, needs_no_summing_out
from jaxsample.errors import Message, Remedy, TooLarge, fraction, one_of, whole_number
from jaxsample.models import Model
from jaxsample.results import Estimate, Guarantee, Samples
from jaxsample.runtime import Models, Progress, Report, progress_from
from jaxsample.seeds import StreamTag, fold

_THIN = 8
_USUAL_SPINS, _USUAL_DRAWS, _MOST_DRAWS = 5e8, 32, 2048


def spectral_independence(
    model: Any,
    degree_threshold: int | None = None,
    *,
    method: str = "auto",
    samples: int | None = None,
    width: float | None = None,
    seed: Any = 0,
    confidence: float = 0.95,
    accept_diagnosed: bool = False,
    progress: bool | Report | Progress | None = None,
) -> Any:
    """λ1(Ψ) on the free sites of U, under the model's pins: Definition 6 of the paper for one pinning.

    It is max over a of Var(Σ a x) / Σ a² Var(x), minus 1. From samples, `value` is that ratio for one direction on
    chains that had no part in choosing it, so it errs low, and `low` takes off its sampling error. `high` is the
    largest ratio on the samples themselves, which errs high, plus its sampling error and the eigensolver's residual,
    plus 1 for each free site whose rarer spin was hardly seen.

    >>> import jaxsample as js
    >>> print(spectral_independence(js.HardCore(js.grid(1, 2), fugacity=3)))
    0.75 (exact)

    Args:
        model: A model, or a list of them, whose chains share tiles, and which gives a list.
        degree_threshold: D. None takes all sites.
        method: "exact", "samples", or "auto": exact where that is cheap.
        samples: How many to draw, rounded up to whole draws of 3,072 chains: 98,304, or fewer past 10^4 sites.
        width: Start again with more samples until high - low is at most this share of `value`, or of 1 if that is more.
        seed: An int or a JAX key, or one for each model.
        confidence: Of the interval.
        accept_diagnosed: Allow "diagnosed" samples where no theorem excludes a phase that the checks would miss.
        progress: As for `js.sample`: False hides the bar of a long call.
    """
    models, threshold = Models.of(model), given_threshold(degree_threshold)
    one_of("method", method, ("auto", "exact", "samples"))
    confidence, width = fraction("confidence", confidence), None if width is None else fraction("width", width)
    draws = None if samples is None else -(-whole_number("samples", samples, 1, CHAINS * _MOST_DRAWS) // CHAINS)
    keys = models.keys(seed)
    with progress_from(progress) as tracker:
        tracker.begin("exact influences", len(keys))
        found, runs = {}, {}
        for position, (each, key) in enumerate(zip(models.each, keys, strict=True)):
            if (known := _exactly(each, threshold, method)) is not None:
                found[position] = known
            else:
                stream = fold(key, StreamTag.SPECTRAL_INDEPENDENCE)
                runs[position] = Run(each, stream, draws or usual_draws(each), _THIN)
            tracker.add(1)
        while runs:
            for is_plain in (False, True):
                alike = {at: run for at, run in runs.items() if needs_no_summing_out(run.model) == is_plain}
                recorded = stationary_runs(
                    list(alike.values()),
                    "sweep",
                    None if is_plain else "auto",
                    accept_diagnosed=accept_diagnosed,
                    progress=tracker,
                )
                found |= _from_samples(alike, recorded, threshold, confidence, tracker)
            excess = {position: _relative_width(found[position]) / width for position in runs} if width else {}
            runs = {at: _longer(runs[at], excess[at], found[at]) for at in excess if excess[at] > 1}
    labelled = [
        replace(found[position], quantity="spectral independence", degree_threshold=threshold)
        for position in range(len(found))
    ]
    return labelled if models.batch else labelled[0]


def usual_draws(model: Model) -> int:
    """Of each chain, if the number of samples is not given."""
    return min(power_of_two(_USUAL_SPINS / CHAINS / max(model.n_sites, 1) * 1.01), _USUAL_DRAWS)


def _from_samples(
    runs: dict[int, Run],
    recorded: Iterator[tuple[int, Samples, Guarantee]],
    threshold: int | None,
    confidence: float,
    progress: Progress,
) -> dict[int, Estimate]:
    """The chains of all the runs share tiles. Each run then has an eigenvalue problem of its own."""
    positions = list(runs)
    found: dict[int, Estimate] = {}
    for index, result, guarantee in recorded:
        progress.begin("finding top eigenvalues", len(runs) if len(runs) > 1 else None)
        progress.add(len(found))
        run = runs[positions[index]]
        replicas = Replicas(result, free_sites(run.model, threshold))
        estimate = _bracket(replicas, confidence, np.random.default_rng(run.key))
        found[positions[index]] = replace(estimate, guarantee=guarantee)
        del result, replicas
    return found


def _relative_width(estimate: Estimate) -> float:
    return (estimate.high - estimate.low) / max(estimate.value, 1)


def _exactly(model: Model, threshold: int | None, method: str) -> Estimate | None:
    if method == "samples" and free_sites(model, threshold).sum() > 1:
        return None
    try:
        influence = exact_influence(model, threshold, AFFORDABLE if method == "exact" else CHEAP)
    except TooLarge:
        if method == "exact":
            raise
        return None
    value = influence.eigenvalue
    return Estimate(value=value, low=value, high=value, method=influence.method)


def _longer(run: Run, excess: float, estimate: Estimate) -> Run:
    limit = min(most_draws(run.model), _MOST_DRAWS)
    if run.draws >= limit:
        raise TooLarge(
            Message("The most samples that fit for ", run.model.mention, f" give {estimate} ({estimate.method}). "),
            Message("Ask for a larger ", Remedy.named("width"), ", or leave it out."),
        )
    # The width falls as 1/N while the bias leads, and as 1/√N at the end.
    return run._replace(key=fold(run.key, 1), draws=min(math.ceil(run.draws * max(1.2 * excess**1.5, 2)), limit))


def _bracket(replicas: Replicas, confidence: float, rng: np.random.Generator) -> Estimate:
    fit, count = replicas.fit, len(replicas.sites)
    value = low = high = 1.0 if count else 0.0
    if count > 1:
        variances = fit.means * (1 - fit.means)
        tolerance = np.clip(0.1 * math.sqrt(count / (fit.chains * fit.draws)), 0.003, 0.05)
        modes = top_modes(replicas, variances, tolerance, rng)
        # The top mode has fitted the noise. Fresh chains tell which mixture of the few Lanczos vectors is real.
        values = replicas.choose.project(modes.basis).reshape(-1, modes.basis.shape[1])
        direction = modes.basis @ np.linalg.eigh(values.T @ values)[1][:, -1].astype(np.float32)
        score = NormalDist().inv_cdf((1 + confidence) / 2)
        [(value, error)] = _rayleigh(replicas.test, direction[:, None])
        # The sample's eigenvalue is at least its ratio at the true top direction, whose error is taken from these two.
        top_error = max(each for _, each in _rayleigh(fit, np.column_stack([direction, modes.top])))
        low, high = value - score * error, modes.eigenvalue + modes.residual + score * top_error
    # The top eigenvalue of a positive matrix is at most the sum of those of its diagonal blocks.
    most = count + replicas.unseen
    high = min(max(high, value) + replicas.unseen, most)
    method = f"held-out direction to sample eigenvalue, {CHAINS * fit.draws:,} samples"
    if replicas.unseen:
        method += f"; free sites too rare to measure: {replicas.unseen:,}"
    value, low, high = (float(np.clip(each, 1, most)) - 1 for each in (value, low, high))
    return Estimate(value=value, low=low, high=high, confidence=confidence, method=method)


def _rayleigh(bits: BitMatrix, directions: np.ndarray) -> list[tuple[float, float]]:
    """Var(Σ a x) / Σ a² Var(x) and its standard error, for each column a."""
    # (x - p)² = p (1 - p) + (1 - 2p)(x - p) is linear in a bit, so one pass gives each chain's denominator too.
    means, squares = bits.means, directions.astype(float) ** 2
    values, spreads = np.split(bits.project(np.hstack([directions, squares * (1 - 2 * means)[:, None]])), 2, axis=2)
    numerators, denominators = (values**2).mean(axis=1), spreads.mean(axis=1) + (means * (1 - means)) @ squares
    return [ratio(*pair) for pair in zip(numerators.T, denominators.T, strict=True)]

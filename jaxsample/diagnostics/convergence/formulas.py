"""The estimators of Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021), on arrays of series × chain × draw."""

import math
from typing import NamedTuple

import numpy as np


class Figures(NamedTuple):
    rhat: np.ndarray
    time: np.ndarray  # the integrated autocorrelation time, in draws


def potential_reduction(within: np.ndarray, between: np.ndarray, draws: int) -> np.ndarray:
    """R-hat, from the mean variance within chains and the variance of their means. NaN if both are 0."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.sqrt(between / within + (draws - 1) / draws)


def geyer_time(covariances: np.ndarray, between: np.ndarray, chains: int, draws: int) -> np.ndarray:
    """τ by Geyer's initial monotone sequence, from series × lag autocovariances. NaN where it needs more lags."""
    last_pair = max((draws - 3) // 2, 0)
    covariances = covariances[:, : 2 * min(covariances.shape[1] // 2, last_pair + 1)]
    total = covariances[:, :1] + between[:, None]
    correlations = 1 - (covariances[:, :1] * draws / (draws - 1) - covariances) / np.where(total > 0, total, 1)
    correlations[:, 0] = 1
    pairs = correlations[:, ::2] + correlations[:, 1::2]
    place, series = np.arange(pairs.shape[1]), np.arange(len(pairs))
    stops = (pairs <= 0) | (place == last_pair)
    end = stops.argmax(axis=1)
    kept = (np.minimum.accumulate(pairs, axis=1) * (place < end[:, None])).sum(axis=1)
    even = correlations[series, 2 * end]
    time = 2 * kept - 1 + np.where((pairs[series, end] >= 0) | (even > 0), even, 0)
    return np.where(stops.any(axis=1), np.maximum(time, 1 / math.log10(chains * draws)), np.nan)


def halves(values: np.ndarray) -> np.ndarray:
    """Each chain (axis 1) as two, without the middle one of an odd number of draws."""
    half = values.shape[2] // 2
    return np.concatenate([values[:, :, :half], values[:, :, -half:]], axis=1)


def plain_figures(values: np.ndarray) -> Figures:
    """R-hat and τ of these chains as they are."""
    from scipy import fft

    _, chains, draws = values.shape
    means = values.mean(axis=2, keepdims=True)
    length = fft.next_fast_len(2 * draws, real=True)
    power = (np.abs(fft.rfft(values - means, length)) ** 2).mean(axis=1)
    covariances, between = fft.irfft(power, length)[:, :draws] / draws, means.var(axis=(1, 2), ddof=1)
    return Figures(_rhat(values), geyer_time(covariances, between, chains, draws))


def ranked_figures(values: np.ndarray) -> Figures:
    """The larger of the bulk and the folded rank-normalised split R-hat, and the bulk τ."""
    split = halves(values.astype(float))
    bulk = plain_figures(_normal_scores(split))
    distances = np.abs(split - np.median(split, axis=(1, 2), keepdims=True))
    varies = np.ptp(distances, axis=(1, 2)) > 0
    return bulk._replace(rhat=np.fmax(bulk.rhat, np.where(varies, _rhat(_normal_scores(distances)), np.nan)))


def _rhat(values: np.ndarray) -> np.ndarray:
    within, between = values.var(axis=2, ddof=1).mean(axis=1), values.mean(axis=2).var(axis=1, ddof=1)
    return potential_reduction(within, between, values.shape[2])


def _normal_scores(values: np.ndarray) -> np.ndarray:
    from scipy import special, stats

    ranks = stats.rankdata(values.reshape(len(values), -1), axis=1)
    return special.ndtri((ranks - 3 / 8) / (ranks.shape[1] + 1 / 4)).reshape(values.shape)

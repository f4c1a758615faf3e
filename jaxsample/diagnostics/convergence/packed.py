"""The same figures for 0/1 traces, by population counts. Ranks and folding are affine there, and change nothing."""

from collections.abc import Iterator

import numpy as np

from jaxsample.diagnostics.convergence.formulas import Figures, geyer_time, halves, plain_figures, potential_reduction

_WORDS_AT_ONCE = 1 << 17
_FIRST_LAGS, _MOST_LAGS = 4, 512  # past that many lags, unpacking for a Fourier transform is cheaper


def site_blocks(words: np.ndarray) -> Iterator[slice]:
    """Runs of sites whose trace fits in cache."""
    step = max(_WORDS_AT_ONCE // max(words.shape[1] * words.shape[2], 1), 1)
    return (slice(top, top + step) for top in range(0, len(words), step))


def never_moved(words: np.ndarray) -> np.ndarray:
    """For site × word × draw: whether no chain ever changed the site."""
    return (np.bitwise_or.reduce(words, axis=2) == np.bitwise_and.reduce(words, axis=2)).all(axis=1)


def count_planes(words: np.ndarray) -> list[np.ndarray]:
    """How many draws (the last axis) have each bit set, in binary: one array of words for each digit."""
    planes = [np.ascontiguousarray(np.moveaxis(words, -1, 0))]
    while len(planes[0]) > 1:
        if len(planes[0]) % 2:
            planes = [np.concatenate([plane, np.zeros_like(plane[:1])]) for plane in planes]
        half, carry, sums = len(planes[0]) // 2, np.zeros((), words.dtype), []
        for plane in planes:
            a, b = plane[:half], plane[half:]
            either = a ^ b
            sums.append(either ^ carry)
            carry = (a & b) | (carry & either)
        planes = [*sums, carry]
    return [plane[0] for plane in planes[: words.shape[-1].bit_length()]]


def lanes(words: np.ndarray, chains: int) -> np.ndarray:
    """The bits of each chain, along the last axis."""
    return np.unpackbits(np.ascontiguousarray(words).view(np.uint8), axis=-1, count=chains, bitorder="little")


def packed_figures(words: np.ndarray, chains: int) -> Figures:
    """Split R-hat and τ for site × word × draw, whose spare bits are 0."""
    # Both halves of a word's chains fill one 64-bit word, as if there were twice as many chains.
    draws, count = words.shape[2] // 2, 2 * chains
    split = words[:, :, :draws].astype(np.uint64) << np.uint64(32) | words[:, :, -draws:]
    # With m a chain's mean, Σ (x_i - m)(x_{i+t} - m) needs only Σ over chains of x_i x_{i+t}, of m x_i and of m².
    weighted = np.zeros((len(split), draws))
    for digit, plane in enumerate(count_planes(split)):
        weighted += np.bitwise_count(split & plane[:, :, None]).sum(axis=1, dtype=np.uint32) * 2.0**digit
    before = np.pad(weighted.cumsum(axis=1), ((0, 0), (1, 0))) / draws
    ones, squares = _popcounts(split), weighted.sum(axis=1)
    within = (ones * draws - squares) / (count * draws * (draws - 1))
    between = np.maximum(squares * count - ones**2, 0) / (count * (count - 1) * draws**2)

    times, pending = np.full(len(split), np.nan), np.flatnonzero(within > 0)
    covariances = np.zeros((len(pending), 0))
    while len(pending) and covariances.shape[1] < _MOST_LAGS:
        known, part = covariances.shape[1], split[pending]
        lags = np.arange(known, min(max(2 * known, _FIRST_LAGS), draws))
        products = np.column_stack([_popcounts(part[:, :, lag:] & part[:, :, : draws - lag]) for lag in lags])
        sums = before[pending]
        centring = sums[:, draws - lags] - sums[:, lags] + sums[:, -1:] * lags / draws
        covariances = np.hstack([covariances, (products - centring) / (count * draws)])
        times[pending] = geyer_time(covariances, between[pending], count, draws)
        unfinished = np.isnan(times[pending])
        pending, covariances = pending[unfinished], covariances[unfinished]
    for site in pending:
        times[site] = plain_figures(halves(lanes(words[site].T, chains).T[None]).astype(float)).time[0]
    return Figures(potential_reduction(within, between, draws), times)


def _popcounts(words: np.ndarray) -> np.ndarray:
    return np.bitwise_count(words).reshape(len(words), -1).sum(axis=1, dtype=float)

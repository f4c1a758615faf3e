"""Sums over sites for each chain, computed on the device from packed words."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np

from jaxsample.arrays import Array, padded, power_of_two
from jaxsample.jax_settings import standard_settings
from jaxsample.packing import LANES

_BLOCK_WORDS, _ROWS_AT_ONCE = 1 << 18, 16


def lane_counts(words: Array) -> Array:
    """How many rows have each chain's bit set: (row, word) to (lane, word). The rows are a power of two."""
    # Counters side by side in a word: eight of 4 bits, then four of 8 bits, and only then one for each chain.
    counters = words[:, None]
    for shifts, mask, rows in (((0, 1, 2, 3), 0x11111111, 8), ((0, 4), 0x0F0F0F0F, 16)):
        spread = np.array(shifts, np.uint32)[:, None, None]
        parts = jnp.split(counters[:, None], min(rows, len(counters)))
        counters = jax.lax.optimization_barrier(sum(part >> spread & mask for part in parts))
        counters = counters.reshape(len(counters), -1, words.shape[1])
    by_lane = counters[:, None] >> np.arange(0, LANES, 8, dtype=np.uint32)[:, None, None] & 0xFF
    return by_lane.sum(axis=0, dtype=np.int32).reshape(LANES, -1)


def _weighted_sums(words: Array, weights: Array) -> Array:
    """The total weight of the rows that have each chain's bit set: (row, word) to (chain,)."""
    return jnp.dot(weights, _bits(words).astype(np.float32), precision="highest")


def _bits(words: Array) -> Array:
    return ((words[:, :, None] >> np.arange(LANES, dtype=np.uint32)) & 1).reshape(len(words), -1)


@jax.jit
def _own_sums(words: Array, weights: Array) -> Array:
    """From row × repeat × word and row × lane × word, to repeat × word × lane."""
    lane_bits = np.uint32(1) << np.arange(LANES, dtype=np.uint32)[:, None]

    def add(total: jax.Array, rows: tuple[Array, Array]) -> tuple[jax.Array, None]:
        return total + sum(jnp.where(w[:, None] & lane_bits != 0, x, 0) for w, x in zip(*rows, strict=True)), None

    groups = (
        words.reshape(-1, _ROWS_AT_ONCE, *words.shape[1:]),
        weights.reshape(-1, _ROWS_AT_ONCE, *weights.shape[1:]),
    )
    return jax.lax.scan(add, jnp.zeros((words.shape[1], *weights.shape[1:]), np.float32), groups)[0].swapaxes(1, 2)


_lane_counts, _lane_sums = jax.jit(lambda words: lane_counts(words).T.ravel()), jax.jit(_weighted_sums)

Rows = Callable[[slice, slice], np.ndarray]


@standard_settings()
def _totals(rows: Rows, shape: tuple[int, ...], weights: np.ndarray | None) -> np.ndarray:
    """Add up `rows(some rows, some words)` over blocks of a few shapes, so that new sizes rarely compile."""
    count, width = shape
    wide = min(power_of_two(width), 64 if count > 256 else 1024)
    tall = 4 ** int(np.ceil(np.log2(max(count, 16)) / 2))
    tall = min(tall, _BLOCK_WORDS // wide // (1 if weights is None else 16))
    total = np.zeros(-(-width // wide) * wide * LANES, np.int64 if weights is None else np.float64)
    for left in range(0, width, wide):
        for top in range(0, count, tall):
            part = rows(slice(top, top + tall), slice(left, left + wide))
            block = np.zeros((tall, wide), np.uint32)
            block[: part.shape[0], : part.shape[1]] = part
            if weights is None:
                found = _lane_counts(block)
            else:
                found = _lane_sums(block, padded(weights[top : top + tall].astype(np.float32), tall))
            total[left * LANES : (left + wide) * LANES] += np.asarray(found)
    return total[: width * LANES]


def site_totals(words: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """For each chain, the number of sites at 1, or their total weight."""
    if weights is not None and (weights == weights[:1]).all():
        return site_totals(words) * weights[0] if weights.any() else np.zeros(words.shape[1] * LANES)
    return _totals(lambda rows, columns: words[rows, columns], words.shape, weights)


@standard_settings()
def own_totals(words: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """`site_totals` with weights for each chain (site × lane × word). `words` may hold those chains several times."""
    rows = -(-len(words) // _ROWS_AT_ONCE) * _ROWS_AT_ONCE
    repeated = words.reshape(len(words), -1, weights.shape[2])
    return np.asarray(_own_sums(padded(repeated, rows), padded(weights, rows)), float).ravel()


def bond_totals(words: np.ndarray, edges: np.ndarray, weights: np.ndarray, event: np.ufunc) -> np.ndarray:
    """For each chain, the total weight of the edges at which `event`, a bitwise function of the ends, is 1."""

    def total(chosen: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
        a, b = chosen.T
        shape = (len(chosen), words.shape[1])
        return _totals(lambda rows, at: event(words[a[rows], at], words[b[rows], at]), shape, weights)

    if len(edges) and (np.abs(weights) == abs(weights[0])).all():
        return abs(weights[0]) * (total(edges[weights > 0], None) - total(edges[weights < 0], None))
    return total(edges, weights)


def neighbour_differences(words: np.ndarray) -> np.ndarray:
    """For chains 2i and 2i + 1, the number of sites at which they differ."""
    return _totals(lambda rows, at: words[rows, at] ^ (words[rows, at] >> 1), words.shape, None)[::2]


def overlaps(words: np.ndarray) -> np.ndarray:
    """For chains 2i and 2i + 1, the mean of s s' over the sites, with spins of ±1."""
    return (len(words) - 2 * neighbour_differences(words)) / max(len(words), 1)

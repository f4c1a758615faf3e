"""Products of vectors with a matrix of packed bits, on the device.

No bit is unpacked. The 256 sums of every subset of eight vectors go into a table, and a byte of the matrix then picks
its sum with one look-up: the method of four Russians (Arlazarov, Dinic, Kronrod and Faradzev).
"""

import math
from collections.abc import Callable, Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxsample.arrays import padded
from jaxsample.packing import ALL, LANES, count_chains
from jaxsample.runtime import Workers, compiled

WIDTH = 8  # vectors in a pass
_TILE_ROWS = 256  # the matrix is padded to whole tiles
_MOST_SLAB_WORDS = 128  # a slab is some words of every row: enough to repay the tables, and few enough for the cache
_TABLES_A_STEP = 8
_SUBSETS = (np.arange(256)[:, None] >> np.arange(8) & 1).astype(np.float32)


def _sum_chosen(packed: jax.Array, vectors: jax.Array, bytes_of: Callable[[jax.Array], jax.Array]) -> jax.Array:
    """For each output, the sum of the rows of `vectors` that its bits choose.

    A step of the loop takes 64 rows of `vectors` and one entry of `packed`, which `bytes_of` turns into table × output.
    """
    columns = vectors.shape[1]

    def add(total: jax.Array, step: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, None]:
        tables = jnp.einsum("sb,tbc->stc", _SUBSETS, step[1], precision="highest").reshape(-1, columns)
        choices, tables = jax.lax.optimization_barrier((bytes_of(step[0]).astype(np.uint8), tables))
        places = (choices[table].astype(np.int32) * _TABLES_A_STEP + table for table in range(_TABLES_A_STEP))
        found = (tables.at[place].get(mode="promise_in_bounds", wrap_negative_indices=False) for place in places)
        return sum(found, total), None

    start = jnp.zeros((jax.eval_shape(bytes_of, packed[0]).shape[1], columns), np.float32)
    return jax.lax.scan(add, start, (packed, vectors.reshape(-1, _TABLES_A_STEP, 8, columns)))[0]


def _split_into_bytes(words: jax.Array) -> jax.Array:
    """Row × word as row × byte × word, cut into a row for each table."""
    return (words[:, None] >> np.arange(0, LANES, 8, dtype=np.uint32)[:, None] & 0xFF).reshape(_TABLES_A_STEP, -1)


def _bytes_of_samples(rows: jax.Array) -> jax.Array:
    """Table × 8 sites × word, as a byte of those eight sites for each table and each sample (lane, then word)."""
    shifts = np.arange(8, dtype=np.uint32)[:, None]
    turned: Any = sum((rows[:, site, None] >> shifts & 0x01010101) << site for site in range(8))
    return _split_into_bytes(jax.lax.optimization_barrier(turned).reshape(_TABLES_A_STEP, -1))


def _project(_: None, slab: jax.Array, vectors: jax.Array) -> jax.Array:
    """Σ a x for each sample of a slab, in the order of its words and their lanes."""
    words, columns = slab.shape[1], vectors.shape[1]
    values = _sum_chosen(slab.reshape(-1, _TABLES_A_STEP, 8, words), vectors, _bytes_of_samples)
    return values.reshape(LANES, words, columns).swapaxes(0, 1).reshape(-1, columns)


def _there_and_back(_: None, slab: jax.Array, vectors: jax.Array, centres: jax.Array) -> tuple[jax.Array, jax.Array]:
    values = _project(None, slab, vectors) - centres
    return _sum_chosen(slab.T.reshape(-1, 2, len(slab)), values, _split_into_bytes), values.sum(axis=0)


class BitMatrix:
    """Some sites of some chains at every draw. Rows marked in `flip` are held as 1 - x."""

    def __init__(self, words: np.ndarray, sites: np.ndarray, flip: np.ndarray) -> None:
        """`words` is site × word × draw, with an even number of words."""
        _, width, self.draws = words.shape
        self.chains, self.rows, self._workers = LANES * width, len(sites), Workers()
        tiles = -(-len(sites) // _TILE_ROWS)
        step = 1 << max(tiles.bit_length() - 4, 0)  # few shapes, and so few compilations
        self._height = -(-tiles // step) * step * _TILE_ROWS
        slab_words = math.gcd(width * self.draws, _MOST_SLAB_WORDS)
        self._slabs = np.zeros((width * self.draws // slab_words, self._height, slab_words), np.uint32)
        ones = np.zeros(len(sites))
        for top in range(0, len(sites), _TILE_ROWS):
            rows = slice(top, min(top + _TILE_ROWS, len(sites)))
            part = words[sites[rows]].reshape(-1, width * self.draws) ^ (flip[rows, None] * ALL)
            ones[rows] = count_chains(part)
            self._slabs[:, rows] = part.reshape(len(part), -1, slab_words).swapaxes(0, 1)
        self.means = ones / (self.chains * self.draws)

    def project(self, vectors: np.ndarray) -> np.ndarray:
        """Σ a_v (x_v - mean_v) for each column a: chain × draw × column."""
        columns = vectors.shape[1]
        parts = [each[:, :columns] for job in self._over_slabs(_project, vectors, list) for each in job]
        by_chain = np.concatenate(parts).reshape(-1, self.draws, LANES, columns).swapaxes(1, 2)
        return by_chain.reshape(self.chains, self.draws, columns) - self.means @ vectors

    def covariance_times(self, vectors: np.ndarray) -> np.ndarray:
        """The sample covariance matrix times each of at most `WIDTH` columns, without forming that matrix."""

        def add_up(parts: Iterator[Any]) -> np.ndarray:
            products, totals = np.zeros((self._height, WIDTH)), np.zeros(WIDTH)
            for product, total in parts:
                products += product
                totals += total
            return products[: self.rows] - np.outer(self.means, totals)

        centres = padded((self.means @ vectors).astype(np.float32), WIDTH)
        found = np.sum(self._over_slabs(_there_and_back, vectors, add_up, centres), axis=0)
        return found[:, : vectors.shape[1]] / (self.chains * self.draws)

    def _over_slabs(self, kernel: Any, vectors: np.ndarray, gather: Any, *more: np.ndarray) -> list[Any]:
        """`gather` of the kernel's results, for each of a few runs of slabs."""
        columns = WIDTH if vectors.shape[1] <= WIDTH else -(-vectors.shape[1] // 64) * 64
        block = np.zeros((self._height, columns), np.float32)
        block[: self.rows, : vectors.shape[1]] = vectors

        def task(mine: np.ndarray, device: Any) -> Any:
            call, given = compiled(kernel, device.platform), jax.device_put((block, *more), device)
            return gather(jax.device_get(call(device, None, jax.device_put(slab, device), *given)) for slab in mine)

        return self._workers.map(task, np.array_split(self._slabs, min(len(self._workers.devices), len(self._slabs))))

"""Counting the chains in each listed state at each time: a few chains on the host, and many on the device."""

import jax
import jax.numpy as jnp
import numpy as np

from jaxsample.arrays import padded, power_of_two
from jaxsample.diagnostics.tv.features import PATTERN_BITS, patterns
from jaxsample.diagnostics.tv.listing import StateSpace
from jaxsample.jax_settings import standard_settings
from jaxsample.models import FREE
from jaxsample.packing import ALL, LANES

_HOST_CHAINS, _HOST_TABLE_BITS = 1 << 17, 18
_DIRECT_BITS = 24
_CALL_SPINS = 1 << 24


class HostHistograms:
    """It compiles nothing, and takes many times in one call, which suits a batch of small models."""

    def __init__(self, space: StateSpace, times: int) -> None:
        self._free = np.flatnonzero(space.model.fixed == FREE)
        self._codes = np.zeros(space.size, np.int64)
        for first in range(0, space.size, 1 << 16):  # the product needs eight bytes a site
            states = space.states[first : first + (1 << 16), self._free]
            self._codes[first : first + len(states)] = states @ (1 << np.arange(len(self._free)))
        self._counts = np.zeros((times, space.size), np.uint32)

    def add(self, first: int, words: np.ndarray, counted: np.ndarray) -> None:
        """Count the chains with a bit in `counted` (time × word). `words` is site × time × word, from time `first`."""
        times, size = len(counted), len(self._codes)
        codes = patterns(words[self._free].reshape(len(self._free), counted.size))
        cells = self._places(codes).reshape(times, -1) + size * np.arange(first, first + times)[:, None]
        is_counted = np.unpackbits(counted.view(np.uint8), bitorder="little")
        np.add.at(self._counts.ravel(), cells.ravel(), is_counted.astype(np.uint32))

    def _places(self, codes: np.ndarray) -> np.ndarray:
        """Where the states with these codes are listed. An invalid state gets any place."""
        if len(self._free) <= _HOST_TABLE_BITS:
            table = np.zeros(1 << len(self._free), np.int32)
            table[self._codes] = np.arange(len(self._codes))
            return table.take(codes)
        order = np.argsort(self._codes, kind="stable")
        return order.take(np.searchsorted(self._codes[order], codes), mode="clip")

    def counts(self, times: slice) -> np.ndarray:
        return self._counts[times]


class DeviceHistograms:
    """Tables lead from a state's bits to its rank among the listed states.

    Up to 24 free sites index one table directly. More are read some at a time, each time finding the rank of all
    the bits so far among those of the listed states.
    """

    @standard_settings()
    def __init__(self, space: StateSpace, times: int) -> None:
        self._free, size = np.flatnonzero(space.model.fixed == FREE), space.size
        self._direct = len(self._free) <= _DIRECT_BITS
        self._bits = 4 * max(-(-len(self._free) // 4), 1) if self._direct else 31 - size.bit_length()
        rank, tables = np.zeros(size, np.uint32), []
        for first in range(0, max(len(self._free), 1), self._bits):
            spins = space.states.take(self._free[first : first + self._bits], axis=1)
            octets = np.packbits(spins, axis=1, bitorder="little")
            keys = rank << self._bits | np.pad(octets, ((0, 0), (0, 4 - octets.shape[1]))).view("<u4")[:, 0]
            if self._direct:
                rank = np.arange(size, dtype=np.uint32)
                tables.append(np.zeros(1 << len(self._free), np.uint32))
                tables[0][keys] = rank
            else:
                known, inverse = np.unique(keys, return_inverse=True)
                rank = inverse.astype(np.uint32)
                tables.append(padded(known, power_of_two(size), int(ALL)))
        self._tables, self._rank = jnp.asarray(np.stack(tables)), rank
        self._counts = [jnp.zeros(power_of_two(size), np.uint32) for _ in range(times)]

    def add(self, first: int, words: np.ndarray, counted: np.ndarray) -> None:
        """As `HostHistograms.add`."""
        for index, mask in enumerate(counted):
            self._counts[first + index] = self._added(self._counts[first + index], words[:, index], mask)

    @standard_settings()
    def _added(self, counts: jax.Array, words: np.ndarray, counted: np.ndarray) -> jax.Array:
        rows = len(self._tables) * self._bits
        width = min(power_of_two(max(len(counted), 256)), power_of_two(_CALL_SPINS / LANES / rows))
        for first in range(0, len(counted), width):
            part = words[self._free, first : first + width]
            block = np.zeros((rows, width), np.uint32)
            block[: part.shape[0], : part.shape[1]] = part
            levels = block.reshape(-1, self._bits, width)
            counts = _count(counts, self._tables, levels, padded(counted[first : first + width], width), self._direct)
        return counts

    def counts(self, times: slice) -> np.ndarray:
        return np.array([np.asarray(each)[self._rank] for each in self._counts[times]])


def histograms(space: StateSpace, times: int, chains: int) -> HostHistograms | DeviceHistograms:
    suits_host = chains <= _HOST_CHAINS and np.count_nonzero(space.model.fixed == FREE) <= PATTERN_BITS
    return HostHistograms(space, times) if suits_host else DeviceHistograms(space, times)


def _add_counts(counts: jax.Array, tables: jax.Array, levels: jax.Array, counted: jax.Array, direct: bool) -> jax.Array:
    lanes = np.arange(LANES, dtype=np.uint32)

    def descend(rank: jax.Array, level: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, None]:
        table, rows = level
        keys = rank << len(rows)
        for place in range(len(rows)):
            keys |= (rows[place, :, None] >> lanes & 1) << place
        keys = jax.lax.optimization_barrier(keys)
        return (table[keys] if direct else jnp.searchsorted(table, keys).astype(np.uint32)), None

    rank = jax.lax.scan(descend, jnp.zeros((len(counted), LANES), np.uint32), (tables, levels))[0]
    return counts.at[rank.ravel()].add((counted[:, None] >> lanes & 1).ravel(), mode="drop")


_count = jax.jit(_add_counts, static_argnums=4, donate_argnums=0)

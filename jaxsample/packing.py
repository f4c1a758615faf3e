"""States at one bit a chain: `words[site, w]` holds chains 32w to 32w + 31, the first in the lowest bit."""

from typing import NamedTuple

import numpy as np

from jaxsample.memory import require_memory

LANES = 32
ALL = np.uint32(0xFFFFFFFF)


def words_for(chains: int) -> int:
    return -(-chains // LANES)


def chain_mask(chains: int) -> np.ndarray:
    """A row of words with the bits of the first `chains` chains set."""
    mask = np.full(words_for(chains), ALL)
    mask[-1:] >>= np.uint32(-chains % LANES)
    return mask


def pack(states: np.ndarray) -> np.ndarray:
    """0/1 states (chain × site) as words (site × word). Spare bits are 0."""
    chains, sites = states.shape
    octets = np.zeros((4 * words_for(chains), sites), np.uint8)
    for bit in range(8):
        rows = states[bit::8]
        octets[: len(rows)] |= rows.astype(np.uint8) << bit
    return np.ascontiguousarray(octets.T).view("<u4")


def unpack(words: np.ndarray, chains: int) -> np.ndarray:
    """Words (site × word) as int8 states (chain × site)."""
    require_memory(9 / 8 * chains * len(words), "The states, at a byte each,", "Use the packed words, or fewer chains.")
    # Transposing while still packed moves an eighth of the bytes.
    octets = np.ascontiguousarray(np.ascontiguousarray(words).view(np.uint8).T)
    states = np.empty((chains, len(words)), np.uint8)
    for bit in range(8):
        rows = states[bit::8]
        np.right_shift(octets[: len(rows)], bit, out=rows)
        rows &= 1
    return states.view(np.int8)


def count_chains(words: np.ndarray) -> np.ndarray:
    """The number of bits set in each row."""
    return np.bitwise_count(words).sum(axis=-1, dtype=np.int64)


class ChainRange(NamedTuple):
    """Some consecutive chains among many. Arrays of words are site × word, and may have further axes."""

    first: int
    chains: int

    @property
    def lanes(self) -> slice:
        return slice(self.first, self.first + self.chains)

    def taken_from(self, words: np.ndarray) -> np.ndarray:
        """These chains alone, from the lowest bit on."""
        (at, shift), width = divmod(self.first, LANES), words_for(self.chains)
        taken = words[:, at : at + width] >> shift
        if shift + self.chains > LANES:
            following = words[:, at + 1 : at + 1 + width]
            taken[:, : following.shape[1]] |= following << LANES - shift
        taken[:, -1] &= ALL >> -self.chains % LANES
        return taken

    def put_into(self, words: np.ndarray, own: np.ndarray) -> None:
        """The reverse, where `words` still has 0 for these chains. One column of `own` stands for all."""
        at, shift = divmod(self.first, LANES)
        own = own & chain_mask(self.chains).reshape(-1, *[1] * (own.ndim - 2))
        words[:, at : at + own.shape[1]] |= own << shift
        following = words[:, at + 1 : at + 1 + own.shape[1]]
        following |= own[:, : following.shape[1]] >> LANES - shift

"""Spins from odds. A larger odds never turns a 1 into a 0 under the same random bits: intervals rely on that."""

from collections.abc import Sequence
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxsample.arrays import Array, Scalar
from jaxsample.kernels.bits import any_of, apply_difference, differences, look_up
from jaxsample.kernels.shapes import Odds, Time, Truths, Words
from jaxsample.kernels.threefry import lane_word, threefry

# A chain's uniform has PLANES bits from as many words, and 32 more from `lane_word` if those tie with the threshold.
PLANES = 10
# A word settles this many ties, and a further one loses. That befalls a chain with probability under 2^-42.
TIES = 5
LANE_BITS = np.uint32(1) << np.arange(32, dtype=np.uint32)[:, None]
_ALL = np.uint32(0xFFFFFFFF)


class Stream(NamedTuple):
    """Names the random words of some sites and chains at one time."""

    names: Array  # for each row: two key words, a tag and the site's number
    purpose: Scalar
    word: Array
    time: Time

    def words(self, count: int) -> list[Array]:
        high, low, tag, site = (name[:, None, None] for name in self.names)
        counters = [(site, self.word, self.time, np.uint32(call)) for call in range(-(-count // 4))]
        return [word for counter in counters for word in threefry((high, low, self.purpose, tag), counter)][:count]


def thresholds(odds: Array, logarithmic: bool) -> tuple[Array, Array]:
    """P(1) in fixed point, as its top PLANES bits and the next 32. It is the rarer outcome that gets rounded."""
    likely = odds > (0 if logarithmic else 1)
    if logarithmic:
        odds = jnp.exp(-jnp.abs(odds))
    scaled = jnp.minimum(odds, 1) / (1 + odds) * 2**PLANES
    top = jnp.floor(scaled)
    complement = jnp.where(likely, _ALL, 0)
    return (top.astype(np.uint32) ^ complement) % 2**PLANES, ((scaled - top) * 2.0**32).astype(np.uint32) ^ complement


def threshold_lines(odds: Array, logarithmic: bool) -> Array:
    """What a packed draw reads, from odds by index × row: a mask for each plane, then the next 32 bits, by index."""
    top, rest = lax.optimization_barrier(thresholds(odds, logarithmic))
    if len(top) > 1:
        top = lax.optimization_barrier(differences(top))
    places = np.arange(PLANES + 1, dtype=np.uint32)[:, None, None]
    return jnp.where(places < PLANES, -(top >> places & 1), rest).reshape(-1, odds.shape[1])


def packed_draw(
    stream: Stream, lines: Sequence[Array], index_planes: Sequence[Array] = (), in_halves: bool = False
) -> Words:
    """A word of independent bits for each row, each 1 if its chain's uniform is below its threshold.

    `index_planes` (row × bound × word, lowest bit first) spell the index of each chain's threshold among the `lines`.
    `in_halves` gives the same bits from two kernels, each of which holds half the lines in its registers.
    """
    *uniform, first, second = stream.words(PLANES + 2)
    count = len(lines) // (PLANES + 1)
    *masks, choices = ([line[:, None, None] for line in lines[at : at + count]] for at in range(0, len(lines), count))
    # From the lowest plane up, these take one three-input instruction each.
    below, tied = jnp.uint32(0), jnp.uint32(_ALL)
    for plane, (word, entries) in enumerate(zip(uniform, masks, strict=True)):
        if in_halves and plane == PLANES // 2:
            below, tied = lax.optimization_barrier((below, tied))
        threshold = look_up(index_planes, entries, apply_difference)
        below, tied = threshold & ~word | below & (threshold | ~word), tied & ~(threshold ^ word)
    for _ in range(TIES):
        lane = tied & -tied
        threshold = look_up([plane & lane != 0 for plane in index_planes], choices, jnp.where)
        # Capping the uniform makes the largest threshold mean "always".
        wins = jnp.minimum(lane_word(first, second, lane), _ALL - 1) < threshold
        below, tied = below | jnp.where(wins, lane, 0), tied ^ lane
    return below


class Uniform(NamedTuple):
    """The number `near` if `low`, else 1 - `near`: both tails keep float32's relative precision."""

    low: Array
    near: Array

    @classmethod
    def of(cls, first: Array, second: Array) -> "Uniform":
        coarse, fine = ((word >> 1).astype(np.int32).astype(np.float32) for word in (first, second))
        return cls(first & 1 == 0, (coarse + (fine + 0.5) * 2.0**-31) * 2.0**-32)

    def sides(self) -> tuple[Array, Array]:
        """The number, and 1 less it."""
        return jnp.where(self.low, self.near, 1 - self.near), jnp.where(self.low, 1 - self.near, self.near)

    def logit(self) -> Array:
        of_near = jnp.log(self.near / (1 - self.near))
        return jnp.where(self.low, of_near, -of_near)

    def heat_bath(self, odds: Odds, logarithmic: bool) -> Truths:
        """True with probability odds / (1 + odds)."""
        if logarithmic:
            return odds > self.logit()
        below, above = self.sides()
        return odds * above > below

    def metropolis(self, odds: Odds, logarithmic: bool, old: Truths) -> Truths:
        """`old`, toggled with probability min(1, the ratio of the weights)."""
        ratio = jnp.exp(jnp.where(old, -odds, odds)) if logarithmic else jnp.where(old, 1 / odds, odds)
        return old ^ jnp.where(self.low, self.near < ratio, self.near > 1 - ratio)


def lane_uniforms(stream: Stream) -> Uniform:
    """A uniform for each chain: row × 1 × lane × word."""
    words = stream.words(3)
    # As one array, they come from one kernel.
    place = np.arange(3, dtype=np.int32)[:, None, None, None]
    words = lax.optimization_barrier(jnp.where(place == 0, words[0], jnp.where(place == 1, words[1], words[2])))
    first, second, third = words[:, :, :, None]
    coarse = lane_word(first, second, LANE_BITS)
    return Uniform.of(coarse, (coarse ^ third) * np.uint32(0x9E3779B1))


def unpack_lanes(words: Words) -> Truths:
    return words[..., None, :] & LANE_BITS != 0


def pack_lanes(ones: Truths) -> Words:
    return any_of(jnp.unstack(lax.optimization_barrier(jnp.where(ones, LANE_BITS, 0)), axis=-2))

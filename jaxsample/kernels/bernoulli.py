"""Spins from odds. A larger odds never turns a 1 into a 0 under the same random bits: intervals rely on that."""

import functools
import math
from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxsample.arrays import Array
from jaxsample.kernels.bits import any_of, look_up
from jaxsample.kernels.threefry import lane_word, threefry

# A chain's uniform has PLANES bits from as many words, and 32 more from `lane_word` if those tie with the threshold.
PLANES = 10
LANE_BITS = np.uint32(1) << np.arange(32, dtype=np.uint32)[:, None]
_ALL = np.uint32(0xFFFFFFFF)
_ESCAPE = np.uint32(0x9D2C5681)


class Stream(NamedTuple):
    """Names the random words of some sites and chains at one time."""

    names: Array  # row × (two key words, a tag, the site's number)
    purpose: Array
    word: Array
    time: Array

    def words(self, count: int) -> list[Array]:
        high, low, tag, site = (self.names[:, column, None, None] for column in range(4))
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


class Count(NamedTuple):
    """Picks each chain's threshold: `planes(*inputs)` gives the bit planes of its index, row × bound × word."""

    planes: Callable[..., list[Array]] = list
    inputs: tuple[Array, ...] = ()
    bounds: int = 1


_ONE_THRESHOLD = Count()


def packed_draw(stream: Stream, top: Array, rest: Array, ties: int, count: Count = _ONE_THRESHOLD) -> Array:
    """A word of independent bits for each row, each 1 if its chain's uniform is below its threshold.

    `top` and `rest` are index × row, as `thresholds` gives them. The fused kernel settles `ties` ties in a word:
    one word in 3 · 10^7 has more than three, and one in 5 · 10^9 more than four. The bits do not depend on it.
    """
    attempts = np.array([_ALL, *((2**ties - 1 << low) % 2**32 for low in range(0, 32, ties))], np.uint32)
    top = lax.optimization_barrier(top)  # or it would be worked out again for each plane
    masks = -(top >> np.arange(PLANES - 1, -1, -1, dtype=np.uint32)[:, None, None] & 1)

    # XLA would compute everything twice for a second output. So a word with ties left is marked by a value, and its
    # tile is drawn again a few lanes at a time. A word that has this value by chance only costs that time.
    def attempt(carry: tuple[Array, Array]) -> tuple[Array, Array]:
        index, drawn = carry
        lanes = jnp.asarray(attempts)[index]
        # Tied to the loop like this, no part can be hoisted out of it, and so out of the one fused kernel.
        lanes, inputs, counted = lax.optimization_barrier((lanes, (stream, masks, rest), count.inputs))
        drawn = lax.optimization_barrier(drawn & ~lanes | _compare(lanes, ties, count.planes(*counted), *inputs))
        return jnp.where((index > 0) | _escaped(drawn), index + 1, len(attempts)), drawn

    nothing = jnp.zeros((top.shape[1], count.bounds, len(stream.word)), np.uint32)
    return lax.while_loop(lambda carry: carry[0] < len(attempts), attempt, (np.uint32(0), nothing))[1]


def _escaped(drawn: Array) -> Array:
    # XLA's reductions are slow on a CPU, so most of this one is done element by element.
    parts = [part ^ _ESCAPE for part in jnp.split(drawn, math.gcd(len(drawn), 16))]
    return lax.optimization_barrier(functools.reduce(jnp.minimum, parts)).min() == 0


def _compare(lanes: Array, ties: int, planes: list[Array], stream: Stream, masks: Array, rest: Array) -> Array:
    """The bits of these lanes, or _ESCAPE if too many of them tie."""
    *uniform, first, second = stream.words(PLANES + 2)
    entries = range(len(rest))
    below, tied = jnp.zeros_like(lanes), lanes
    for place, word in enumerate(uniform):
        threshold = look_up(planes, [masks[place, entry, :, None, None] for entry in entries])
        below, tied = below | (tied & threshold & ~word), tied & ~(threshold ^ word)
    choices = [rest[entry, :, None, None] for entry in entries]
    for _ in range(ties):
        lane = tied & -tied
        threshold = look_up([plane & lane != 0 for plane in planes], choices, jnp.where)
        # Capping the uniform makes the largest threshold mean "always".
        wins = jnp.minimum(lane_word(first, second, lane), _ALL - 1) < threshold
        below, tied = below | jnp.where(wins, lane, 0), tied ^ lane
    return jnp.where(tied == 0, below, _ESCAPE)


class Uniform(NamedTuple):
    """The number `near` if `low`, else 1 - `near`: both tails keep float32's relative precision."""

    low: Array
    near: Array

    @classmethod
    def of(cls, first: Array, second: Array) -> "Uniform":
        coarse, fine = ((word >> 1).astype(np.int32).astype(np.float32) for word in (first, second))
        return cls(first & 1 == 0, (coarse + (fine + 0.5) * 2.0**-31) * 2.0**-32)

    def heat_bath(self, odds: Array, logarithmic: bool) -> Array:
        """True with probability odds / (1 + odds)."""
        if logarithmic:
            bar = jnp.log(self.near / (1 - self.near))
            return odds > jnp.where(self.low, bar, -bar)
        return odds * jnp.where(self.low, 1 - self.near, self.near) > jnp.where(self.low, self.near, 1 - self.near)

    def metropolis(self, odds: Array, logarithmic: bool, old: Array) -> Array:
        """`old`, toggled with probability min(1, the ratio of the weights)."""
        ratio = jnp.exp(jnp.where(old, -odds, odds)) if logarithmic else jnp.where(old, 1 / odds, odds)
        return old ^ jnp.where(self.low, self.near < ratio, self.near > 1 - ratio)


def lane_uniforms(stream: Stream) -> Uniform:
    """A uniform for each chain: row × 1 × lane × word."""
    first, second, third = (word[:, :, None] for word in lax.optimization_barrier(stream.words(3)))
    coarse = lane_word(first, second, LANE_BITS)
    return Uniform.of(coarse, (coarse ^ third) * np.uint32(0x9E3779B1))


def pack_lanes(ones: Array) -> Array:
    """row × bound × lane × word, as words."""
    return any_of(jnp.unstack(lax.optimization_barrier(jnp.where(ones, LANE_BITS, 0)), axis=2))

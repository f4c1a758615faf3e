"""Spins from odds. A larger odds never turns a 1 into a 0 under the same random bits: intervals rely on that."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxsample.arrays import Array
from jaxsample.kernels.bits import look_up
from jaxsample.kernels.threefry import lane_word, threefry

# A chain's uniform has PLANES bits from as many words, and 32 more from `lane_word` if those tie with the threshold.
PLANES = 10
UNROLLED_TIES = 3
_ALL = np.uint32(0xFFFFFFFF)
_ESCAPE = np.uint32(0x9D2C5681)


class Stream(NamedTuple):
    """Names the random words of some sites and chains at one time."""

    key: Sequence[Array]
    site: Array
    word: Array
    time: Array

    def words(self, count: int) -> list[Array]:
        calls = [threefry(self.key, (self.site, self.word, self.time, np.uint32(i))) for i in range(-(-count // 4))]
        return [word for call in calls for word in call][:count]


def thresholds(odds: Array, logarithmic: bool) -> tuple[Array, Array]:
    """P(1) in fixed point, as its top PLANES bits and the next 32. It is the rarer outcome that gets rounded."""
    likely = odds > (0 if logarithmic else 1)
    if logarithmic:
        odds = jnp.exp(-jnp.abs(odds))
    scaled = jnp.minimum(odds, 1) / (1 + odds) * 2**PLANES
    top = jnp.floor(scaled)
    complement = jnp.where(likely, _ALL, 0)
    return (top.astype(np.uint32) ^ complement) % 2**PLANES, ((scaled - top) * 2.0**32).astype(np.uint32) ^ complement


def packed_draw(stream: Stream, top: Array, rest: Array, count: Callable[[], list[Array]] = list) -> Array:
    """A word of independent bits for each row, each 1 if its chain's uniform is below its threshold.

    `top` and `rest` are row × entry. `count()` gives the bit planes of each chain's entry, if there are several.
    """
    plane_masks = -(top[:, :, None] >> np.arange(PLANES - 1, -1, -1, dtype=np.uint32) & 1)
    plane_masks, rest, stream = lax.optimization_barrier((plane_masks, rest, stream))
    entries = range(top.shape[1])

    def compare() -> tuple[tuple[Array, Array], Callable[[tuple[Array, Array]], tuple[Array, Array]]]:
        *uniform, first, second = stream.words(PLANES + 2)
        planes = count()
        below, tied = np.uint32(0), _ALL
        for place, word in enumerate(uniform):
            threshold = look_up(planes, [plane_masks[:, entry, place, None, None] for entry in entries])
            below, tied = below | (tied & threshold & ~word), tied & ~(threshold ^ word)

        def settle_one(state: tuple[Array, Array]) -> tuple[Array, Array]:
            below, tied = state
            lane = tied & -tied
            choices = [rest[:, entry, None, None] for entry in entries]
            threshold = look_up([plane & lane != 0 for plane in planes], choices, jnp.where)
            # Capping the uniform makes the largest threshold mean "always".
            wins = jnp.minimum(lane_word(first, second, lane), _ALL - 1) < threshold
            return below | jnp.where(wins, lane, 0), tied ^ lane

        return (below, tied), settle_one

    def settle_all() -> Array:
        state, settle_one = compare()
        return lax.while_loop(lambda state: state[1].any(), settle_one, state)[0]

    state, settle_one = compare()
    for _ in range(UNROLLED_TIES):
        state = settle_one(state)
    # XLA would compute everything twice for a second output. So a word with ties left, one in 3 · 10^7, is marked
    # by a value, and its tile is done again in full. A word that has this value by chance only costs that time.
    drawn = lax.optimization_barrier(jnp.where(state[1] == 0, state[0], _ESCAPE))
    return lax.cond((drawn == _ESCAPE).any(), settle_all, lambda: drawn)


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


def lane_uniforms(stream: Stream, lane_bits: Array) -> Uniform:
    """A uniform for each chain: row × 1 × lane × word."""
    first, second, third = (word[:, :, None] for word in lax.optimization_barrier(stream.words(3)))
    coarse = lane_word(first, second, lane_bits)
    return Uniform.of(coarse, (coarse ^ third) * np.uint32(0x9E3779B1))

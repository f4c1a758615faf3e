"""Seeds as keys: the two 32-bit words that name a model's random stream."""

from collections.abc import Sequence
from enum import IntEnum, unique
from typing import Any

import jax
import numpy as np

from jaxsample.errors import BadInput, whole_number

Key = tuple[int, int]
Seed = int | jax.Array  # an int, or a JAX key


@unique
class StreamTag(IntEnum):
    """What a model's key is folded with, to give each side job random bits of its own."""

    CLOSING_PILOT = 1 << 32
    MIXING_PILOT = (1 << 32) + 1
    LADDER_TUNING = (1 << 32) + 2
    LADDER_PILOT = (1 << 32) + 3
    COMPONENTS = (1 << 32) + 4
    BORROWED_STARTS = (1 << 32) + 5
    RANDOM_STARTS = 2 << 32
    OWN_PINS = (2 << 32) + 1
    SPECTRAL_INDEPENDENCE = 5 << 32
    SPECTRAL_GAP = 6 << 32
    TV_DISTANCE = 0x7476


def key_of(seed: Any) -> Key:
    """The key of an int or a JAX key. `s` and `jax.random.key(s)` have the same one."""
    if _is_jax_key(seed):
        high, low = np.asarray(key_words(seed)).tolist()
        return high, low
    return divmod(whole_number("seed", seed, most=2**64 - 1), 2**32)


def key_words(seed: jax.Array) -> jax.Array:
    """The two words of a JAX key or integer, which may be traced."""
    key = seed if _is_jax_key(seed) else jax.random.key(seed)
    data = jax.random.key_data(key)
    if data.ndim != 1:
        raise BadInput(f"seed holds keys of shape {data.shape[:-1]}: give one key for each model.")
    return data if len(data) == 2 else jax.random.bits(key, (2,), np.uint32)


def fold(key: Key, *path: int) -> Key:
    """A key of its own for each path below `key`."""
    high, low = np.random.SeedSequence(key, spawn_key=path).generate_state(2)
    return int(high), int(low)


def joint_key(keys: Sequence[Key]) -> Key:
    """The key of models that share words. It depends on all of theirs, and is none of them."""
    high, low = np.random.SeedSequence(np.array(keys, np.uint32).ravel(), spawn_key=(0, 0, 0)).generate_state(2)
    return int(high), int(low)


def seed_of(key: Key) -> int:
    """The int whose key this is."""
    return key[0] << 32 | key[1]


def batch_keys(seed: Any, count: int) -> list[Key]:
    """A key for each model of a batch: from its own seed, or from the one seed and its position."""
    single = jax.random.key_data(seed).ndim == 1 if _is_jax_key(seed) else getattr(seed, "ndim", 0) == 0
    if single and (not isinstance(seed, Sequence) or isinstance(seed, str)):
        key = key_of(seed)
        return [fold(key, position) for position in range(count)]
    if len(seed) != count:
        raise BadInput(f"There are {len(seed)} seeds for {count} models: give one seed, or one for each model.")
    return [key_of(each) for each in seed]


def _is_jax_key(seed: Any) -> bool:
    if not isinstance(seed, jax.Array):
        return False
    return jax.dtypes.issubdtype(seed.dtype, jax.dtypes.prng_key) or (seed.dtype, seed.shape[-1:]) == (np.uint32, (2,))

"""The swaps of parallel tempering, between the even or the odd pairs of rungs."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxsample.arrays import Array
from jaxsample.kernels.bernoulli import Stream, lane_uniforms, pack_lanes, unpack_lanes
from jaxsample.kernels.bits import blend
from jaxsample.kernels.shapes import Index, Time, Words
from jaxsample.kernels.state import SWAP, Chains, LaneTables, Problem, factors_at, repeat, take
from jaxsample.lane_totals import lane_counts
from jaxsample.packing import ALL, LANES
from jaxsample.plan.terms import NOTHING, RUN, SwapTerms
from jaxsample.plan.tiling import Shape

_ADDED_AT_ONCE = 16


class Rungs(NamedTuple):
    """Arrays of rung × model, padded past the `real` rungs. If all models have one ladder, the floats have one."""

    real: Index
    keys: Array  # × 3, like `Problem.keys`
    site_scale: Array
    edge_scale: Array
    gap: Array  # the factor on the `terms` on the next rung, less that on this one
    terms: tuple[SwapTerms, ...]  # what the scale multiplies in ln(weight), up to a constant
    owners: Chains  # the model of each row


class Ladders(NamedTuple):
    """Each chain is a ladder of its own. A replica's marks travel with it."""

    chains: Chains  # with the rung as a first axis
    seen_first: Array  # rung × model × word
    seen_last: Array  # since the first
    round_trips: Array  # lane × model × word
    swaps: Array  # accepted with the next rung: rung × model × word, or to count each chain's, (rung × lane) × ...


def swapped(shape: Shape, problem: Problem, rungs: Rungs, ladders: Ladders, time: Time) -> Ladders:
    """The ladders after the swaps of round `time`, which tries the pairs of its own parity."""
    parity, models = (time & 1).astype(np.int32), rungs.keys.shape[1]

    def one_pair(pair: Index, carry: tuple[Chains, jax.Array]) -> tuple[Chains, jax.Array]:
        (chains, up), rung = carry, 2 * pair + parity
        is_pair = jnp.where(rung + 1 < rungs.real, ALL, 0)
        both = lax.optimization_barrier(jax.tree.map(lambda each: lax.dynamic_slice_in_dim(each, rung, 2), chains))
        excess = jnp.zeros((models, LANES, shape.words), np.float32)
        for terms in rungs.terms:
            excess += _excess(terms, problem.lanes, shape.recursion.logarithmic, both.spins[:, :, 0])
        # A gap from fugacity 0 is infinite.
        log_ratio = jnp.where(excess == 0, 0, rungs.gap[rung][:, None, None] * excess)[:, None]
        names = jnp.vstack([rungs.keys[rung].T, jnp.full(models, rung, np.uint32)])
        uniform = lane_uniforms(Stream(names, SWAP, problem.word_numbers, time))
        accepted = lax.optimization_barrier(pack_lanes(uniform.metropolis(log_ratio, True, np.array(False))) & is_pair)

        def exchanged(array: Array, two: Array, owner: Array) -> Array:
            two = lax.optimization_barrier(blend(factors_at(accepted, owner), two[::-1], two))
            return lax.dynamic_update_slice_in_dim(array, two, rung, 0)

        chains = jax.tree.map(exchanged, chains, both, rungs.owners)
        return chains, lax.dynamic_update_index_in_dim(up, accepted[:, 0], rung, 0)

    static_pairs, pairs = shape.copies // 2 if shape.static else None, (rungs.real - parity) // 2
    chains, up = repeat(static_pairs, pairs, one_pair, (ladders.chains, jnp.zeros_like(ladders.seen_first)))
    seen_first, seen_last = (
        jnp.asarray(blend(up, jnp.roll(marks, -1, 0), blend(jnp.roll(up, 1, 0), jnp.roll(marks, 1, 0), marks)))
        for marks in (ladders.seen_first, ladders.seen_last)
    )
    seen_last = seen_last.at[rungs.real - 1].set(seen_first[rungs.real - 1])
    up &= problem.word_masks
    return Ladders(
        chains=chains,
        seen_first=seen_first.at[0].set(ALL),
        seen_last=seen_last.at[0].set(0),
        round_trips=ladders.round_trips + _lanes_first(seen_last[:1]),
        swaps=ladders.swaps + (lax.population_count(up) if len(up) == len(ladders.swaps) else _lanes_first(up)),
    )


def _lanes_first(words: Array) -> Array:
    """From rung × model × word to (rung × lane) × model × word."""
    return unpack_lanes(words).swapaxes(1, 2).reshape(-1, *words.shape[1:])


def _excess(terms: SwapTerms, lanes: LaneTables, are_parameters: bool, spins: Words) -> Array:
    """The terms' sum on a rung less that on the next: model × lane × word. `spins` is 2 × row × word.

    If the weights `are_parameters`, they vary with those from chain to chain. Else each site at 1 counts as 1.
    """
    factors = (lanes.site_factors if terms.b is None else lanes.edge_factors) if are_parameters else None
    flip = terms.flip[..., None]
    if terms.b is not None and lanes.negative is not None:
        flip ^= take(lanes.negative, terms.line)
    here, there = (take(each, terms.a) ^ (0 if terms.b is None else take(each, terms.b)) ^ flip for each in spins)
    if terms.weight is None and (factors is None or len(factors) == 1):
        sums = _counted(here) - _counted(there)
    else:
        sums = _weighted(terms, factors, *lax.optimization_barrier((here & ~there, there & ~here)))
        factors = None
    for stage in terms.stages:
        sums = lax.optimization_barrier(sums)
        parts = [jnp.where(index[:, None, None] == NOTHING, 0, take(sums, jnp.maximum(index, 0))) for index in stage]
        sums = functools.reduce(jnp.add, parts)
    excess = terms.unit[:, None, None] * sums.astype(np.float32)
    return excess if factors is None else excess * factors


def _counted(bits: Array) -> Array:
    """From RUN × run × word to run × lane × word."""
    counts = lane_counts(lax.optimization_barrier(bits).reshape(RUN, -1))
    return counts.reshape(LANES, *bits.shape[1:]).swapaxes(0, 1)


def _weighted(terms: SwapTerms, factors: Array | None, gained: Array, lost: Array) -> Array:
    """Run × lane × word. SwapTerms that are equal on both rungs are left out, so a huge one can't round the others."""
    weights = jnp.ones(terms.a.shape, np.float32) if terms.weight is None else terms.weight

    def add(total: jax.Array, some: tuple[Array, ...]) -> tuple[jax.Array, None]:
        for up, down, weight, line in zip(*some, strict=True):
            own = weight[:, None, None] if factors is None else weight[:, None, None] * factors_at(factors, line)
            total += jnp.where(unpack_lanes(up), own, jnp.where(unpack_lanes(down), -own, 0))
        return total, None

    parts = tuple(each.reshape(-1, _ADDED_AT_ONCE, *each.shape[1:]) for each in (gained, lost, weights, terms.line))
    return lax.scan(add, jnp.zeros((gained.shape[1], LANES, gained.shape[2]), np.float32), parts)[0]

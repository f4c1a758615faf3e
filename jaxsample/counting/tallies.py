"""Sweeps that count as they go, on the device. Each word of 32 chains keeps its own totals, row × column × word."""

import math
from collections.abc import Callable

import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxsample.arrays import Array, power_of_two
from jaxsample.kernels import Chains, Problem
from jaxsample.kernels.bits import any_of
from jaxsample.kernels.state import by_site, leaf_reader, sites_at, take
from jaxsample.kernels.sweep import sweeps
from jaxsample.kernels.trees import fold_leaves
from jaxsample.plan.tables import FIRST_ROW
from jaxsample.plan.tiling import Shape

COLUMNS = 2

Carry = tuple[Chains, Array]


def tally_sites(shape: Shape, problem: Problem, carry: Carry, probes: Array, schedule: Array) -> Carry:
    """For each row, the chains in which it is 1, and those in which another site excludes it.

    For Ising the second column is 2J for each neighbour that differs, and twice that for a pinned one.
    """

    def observe(chains: Chains, rows: Array) -> list[Array]:
        site, own = sites_at(problem, rows), take(chains.spins, rows)[:, 0]

        def add_blocked(blocked: Array, leaves: Array, _: Array) -> Array:
            return any_of([blocked, *(take(chains.spins, leaf)[:, 0] for leaf in jnp.unstack(leaves, axis=1))])

        def add_broken(total: Array, leaves: Array, weights: Array) -> Array:
            weights = jnp.where(leaves < FIRST_ROW, 2 * weights, weights)
            for leaf, weight in zip(jnp.unstack(leaves, axis=1), jnp.unstack(weights, axis=1), strict=True):
                total += weight[:, None] * _ones(own ^ take(chains.spins, leaf)[:, 0])
            return total

        if shape.recursion.edge_sites:
            covered = leaf_reader(chains)
            return [_ones(own), _ones((covered(site.end_a) | covered(site.end_b))[:, 0] & ~own)]
        if shape.recursion.counts_neighbours:
            return [_ones(own), fold_leaves(problem, site, add_broken, jnp.zeros(own.shape, np.float32), 1)]
        return [_ones(own), _ones(fold_leaves(problem, site, add_blocked, jnp.zeros_like(own), 1))]

    return _run(shape, problem, carry, schedule, observe, problem.tables.chain_end)


def tally_pairs(shape: Shape, problem: Problem, carry: Carry, probes: Array, schedule: Array) -> Carry:
    """For each model's pair of vertices in `probes`, the chains in which both are 1 or covered, and either is."""

    def observe(chains: Chains, rows: Array) -> list[Array]:
        a, b = (leaf_reader(chains)(end)[:, 0] for end in jnp.unstack(take(probes, rows), axis=1))
        return [_ones(a & b), _ones(a | b)]

    return _run(shape, problem, carry, schedule, observe, (probes[:, 0] > 0).sum())


def states(shape: Shape, problem: Problem, chains: Chains) -> Array:
    """The lower and the upper bounds by site. Nothing is summed out, so these need no finalisation."""
    return by_site(problem.tables, chains)


def _ones(words: Array) -> Array:
    return lax.population_count(words).astype(np.int32).astype(np.float32)


def _run(
    shape: Shape, problem: Problem, carry: Carry, schedule: Array, observe: Callable[..., list[Array]], end: Array
) -> Carry:
    """`schedule` holds the time, the number of observations, and the sweeps before each."""
    time, count, thin = schedule
    height = math.gcd(len(carry[1]), power_of_two(max(shape.height, 64)))

    def once(done: Array, carry: Carry) -> Carry:
        chains = sweeps(shape, problem, carry[0], (time + done * thin).astype(np.uint32), thin)

        def tile(index: Array, totals: Array) -> Array:
            top = index * height
            seen = jnp.stack(observe(chains, top + jnp.arange(height, dtype=np.int32)), axis=1)
            old = lax.dynamic_slice_in_dim(totals, top, height, allow_negative_indices=False)
            new = lax.optimization_barrier(old + seen)
            return lax.dynamic_update_slice_in_dim(totals, new, top, 0, allow_negative_indices=False)

        return chains, lax.fori_loop(0, (end + height - 1) // height, tile, carry[1])

    return lax.fori_loop(0, count, once, carry)

"""Sweeps and finalisation: colour class by colour class, one tile of rows at a time."""

from collections.abc import Callable, Iterator
from functools import partial

import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxsample.arrays import Array
from jaxsample.kernels.bernoulli import LANE_BITS, Count, Stream, lane_uniforms, pack_lanes, packed_draw, thresholds
from jaxsample.kernels.bits import any_of, count_planes
from jaxsample.kernels.state import (
    CLASS_ORDER,
    FINALISATION,
    SWEEP,
    Chains,
    Problem,
    leaf_reader,
    put,
    settle_edge,
    sites_at,
    take,
)
from jaxsample.kernels.threefry import threefry
from jaxsample.kernels.trees import View, fold_leaves, leaves_at, tree_odds
from jaxsample.models.recursion import swap
from jaxsample.plan.tables import LEAF_GROUP, NARROW, TREES, WIDE, WIDTHS, ZERO_ROW, Site, Tables
from jaxsample.plan.tiling import Shape
from jaxsample.results.packing import ALL, LANES

Carry = tuple[Chains, Array]  # with the tree programs' stack
Draw = Callable[[Problem, Carry, Array, Site, Stream], tuple[Array, Array]]


def class_order(tables: Tables, time: Array) -> Array:
    """The order of the classes in sweep `time`. Two classes stand the same way round in every batch."""
    zero = jnp.zeros_like(tables.class_labels)
    priority = threefry((zero, zero, zero + CLASS_ORDER, zero), (tables.class_labels, zero, zero + time, zero))[0]
    return jnp.argsort(jnp.where(jnp.arange(len(zero)) < tables.chain_classes, priority, ALL), stable=True)


def sweeps(shape: Shape, problem: Problem, chains: Chains, time: Array, count: Array) -> Chains:
    """Run the sweeps numbered `time` (uint32, wrapping below 0) and on, `count` of them."""

    def sweep(done: Array, carry: Carry) -> Carry:
        now = time + done.astype(np.uint32)
        order = class_order(problem.tables, now)

        def one_class(turn: Array, carry: Carry) -> Carry:
            starts = take(problem.tables.classes, take(order, turn))
            for first, last, height, draw in _kinds(shape):
                carry = _tiles(problem, carry, starts[first], starts[last + 1], height, draw, SWEEP, now)
            return carry

        return lax.fori_loop(0, problem.tables.chain_classes, one_class, carry)

    return lax.fori_loop(0, count, sweep, (chains, _stack(shape, chains)))[0]


def finalise(shape: Shape, problem: Problem, chains: Chains, time: Array) -> Chains:
    """Draw the summed-out sites exactly, given the rest."""
    if not shape.slots:
        return chains

    def one_rank(index: Array, carry: Carry) -> Carry:
        starts = take(problem.tables.classes, index)
        draw = partial(_draw_by_tree, shape)
        return _tiles(problem, carry, starts[TREES], starts[TREES + 1], shape.tree_height, draw, FINALISATION, time)

    tables = problem.tables
    return lax.fori_loop(tables.chain_classes, tables.all_classes, one_rank, (chains, _stack(shape, chains)))[0]


def _stack(shape: Shape, chains: Chains) -> Array:
    return jnp.zeros((shape.slots * shape.tree_height, chains.spins.shape[1], LANES, shape.words), np.float32)


def _kinds(shape: Shape) -> Iterator[tuple[int, int, int, Draw]]:
    """The first and last kind of row that each loop takes, with its tiles' height. Wide tiles take narrow rows too."""
    first = NARROW
    for kind in shape.kinds:
        if kind == TREES:
            yield TREES, TREES, shape.tree_height, partial(_draw_by_tree, shape)
        elif shape.recursion.edge_sites:
            yield first, kind, shape.height, partial(_draw_edges, shape)
        else:
            draw = _draw_by_count if shape.recursion.counts_neighbours else _draw_unless_blocked
            hubs_alone = kind == WIDE and first != NARROW
            yield first, kind, max(shape.height // 4, 1) if hubs_alone else shape.height, partial(draw, shape, kind)
        first = kind + 1


def _tiles(
    problem: Problem, carry: Carry, first: Array, end: Array, height: int, draw: Draw, purpose: Array, time: Array
) -> Carry:
    """Update rows `first` to `end`, none of which reads another."""

    def tile(index: Array, carry: Carry) -> Carry:
        spins, covers = carry[0]
        wanted_top = first + index * height
        top = jnp.minimum(wanted_top, len(spins) - height)
        rows = top + jnp.arange(height, dtype=np.int32)
        inside = (rows >= wanted_top) & (rows < end)
        rows = jnp.where(inside, rows, ZERO_ROW)
        site = sites_at(problem, rows)
        keys = take(problem.keys, site.model) & np.array([ALL, ALL, ALL * (purpose == FINALISATION)], np.uint32)
        names = jnp.concatenate([keys, site.number.astype(np.uint32)[:, None]], axis=1)
        stream = Stream(lax.optimization_barrier(names), purpose, problem.word_numbers, time)
        new, stack = draw(problem, carry, rows, site, stream)

        old = lax.dynamic_slice_in_dim(spins, top, height, allow_negative_indices=False)
        if covers is not None:
            old, counts = lax.optimization_barrier(old), [take(covers, site.end_a), take(covers, site.end_b)]
            new, (at_a, at_b) = lax.optimization_barrier(settle_edge(old, new, counts))
            covers = put(put(covers, site.end_a, at_a), site.end_b, at_b)
            # This row is all 0. Reading it orders the writes, where jax 0.10 would else copy the whole state.
            new |= covers[ZERO_ROW, 0]
        new = lax.optimization_barrier(jnp.where(inside[:, None, None], new, old))
        return Chains(lax.dynamic_update_slice_in_dim(spins, new, top, 0, allow_negative_indices=False), covers), stack

    return lax.fori_loop(0, (end - first + height - 1) // height, tile, carry)


def _proposals(shape: Shape, problem: Problem, rows: Array, stream: Stream) -> Array:
    """Bits that are 1 with probability fugacity / (1 + fugacity)."""
    return packed_draw(stream, *thresholds(take(problem.weights.sites, rows)[None], logarithmic=False), shape.ties)


def _draw_edges(
    shape: Shape, problem: Problem, carry: Carry, rows: Array, site: Site, stream: Stream
) -> tuple[Array, Array]:
    return _proposals(shape, problem, rows, stream), carry[1]


def _draw_unless_blocked(
    shape: Shape, kind: int, problem: Problem, carry: Carry, rows: Array, site: Site, stream: Stream
) -> tuple[Array, Array]:
    chains, stack = carry

    def add(blocked: Array, leaves: Array, _: Array) -> Array:
        return any_of([blocked, *(take(chains.spins, column) for column in jnp.unstack(leaves, axis=1))])

    blocked = jnp.zeros((len(rows), *chains.spins.shape[1:]), np.uint32)
    if kind == WIDE:
        blocked = fold_leaves(problem, site, add, blocked, WIDTHS[WIDE] // LEAF_GROUP)
    else:
        blocked = add(blocked, *leaves_at(problem, site, 0, WIDTHS[kind] // LEAF_GROUP))
    return _proposals(shape, problem, rows, stream) & ~swap(blocked), stack


def _draw_by_count(
    shape: Shape, kind: int, problem: Problem, carry: Carry, rows: Array, site: Site, stream: Stream
) -> tuple[Array, Array]:
    """Ising with one |J| at each site: the number of neighbours that pull upwards picks the threshold."""
    chains, stack = carry
    leaves, weights = leaves_at(problem, site, 0, WIDTHS[kind] // LEAF_GROUP)
    balance = 2 * np.arange(WIDTHS[kind] + 1, dtype=np.int32)[:, None] - site.leaf_count
    log_odds = jnp.abs(weights[:, 0]) * balance.astype(np.float32) + take(problem.weights.sites, rows)

    bounds, opposed = chains.spins.shape[1], weights.T[:, :, None] < 0
    # Across a negative coupling, a neighbour's upper bound makes this site's lower one.
    bound = (np.arange(bounds, dtype=np.int32) ^ opposed) & (bounds - 1)

    def pulling_up(spins: Array, leaves: Array, bound: Array, flips: Array) -> list[Array]:
        gathered = (take(spins, (leaves[:, leaf, None], bound[leaf])) for leaf in range(WIDTHS[kind]))
        return count_planes([words ^ flips[leaf, :, None] for leaf, words in enumerate(gathered)])

    count = Count(pulling_up, (chains.spins, leaves, bound, jnp.where(opposed, ALL, 0)), bounds)
    return packed_draw(stream, *thresholds(log_odds, logarithmic=True), shape.ties, count), stack


def _draw_by_tree(
    shape: Shape, problem: Problem, carry: Carry, rows: Array, site: Site, stream: Stream
) -> tuple[Array, Array]:
    chains, stack = carry
    odds, stack = tree_odds(shape.recursion, problem, View(leaf_reader(chains), LANE_BITS), rows, site, stack)
    return pack_lanes(lane_uniforms(stream).heat_bath(odds, shape.recursion.logarithmic)), stack

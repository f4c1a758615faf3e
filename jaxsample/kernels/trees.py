"""Tree programs: the odds of sites with everything summed out, chain by chain.

The messages wait on a scratch `stack`: (slot × unit) × bound × lane × word. It is empty if there are no programs.
"""

import functools
from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxsample.arrays import Array
from jaxsample.kernels.bits import any_of
from jaxsample.kernels.shapes import Index, Odds, Rows, Stack, Truths, Words
from jaxsample.kernels.state import Problem, factors_at, put, repeat, take
from jaxsample.models.recursion import NO_WEIGHT, Recursion, swap
from jaxsample.plan.tables import LEAF_GROUP, NO_SLOT, Node, Site

_ZERO = np.int32(0)


class View(NamedTuple):
    """How a tile sees its chains."""

    recursion: type[Recursion]
    problem: Problem
    read: Callable[[Rows], Words]
    lane_bits: np.ndarray  # lane × 1, which picks out chains
    width: int  # the leaves that are read at once

    def unpack(self, words: Words) -> Truths:
        return words[..., None, :] & self.lane_bits != 0


def leaves_at(problem: Problem, owner: Site | Node, width: int, first: Index = _ZERO) -> tuple[Array, Array]:
    """The rows and weights (leaf × owner) of `width` leaves from `first` on, padded where an owner has fewer."""
    return of_leaves(problem.tables.leaves, owner, width, first), of_leaves(problem.weights.leaves, owner, width, first)


def of_leaves(table: Array, owner: Site | Node, width: int, first: Index = _ZERO) -> Array:
    """The entries (leaf × owner) of any table that is laid out like the leaves."""
    group = first // LEAF_GROUP + np.arange(-(-width // LEAF_GROUP), dtype=np.int32)
    index = jnp.where(group * LEAF_GROUP < owner.leaf_count[:, None], owner.leaf_start[:, None] + group, 0)
    return take(table, index).reshape(len(index), -1).T[:width]


def gathered(read: Callable[[Array], Array], rows: Rows, words: int) -> list[Array]:
    """The words of each line of rows. Single words are fetched by a loop of their own, which overlaps cache misses."""
    return list(lax.optimization_barrier(read(jnp.asarray(rows)))) if words == 1 else [read(line) for line in rows]


def any_leaf(view: View, owner: Site | Node, first: Index = _ZERO) -> Words:
    """Where any of the leaves is 1, packed."""
    rows = lax.optimization_barrier(leaves_at(view.problem, owner, view.width, first)[0])
    return lax.optimization_barrier(any_of(gathered(view.read, rows, len(view.problem.word_numbers))))


def leaf_messages(view: View, owner: Site | Node) -> Odds:
    """The messages of the first leaves, joined."""
    recursion = view.recursion
    # Without the barriers each gather would be repeated for all 32 lanes.
    if recursion.packed_leaves:
        return recursion.leaf(view.unpack(any_leaf(view, owner)), NO_WEIGHT)
    rows, weights = leaves_at(view.problem, owner, view.width)
    words, weights = lax.optimization_barrier((view.read(rows), weights))
    own_weights = _own_weights(view, owner, weights)
    messages = [recursion.leaf(view.unpack(words[leaf]), own_weights[leaf]) for leaf in range(view.width)]
    return functools.reduce(recursion.join, messages)


def _own_weights(view: View, owner: Site | Node, weights: Array) -> list[Odds]:
    """The weight of each leaf's edge in each chain."""
    lanes, own = view.problem.lanes, [spread(weights[leaf]) for leaf in range(view.width)]
    if lanes.leaf_edges is None:
        return own
    edges = lax.optimization_barrier(of_leaves(lanes.leaf_edges, owner, view.width))
    if lanes.negative is not None:
        negative = lax.optimization_barrier(take(lanes.negative, edges))[:, :, None]
        own = [jnp.where(view.unpack(negative[leaf]), -weight, weight) for leaf, weight in enumerate(own)]
    if lanes.edge_factors is not None:
        own = [weight * factors_at(lanes.edge_factors, edges[leaf])[:, None] for leaf, weight in enumerate(own)]
    return own


def waiting(stack: Stack, slot: Array, absent: float, units: int | None = None) -> Odds:
    """What is in these slots, or `absent` for NO_SLOT. If there are fewer `units`, they take the slots in turn."""
    if not len(stack):
        return np.array(absent, np.float32)
    return jnp.where(spread(slot == NO_SLOT), absent, take(stack, _place(slot, units or len(slot))))


def all_messages(view: View, owner: Site | Node, stack: Stack, units: int | None = None) -> Odds:
    children = waiting(stack, owner.children, view.recursion.no_messages, units)
    return view.recursion.join(leaf_messages(view, owner), children)


def run_programs(view: View, root: Site, stack: Stack, steps: int | None, first: Index, end: Index) -> Stack:
    """Run the instructions from `first` to `end` of each root's program, in `steps` turns if that is given."""
    recursion, tables, weights = view.recursion, view.problem.tables, view.problem.weights

    def run(turn: Index, stack: Stack) -> Stack:
        step = first + turn
        index = jnp.where(step < root.node_count, root.node_start + step, 0)
        node = Node(*jnp.unstack(take(tables.nodes, index), axis=1))
        own, weight = spread(take(weights.node_sites, index)), spread(take(weights.node_edges, index))
        messages = all_messages(view, node, stack)
        sent = recursion.message(recursion.value(own, messages), weight)
        if recursion.edge_sites:
            sent = jnp.where(view.unpack(lax.optimization_barrier(swap(view.read(node.gate)))), 0, sent)
        joined = recursion.join(waiting(stack, node.siblings, recursion.no_messages), sent)
        result = jnp.where(spread(node.only_leaves == 1), messages, joined)
        return put(stack, _place(node.out, len(index)), lax.optimization_barrier(result))

    return stack if steps == 0 else repeat(steps, end - first, run, stack)


def root_odds(view: View, rows: Rows, site: Site, stack: Stack, units: int | None = None) -> Odds:
    """The odds of these rows, once their programs have run."""
    own = spread(take(view.problem.weights.sites, rows))
    if (factors := view.problem.lanes.site_factors) is not None:
        own = own * factors_at(factors, rows)[:, None]
    odds = view.recursion.value(own, all_messages(view, site, stack, units))
    return own * odds * waiting(stack, site.other_end, 1.0) if view.recursion.edge_sites else odds


def spread(per_row: Array) -> Array:
    return per_row[..., None, None, None]


def _place(slot: Array, units: int) -> Array:
    return slot * units + np.arange(len(slot), dtype=np.int32) % units

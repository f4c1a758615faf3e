"""Tree programs: the odds of sites with everything summed out, chain by chain."""

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxsample.arrays import Array
from jaxsample.kernels.state import Problem, put, take
from jaxsample.models.recursion import Recursion, swap
from jaxsample.plan.tables import LEAF_GROUP, NO_SLOT, Node, Site


class View(NamedTuple):
    """How a tile sees its chains: `read` gives row × bound × word, and `lane_bits` (lane × 1) picks out chains."""

    read: Callable[[Array], Array]
    lane_bits: np.ndarray

    def unpack(self, words: Array) -> Array:
        return words[:, :, None] & self.lane_bits != 0


def leaves_at(problem: Problem, owner: Site | Node, first: Array, groups: int) -> tuple[Array, Array]:
    """The rows and weights (owner × leaf) of `groups` groups from `first` on, padded where an owner has fewer."""
    group = first + np.arange(groups, dtype=np.int32)
    index = jnp.where(group * LEAF_GROUP < owner.leaf_count[:, None], owner.leaf_start[:, None] + group, 0).ravel()
    rows, weights = take(problem.tables.leaves, index), take(problem.weights.leaves, index)
    return rows.reshape(-1, groups * LEAF_GROUP), weights.reshape(-1, groups * LEAF_GROUP)


def fold_leaves(problem: Problem, owner: Site | Node, add: Callable[..., Array], total: Array, stride: int) -> Array:
    """`total = add(total, rows, weights)` over all the leaves of a tile, `stride` groups at a time."""

    def fold(step: Array, total: Array) -> Array:
        return add(total, *leaves_at(problem, owner, step * stride, stride))

    steps = -(-owner.leaf_count.max() // (stride * LEAF_GROUP))
    return lax.fori_loop(1, steps, fold, fold(0, total))


def tree_odds(
    recursion: type[Recursion], problem: Problem, view: View, rows: Array, site: Site, stack: Array
) -> tuple[Array, Array]:
    """The odds of each row, and the scratch `stack`: (slot × row) × bound × lane × word."""
    height = len(rows)
    _, bounds, lanes, words = stack.shape

    def place(slot: Array) -> Array:
        return slot * height + jnp.arange(height, dtype=np.int32)

    def waiting(stack: Array, slot: Array, absent: float) -> Array:
        return jnp.where(_spread(slot == NO_SLOT), absent, take(stack, place(slot))) if len(stack) else absent

    def add_leaves(total: Array, leaves: Array, weights: Array) -> Array:
        # Without the barrier each gather would be repeated for all 32 lanes.
        gathered = [view.read(leaves[:, leaf]) for leaf in range(LEAF_GROUP)]
        gathered = gathered if recursion.packed_leaves else lax.optimization_barrier(gathered)
        for leaf, leaf_words in enumerate(gathered):
            total = recursion.add_leaf(total, leaf_words, weights[:, leaf, None, None], view.unpack)
        return total

    def value(owner: Site | Node, own: Array, stack: Array) -> Array:
        if recursion.packed_leaves:
            none = jnp.zeros((height, bounds, words), np.uint32)
            leaves = view.unpack(fold_leaves(problem, owner, add_leaves, none, 1))
        else:
            leaves = fold_leaves(problem, owner, add_leaves, jnp.zeros((height, bounds, lanes, words), np.float32), 1)
        return recursion.value(_spread(own), leaves, waiting(stack, owner.children, recursion.no_messages))

    def run(step: Array, stack: Array) -> Array:
        index = jnp.where(step < site.node_count, site.node_start + step, 0)
        node = Node(*jnp.unstack(take(problem.tables.nodes, index), axis=1))
        own, weight = take(problem.weights.node_sites, index), take(problem.weights.node_edges, index)
        message = recursion.message(value(node, own, stack), _spread(weight))
        if recursion.edge_sites:
            message = jnp.where(view.unpack(lax.optimization_barrier(swap(view.read(node.gate)))), 0, message)
        joined = recursion.join(waiting(stack, node.siblings, recursion.no_messages), message)
        return put(stack, place(node.out), lax.optimization_barrier(joined))

    if len(stack):  # it is empty if nothing is summed out
        stack = lax.fori_loop(0, site.node_count.max(), run, stack)
    own = take(problem.weights.sites, rows)
    odds = value(site, own, stack)
    if recursion.edge_sites:
        odds = _spread(own) * odds * waiting(stack, site.other_end, 1.0)
    return odds, stack


def _spread(per_row: Array) -> Array:
    return per_row[:, None, None, None]

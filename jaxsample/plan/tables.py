"""The index arrays that the kernels read. Their shapes are rounded up, so that a new graph rarely compiles."""

from typing import NamedTuple

import numpy as np

from jaxsample.arrays import Array, power_of_two

# The state's first two rows are constants. Among the covers, row 1 takes the writes of padding instead.
ZERO_ROW, ONE_ROW, FIRST_ROW = 0, 1, 2
LEAF_GROUP = 4

# Messages wait on a stack, one slot for each depth. Nothing reads slot 0, so padding writes there.
NO_SLOT, OTHER_END_SLOT = 0, 1

# The kinds of tile. The first three are packed, by number of neighbours; the last goes chain by chain.
NARROW, MEDIUM, WIDE, TREES = range(4)
WIDTHS = (4, 8, 16)


class Site(NamedTuple):
    """A row of the state, and the root of its tree."""

    leaf_start: Array
    leaf_count: Array
    children: Array  # the slot with their joined messages
    other_end: Array  # for an edge, the slot with P(its other end is free)
    node_start: Array
    node_count: Array
    number: Array  # within its model
    model: Array
    end_a: Array  # for an edge, the rows of its ends among the covers
    end_b: Array


class Node(NamedTuple):
    """An instruction of a tree program: slot `out` becomes slot `siblings` joined with this node's message."""

    leaf_start: Array
    leaf_count: Array
    children: Array
    siblings: Array
    out: Array
    gate: Array


class Tables(NamedTuple):
    """A plan as arrays. Entry 0 of `sites`, `nodes` and `leaves` is padding that changes nothing."""

    sites: Array  # row × field of Site
    nodes: Array  # instruction × field of Node, each tree in post-order
    leaves: Array  # group × LEAF_GROUP: rows of the state, or of the covers
    classes: Array  # class × 5: the first row of each kind of tile, and the end
    class_labels: Array  # what a class is called in its models' own plans
    chain_classes: Array  # how many classes the chain has; finalisation's follow
    all_classes: Array
    chain_end: Array  # the row after the chain's last
    site_rows: Array  # the row of each site


class Weights(NamedTuple):
    """The parameters, laid out like the tables that they belong to."""

    sites: Array
    node_sites: Array
    node_edges: Array
    leaves: Array


def capacity(needed: int, floor: int = 0) -> int:
    """A size of at least `needed` and `floor`: 3 · 2^k while small, where round numbers of sites never straddle it."""
    if needed <= floor:
        return floor
    if needed <= 3 << 17:
        return 3 * power_of_two(needed / 3)
    step = power_of_two(needed) // 16
    return int(np.ceil(needed / step)) * step

"""The index arrays that the kernels read. Their shapes are rounded up, so that a new graph rarely compiles."""

from typing import Any, NamedTuple

import numpy as np

from jaxsample.arrays import Array, Scalar, power_of_two

# The state's first two rows are constants. Among the covers, row 1 takes the writes of padding instead.
ZERO_ROW, ONE_ROW, FIRST_ROW = 0, 1, 2

# Leaves are stored in groups. One step reads at most MOST_LEAVES of them, and further steps read the rest.
LEAF_GROUP, MOST_LEAVES = 4, 16
MOST_SPOKES = 16  # in one star

# Messages wait on a stack, one slot for each depth. Nothing reads slot 0, so padding writes there.
NO_SLOT, OTHER_END_SLOT = 0, 1

# The kinds of update, in the order in which a sweep makes them.
NARROW, MEDIUM, WIDE = 0, 1, 2  # packed, by the number of neighbours
HEAVY = 3  # packed, with more neighbours than one step reads
LANES = 4  # chain by chain, from a few neighbours
TREES = 5  # chain by chain, after a tree program
LONE_STARS = 6  # the neighbours of a summed-out hub in turn, where none of them needs a tree program
TREE_STARS = 7  # the same, after tree programs
FINAL = 8  # a summed-out site, which only finalisation draws

PACKED_WIDTHS = (4, 8, MOST_LEAVES)
LANES_WIDTH = 8


class Site(NamedTuple):
    """A row of the state, or the hub of a star, and the root of its tree."""

    leaf_start: Array
    leaf_count: Array
    children: Array  # the slot with their joined messages
    other_end: Array  # for an edge, the slot with P(its other end is free)
    node_start: Array
    node_count: Array  # a hub's program also covers the trees of its star's sites
    number: Array  # within its model
    model: Array
    end_a: Array  # for an edge, the rows of its ends among the covers; in a star, end_a is the spoke
    end_b: Array


class Node(NamedTuple):
    """An instruction of a tree program: slot `out` becomes slot `siblings` joined with this node's message."""

    leaf_start: Array
    leaf_count: Array
    children: Array
    siblings: Array
    out: Array
    gate: Array
    only_leaves: Array  # 1 if it just adds leaves to slot `children`, for a node or root that has too many


class Spoke(NamedTuple):
    """A neighbour of a hub. Its sites are the vertex itself, or for matchings the edges of the chain at it."""

    leaf: Array  # the row that the hub reads
    first_row: Array
    row_count: Array


class Tables(NamedTuple):
    """A plan as arrays. Entry 0 of `sites`, `nodes`, `leaves`, `hubs` and `spokes` is padding that changes nothing."""

    sites: Array  # row × field of Site
    nodes: Array  # instruction × field of Node, each tree in post-order
    leaves: Array  # group × LEAF_GROUP: rows of the state, or of the covers
    hubs: Array  # star × field of Site
    spokes: Array  # star × MOST_SPOKES × field of Spoke
    model_rows: Array  # for single-site steps, the first row of each model's chain, and then the end
    model_starts: Array  # the first site of each model; for one without sites, a site of padding
    model_ends: Array  # for each site, the site after its model's last
    model_count: Scalar
    chain_end: Scalar  # the row after the chain's last
    site_rows: Array  # the row of each site


class Weights(NamedTuple):
    """The parameters, laid out like the tables that they belong to."""

    sites: Array
    node_sites: Array
    hubs: Array
    node_edges: Array
    leaves: Array
    spokes: Array


def capacity(needed: int, floor: int = 0) -> int:
    """A size of at least `needed` and `floor`: 3 · 2^k while small, where round numbers of sites never straddle it."""
    if needed <= floor:
        return floor
    if needed <= 3 << 17:
        return 3 * power_of_two(needed / 3)
    step = power_of_two(needed) // 16
    return int(np.ceil(needed / step)) * step


def room_for_models(count: int) -> int:
    """The length of the arrays that a dynamics keeps for each of a group's models."""
    return 1 if count == 1 else power_of_two(max(count, 8))


def table_of(columns: tuple[Any, ...], first: int, length: int, blank: int = 0) -> np.ndarray:
    """The columns side by side, from row `first` of an int32 table of `length` rows."""
    table = np.full((length, len(columns)), blank, np.int32)
    for index, column in enumerate(columns):
        table[first : first + len(columns[0]), index] = column
    return table

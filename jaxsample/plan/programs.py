"""Walk trees as programs for a stack machine, in the order of the state's rows."""

from typing import NamedTuple

import numpy as np

from jaxsample.arrays import offsets, ranks_within, run_starts
from jaxsample.plan.tables import LEAF_GROUP, NO_SLOT, OTHER_END_SLOT
from jaxsample.plan.walks import ALWAYS_0, WEIGHT_0, Leaves, Nodes


class Programs(NamedTuple):
    """Fields down to `out` have an entry for each node of the forest, and the next three one for each root."""

    leaf_start: np.ndarray
    leaf_count: np.ndarray
    children: np.ndarray
    siblings: np.ndarray
    out: np.ndarray
    other_end: np.ndarray
    node_start: np.ndarray
    node_count: np.ndarray
    instructions: np.ndarray  # the nodes other than roots, in the order in which they run
    leaf_vertices: np.ndarray  # group × LEAF_GROUP
    leaf_edges: np.ndarray


def lay_out(nodes: Nodes, leaves: Leaves, row_order: np.ndarray) -> Programs:
    """`row_order` lists the roots by row. Instruction 0 and leaf group 0 are left for padding."""
    roots, total = len(row_order), len(nodes.tree)
    level_start = np.searchsorted(nodes.depth, np.arange(nodes.depth.max(initial=0) + 2))
    levels = [slice(*level_start[depth : depth + 2]) for depth in range(1, len(level_start) - 1)]
    other_ends, below = slice(roots, level_start[1]), slice(level_start[1], total)

    size = (np.arange(total) >= roots).astype(np.int64)
    for level in reversed(levels):
        np.add.at(size, nodes.parent[level], size[level].copy())
    node_count = np.bincount(nodes.tree[roots:], minlength=roots)
    node_start = np.empty(roots, np.int64)
    node_start[row_order] = offsets(node_count[row_order])[:-1]

    # The other end's tree runs first: it needs the slots that the root's own children then fill.
    begin = np.empty(total, np.int64)
    begin[:roots] = node_start + node_count - size[:roots]
    begin[other_ends] = node_start[nodes.tree[other_ends]]
    eldest = run_starts(nodes.parent)
    for level in levels:
        before = offsets(size[level])[:-1]
        begin[level] = begin[nodes.parent[level]] + before - np.maximum.accumulate(before * eldest[level])
    instructions = np.empty(total - roots, np.int64)
    instructions[(begin + size - 1)[roots:]] = np.arange(roots, total)

    out = nodes.depth + OTHER_END_SLOT
    children, other_end = np.full(total, NO_SLOT), np.full(roots, NO_SLOT)
    children[nodes.parent[below]] = out[below]
    other_end[nodes.tree[other_ends]] = OTHER_END_SLOT
    siblings = np.where(eldest | (nodes.depth == 0), NO_SLOT, out)

    leaf_count = np.bincount(leaves.node, minlength=total)
    storage_order = np.concatenate([row_order, instructions])
    group_start = 1 + offsets(-(-leaf_count[storage_order] // LEAF_GROUP))
    leaf_start = np.empty(total, np.int64)
    leaf_start[storage_order] = group_start[:-1]
    place = LEAF_GROUP * leaf_start[leaves.node] + ranks_within(leaves.node)
    leaf_vertices, leaf_edges = (
        np.full((group_start[-1], LEAF_GROUP), blank, np.int32) for blank in (ALWAYS_0, WEIGHT_0)
    )
    leaf_vertices.ravel()[place], leaf_edges.ravel()[place] = leaves.vertex, leaves.edge
    return Programs(
        leaf_start,
        leaf_count,
        children,
        siblings,
        out,
        other_end,
        1 + node_start,
        node_count,
        instructions,
        leaf_vertices,
        leaf_edges,
    )

"""The order of the state's rows: by class, then by kind of tile, then by cost."""

from typing import NamedTuple

import numpy as np

from jaxsample.arrays import group_max, run_starts, stable_order
from jaxsample.plan.colouring import colour_classes
from jaxsample.plan.split import Split
from jaxsample.plan.tables import FIRST_ROW, LEAF_GROUP, MEDIUM, NARROW, TREES, WIDE, WIDTHS
from jaxsample.plan.union import Union
from jaxsample.plan.walks import Leaves, Nodes

# Below this, float32 thresholds of neighbouring counts could round into the wrong order.
_WEAKEST_COUNTED = 2e-5


class Rows(NamedTuple):
    order: np.ndarray  # indices into the free sites
    classes: np.ndarray
    class_labels: np.ndarray
    chain_classes: int
    typical_run: float  # packed rows in a class, on average
    typical_tree_run: float


def arrange_rows(
    union: Union, split: Split, ranks: np.ndarray, nodes: Nodes, leaves: Leaves, sweeps: bool, strengths: np.ndarray
) -> Rows:
    """A class is a colour for sweeps and a whole model for single-site steps; finalisation's classes are ranks.

    `strengths` tells edges apart: a site can count its neighbours only if all its edges have the same one.
    """
    sites = np.flatnonzero(union.free)
    node_count = np.bincount(nodes.tree[len(sites) :], minlength=len(sites))
    leaf_count = np.bincount(leaves.node, minlength=len(nodes.tree))[: len(sites)]
    summed_out = split.summed_out[sites]
    if sweeps:
        label = colour_classes(union, split)[sites]
        kind = np.where(summed_out | (label % 2 == 1), TREES, _packed_kinds(union, strengths)[sites])
        # Packed sites of one width all cost the same, and their own order keeps neighbours close in memory.
        cost = np.minimum(node_count, 1023) << 10 | np.minimum(-(-leaf_count // LEAF_GROUP), 1023)
        cost[kind < WIDE] = 0
    else:
        label, kind, cost = union.site_model[sites], np.full(len(sites), TREES), node_count * summed_out
    first_final = int(label.max(initial=0)) + 1 if sweeps else len(union.models)
    label = np.where(summed_out, first_final + ranks[sites], label)

    group = label * (TREES + 1) + kind
    order = stable_order(group * (int(cost.max(initial=0)) + 1) + cost)
    labels = label[order][run_starts(label[order])]
    if not sweeps:  # a model keeps its place even if nothing in it is free
        labels = np.concatenate([np.arange(first_final), labels[labels >= first_final]])
    classes = FIRST_ROW + np.searchsorted(group[order], labels[:, None] * (TREES + 1) + np.arange(TREES + 2))
    runs = (classes[:, TREES] - classes[:, 0], classes[:, -1] - classes[:, TREES])
    packed_run, tree_run = (run.sum() / max(np.count_nonzero(run), 1) for run in runs)
    return Rows(order, classes, labels, int((labels < first_final).sum()), packed_run, tree_run)


def _packed_kinds(union: Union, strengths: np.ndarray) -> np.ndarray:
    if union.edge_sites:
        return np.full(len(union.edges), NARROW)
    kind = np.searchsorted(WIDTHS, union.degrees)
    if not union.recursion.counts_neighbours:
        return np.clip(kind, MEDIUM, WIDE)  # four more gathers cost less than another kind of tile
    if (strengths == strengths[:1]).all():
        strongest = weakest = np.full(union.n, strengths.max(initial=0))
    else:
        ends, both = union.edges.ravel(), np.repeat(strengths, 2)
        strongest, weakest = group_max(ends, both, union.n), -group_max(ends, -both, union.n, -np.inf)
    countable = (strongest == weakest) & ((weakest == 0) | (weakest >= _WEAKEST_COUNTED))
    return np.where(countable | (union.degrees == 0), kind, TREES)

"""From models to the tables that the kernels run. What a model's sites do depends on that model alone."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from jaxsample.arrays import Array, padded
from jaxsample.errors import BadInput, TooLarge, whole_number
from jaxsample.models import Model
from jaxsample.models.parameters import namespace
from jaxsample.models.recursion import Recursion
from jaxsample.plan.programs import Programs, lay_out
from jaxsample.plan.rows import Rows, arrange_rows
from jaxsample.plan.split import Split, finishing_ranks, split_at
from jaxsample.plan.tables import (
    FIRST_ROW,
    MEDIUM,
    NARROW,
    ONE_ROW,
    TREES,
    ZERO_ROW,
    Node,
    Site,
    Tables,
    Weights,
    capacity,
)
from jaxsample.plan.threshold import auto_thresholds, max_degrees
from jaxsample.plan.union import Union
from jaxsample.plan.walks import MAX_DEPTH, WEIGHT_0, Intractable, Leaves, Nodes, entry_limits, walk_trees

Threshold = int | Literal["auto"] | None

_SMALL_TABLE = 3 << 14
_LARGE_PLAN, _LATTICE_DEGREE = 3 << 10, 6


@dataclass(frozen=True, eq=False)
class Plan:
    recursion: type[Recursion]
    sweeps: bool  # or single-site steps
    tables: Tables
    sources: Weights  # where each weight comes from
    site_start: np.ndarray  # of each model
    thresholds: list[int | None]
    summed_out: np.ndarray
    cover_rows: int
    max_cover: int  # the most edges of the chain at one vertex
    slots: int  # 0 if nothing is summed out
    kinds: tuple[int, ...]  # of tile, to compile
    typical_run: float
    typical_tree_run: float
    work: float  # about how many packed updates a sweep of one chain costs

    def sites_of(self, member: int) -> slice:
        return slice(*self.site_start[member : member + 2])


def gather_weights(sources: Weights, models: Sequence[Model]) -> Weights:
    """The parameters of models that have a plan's graphs and pins, in the kernels' layout."""
    xp = namespace(sources.sites)

    def joined(parts: list[Array]) -> Array:
        return xp.concatenate([*parts, np.array([1, 0], np.float32)], dtype=np.float32)  # WEIGHT_1 and WEIGHT_0

    sites = joined([model.site_values() for model in models])
    edges = joined([model.edge_values() for model in models])
    return Weights(sites[sources.sites], sites[sources.node_sites], edges[sources.node_edges], edges[sources.leaves])


def check_threshold(degree_threshold: object, dynamics: str) -> Threshold:
    if isinstance(degree_threshold, str):
        if degree_threshold != "auto":
            raise BadInput(f"degree_threshold={degree_threshold!r} is not valid: give a whole number, None or 'auto'.")
        return "auto" if dynamics == "sweep" else None
    if degree_threshold is None:
        return None
    if dynamics not in ("sweep", "random"):
        raise BadInput(
            f"dynamics={dynamics!r} sums nothing out: leave degree_threshold out, or use 'sweep' or 'random'."
        )
    return min(whole_number("degree_threshold", degree_threshold), 2**31 - 2)


def make_plan(
    models: Sequence[Model], sweeps: bool, threshold: Threshold, *, least_rows: int = 0, any_couplings: bool = False
) -> Plan:
    """Plan models of one kind. With `any_couplings`, the plan holds for every value of a per-edge parameter."""
    for model in models:
        model.check_single_precision()
    union = Union(models)
    if threshold is None or threshold == "auto":
        thresholds = max_degrees(union) if threshold is None else auto_thresholds(union)
    else:
        thresholds = np.full(len(models), threshold)
    try:
        split, ranks, nodes, leaves = _trees(union, thresholds)
    except Intractable as refused:
        raise _refusal(models[refused.model], int(thresholds[refused.model])) from None
    if any_couplings or not union.recursion.counts_neighbours:
        strengths = 1.0 + np.arange(len(union.edges))
    else:
        strengths = np.abs(np.concatenate([model.edge_values() for model in models]))
    rows = arrange_rows(union, split, ranks, nodes, leaves, sweeps, strengths)
    programs = lay_out(nodes, leaves, rows.order)
    row_count = capacity(FIRST_ROW + max(len(union.free), len(models)), max(least_rows, 48))
    tables, sources = _tables(union, split, nodes, rows, programs, row_count)
    chain_edges = union.edges[union.free & ~split.summed_out] if union.edge_sites else union.edges[:0]
    # Unused code doubles the time to compile. A large plan with uneven degrees keeps it, as the next such graph may
    # need it and should compile nothing.
    spare = row_count >= _LARGE_PLAN and union.degrees.max(initial=0) > _LATTICE_DEGREE
    sums_out = split.summed_out.any() or (spare and threshold is not None)
    counts = np.diff(rows.classes).sum(axis=0)
    needed = counts > 0
    if spare and not union.edge_sites and counts[:TREES].sum() > counts[TREES]:
        needed[NARROW if union.recursion.counts_neighbours else MEDIUM : TREES] = True
    needed[TREES] |= sums_out or (spare and union.recursion.counts_neighbours)
    return Plan(
        recursion=union.recursion,
        sweeps=sweeps,
        tables=tables,
        sources=sources,
        site_start=union.site_start,
        thresholds=[None] * len(models) if threshold is None else thresholds.tolist(),
        summed_out=split.summed_out,
        cover_rows=capacity(FIRST_ROW + union.n, min(row_count, _SMALL_TABLE)) if union.edge_sites else 0,
        max_cover=int(np.bincount(chain_edges.ravel()).max(initial=0)),
        slots=capacity(int(programs.out.max(initial=0)) + 1, 24) if sums_out else 0,
        kinds=tuple(np.flatnonzero(needed).tolist()),
        typical_run=max(rows.typical_run, least_rows / 64),
        typical_tree_run=rows.typical_tree_run,
        work=len(rows.order)
        + 8 * (np.diff(rows.classes)[:, -1].sum() + len(programs.instructions))
        + len(leaves.node) / 16,
    )


def _trees(union: Union, thresholds: np.ndarray) -> tuple[Split, np.ndarray, Nodes, Leaves]:
    split = split_at(union, thresholds)
    ranks = finishing_ranks(union, split)
    return split, ranks, *walk_trees(union, split, ranks)


def _refusal(model: Model, threshold: int) -> TooLarge:
    union = Union([model])
    split = split_at(union, np.array([threshold]))
    worst = np.lexsort((split.size, split.excess))[-1]
    candidates = np.unique(union.degrees[union.degrees > threshold])
    fails, works = -1, len(candidates) - 1
    while works - fails > 1:
        middle = (fails + works) // 2
        try:
            _trees(union, candidates[middle : middle + 1])
            works = middle
        except Intractable:
            fails = middle
    return TooLarge(
        f"degree_threshold={threshold} sums out too much of {model!r}: a component of {split.size[worst]:,} vertices "
        f"with tree excess {split.excess[worst]:,}. The walk trees are past the limit of {entry_limits(union)[0]:,} "
        f"entries and {MAX_DEPTH} levels. The smallest that works is degree_threshold={candidates[works]}."
    )


def _tables(
    union: Union, split: Split, nodes: Nodes, rows: Rows, programs: Programs, row_count: int
) -> tuple[Tables, Weights]:
    root, step = rows.order, programs.instructions
    site = np.flatnonzero(union.free)[root]
    site_rows = np.where(union.fixed == 1, ONE_ROW, ZERO_ROW).astype(np.int32)
    site_rows[site] = FIRST_ROW + np.arange(len(site))
    # What a leaf reads, by vertex; ALWAYS_1 and ALWAYS_0 index the last two.
    reads = np.concatenate([FIRST_ROW + np.arange(union.n) if union.edge_sites else site_rows, [ONE_ROW, ZERO_ROW]])
    reads = reads.astype(np.int32)
    end_a, end_b = reads[union.edges[site].T] if union.edge_sites else (ONE_ROW, ONE_ROW)
    sites = Site(
        programs.leaf_start[root], programs.leaf_count[root], programs.children[root], programs.other_end[root],
        programs.node_start[root], programs.node_count[root], union.site_number[site], union.site_model[site],
        end_a, end_b,
    )  # fmt: skip
    instructions = Node(
        programs.leaf_start[step], programs.leaf_count[step], programs.children[step], programs.siblings[step],
        programs.out[step], reads[nodes.gate[step]],
    )  # fmt: skip

    def table(columns: Sequence[Array], first: int, length: int, blank: int = 0) -> np.ndarray:
        result = np.full((length, len(columns)), blank, np.int32)
        for index, column in enumerate(columns):
            result[first : first + len(columns[0]), index] = column
        return result

    small = min(_SMALL_TABLE, 16 * row_count)
    node_count = capacity(1 + len(step), max(small, row_count // 8))
    group_count = capacity(len(programs.leaf_edges), small)
    class_count = capacity(len(rows.classes), min(max(row_count // 8, 24), max(row_count // 128, 384), 1536))
    site_table = table(sites, FIRST_ROW, row_count)
    site_table[ZERO_ROW, -2:] = ONE_ROW
    tables = Tables(
        sites=site_table,
        nodes=table(instructions, 1, node_count),
        leaves=padded(reads[programs.leaf_vertices], group_count),
        classes=padded(rows.classes.astype(np.int32), class_count),
        class_labels=padded(rows.class_labels.astype(np.uint32), class_count),
        chain_classes=np.int32(rows.chain_classes),
        all_classes=np.int32(len(rows.classes)),
        chain_end=np.int32(FIRST_ROW + len(site) - split.summed_out.sum()),
        site_rows=padded(site_rows, row_count),
    )
    node_sites = np.full(len(step), WEIGHT_0) if union.edge_sites else nodes.vertex[step]
    sources = Weights(
        sites=table([site], FIRST_ROW, row_count, WEIGHT_0)[:, 0],
        node_sites=table([node_sites], 1, node_count, WEIGHT_0)[:, 0],
        node_edges=table([nodes.edge[step]], 1, node_count, WEIGHT_0)[:, 0],
        leaves=padded(programs.leaf_edges, group_count, WEIGHT_0),
    )
    return tables, sources

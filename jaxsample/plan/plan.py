"""From models to the tables that the kernels run. What a model's sites do depends on that model alone."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from jaxsample.arrays import Array, power_of_two, ranks_within, stable_order
from jaxsample.errors import Argument, Message, Remedy, TooLarge
from jaxsample.models import Model
from jaxsample.models.parameters import namespace
from jaxsample.models.recursion import Recursion
from jaxsample.plan.conflicts import Conflicts, find_conflicts
from jaxsample.plan.layout import Layout, fill_tables
from jaxsample.plan.programs import Programs, Sizes, lay_out
from jaxsample.plan.rows import Classes, Rows, arrange_rows, colours, update_kinds
from jaxsample.plan.split import Split, finishing_ranks, split_at
from jaxsample.plan.stars import NO_STARS, Stars, form_stars
from jaxsample.plan.tables import (
    FINAL,
    FIRST_ROW,
    HEAVY,
    LANES,
    LEAF_GROUP,
    LONE_STARS,
    MOST_LEAVES,
    TREES,
    Spoke,
    Tables,
    Weights,
    capacity,
)
from jaxsample.plan.threshold import auto_thresholds, max_degrees
from jaxsample.plan.union import Union
from jaxsample.plan.walks import MAX_DEPTH, Intractable, Leaves, Nodes, entry_limits, refuse_giants, walk_trees

Threshold = int | Literal["auto"] | None

_LEAST_ROWS, _SMALL_COVERS, _LEAST_SLOTS = 48, 3 << 14, 24
_LARGE_PLAN, _LATTICE_DEGREE = 3 << 10, 6
_USUAL_SPOKE_ROWS = 8
_LANE_COST = 8  # of a row or an instruction that runs chain by chain, in packed updates


@dataclass(frozen=True, eq=False)
class Plan:
    recursion: type[Recursion]
    sweeps: bool  # or single-site steps
    tables: Tables
    sources: Weights  # where each weight comes from
    classes: Classes
    site_start: np.ndarray  # of each model
    thresholds: list[int | None]
    summed_out: np.ndarray
    cover_rows: int
    max_cover: int  # the most edges of the chain at one vertex
    most_leaves: int  # of any node
    spoke_rows: int  # the most sites at one spoke, rounded up
    spoke_leaves: int  # the most leaves that a spoke reads at once, rounded up
    slots: int  # of the stack; 0 if there are no tree programs
    varies: bool  # large, with uneven degrees: the next such graph may need kinds of tile that this one does not
    may_sum_out: bool  # as it may if a threshold was asked for
    work: float  # about how many packed updates a sweep of one chain costs

    @property
    def rows_by_lane(self) -> int:
        """How many rows even the lowest tile holds chain by chain, beside the stack."""
        return 0

    def sites_of(self, member: int) -> slice:
        return slice(*self.site_start[member : member + 2])

    def sites_by_class(self) -> list[np.ndarray]:
        """The sites of each class of a sweep, in an order in which updating them one by one has the same law."""
        rows = self.tables.site_rows[: self.site_start[-1]]
        in_row_order = np.argsort(rows)[np.count_nonzero(rows < FIRST_ROW) :]
        kind, _, first, _ = (column[self.classes.kind < FINAL] for column in self.classes)
        of_stars = kind >= LONE_STARS
        first[of_stars] = Spoke(*self.tables.spokes[first[of_stars], 0].T).first_row
        ends = np.append(first[1:], self.tables.chain_end)
        return [in_row_order[top - FIRST_ROW : end - FIRST_ROW] for top, end in zip(first, ends, strict=False)]


def gather_weights(sources: Weights, models: Sequence[Model]) -> Weights:
    """The parameters of models that have a plan's graphs and pins, in the kernels' layout."""
    xp = namespace(sources.sites)

    def joined(parts: list[Array]) -> Array:
        return xp.concatenate([*parts, np.array([1, 0], np.float32)], dtype=np.float32)  # WEIGHT_1 and WEIGHT_0

    sites = joined([model.site_values() for model in models])
    edges = joined([model.edge_values() for model in models])
    return Weights(
        sites=sites[sources.sites],
        node_sites=sites[sources.node_sites],
        hubs=sites[sources.hubs],
        node_edges=edges[sources.node_edges],
        leaves=edges[sources.leaves],
        spokes=edges[sources.spokes],
    )


def make_plan(
    models: Sequence[Model],
    sweeps: bool,
    threshold: Threshold,
    *,
    least_rows: int = 0,
    any_couplings: bool = False,
    by_lane: bool = False,
) -> Plan:
    """Plan models of one kind. With `any_couplings`, the plan holds for every value of a per-edge parameter.

    With `by_lane`, no update is packed, so each chain may have parameters of its own.
    """
    for model in models:
        model.check_single_precision()
    union = Union(models)
    if threshold is None or threshold == "auto":
        thresholds = max_degrees(union) if threshold is None else auto_thresholds(union)
    else:
        thresholds = np.full(len(models), threshold)
    try:
        forest = _forest(union, thresholds, sweeps)
    except Intractable as refused:
        raise _refusal(models[refused.model], int(thresholds[refused.model]), sweeps) from None
    rows, programs = _arrange(union, forest, sweeps, any_couplings, by_lane)
    split, classes = forest.split, rows.classes
    row_count = capacity(FIRST_ROW + max(len(union.free), len(models)), max(least_rows, _LEAST_ROWS))
    tables, sources = fill_tables(Layout(union, split, forest.stars, forest.nodes, rows, programs), row_count)
    chain_edges = union.edges[union.free & ~split.summed_out] if union.edge_sites else union.edges[:0]
    slots = int(programs.instructions.out.max(initial=-1)) + 1
    lane_rows = len(forest.stars.site) + (classes.end - classes.first)[np.isin(classes.kind, (LANES, TREES))].sum()
    return Plan(
        recursion=union.recursion,
        sweeps=sweeps,
        tables=tables,
        sources=sources,
        classes=classes,
        site_start=union.site_start,
        thresholds=[None] * len(models) if threshold is None else thresholds.tolist(),
        summed_out=split.summed_out,
        cover_rows=capacity(FIRST_ROW + union.n, min(row_count, _SMALL_COVERS)) if union.edge_sites else 0,
        max_cover=int(np.bincount(chain_edges.ravel()).max(initial=0)),
        most_leaves=int(max(each.leaf_count.max(initial=0) for each in (programs.roots, programs.instructions))),
        spoke_rows=_spoke_rows(forest.stars) if union.edge_sites else 1,
        spoke_leaves=_spoke_leaves(union, threshold),
        slots=capacity(slots, _LEAST_SLOTS) if slots else 0,
        varies=bool(row_count >= _LARGE_PLAN and union.degrees.max(initial=0) > _LATTICE_DEGREE),
        may_sum_out=threshold is not None,
        work=len(rows.order)
        + _LANE_COST * (lane_rows + len(programs.instruction_nodes))
        + len(forest.leaves.node) / 16,
    )


def _spoke_rows(stars: Stars) -> int:
    return max(power_of_two(np.bincount(stars.site_spoke).max(initial=0)), _USUAL_SPOKE_ROWS)


def _spoke_leaves(union: Union, threshold: Threshold) -> int:
    """From a D that was given, which unlike that of "auto" is the same for similar graphs."""
    most = min(threshold if isinstance(threshold, int) else MOST_LEAVES, int(union.degrees.max(initial=0)))
    return min(power_of_two(max(most, LEAF_GROUP)), MOST_LEAVES)


class _Forest(NamedTuple):
    split: Split
    ranks: np.ndarray
    conflicts: Conflicts
    stars: Stars
    nodes: Nodes
    leaves: Leaves


def _forest(union: Union, thresholds: np.ndarray, sweeps: bool) -> _Forest:
    split = split_at(union, thresholds)
    refuse_giants(union, split)
    ranks, conflicts = finishing_ranks(union, split), find_conflicts(union, split)
    stars = form_stars(union, split, conflicts) if sweeps and union.recursion.has_stars else NO_STARS
    return _Forest(split, ranks, conflicts, stars, *walk_trees(union, split, ranks, stars))


def _arrange(union: Union, forest: _Forest, sweeps: bool, any_couplings: bool, by_lane: bool) -> tuple[Rows, Programs]:
    """Put the rows in order, and lay out their programs to match."""
    stars, sites = forest.stars, np.flatnonzero(union.free)
    sizes = Sizes.of(forest.nodes, forest.leaves, len(sites) + len(stars.hub))
    star_sites = np.searchsorted(sites, stars.site)
    star_trees = np.concatenate([len(sites) + np.arange(len(stars.hub)), star_sites])
    tree_star = np.concatenate([np.arange(len(stars.hub)), stars.site_star])
    star_steps = np.bincount(tree_star, sizes.instructions[star_trees]).astype(np.int64)
    steps = sizes.instructions[: len(sites)].copy()
    steps[star_sites] = star_steps[stars.site_star]

    summed_out = forest.split.summed_out[sites]
    if sweeps:
        counted = union.recursion.counts_neighbours and not any_couplings
        strengths = np.abs(np.concatenate([model.edge_values() for model in union.models])) if counted else None
        kind = update_kinds(union, forest.conflicts, stars, star_steps, strengths, by_lane)
        kind, label = kind[sites], colours(union, forest.conflicts, stars, kind)[sites]
    else:  # a step picks a row of its model at random, so a class is a whole model
        kind, label, steps = np.full(len(sites), TREES), union.site_model[sites], steps * summed_out
    kind[summed_out], label[summed_out] = FINAL, forest.ranks[sites[summed_out]]
    if sweeps and union.recursion.packed_leaves:  # these rows have no programs, and a step reads some of their leaves
        steps = np.where(kind <= HEAVY, -(-sizes.leaves[: len(sites)] // LEAF_GROUP), steps)
    rows = arrange_rows(kind, label, steps, star_sites, stars)

    # The trees of a star make one program, hub first. Each leaves its result one slot above the last one's.
    in_stars = stable_order(np.argsort(rows.star_order)[tree_star])
    first_in_stars = np.count_nonzero(kind < LONE_STARS)
    before, _, after = np.split(rows.order, [first_in_stars, first_in_stars + len(star_sites)])
    tree_order = np.concatenate([before, star_trees[in_stars], after])
    first_slot = np.zeros(len(tree_order), np.int32)
    with_program = sizes.instructions[star_trees] > 0
    first_slot[star_trees[with_program]] = ranks_within(tree_star[with_program])
    programs = lay_out(forest.nodes, forest.leaves, sizes, tree_order, first_slot)
    programs.roots.node_count[len(sites) :] = star_steps
    return rows, programs


def _refusal(model: Model, threshold: int, sweeps: bool) -> TooLarge:
    union = Union([model])
    split = split_at(union, np.array([threshold]))
    worst = np.lexsort((split.size, split.excess))[-1]
    candidates = np.unique(union.degrees[union.degrees > threshold])
    fails, works = -1, len(candidates) - 1
    while works - fails > 1:
        middle = (fails + works) // 2
        try:
            _forest(union, candidates[middle : middle + 1], sweeps)
            works = middle
        except Intractable:
            fails = middle
    return TooLarge(
        Message(Argument("degree_threshold", int(threshold)), " sums out too much of ", model.mention),
        f": a component of {split.size[worst]:,} vertices with tree excess {split.excess[worst]:,}. "
        f"The walk trees are past the limit of {entry_limits(union)[0]:,} entries and {MAX_DEPTH} levels. ",
        Message("The smallest that works is ", Remedy("degree_threshold", int(candidates[works])), "."),
    )

"""Planning single-site steps that run many at a time: which steps must wait for each other, and how many to hold."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from jaxsample.arrays import Array, group_max, power_of_two, ranks_within
from jaxsample.models import Model
from jaxsample.plan.conflicts import Conflicts, find_conflicts
from jaxsample.plan.plan import Plan, Threshold, make_plan
from jaxsample.plan.rows import update_kinds
from jaxsample.plan.split import OUTSIDE, Split, split_at
from jaxsample.plan.stars import NO_STARS
from jaxsample.plan.tables import FIRST_ROW, LEAF_GROUP, MEDIUM, MOST_LEAVES, NO_SLOT, WIDE, ZERO_ROW, Site
from jaxsample.plan.tiling import DeviceLimits, Shape, shape_for
from jaxsample.plan.union import Union

_STEPS_FOR_A_CONFLICT = 3  # a window is so short that a step conflicts with another of it about once in so many
_FURTHER_LEAVES, _FURTHER_PACKED_LEAVES = 64, 512
_STACK_WORDS = 1 << 26


class WindowTables(NamedTuple):
    """A site *claims* its own row, or an edge its ends' rows among the covers, and a row for each component nearby.

    Two steps conflict if they have a claim in common, or if one claims a row that the other's site reads as a leaf.
    """

    claims: Array  # row × claim; a site with fewer repeats its first
    is_packed: Array  # for each row; the others are drawn chain by chain


@dataclass(frozen=True, eq=False)
class WindowPlan(Plan):
    """A plan for single-site steps, in which a vertex's program leaves out its further leaves."""

    window_tables: WindowTables
    parallel_steps: float  # about how many steps of one model can run at once
    packed_leaves: int  # the most of any packed site
    share_by_lane: float  # of the chain's sites


@dataclass(frozen=True, kw_only=True)
class WindowShape(Shape):
    sequences: int  # of sites, for each model: 1, or one for each word
    models: int  # that run at once
    window: int  # pending steps of each sequence
    packed_width: int | None  # leaves that a packed draw reads; None if there are no such draws
    lane_height: int  # steps in a tile that is drawn chain by chain; 0 if there are none
    further_width: int  # leaves past the first MOST_LEAVES that are read at once; 0 if no site has any


def plan_windows(models: Sequence[Model], threshold: Threshold, whole_rows: bool, **options: Any) -> WindowPlan:
    """With `whole_rows`, a step updates all the words of a row, so blocks are as wide as those of a sweep."""
    plan, union = make_plan(models, False, threshold, **options), Union(models)
    split = split_at(union, np.array([union.n if each is None else each for each in plan.thresholds]))
    conflicts = find_conflicts(union, split)
    sites = np.flatnonzero(union.free & ~split.summed_out)
    rows = plan.tables.site_rows[sites]

    counted = union.recursion.counts_neighbours
    strengths = np.abs(np.concatenate([model.edge_values() for model in models])) if counted else None
    kinds = update_kinds(union, conflicts, NO_STARS, np.zeros(0, np.int64), strengths, by_lane=False)
    is_packed = np.zeros(len(plan.tables.sites), bool)
    is_packed[rows] = kinds[sites] <= (MEDIUM if counted else WIDE)

    site_table = plan.tables.sites.copy()
    site = Site(*site_table.T)
    if not union.edge_sites:
        site.node_count[rows] -= np.maximum(site.leaf_count[rows] - 1, 0) // MOST_LEAVES
        site.children[rows[site.node_count[rows] == 0]] = NO_SLOT
    return WindowPlan(
        **vars(replace(plan, sweeps=whole_rows, tables=plan.tables._replace(sites=site_table))),
        window_tables=WindowTables(_claims(plan, union, split, conflicts, sites), is_packed),
        parallel_steps=_parallel_steps(conflicts, len(sites), len(models)),
        packed_leaves=int(site.leaf_count[is_packed].max(initial=0)),
        share_by_lane=1 - np.count_nonzero(is_packed) / len(sites) if len(sites) else 0.0,
    )


def _claims(plan: Plan, union: Union, split: Split, conflicts: Conflicts, sites: np.ndarray) -> np.ndarray:
    """A component goes by the row of one of its vertices."""
    site_rows = plan.tables.site_rows
    vertex_rows = FIRST_ROW + np.arange(union.n) if union.edge_sites else np.asarray(site_rows[: union.n])
    inside = np.flatnonzero(split.component != OUTSIDE)
    component_rows = group_max(split.component[inside], vertex_rows[inside], len(split.size))
    member, claimed = conflicts.member, np.concatenate([vertex_rows, component_rows])[conflicts.clique]
    if not union.edge_sites:
        member, claimed = np.concatenate([sites, member]), np.concatenate([site_rows[sites], claimed])
    place = ranks_within(member)
    claims = np.full((len(plan.tables.sites), power_of_two(place.max(initial=0) + 1)), ZERO_ROW, np.int32)
    claims[site_rows[member[place == 0]]] = claimed[place == 0, None]
    claims[site_rows[member], place] = claimed
    return claims


def _parallel_steps(conflicts: Conflicts, sites: int, models: int) -> float:
    cliques = np.bincount(conflicts.clique).astype(float)
    conflicting_pairs = sites + 2 * len(conflicts.first) + cliques @ cliques
    usual = sites**2 / max(conflicting_pairs, 1) / _STEPS_FOR_A_CONFLICT
    # The steps in one clique run one after another, however few the other conflicts are.
    return min(usual, 2 * sites / cliques.max(initial=1)) / models


def window_shape(plan: WindowPlan, words: int, limits: DeviceLimits, bounds: int) -> WindowShape:
    usual = shape_for(replace(plan, sweeps=False), words, limits, bounds)
    sequences = 1 if plan.sweeps else words
    # A step of a single word takes about as much of the cache as one of four.
    room = max(limits.tiles.packed_words // (words if plan.sweeps else 4 * words), 1)
    models = min(power_of_two(len(plan.thresholds)), _power_of_two_below(room))
    window = _power_of_two_below(min(plan.parallel_steps, room / models))
    window += window // 16  # tables whose lines are a power of two apart would evict each other from the cache

    site = Site(*(column[: plan.tables.chain_end] for column in plan.tables.sites.T))
    has_programs, most_leaves = bool(site.node_count.any()), 0 if plan.recursion.edge_sites else site.leaf_count.max()
    # Floats are added in the same groups in every batch. An OR does not depend on its groups.
    is_vast = plan.recursion.packed_leaves and most_leaves > 4 * _FURTHER_PACKED_LEAVES
    further_width = _FURTHER_PACKED_LEAVES if is_vast else _FURTHER_LEAVES
    lane_words = min(limits.tiles.lane_words // 2, _STACK_WORDS // (64 * max(plan.slots, _FURTHER_LEAVES)))
    lane_steps = plan.share_by_lane * models * sequences * window
    lane_height = _power_of_two_below(min(lane_steps / (4 if has_programs else 1), lane_words * sequences / words))
    assert usual.single_site is not None
    return WindowShape(
        **vars(replace(usual, single_site=usual.single_site._replace(steps=None if has_programs else 0))),
        sequences=sequences,
        models=models,
        window=window,
        packed_width=power_of_two(max(plan.packed_leaves, LEAF_GROUP)) if plan.share_by_lane < 1 else None,
        lane_height=lane_height if plan.share_by_lane else 0,
        further_width=further_width if most_leaves > MOST_LEAVES else 0,
    )


def _power_of_two_below(most: float) -> int:
    """At least 1."""
    return 1 << max(int(most).bit_length() - 1, 0)

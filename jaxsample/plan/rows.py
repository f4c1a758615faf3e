"""The order of the state's rows: by kind of update, then by colour class, then by the length of their programs."""

from typing import NamedTuple

import numpy as np

from jaxsample.arrays import group_max, run_starts, stable_order
from jaxsample.models.recursion import WEAKEST_COUNTED
from jaxsample.plan.colouring import colour_units
from jaxsample.plan.conflicts import Conflicts, near_components
from jaxsample.plan.stars import Stars
from jaxsample.plan.tables import (
    FINAL,
    FIRST_ROW,
    HEAVY,
    LANES,
    LANES_WIDTH,
    LONE_STARS,
    NARROW,
    PACKED_WIDTHS,
    TREE_STARS,
    TREES,
    WIDE,
)
from jaxsample.plan.union import Union


class Classes(NamedTuple):
    """Runs of rows, or of stars, that can be updated at once. Finalisation's come last, one for each rank."""

    kind: np.ndarray
    label: np.ndarray  # its colour, which is the same in every batch
    first: np.ndarray
    end: np.ndarray


class Rows(NamedTuple):
    order: np.ndarray  # the free sites, by their position among those
    star_order: np.ndarray
    classes: Classes


def update_kinds(
    union: Union,
    conflicts: Conflicts,
    stars: Stars,
    star_steps: np.ndarray,
    strengths: np.ndarray | None,
    by_lane: bool,
) -> np.ndarray:
    """How a sweep updates each site. `strengths` tells edges apart, and is None if they must all count as different."""
    kind = _plain_kinds(union, strengths, by_lane).astype(np.int8)
    kind[near_components(union, conflicts)] = TREES
    kind[stars.site] = np.where(star_steps > 0, TREE_STARS, LONE_STARS)[stars.site_star]
    return kind


def colours(union: Union, conflicts: Conflicts, stars: Stars, kind: np.ndarray) -> np.ndarray:
    """A colour for each site. Sites of one kind that conflict have different ones, unless they share a star."""
    unit = np.arange(len(kind), dtype=np.int32)
    unit[stars.site] = stars.site[run_starts(stars.site_star)][stars.site_star]  # a star goes by its first site
    first, second, clique, member = conflicts
    between_units = Conflicts(unit[first], unit[second], clique, unit[member])
    return colour_units(between_units, kind, union.site_number, union.site_model)[unit]


def arrange_rows(kind: np.ndarray, label: np.ndarray, steps: np.ndarray, star_sites: np.ndarray, stars: Stars) -> Rows:
    """Sort the free sites, each with its kind, its class's label and the steps of its program (or its star's).

    `star_sites` are the positions of `stars.site` among them.
    """
    labels = int(label.max(initial=0)) + 1
    group = kind.astype(np.int64) * labels + label
    key = group * (int(steps.max(initial=0)) + 1) + steps
    order = stable_order(key)

    leaders = star_sites[run_starts(stars.site_star)]
    star_order = stable_order(key[leaders])
    first_in_stars = np.count_nonzero(kind < LONE_STARS)
    in_turn = stable_order(np.argsort(star_order)[stars.site_star])
    order[first_in_stars : first_in_stars + len(star_sites)] = star_sites[in_turn]

    group = group[order]
    names = group[run_starts(group)]
    class_kind, class_label = np.divmod(names, labels)
    of_stars = (class_kind >= LONE_STARS) & (class_kind < FINAL)
    star_group = (kind[leaders].astype(np.int64) * labels + label[leaders])[star_order]
    first, end = (
        np.where(of_stars, 1 + np.searchsorted(star_group, bound), FIRST_ROW + np.searchsorted(group, bound))
        for bound in (names, names + 1)
    )
    return Rows(order, star_order, Classes(class_kind, class_label, first, end))


def _plain_kinds(union: Union, strengths: np.ndarray | None, by_lane: bool) -> np.ndarray:
    if union.edge_sites:
        return np.full(len(union.edges), LANES if by_lane else NARROW)
    by_degree = np.searchsorted(PACKED_WIDTHS, union.degrees)
    if union.recursion.packed_leaves and not by_lane:
        return np.maximum(by_degree, WIDE)  # a few more gathers cost less than another kind of tile
    chain_by_chain = np.where(union.degrees <= LANES_WIDTH, LANES, TREES)
    if by_lane or not union.recursion.counts_neighbours:
        return chain_by_chain
    # A site can count its neighbours only if all its edges have the same strength.
    if strengths is None:
        countable = union.degrees <= 1
    elif (strengths == strengths[:1]).all():
        strength = strengths.max(initial=0)
        countable = np.full(union.n, strength == 0 or strength >= WEAKEST_COUNTED)
    else:
        ends, both = union.edges.ravel(), np.repeat(strengths, 2)
        strongest, weakest = group_max(ends, both, union.n), -group_max(ends, -both, union.n, -np.inf)
        countable = (strongest == weakest) & ((weakest == 0) | (weakest >= WEAKEST_COUNTED))
    packed = (countable | (union.degrees == 0)) & (by_degree < HEAVY)
    return np.where(packed, by_degree, chain_by_chain)

"""Choosing the loops of a sweep and the heights of their tiles. Nothing here changes a sample."""

import math
from typing import Literal, NamedTuple

import numpy as np

from jaxsample.arrays import power_of_two
from jaxsample.packing import LANES as CHAINS_IN_A_WORD
from jaxsample.plan.plan import Plan
from jaxsample.plan.schedule import Loop, cut_into_tiles, unit_roots
from jaxsample.plan.tables import (
    FINAL,
    HEAVY,
    LANES,
    LANES_WIDTH,
    LEAF_GROUP,
    LONE_STARS,
    MEDIUM,
    MOST_LEAVES,
    MOST_SPOKES,
    NARROW,
    TREE_STARS,
    TREES,
    WIDE,
)

# A "brief" run is over in about the time that compiling takes. A "threaded" one is large, and has cores to spare.
Tuning = Literal["usual", "brief", "threaded"]

_THREADED_TILE = 32  # times the usual, to be worth waking the threads
_SMALL_BLOCK, _BRIEF_BLOCK = 3 << 13, 3 << 16  # words
_USUAL_WIDTHS = {NARROW: 4, MEDIUM: 8, LANES: LANES_WIDTH}
_WITH_PROGRAMS = (HEAVY, TREES, TREE_STARS, FINAL)
_LANE_COST, _STEP_COST = 6, 5  # of a draw and of a step chain by chain, in packed updates


class TileLimits(NamedTuple):
    packed_words: int  # in a tile
    lane_words: int  # in a tile that runs chain by chain
    turn_cost: int  # what a turn of a loop costs beside its rows, in packed updates of a word
    static: bool  # whether the loops' lengths are compiled in


def sweep_loops(plan: Plan, words: int, limits: TileLimits, tuning: Tuning) -> tuple[Loop, ...]:
    if tuning == "threaded":
        limits = limits._replace(packed_words=_THREADED_TILE * limits.packed_words)
    if limits.static and plan.recursion.edge_sites:  # a turn also updates the covers, in launches of its own
        limits = limits._replace(packed_words=2 * limits.packed_words, turn_cost=2 * limits.turn_cost)
    kinds = set(plan.classes.kind.tolist()) - {FINAL}
    if plan.varies and not limits.static:
        kinds |= _likely_kinds(plan, kinds)
    ranges = [(kind, kind) for kind in sorted(kinds)]
    if len(plan.tables.sites) * words <= (_BRIEF_BLOCK if tuning == "brief" else _SMALL_BLOCK):
        # A small block takes longer to compile than to run, so the most general loop takes the others' tiles too.
        for first, last in ((NARROW, HEAVY), (LANES, TREES)):
            if merged := [kind for kind in kinds if first <= kind <= last]:
                ranges = sorted([each for each in ranges if each[1] not in merged] + [(first, max(merged))])
    return tuple(_loop(plan, first, last, words, limits) for first, last in ranges)


def final_loop(plan: Plan, words: int, limits: TileLimits) -> Loop | None:
    needed = plan.summed_out.any() or (plan.varies and plan.sweeps and plan.may_sum_out and not limits.static)
    return _loop(plan, FINAL, FINAL, words, limits) if needed else None


def tallest_tree_tile(plan: Plan, words: int) -> int:
    """So that the stack of messages stays within half the state, or is small anyway."""
    rows = len(plan.tables.sites)
    return min(max(rows // (2 * CHAINS_IN_A_WORD * max(plan.slots, 24)), 64 // words, 4), rows // 4)


def _likely_kinds(plan: Plan, kinds: set[int]) -> set[int]:
    """The rare kinds that the next graph of this sort may have. Keeping their loops saves it a compilation."""
    likely = {LONE_STARS} if plan.may_sum_out else set()
    if MEDIUM in kinds:
        likely.add(WIDE)
    if LANES in kinds:
        likely.add(TREES)
    return likely


def _loop(plan: Plan, first_kind: int, kind: int, words: int, limits: TileLimits) -> Loop:
    classes, roots = plan.classes, unit_roots(plan, kind)
    mine = (classes.kind >= first_kind) & (classes.kind <= kind)
    units = slice(classes.first[mine][0], classes.end[mine][-1]) if mine.any() else slice(0)
    most_steps = int(roots.node_count[units].max(initial=0))
    most_leaves = plan.most_leaves if most_steps or kind >= LONE_STARS else roots.leaf_count[units].max(initial=0)
    width = int(np.clip(most_leaves, 1, MOST_LEAVES))
    tallest = _tallest(plan, kind, words, limits, most_steps > 0)
    if limits.static:
        return _fitted(plan, Loop(first_kind, kind, width, tallest, most_steps, None), words, limits)
    if plan.varies:
        width = _USUAL_WIDTHS.get(kind, MOST_LEAVES)
    elif width < LEAF_GROUP or (roots.leaf_count[units] != width).any():  # a lattice reads just the leaves that it has
        width = power_of_two(max(width, LEAF_GROUP))
    height = min(tallest, _usual_height(plan, first_kind, kind, words))
    if words == 1 and kind <= HEAVY and plan.recursion.packed_leaves:
        # Reading the neighbours is then most of the work, so a tile reads no more of them than its rows have.
        return Loop(first_kind, kind, LEAF_GROUP, height, None, None)
    return Loop(first_kind, kind, width, height, None if most_steps else 0, None)


def _tallest(plan: Plan, kind: int, words: int, limits: TileLimits, has_programs: bool) -> int:
    rows = len(plan.tables.sites)
    if kind <= HEAVY:
        return min(max(limits.packed_words // max(words, 4), 1), rows)
    rows_per_unit = MOST_SPOKES * plan.spoke_rows if kind in (LONE_STARS, TREE_STARS) else 1
    tallest = min(
        limits.lane_words // (words * rows_per_unit), tallest_tree_tile(plan, words) if has_programs else rows
    )
    return max(tallest, 1)


def _usual_height(plan: Plan, first_kind: int, kind: int, words: int) -> int:
    """A height from the rough size of the plan alone, so that it is the same for similar graphs."""
    classes, rows = plan.classes, len(plan.tables.sites)
    if kind in (LONE_STARS, TREE_STARS):
        return max(16 // words, 1)
    sizes = (classes.end - classes.first)[(classes.kind >= first_kind) & (classes.kind <= kind)]
    if kind == FINAL or (plan.varies and sizes.sum() < rows / 16):  # a rare kind
        return max(rows // 768, 4) if kind <= HEAVY else max(rows // 3072, 64 // words, 2)
    typical = max(sizes.mean() if len(sizes) else 0, rows / 64, 4)
    return 4 ** int(math.log2(typical) / 2)


def _fitted(plan: Plan, largest: Loop, words: int, limits: TileLimits) -> Loop:
    """The cheapest loop of static length, padding included, within the height and the steps of `largest`."""
    draw_cost, step_cost = (1, 0.2) if largest.kind <= HEAVY else (_LANE_COST, _STEP_COST)
    if largest.kind in (LONE_STARS, TREE_STARS):
        draw_cost *= MOST_SPOKES * plan.spoke_rows

    def with_length(height: int, steps: int) -> Loop:
        loop = largest._replace(height=height, steps=steps)
        return loop._replace(length=_rounded_up(len(cut_into_tiles(plan, loop).first)))

    def cost(loop: Loop) -> float:
        steps = loop.steps or 0
        rows = loop.height * words * (draw_cost + steps * step_cost)
        return (loop.length or 0) * (rows + (1 + steps) * limits.turn_cost)

    all_steps = _spread_up_to(largest.steps, 2) if largest.steps else [0]
    heights = _spread_up_to(largest.height, 2 if largest.steps else 16)
    classes = plan.classes
    units = (classes.end - classes.first)[(classes.kind >= largest.first_kind) & (classes.kind <= largest.kind)].sum()
    # Tiles so low that there would be thousands are not worth cutting.
    heights = [height for height in heights if height >= min(units / 4096, largest.height)]
    return min((with_length(height, steps) for height in heights for steps in all_steps), key=cost)


def _spread_up_to(most: int, per_doubling: int) -> list[int]:
    powers = 2 ** (np.arange(per_doubling * most.bit_length()) / per_doubling)
    return np.unique(np.minimum(np.r_[np.ceil(powers), most], most)).astype(int).tolist()


def _rounded_up(length: int) -> int:
    """To five binary digits, so that similar large graphs share a program."""
    step = 1 << max(length.bit_length() - 5, 0)
    return -(-length // step) * step

"""Colour classes: sets of sites that can be updated at once."""

import numpy as np

from jaxsample.arrays import group_max, run_starts, scramble, stable_order
from jaxsample.plan.split import OUTSIDE, Split
from jaxsample.plan.union import Union

_PALETTE_GROWTH = 1.12
_FIRST_FIT_ROUNDS = 14


def colour_classes(union: Union, split: Split) -> np.ndarray:
    """A class for each site of the chain: odd next to a summed-out component, even elsewhere.

    Two sites conflict if they interact directly or touch the same component. All the edges at a vertex, and all the
    sites round a component, conflict with each other: those are kept as cliques and never spelt out as pairs.
    """
    in_chain = union.free & ~split.summed_out
    if union.edge_sites:
        member = np.repeat(np.flatnonzero(in_chain), 2)
        vertex = union.edges[in_chain].ravel()
        pairs = np.zeros((2, 0), np.int64)
    else:
        a, b = live = union.edges[union.live_edges].T
        crossing = live[:, in_chain[a] != in_chain[b]]
        member, vertex = np.where(in_chain[crossing[0]], crossing, crossing[::-1])
        pairs = live[:, in_chain[a] & in_chain[b]]
    touches = split.component[vertex] != OUTSIDE
    near_component = np.bincount(member[touches], minlength=len(in_chain)) > 0
    clique = np.where(touches, union.n + split.component[vertex], vertex)
    memberships = np.sort(clique * len(in_chain) + member)
    clique, member = np.divmod(memberships[run_starts(memberships)], max(len(in_chain), 1))
    first, second = pairs[:, near_component[pairs[0]] == near_component[pairs[1]]]
    return 2 * _colour(union.site_number, first, second, clique, member) + near_component


def _colour(
    number: np.ndarray, first: np.ndarray, second: np.ndarray, clique: np.ndarray, member: np.ndarray
) -> np.ndarray:
    """Each site tries one colour a round, and keeps the first that no rival holds.

    A site in no clique begins with the lowest that its rivals have left, which needs few colours. The others, and the
    dense core that this leaves, try hashed colours from a growing palette: that takes few rounds at any degree.
    """
    sites = len(number)
    clique_size = np.bincount(clique)[clique]
    paired = np.bincount(first, minlength=sites) + np.bincount(second, minlength=sites)
    widest = 2 * (paired + np.bincount(member, clique_size - 1, sites)) + 1
    largest_clique = group_max(member, clique_size, sites)
    palette = np.maximum(largest_clique, np.minimum(paired + 1, 3))
    precedence = scramble(number)
    first, second = np.where(precedence[first] <= precedence[second], (first, second), (second, first))
    colour, taken = np.zeros(sites, np.int64), np.zeros(sites, np.int64)
    trying = np.ones(sites, bool)
    attempt = 0
    while len(active := np.flatnonzero(trying)):
        choices = np.minimum(palette[active] * _PALETTE_GROWTH ** min(attempt, 300), widest[active]).astype(np.int64)
        colour[active] = scramble(number[active], attempt) % choices
        if attempt < _FIRST_FIT_ROUNDS:
            loose = active[largest_clique[active] == 0]
            colour[loose] = np.bitwise_count(taken[loose] & ~(taken[loose] + 1))
        lost = np.zeros(sites, bool)
        # A settled site keeps its colour; of two that try the same one, the one that precedes does.
        tied = np.flatnonzero(colour[first] == colour[second])
        lost[np.where(trying[second[tied]], second[tied], first[tied])] = True
        slot = clique * (colour.max() + 1) + colour[member]
        order = stable_order(2 * slot + trying[member])
        lost[member[order[~run_starts(slot[order])]]] = True

        trying = lost
        if attempt < _FIRST_FIT_ROUNDS:
            for site, rival in ((first, second), (second, first)):
                told = np.flatnonzero(trying[site] & ~trying[rival])
                np.bitwise_or.at(taken, site[told], 1 << np.minimum(colour[rival[told]], 62))
        open_pairs = np.flatnonzero(trying[first] | trying[second])
        first, second = first[open_pairs], second[open_pairs]
        clique = np.cumsum(run_starts(clique)) - 1
        open_members = np.flatnonzero(np.bincount(clique, trying[member])[clique])
        clique, member = clique[open_members], member[open_members]
        attempt += 1
    return colour

"""What the kernels take and return."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxsample.arrays import Array, Scalar
from jaxsample.kernels.bits import any_of
from jaxsample.kernels.shapes import Counts, Index, Rows, SiteBounds, SiteWords, Words
from jaxsample.models.recursion import swap
from jaxsample.packing import ALL, LANES
from jaxsample.plan.schedule import Schedule
from jaxsample.plan.tables import FIRST_ROW, ONE_ROW, Site, Tables, Weights
from jaxsample.plan.tiling import Shape

# Word 2 of the generator's key, so that no two purposes share bits.
SWEEP, FINALISATION, SINGLE_SITE, CLASS_ORDER, SWAP, CLIQUE_CLOCKS = map(np.uint32, range(6))

Carried = TypeVar("Carried")


class LaneTables(NamedTuple):
    """How the chains of a word differ from the model that was planned. A field is None where they do not.

    Tables over edges start with a line of padding. A table of factors with just one line holds for every place.
    """

    may_be_one: Array | None = None  # row × word
    must_be_one: Array | None = None
    leaf_edges: Array | None = None  # like `Tables.leaves`: each leaf's line in the tables over edges
    negative: Array | None = None  # edge × word
    site_factors: Array | None = None  # row × lane × word
    edge_factors: Array | None = None  # edge × lane × word
    # The same factors again for packed updates, if they are few: (on a site, on its edges) × level, and row × word.
    levels: Array | None = None
    level_planes: tuple[Array, ...] = ()


class Problem(NamedTuple):
    tables: Tables
    weights: Weights
    keys: Array  # model × (two key words, a tag for its D)
    word_numbers: Array  # which words of all the chains these are
    word_masks: Array  # their bits of the chains that were asked for
    schedule: Schedule
    constants: Any  # the dynamics' own
    lanes: LaneTables = LaneTables()


def tag_of(threshold: int | None) -> int:
    return 0 if threshold is None else threshold + 1


class Chains(NamedTuple):
    """One bit a chain, in one bound, or in a lower and an upper one. Summed-out rows are 0 until finalisation."""

    spins: Words
    covers: Counts | None  # for matchings, the number of edges at each vertex


def take(array: Array, index: Scalar) -> jax.Array:
    return jnp.asarray(array).at[index].get(mode="promise_in_bounds", wrap_negative_indices=False)


def put(array: Array, index: Array, rows: Array) -> jax.Array:
    return jnp.asarray(array).at[index].set(rows, mode="promise_in_bounds", wrap_negative_indices=False)


def factors_at(table: Array, lines: Array) -> Array:
    """Line × lane × word, or an array that broadcasts to that."""
    return table if len(table) == 1 else take(table, lines)


def sites_at(problem: Problem, rows: Rows | Index) -> Site:
    return Site(*jnp.unstack(take(problem.tables.sites, rows), axis=-1))


def repeat(static: int | None, count: Index, body: Callable[[Index, Carried], Carried], carry: Carried) -> Carried:
    """`body(turn, carry)` for `static` turns, or if that is None for `count`. Turns past `count` must do nothing."""
    if static == 1:
        return body(np.int32(0), carry)
    return lax.fori_loop(np.int32(0), count if static is None else np.int32(static), body, carry)


def leaf_reader(chains: Chains, read: Callable[[Array, Array], Array] = take) -> Callable[[Rows], Words]:
    """Reads the words of leaves: spins, or for matchings whether vertices are covered."""
    if (covers := chains.covers) is None:
        return lambda rows: read(chains.spins, rows)
    planes = covers.shape[1] // chains.spins.shape[1]
    return lambda rows: any_of(jnp.split(read(covers, rows), planes, axis=-2))


def covered_by_others(old: Words, count: Counts) -> Words:
    """Whether a vertex with this count has an edge other than `old`."""
    lowest, *higher = jnp.split(count, count.shape[1] // old.shape[1], axis=1)
    return any_of([lowest ^ old, *higher])


def recounted(count: Counts, old: Words, new: Words) -> Counts:
    """A vertex's count after one of its edges has gone from `old` to `new`."""
    depth = count.shape[1] // old.shape[1]
    flips = (old ^ new)[:, None]
    # Adding 1 carries past the planes that are 1, and taking it away borrows past those that are 0.
    for place, plane in enumerate(jnp.split(count, depth, axis=1)[:-1]):
        flips &= (plane ^ old)[:, None] | ALL * (np.arange(depth) <= place)[:, None, None]
    return count ^ flips.reshape(count.shape)


def settle_edge(old: Words, wanted: Words, counts: Sequence[Counts]) -> Words:
    """An edge is on where it is `wanted` and no other edge covers an end."""
    return wanted & ~swap(any_of([covered_by_others(old, count) for count in counts]))


def _chain_rows(tables: Tables) -> Array:
    rows = jnp.arange(len(tables.sites))
    return (rows >= FIRST_ROW) & (rows < tables.chain_end)


def _vertex_totals(shape: Shape, tables: Tables, values: Array) -> Array:
    site = Site(*tables.sites.T)
    totals = jnp.zeros((shape.cover_rows, *values.shape[1:]), np.uint32)
    return totals.at[site.end_a].add(values).at[site.end_b].add(values)


def start(shape: Shape, problem: Problem, words: SiteWords | None = None) -> Chains:
    """Chains at these valid states, or with every free site at 0. Each chain's own pins overrule that."""
    tables, lanes = problem.tables, problem.lanes
    in_chain = _chain_rows(tables)[:, None, None]
    spins = jnp.zeros((len(tables.sites), 1, shape.words), np.uint32)
    if words is not None:
        spins = jnp.where(in_chain, put(spins, tables.site_rows, words[:, None]), 0)
    if lanes.may_be_one is not None and lanes.must_be_one is not None:
        pinned = jnp.where(in_chain, lanes.must_be_one[:, None], 0)
        if shape.recursion.edge_sites:
            taken, site = _vertex_totals(shape, tables, pinned), Site(*tables.sites.T)
            spins &= ~(take(taken, site.end_a) | take(taken, site.end_b))
        spins = spins & lanes.may_be_one[:, None] | pinned
    covers = None
    if shape.recursion.edge_sites:  # the edges of a matching share no vertex, so adding words carries nothing
        is_empty = words is None and lanes.must_be_one is None
        empty = jnp.zeros((shape.cover_rows, 1, shape.words), np.uint32)
        covers = empty if is_empty else _vertex_totals(shape, tables, spins)
    return Chains(spins.at[ONE_ROW].set(ALL), covers)


def start_intervals(shape: Shape, tables: Tables, bounds: SiteBounds | None = None) -> Chains:
    """Intervals that hold every state, or with these bounds."""
    in_chain = _chain_rows(tables).astype(np.uint32)
    upper_only = np.array([[0], [ALL]], np.uint32).repeat(shape.words, axis=1)
    spins = upper_only if bounds is None else put(jnp.zeros_like(bounds), tables.site_rows, bounds)
    spins = jnp.multiply(in_chain[:, None, None], spins)

    def planes(counts: Array) -> Array:
        return counts[:, None] >> np.arange(shape.cover_planes, dtype=np.uint32)[:, None, None] & 1

    def add_lane(lane: Array, covers: Array) -> Array:
        return covers | planes(_vertex_totals(shape, tables, spins >> lane & 1)) << lane

    covers = None
    if shape.recursion.edge_sites and bounds is None:
        covers = planes(_vertex_totals(shape, tables, in_chain)[:, None, None]) * upper_only
    elif shape.recursion.edge_sites:
        covers = jnp.zeros((shape.cover_rows, shape.cover_planes, 2, shape.words), np.uint32)
        covers = lax.fori_loop(np.uint32(0), np.uint32(LANES), add_lane, covers)
    return Chains(spins.at[ONE_ROW].set(ALL), None if covers is None else covers.reshape(len(covers), -1, shape.words))


def lower_bound(chains: Chains) -> Chains:
    """The lower bound as a chain. It is a valid state, as it lies below one."""
    return Chains(chains.spins[:, :1], None if chains.covers is None else chains.covers[:, :1])


def by_site(tables: Tables, chains: Chains) -> SiteBounds:
    """The spins in the models' own order of sites."""
    return take(chains.spins, tables.site_rows)

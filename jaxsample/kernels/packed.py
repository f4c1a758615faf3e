"""The packed update: one tile of rows, 32 chains to a word, from one fused kernel."""

from functools import partial
from itertools import islice
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxsample.arrays import Array
from jaxsample.kernels.bernoulli import packed_draw, threshold_lines
from jaxsample.kernels.bits import any_of, blend, count_planes
from jaxsample.kernels.shapes import Index, Rows, Words
from jaxsample.kernels.state import Chains, factors_at, repeat, sites_at, take
from jaxsample.kernels.trees import any_leaf, gathered, leaves_at, of_leaves
from jaxsample.kernels.turns import Turn, is_drawn, tile_rows, written
from jaxsample.models.recursion import swap
from jaxsample.packing import ALL
from jaxsample.plan.schedule import Tile

# On a GPU, a large tile's kernel reads only from arrays that fit the first cache. XLA copies each line of a larger one
# to an array of its own, and then has too many operands for one kernel.
_LINES_TOGETHER, _CACHED_WORDS, _SMALL_TILE = 8, 1 << 16, 1 << 17
_FITS_THE_REGISTERS = 165  # lines of thresholds, which a thread on a GPU can hold at once


class _Inputs(NamedTuple):
    """All that a tile needs beside the spins and the time. Each field is some lines of uint32, one entry to a row."""

    names: Array
    drawn: Array
    thresholds: Array
    reads: Array  # the rows of the neighbours, or of an edge's ends
    flips: Array  # for Ising, all ones across a negative coupling; or if its sign varies, the line that has that


class Scratch(NamedTuple):
    blocked: Array  # what the further steps of heavy rows have found
    inputs: Array | None  # tile × row × line


def packed_scratch(turn: Turn, tiles: Array | None, bounds: int) -> Scratch:
    """Given the `tiles` of a static loop, their inputs are worked out once, which saves most of a turn's launches."""
    blocked = jnp.zeros((0 if turn.loop.steps == 0 else turn.loop.height, bounds, turn.shape.words), np.uint32)
    if tiles is None:
        return Scratch(blocked, None)
    lines = jax.vmap(lambda fields: jnp.vstack(_inputs(turn, Tile(*fields))).T)(tiles)
    lines = jnp.pad(lines, ((0, 0), (0, 0), (0, -lines.shape[2] % _LINES_TOGETHER)))
    return Scratch(blocked, lax.optimization_barrier(lines))


def update_packed(turn: Turn, tile: Tile, chains: Chains, scratch: Scratch) -> tuple[Chains, Scratch]:
    recursion, spins = turn.shape.recursion, chains.spins
    inputs = lax.optimization_barrier(_inputs(turn, tile)) if scratch.inputs is None else _stored(turn, tile, scratch)
    lanes = turn.problem.lanes
    pulls_up = _pulls_up if lanes.negative is None else partial(_pulls_up_by_lane, lanes.negative)
    pulling_up = [pulls_up(spins, rows, flip) for rows, flip in zip(inputs.reads, inputs.flips, strict=False)]
    stream = turn.stream(inputs.names)
    if pulling_up and spins.shape[1] == 2:  # with the bounds' shape from the start, the generator stays in one kernel
        stream = stream._replace(word=lax.optimization_barrier(jnp.broadcast_to(stream.word, spins.shape[1:])))
    top, rows = tile_rows(tile, turn.loop.height, len(spins))
    index_planes = [factors_at(plane, rows)[:, None] for plane in lanes.level_planes] + count_planes(pulling_up)
    in_halves = turn.shape.static and len(inputs.thresholds) > _FITS_THE_REGISTERS
    new = packed_draw(stream, list(inputs.thresholds), index_planes, in_halves)
    if recursion.packed_leaves:
        # Only if it stands alone is the draw made once for both bounds, or vectorised across rows of one word.
        if spins.shape[1] == 2 or turn.shape.words == 1:
            new = lax.optimization_barrier(new)
        blocked = gathered(partial(take, spins), inputs.reads, turn.shape.words)
        if turn.loop.steps != 0:
            scratch = scratch._replace(blocked=_blocked_further(turn, tile, chains, rows, scratch.blocked))
            blocked.append(scratch.blocked)
        new &= ~swap(any_of(blocked))
    return written(chains, top, new, inputs.drawn[0] != 0, inputs.reads, lanes), scratch


def _inputs(turn: Turn, tile: Tile) -> _Inputs:
    problem, recursion, width = turn.problem, turn.shape.recursion, turn.loop.width
    _, rows = tile_rows(tile, turn.loop.height, len(problem.tables.sites))
    site, odds = sites_at(problem, rows), take(problem.weights.sites, rows)[None]
    flips = jnp.zeros((0, len(rows)), np.uint32)
    if recursion.edge_sites:
        reads: Array = jnp.stack([site.end_a, site.end_b])
    else:
        reads, weights = leaves_at(problem, site, width)
    if (levels := problem.lanes.levels) is not None:
        odds = odds * levels[0][:, None]
    if recursion.counts_neighbours:
        # A site has one |J|, so the number of neighbours that pull upwards picks its threshold.
        balance = 2 * np.arange(width + 1, dtype=np.int32)[:, None] - site.leaf_count
        strength = jnp.abs(weights[0]) if levels is None else jnp.abs(weights[0]) * levels[1][:, None]
        odds = (strength * balance.astype(np.float32)[:, None] + odds).reshape(-1, len(rows))
        flips = jnp.where(weights < 0, ALL, 0)
        if problem.lanes.negative is not None and problem.lanes.leaf_edges is not None:
            flips = jnp.asarray(of_leaves(problem.lanes.leaf_edges, site, width), np.uint32)
    drawn = is_drawn(tile, rows)[None].astype(np.uint32)
    return _Inputs(
        turn.names(site), drawn, threshold_lines(odds, recursion.logarithmic), reads.astype(np.uint32), flips
    )


def _stored(turn: Turn, tile: Tile, scratch: Scratch) -> _Inputs:
    stored = lax.dynamic_index_in_dim(scratch.inputs, tile.place, keepdims=False, allow_negative_indices=False)
    together = _LINES_TOGETHER if turn.loop.height * _LINES_TOGETHER <= _CACHED_WORDS else _LINES_TOGETHER // 2
    parts = jnp.split(stored, stored.shape[1] // together, axis=1)
    if turn.loop.height * turn.shape.words > _SMALL_TILE:
        parts = lax.optimization_barrier(parts)
    lines = (line for part in parts for line in jnp.unstack(part, axis=1))
    # Lists of lines serve as the arrays do, and stacking them would copy.
    return _Inputs._make(list(islice(lines, len(field))) for field in jax.eval_shape(lambda: _inputs(turn, tile)))


def _pulls_up(spins: Words, rows: Rows, flip: Array) -> Array:
    """Across a negative coupling a neighbour pulls upwards at 0, and its upper bound makes this site's lower one."""
    bounds = spins.shape[1]
    bound = (np.arange(bounds, dtype=np.uint32) ^ flip[:, None]) & (bounds - 1)
    return take(spins.reshape(-1, spins.shape[2]), rows[:, None] * bounds + bound) ^ flip[:, None, None]


def _pulls_up_by_lane(negative: Array, spins: Words, rows: Rows, edges: Array) -> Array:
    """The same, where each chain has a sign of its own."""
    signs = take(negative, edges)[:, None]
    if spins.shape[1] == 1:
        return take(spins, rows) ^ signs
    return blend(signs, *(_pulls_up(spins, rows, np.full(len(rows), flip, np.uint32)) for flip in (ALL, 0)))


def _blocked_further(turn: Turn, tile: Tile, chains: Chains, rows: Rows, so_far: Array) -> Array:
    """Where a heavy row has a neighbour at 1 beyond those that the draw reads, as far as this turn's steps go."""
    view, site = turn.view(chains), sites_at(turn.problem, rows)

    def further(done: Index, so_far: Array) -> Array:
        return so_far | any_leaf(view, site, (tile.first_step + done + 1) * turn.loop.width)

    at_first: Words = jnp.where(tile.first_step == 0, 0, so_far)
    return repeat(turn.loop.steps, tile.end_step - tile.first_step, further, at_first)

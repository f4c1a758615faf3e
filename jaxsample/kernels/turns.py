"""What every turn of a loop over tiles needs, and the turn that draws its rows chain by chain."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxsample.arrays import Array, Scalar
from jaxsample.kernels.bernoulli import LANE_BITS, Stream, lane_uniforms, pack_lanes
from jaxsample.kernels.shapes import Index, Rows, Stack, Time, Words
from jaxsample.kernels.state import (
    FINALISATION,
    SWEEP,
    Chains,
    LaneTables,
    Problem,
    leaf_reader,
    put,
    recounted,
    settle_edge,
    sites_at,
    take,
)
from jaxsample.kernels.trees import View, root_odds, run_programs
from jaxsample.packing import ALL, LANES
from jaxsample.plan.schedule import Loop, Tile
from jaxsample.plan.tables import ZERO_ROW, Site
from jaxsample.plan.tiling import Shape

_ALIKE = LaneTables()


class Turn(NamedTuple):
    """What stays the same through all the turns of one loop."""

    shape: Shape
    loop: Loop
    problem: Problem
    purpose: Scalar
    time: Time

    def view(self, chains: Chains) -> View:
        return View(self.shape.recursion, self.problem, leaf_reader(chains), LANE_BITS, self.loop.width)

    def names(self, site: Site) -> Array:
        """What names these sites' random words. Only finalisation's depend on D."""
        keys = take(self.problem.keys, site.model) & np.array([ALL, ALL, ALL * (self.purpose == FINALISATION)])
        return jnp.vstack([keys.T, site.number.astype(np.uint32)])

    def stream(self, names: Array) -> Stream:
        return Stream(names, self.purpose, self.problem.word_numbers, self.time)


def empty_stack(shape: Shape, loop: Loop, bounds: int) -> Stack:
    return jnp.zeros((0 if loop.steps == 0 else shape.slots * loop.height, bounds, LANES, shape.words), np.float32)


def tile_rows(tile: Tile, height: int, row_count: int) -> tuple[Index, Rows]:
    """The top of a window of the state that holds the tile, and its rows, with ZERO_ROW for those outside the tile."""
    top = jnp.minimum(tile.first, row_count - height)
    rows = top + jnp.arange(height, dtype=np.int32)
    return top, jnp.where((rows >= tile.first) & (rows < tile.end), rows, ZERO_ROW)


def is_drawn(tile: Tile, rows: Rows) -> Array:
    return (rows != ZERO_ROW) & (rows < tile.drawn_end)


def update_by_lane(turn: Turn, tile: Tile, chains: Chains, stack: Stack) -> tuple[Chains, Stack]:
    loop, view = turn.loop, turn.view(chains)
    top, rows = tile_rows(tile, loop.height, len(chains.spins))
    site = sites_at(turn.problem, rows)
    stack = run_programs(view, site, stack, loop.steps, tile.first_step, tile.end_step)
    uniforms = lane_uniforms(turn.stream(lax.optimization_barrier(turn.names(site))))
    new = pack_lanes(uniforms.heat_bath(root_odds(view, rows, site, stack), view.recursion.logarithmic))
    return written(chains, top, new, is_drawn(tile, rows), (site.end_a, site.end_b), turn.problem.lanes), stack


def redraw_row(shape: Shape, problem: Problem, chains: Chains, row: Index, time: Time) -> Chains:
    """A heat-bath update of one row, in a plan without classes. Its random bits are the row's own at this time."""
    assert shape.single_site is not None
    loop, steps = shape.single_site._replace(height=1), sites_at(problem, row).node_count
    tile = Tile(*jnp.zeros(len(Tile._fields), np.int32))._replace(first=jnp.asarray(row), end_step=steps)
    tile = tile._replace(end=tile.first + 1, drawn_end=tile.first + 1)
    stack = empty_stack(shape, loop, chains.spins.shape[1])
    return update_by_lane(Turn(shape, loop, problem, SWEEP, time), tile, chains, stack)[0]


def written(
    chains: Chains, top: Index, new: Words, drawn: Array, ends: Sequence[Rows] | Array, lanes: LaneTables = _ALIKE
) -> Chains:
    """The chains with the `drawn` rows of a window replaced. An edge is on only where no other covers its `ends`."""
    spins, covers = chains
    window = partial(lax.dynamic_slice_in_dim, start_index=top, slice_size=len(new), allow_negative_indices=False)
    old = window(spins)
    if covers is not None:
        if spins.shape[1] == 2:  # fused with the two bounds, the draw would be made twice, and not vectorised
            new, old = lax.optimization_barrier((new, old))
        new = settle_edge(old, new, [take(covers, end) for end in ends])
    new = lax.optimization_barrier(jnp.where(drawn[:, None, None], new, old))
    if lanes.may_be_one is not None and lanes.must_be_one is not None:
        # Pins join the kernel that writes, since on a GPU the one that draws has no registers to spare.
        pinned = new & window(lanes.may_be_one)[:, None] | window(lanes.must_be_one)[:, None]
        new = jnp.where(drawn[:, None, None], pinned, new)
    if covers is not None:
        both = jnp.concatenate([*ends])
        counts = recounted(take(covers, both), jnp.tile(old, (2, 1, 1)), jnp.tile(new, (2, 1, 1)))
        covers = put(covers, both, lax.optimization_barrier(counts))
        # This row is all 0. Reading it orders the writes, where jax 0.10 would else copy the whole state.
        new |= covers[ZERO_ROW, 0]
    return Chains(lax.dynamic_update_slice_in_dim(spins, new, top, 0, allow_negative_indices=False), covers)

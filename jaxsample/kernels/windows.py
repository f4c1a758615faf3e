"""Figure 1's steps, many at a time, for chains that share their sequence of sites.

Each sequence has a *window* of pending steps. In a turn, those run together that conflict with no earlier pending
step, and the next steps of the sequence take their places (the deterministic reservations of Blelloch, Fineman, Gibbons
and Shun). Steps that do not conflict commute, so the result is that of one step after another, whatever the window.

The sequences' states are laid end to end, as if they were further models. Arrays over steps are flat.
"""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxsample.arrays import Array
from jaxsample.kernels.bernoulli import LANE_BITS, Stream, lane_uniforms, pack_lanes, packed_draw, threshold_lines
from jaxsample.kernels.bits import any_of, count_planes
from jaxsample.kernels.shapes import Index, Odds, Rows, Stack, Time, Words
from jaxsample.kernels.single_site import joined, uniform_below
from jaxsample.kernels.state import (
    SINGLE_SITE,
    Chains,
    Problem,
    leaf_reader,
    put,
    recounted,
    settle_edge,
    sites_at,
    take,
)
from jaxsample.kernels.threefry import threefry
from jaxsample.kernels.trees import View, all_messages, leaves_at, root_odds, run_programs, spread
from jaxsample.models.recursion import NO_WEIGHT, swap
from jaxsample.packing import ALL, LANES
from jaxsample.plan.tables import MOST_LEAVES, ONE_ROW, ZERO_ROW, Site
from jaxsample.plan.windows import WindowShape

_NO_STEP = np.int32(2**31 - 1)
_LONG_PROGRAM = 127
_DRAWS, _CHOICES = np.uint32(1), np.uint32(2)  # the last word of the key, which is 0 for a chain's own sequence


class _Steps(NamedTuple):
    number: Array  # from the call's first, or _NO_STEP
    rows: Rows  # ZERO_ROW for no step
    sequence: Array  # within the block


class _Window(NamedTuple):
    """What goes from turn to turn."""

    chains: Chains
    earliest: Array  # for each row that can be claimed, the first pending step that does; _NO_STEP between turns
    stack: Stack
    pending: Array  # sequence of a model × place: the numbers of the steps
    upcoming: Array  # for each of those sequences, its first step that is not yet pending


class _Scene(NamedTuple):
    """What the steps of one turn see."""

    shape: WindowShape
    problem: Problem
    time: Time
    chains: Chains
    earliest: Array

    def at(self, array: Array, rows: Rows, steps: _Steps) -> Rows:
        """Where each step's sequence has these rows (... × step) of an array."""
        return rows + steps.sequence * (len(array) // self.shape.sequences)

    def view(self, steps: _Steps, width: int) -> View:
        read = leaf_reader(self.chains, lambda array, rows: take(array, self.at(array, rows, steps)))
        problem = self.problem._replace(word_numbers=self.problem.word_numbers[: self.chains.spins.shape[2]])
        return View(self.shape.recursion, problem, read, LANE_BITS, width)

    def stream(self, steps: _Steps, site: Site) -> Stream:
        high, low, _ = take(self.problem.keys, site.model).T
        words, times = self.problem.word_numbers, self.time + steps.number.astype(np.uint32)
        if self.shape.sequences > 1:
            words = take(words, steps.sequence)[:, None, None]
        names = jnp.stack([high, low, jnp.full_like(high, _DRAWS), site.number.astype(np.uint32)])
        names, words, times = lax.optimization_barrier((names, words, times))
        return Stream(names, SINGLE_SITE, words, times[:, None, None])

    def come_first(self, steps: _Steps, rows: Rows) -> Array:
        """Whether no earlier pending step claims any of these rows (... × step)."""
        return take(self.earliest, self.at(self.earliest, rows, steps)).min(axis=0) >= steps.number


def steps_in_windows(
    shape: WindowShape, problem: Problem, chains: Chains, time: Time, count: Index, sequence_numbers: Array
) -> Chains:
    """Run the heat-bath steps numbered `time` (uint32, wrapping below 0) and on, `count` of them."""
    tables, bounds, words = problem.tables, chains.spins.shape[1], shape.words // shape.sequences
    slot, sequence = (axis.reshape(-1, 1) for axis in np.indices((shape.models, shape.sequences), np.int32))

    def some_models(tile: Array, window: _Window) -> _Window:
        model = tile * shape.models + slot
        present = model < tables.model_count
        model = jnp.where(present, model, 0)
        first, end = take(tables.model_rows, model), take(tables.model_rows, model + 1)
        last = jnp.where(present & (end > first), count, 0)
        key = (take(problem.keys[:, 0], model), take(problem.keys[:, 1], model), SINGLE_SITE, _CHOICES)
        sequence_number, zero = take(sequence_numbers, sequence), np.uint32(0)

        def turn(window: _Window) -> _Window:
            pending, upcoming = window.pending, window.upcoming
            high, low, *_ = threefry(key, (zero, sequence_number, time + pending.astype(np.uint32), zero))
            chosen = first + uniform_below(high, low, (end - first).astype(np.uint32)).astype(np.int32)
            rows = lax.optimization_barrier(jnp.where(pending == _NO_STEP, ZERO_ROW, chosen).ravel())
            steps = _Steps(pending.ravel(), rows, jnp.broadcast_to(sequence, pending.shape).ravel())
            window, done = _run_unblocked(shape, problem, time, window, steps)
            done = done.reshape(pending.shape)
            taken = jnp.cumsum(done, axis=1, dtype=np.int32)
            # Compared like this, nothing overflows in the longest run.
            following = jnp.where(taken <= last - upcoming, upcoming + taken - 1, _NO_STEP)
            upcoming += jnp.minimum(taken[:, -1:], last - upcoming)
            return window._replace(pending=jnp.where(done, following, pending), upcoming=upcoming)

        places = np.arange(shape.window, dtype=np.int32)
        pending, upcoming = jnp.where(places < last, places, _NO_STEP), jnp.minimum(last, shape.window)
        window = window._replace(pending=pending, upcoming=upcoming)
        return lax.while_loop(lambda window: window.pending.min() != _NO_STEP, turn, window)

    def end_to_end(array: Array) -> Array:
        return jnp.moveaxis(array.reshape(*array.shape[:2], -1, words), 2, 0).reshape(-1, array.shape[1], words)

    def side_by_side(array: Array) -> Array:
        by_sequence = array.reshape(shape.sequences, -1, *array.shape[1:])
        return jnp.moveaxis(by_sequence, 0, 2).reshape(-1, array.shape[1], shape.words)

    assert shape.single_site is not None
    chains = jax.tree.map(end_to_end, chains)
    stack_height = 0 if shape.single_site.steps == 0 else shape.slots * shape.lane_height
    window = _Window(
        chains,
        earliest=jnp.full(len(chains.spins if chains.covers is None else chains.covers), _NO_STEP),
        stack=jnp.zeros((stack_height, bounds, LANES, words), np.float32),
        pending=jnp.zeros((len(slot), shape.window), np.int32),
        upcoming=jnp.zeros((len(slot), 1), np.int32),
    )
    window = lax.fori_loop(0, (tables.model_count + shape.models - 1) // shape.models, some_models, window)
    return jax.tree.map(side_by_side, window.chains)


def _run_unblocked(
    shape: WindowShape, problem: Problem, time: Time, window: _Window, steps: _Steps
) -> tuple[_Window, Array]:
    """Run the steps that wait for no other, and tell which those were."""
    scene = _Scene(shape, problem, time, window.chains, window.earliest)
    site, claims = sites_at(problem, steps.rows), take(problem.constants.claims, steps.rows).T
    claimed = lax.optimization_barrier(scene.at(scene.earliest, claims, steps))
    numbers = jnp.broadcast_to(steps.number, claimed.shape)
    earliest = jnp.asarray(scene.earliest).at[claimed].min(numbers, mode="promise_in_bounds")
    scene = scene._replace(earliest=earliest)

    ready = (steps.number != _NO_STEP) & scene.come_first(steps, claims)
    new: Words = jnp.zeros((len(ready), *scene.chains.spins.shape[1:]), np.uint32)
    stack = window.stack
    if shape.packed_width:
        is_first, new = _packed_draws(scene, steps, site, shape.packed_width)
        ready &= is_first
    if shape.lane_height:
        due = ready & ~take(problem.constants.is_packed, steps.rows)
        ready, new, stack = _draws_by_lane(scene, steps, due, site.node_count, (ready, new, stack))
    ready = lax.optimization_barrier(ready)

    # The claims of the steps that wait stand, and the next turn makes again any that went with these.
    released = jnp.where(ready, claimed, ZERO_ROW)
    earliest = put(earliest, released, jnp.full(released.shape, _NO_STEP))
    return window._replace(chains=_written(scene, steps, site, ready, new), earliest=earliest, stack=stack), ready


def _packed_draws(scene: _Scene, steps: _Steps, site: Site, width: int) -> tuple[Array, Words]:
    """Whether each step comes first at its leaves, and its new spins if its site is packed."""
    recursion, stream = scene.shape.recursion, scene.stream(steps, site)
    odds = take(scene.problem.weights.sites, steps.rows)[None]

    if recursion.edge_sites:
        drawn = _drawn(stream, odds, recursion.logarithmic)
        return np.ones(len(steps.rows), bool), jnp.repeat(drawn, scene.chains.spins.shape[1], axis=1)
    rows, weights = lax.optimization_barrier(leaves_at(scene.problem, site, width))
    is_first, read = scene.come_first(steps, rows), scene.view(steps, width).read
    if recursion.packed_leaves:
        return is_first, _drawn(stream, odds, recursion.logarithmic) & ~swap(any_of([read(line) for line in rows]))
    # A site has one |J|, so the number of neighbours that pull upwards picks its threshold. Across a negative coupling
    # a neighbour pulls upwards at 0, and its upper bound makes this site's lower one.
    balance = 2 * np.arange(width + 1, dtype=np.int32)[:, None] - site.leaf_count
    odds += jnp.abs(weights[0]) * balance.astype(np.float32)
    spins, flips = scene.chains.spins, jnp.where(weights < 0, ALL, 0)
    _, bounds, words = spins.shape
    by_bound = []
    for bound in range(bounds):  # one at a time, as single words are vectorised only across steps
        read_bound = ((flips ^ bound) & (bounds - 1)).astype(np.int32)
        cells = scene.at(spins, rows, steps) * bounds + read_bound
        pulling_up = lax.optimization_barrier(take(spins.reshape(-1, 1, words), cells) ^ flips[..., None, None])
        by_bound.append(_drawn(stream, odds, recursion.logarithmic, count_planes(list(pulling_up))))
    return is_first, jnp.concatenate(by_bound, axis=1)


def _drawn(stream: Stream, odds: Array, logarithmic: bool, index_planes: Sequence[Array] = ()) -> Words:
    lines = lax.optimization_barrier(threshold_lines(odds, logarithmic))
    return lax.optimization_barrier(packed_draw(stream, list(lines), index_planes))


def _draws_by_lane(
    scene: _Scene, steps: _Steps, due: Array, program_lengths: Array, found: tuple[Array, Words, Stack]
) -> tuple[Array, Words, Stack]:
    """Draw the `due` steps chain by chain, in tiles of their own, so that the others don't wait for their programs."""
    shape, count, height = scene.shape, len(due), scene.shape.lane_height
    loop = shape.single_site
    assert loop is not None
    if loop.steps == 0:
        ranks = jnp.where(due, jnp.cumsum(due, dtype=np.int32) - 1, count)
        listed = jnp.full(count, count, np.int32).at[ranks].set(np.arange(count, dtype=np.int32), mode="drop")
    else:  # a tile takes as long as its longest program, so like ones go together
        keys = (_LONG_PROGRAM - jnp.minimum(program_lengths, _LONG_PROGRAM)) * count + np.arange(count, dtype=np.int32)
        keys = jnp.sort(jnp.where(due, keys, _NO_STEP), stable=False)
        listed = jnp.where(keys == _NO_STEP, count, keys % count)

    def one_tile(tile: Array, found: tuple[Array, Words, Stack]) -> tuple[Array, Words, Stack]:
        ready, new, stack = found
        places = lax.dynamic_slice_in_dim(listed, tile * height, height)
        some = _Steps(*(jnp.asarray(each).at[places].get(mode="fill", fill_value=ZERO_ROW) for each in steps))
        site, view = sites_at(scene.problem, some.rows), scene.view(some, loop.width)
        stack = run_programs(view, site, stack, loop.steps, np.int32(0), site.node_count.max())
        if shape.recursion.edge_sites:
            odds = root_odds(view, some.rows, site, stack)
        else:
            is_first, messages = _with_further_leaves(scene, some, site, all_messages(view, site, stack))
            odds = shape.recursion.value(spread(take(scene.problem.weights.sites, some.rows)), messages)
            is_first &= scene.come_first(some, leaves_at(scene.problem, site, loop.width)[0])
            ready = jnp.asarray(ready).at[places].set(is_first, mode="drop")
        drawn = pack_lanes(lane_uniforms(scene.stream(some, site)).heat_bath(odds, shape.recursion.logarithmic))
        return ready, jnp.asarray(new).at[places].set(lax.optimization_barrier(drawn), mode="drop"), stack

    return lax.fori_loop(0, (due.sum(dtype=np.int32) + height - 1) // height, one_tile, found)


def _with_further_leaves(scene: _Scene, steps: _Steps, site: Site, messages: Odds) -> tuple[Array, Odds]:
    """Whether each step comes first at the leaves past MOST_LEAVES, and if so the messages with theirs joined."""
    recursion, width, is_first = scene.shape.recursion, scene.shape.further_width, jnp.ones(len(steps.rows), bool)
    if not width:
        return is_first, messages
    view = scene.view(steps, width)

    def read_on(carry: tuple[Index, Array, Odds]) -> tuple[Index, Array, Odds]:
        first, is_first, messages = carry
        rows, weights = lax.optimization_barrier(leaves_at(scene.problem, site, width, first))
        words = lax.optimization_barrier(view.read(rows))
        if recursion.packed_leaves:
            any_ones = lax.optimization_barrier(lax.reduce(words, np.uint32(0), lax.bitwise_or, (0,)))
            further = recursion.leaf(view.unpack(any_ones), NO_WEIGHT)
        else:
            further = joined(recursion, jax.vmap(recursion.leaf)(view.unpack(words), spread(weights)))
        return first + width, is_first & scene.come_first(steps, rows), recursion.join(messages, further)

    def has_more(carry: tuple[Index, Array, Odds]) -> Array:
        return jnp.any(carry[1] & (site.leaf_count > carry[0]))

    start: tuple[Index, Array, Odds] = (np.int32(MOST_LEAVES), is_first, messages)
    return lax.while_loop(has_more, read_on, start)[1:]


def _written(scene: _Scene, steps: _Steps, site: Site, ready: Array, new: Words) -> Chains:
    """The other steps write zeros to ZERO_ROW, and among the covers to the row that takes padding."""
    spins, covers = scene.chains
    rows = scene.at(spins, jnp.where(ready, steps.rows, ZERO_ROW), steps)
    new = jnp.where(ready[:, None, None], new, 0)
    if covers is not None:
        ends = [scene.at(covers, jnp.where(ready, end, ONE_ROW), steps) for end in (site.end_a, site.end_b)]
        old, counts = lax.optimization_barrier((take(spins, rows), [take(covers, end) for end in ends]))
        new = lax.optimization_barrier(settle_edge(old, new, counts))
        changed = lax.optimization_barrier(jnp.concatenate([recounted(count, old, new) for count in counts]))
        covers = put(covers, jnp.concatenate(ends), changed)
    return Chains(put(spins, rows, lax.optimization_barrier(new)), covers)

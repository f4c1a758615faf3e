"""One site a step, chosen independently in every chain: the paper's Figure 1, and the Metropolis chain."""

import functools
from collections.abc import Callable
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxsample.arrays import Array
from jaxsample.kernels.bernoulli import Uniform
from jaxsample.kernels.shapes import Index, Odds, Rows, Time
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
from jaxsample.models.recursion import Recursion
from jaxsample.packing import LANES
from jaxsample.plan.tables import MOST_LEAVES, NO_SLOT, ZERO_ROW, Site
from jaxsample.plan.tiling import Shape

# The new spin, from a uniform, the odds, whether those are logarithmic, and the old spin.
Rule = Callable[[Uniform, Array, bool, Array], Array]

_ONE_LANE = np.ones((1, 1), np.uint32)
LARGE_HUB, _HUB_LEAVES = 256, 512  # a large hub has more leaves than the first, and reads the second at once


@dataclass(frozen=True, kw_only=True)
class ShapeWithHubs(Shape):
    """Some vertex has more than LARGE_HUB leaves."""


def steps(shape: Shape, problem: Problem, chains: Chains, time: Time, count: Index, rule: Rule) -> Chains:
    """Run the steps numbered `time` (uint32, wrapping below 0) and on, `count` of them.

    A row of a tile is one chain of one model, so the tree programs see one lane.
    """
    tables, recursion, bounds = problem.tables, shape.recursion, chains.spins.shape[1]
    loop = shape.single_site
    assert loop is not None
    slot, word, lane = (axis.ravel() for axis in jnp.indices((loop.height, shape.words, LANES), np.int32))
    chain_number = take(problem.word_numbers, word) * LANES + lane.astype(np.uint32)
    shift = lane.astype(np.uint32)[:, None]

    def cells(array: Array, rows: Rows) -> Array:
        depth = array.shape[1]
        return (rows[..., None] * depth + np.arange(depth, dtype=np.int32)) * shape.words + word[:, None]

    def read(array: Array, rows: Rows) -> Array:
        return (take(array.ravel(), cells(array, rows)) >> shift & 1)[..., None]

    def change(array: Array, rows: Rows, difference: Array) -> Array:
        # Chains share words but not bits, so adding their differences touches each one's own bit alone.
        moved = difference[:, :, 0] << shift
        return jnp.ravel(array).at[cells(array, rows)].add(moved, mode="promise_in_bounds").reshape(array.shape)

    def some_models(tile: Array, chains: Chains) -> Chains:
        model = tile * loop.height + slot
        present = model < tables.model_count
        model = jnp.where(present, model, 0)
        first, end = take(tables.model_rows, model), take(tables.model_rows, model + 1)
        choices = jnp.where(present, end - first, 0).astype(np.uint32)
        high, low, _ = take(problem.keys, model).T
        zero = np.uint32(0)

        def step(done: Index, carry: tuple[Chains, Array]) -> tuple[Chains, Array]:
            (spins, covers), stack = carry
            counter = (zero, chain_number, time + done.astype(np.uint32), zero)
            words = threefry((high, low, SINGLE_SITE, zero), counter)
            rows = jnp.where(choices > 0, first + uniform_below(words[0], words[1], choices).astype(np.int32), ZERO_ROW)
            rows, uniform = lax.optimization_barrier((rows, Uniform.of(words[2], words[3])))
            uniform = jax.tree.map(lambda part: part[:, None, None], uniform)
            site, old = sites_at(problem, rows), read(spins, rows)
            view = View(recursion, problem, leaf_reader(carry[0], read), _ONE_LANE, loop.width)
            if isinstance(shape, ShapeWithHubs):
                site, further = _read_large_hubs(view, site, spins, word, shift)
            stack = run_programs(view, site, stack, loop.steps, np.int32(0), site.node_count.max())
            if isinstance(shape, ShapeWithHubs):
                messages = recursion.join(all_messages(view, site, stack), further)
                odds = recursion.value(spread(take(problem.weights.sites, rows)), messages)
            else:
                odds = root_odds(view, rows, site, stack)
            ones = rule(uniform, odds[..., 0], recursion.logarithmic, old == 1)
            new = (ones & (choices > 0)[:, None, None]).astype(np.uint32)
            if covers is not None:
                ends = (site.end_a, site.end_b)
                before = [read(covers, end) for end in ends]
                new = lax.optimization_barrier(settle_edge(old, new, before))
                differences = lax.optimization_barrier([recounted(count, old, new) - count for count in before])
                for end, moved in zip(ends, differences, strict=True):
                    covers = change(covers, end, moved)
            return Chains(change(spins, rows, lax.optimization_barrier(new - old)), covers), stack

        stack = jnp.zeros((shape.slots * len(slot), bounds, 1, 1), np.float32)
        return lax.fori_loop(0, count, step, (chains, stack))[0]

    return lax.fori_loop(0, (tables.model_count + loop.height - 1) // loop.height, some_models, chains)


def _read_large_hubs(view: View, site: Site, spins: Array, word: Array, shift: Array) -> tuple[Site, Odds]:
    """Take the further leaves of large hubs out of the sites' programs, and join their messages.

    The chains that have chosen such a hub read it one after another. As a program, it would hold up all the others.
    """
    recursion, is_large = view.recursion, site.leaf_count > LARGE_HUB

    def one_chain(carry: tuple[Array, Odds]) -> tuple[Array, Odds]:
        waiting, further = carry
        chain = jnp.argmax(waiting)
        hub = Site(*(take(field, chain)[None] for field in site))

        def read_on(turn: Index, so_far: Odds) -> Odds:
            rows, weights = leaves_at(view.problem, hub, _HUB_LEAVES, MOST_LEAVES + turn * _HUB_LEAVES)
            ones = lax.optimization_barrier(spins[rows[:, 0], :, take(word, chain)] >> take(shift, chain) & 1 != 0)
            messages = recursion.leaf(ones[:, :, None, None], spread(weights[:, 0]))
            return recursion.join(so_far, joined(recursion, messages))

        turns = (hub.leaf_count[0] - MOST_LEAVES + _HUB_LEAVES - 1) // _HUB_LEAVES
        found = lax.fori_loop(0, turns, read_on, take(further, chain))
        return put(waiting, chain, np.array(False)), put(further, chain, found)

    nothing = jnp.full((len(is_large), spins.shape[1], 1, 1), recursion.no_messages, np.float32)
    start: tuple[Array, Odds] = (is_large, nothing)
    further = lax.while_loop(lambda carry: carry[0].any(), one_chain, start)[1]
    node_count = site.node_count - jnp.where(is_large, (site.leaf_count - 1) // MOST_LEAVES, 0)
    return site._replace(node_count=node_count, children=jnp.where(node_count > 0, site.children, NO_SLOT)), further


def joined(recursion: type[Recursion], messages: Array) -> Array:
    """The messages along the first axis, which are a power of 8, as one."""
    while len(messages) > 1:
        parts: list[Array] = list(jnp.split(messages, 8))
        messages = lax.optimization_barrier(functools.reduce(recursion.join, parts))
    return messages[0]


def uniform_below(high: Array, low: Array, bound: Array) -> Array:
    """floor(bound · u) for the 64-bit fraction u, so no site is favoured by more than 2^-64."""
    middle = high * bound
    return _product_high(high, bound) + (middle + _product_high(low, bound) < middle)


def _product_high(a: Array, b: Array) -> Array:
    """The top 32 bits of a · b, without 64-bit integers."""
    a_low, a_high, b_low, b_high = a & 0xFFFF, a >> 16, b & 0xFFFF, b >> 16
    cross = a_high * b_low + (a_low * b_low >> 16)
    return a_high * b_high + (cross >> 16) + ((a_low * b_high + (cross & 0xFFFF)) >> 16)

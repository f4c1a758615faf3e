"""The search for an elimination order, with an effort in proportion to the tables that it could save."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from jaxsample.exact import rounds
from jaxsample.exact.min_fill import least_entries, min_fill
from jaxsample.exact.rounds import Core, Round

# What handling one variable in Python costs, in table entries: to eliminate it, and in an attempt of min-fill.
_STEP_ENTRIES = 2_000
_ATTEMPT_ENTRIES = 15_000
_MAX_ATTEMPTS = 48
_MAX_GREEDY = 20_000  # variables
_NEAR_MISS = 100  # an attempt that fails with more variables left than this is not made again
_MAX_SWEEP_DEGREE = 5_000  # SciPy's Cuthill-McKee is quadratic in the degree


class Order(NamedTuple):
    """`rounds` go first and then `rest`, one by one. `entries` bounds the tables, and is infinite if none was found."""

    rounds: list[Round]
    rest: np.ndarray
    entries: float


_NONE = Order([], np.zeros(0, np.int64), math.inf)


def find_order(count: int, pairs: np.ndarray, limit: int) -> Order:
    """A cheap order for `count` variables. The search gives up on those that are far past `limit` entries."""
    if least_entries(count, len(pairs)) > limit:
        return _NONE
    # Up to degree 2 a round never adds to the width. Later rounds can, so an order without them is their rival.
    safe, core = rounds.peel(Core(np.arange(count), *np.ascontiguousarray(pairs.T)), 2)
    bold, inner = rounds.peel(core, rounds.MAX_DEGREE)
    best, promising = _finish(safe + bold, inner, limit, greedy=True)
    if bold and best.entries > min(limit, _STEP_ENTRIES * len(core.variables)):
        rival, _ = _finish(safe, core, min(limit, best.entries), greedy=promising)
        best = min(best, rival, key=lambda order: order.entries)
    return best


def _finish(start: list[Round], core: Core, limit: float, greedy: bool) -> tuple[Order, bool]:
    """The best order found that begins with `start`, and whether min-fill came close to the limit."""
    count, spent = len(core.variables), sum(each.entries for each in start)
    # On a small graph it is cheap to go on past the limit, and a refusal can then say by how much it was missed.
    bound = (limit - spent) * (64 if count <= 2 * _NEAR_MISS else 1)
    if least_entries(count, len(core.a)) > bound:
        return _NONE, False
    best, entries = _NONE.rest, math.inf
    for sweep in _sweeps(core):
        if (found := _sweep_entries(core, sweep)) < entries and found <= bound:
            best, entries = sweep, found
        if entries <= min(limit - spent, _STEP_ENTRIES * count):
            return Order(start, core.variables[best], spent + entries), True
    close = False
    for attempt in range(_MAX_ATTEMPTS if greedy and count <= _MAX_GREEDY else 0):
        order, found = min_fill(core, min(bound, entries), attempt)
        if found < entries:
            best, entries = np.array(order, np.int64), found
        close = count - len(order) <= _NEAR_MISS
        if not close or (attempt + 1) * _ATTEMPT_ENTRIES * count > min(entries, limit):
            break
        if attempt >= 3 and entries > bound:
            break
    return Order(start, core.variables[best], spent + entries), close or entries <= bound


def _sweeps(core: Core) -> Iterator[np.ndarray]:
    """Orders that move a front across the graph, which beat greedy ones on lattices: as numbered, and breadth first."""
    count = len(core.variables)
    yield np.arange(count)
    if len(core.a) and core.degrees.max() <= _MAX_SWEEP_DEGREE:
        from scipy.sparse import csgraph, csr_array

        ends = np.concatenate([core.a, core.b], dtype=np.int32), np.concatenate([core.b, core.a], dtype=np.int32)
        matrix = csr_array((np.ones(len(ends[0]), np.int8), ends), shape=(count, count))
        order = csgraph.reverse_cuthill_mckee(matrix, symmetric_mode=True)
        yield order
        yield order[::-1]


def _sweep_entries(core: Core, order: np.ndarray) -> float:
    """An upper bound on the entries: a table holds at most the variables next to those that have gone."""
    steps = np.arange(len(order))
    position = np.empty_like(steps)
    position[order] = steps
    a, b = position[core.a], position[core.b]
    reached = steps.copy()
    np.minimum.at(reached, np.maximum(a, b), np.minimum(a, b))
    front = np.cumsum(np.bincount(reached, minlength=len(order))) - steps
    return float(np.exp2(np.minimum(front, 200)).sum())

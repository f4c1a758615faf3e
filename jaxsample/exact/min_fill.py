"""The greedy order that always takes the variable whose elimination joins the fewest new pairs."""

import heapq
import math

import numpy as np

from jaxsample.exact.rounds import Core


def min_fill(core: Core, bound: float, attempt: int = 0) -> tuple[list[int], float]:
    """An order and its table entries, or the start of one and infinity once those must pass `bound`.

    Attempts after the first perturb the choice.
    """
    count, pairs = len(core.variables), len(core.a)
    around: list[set[int]] = [set() for _ in range(count)]
    ends = list(zip(core.a.tolist(), core.b.tolist(), strict=True))
    for a, b in ends:
        around[a].add(b)
        around[b].add(a)
    fill = [len(near) * (len(near) - 1) for near in around]
    for a, b in ends:
        triangles = len(around[a] & around[b])
        fill[a] -= triangles
        fill[b] -= triangles
    fill = [twice // 2 for twice in fill]

    bias = (1 + np.random.default_rng(attempt).random(count) * (0.4 if attempt else 1e-6)).tolist()
    scores = [(fill[v] + 0.01 * len(around[v])) * bias[v] for v in range(count)]
    heap = sorted(zip(scores, range(count), strict=True))
    order: list[int] = []
    entries = 0
    while len(order) < count:
        score, v = heapq.heappop(heap)
        if score != scores[v]:
            continue
        left, near = count - len(order), around[v]
        # Every variable left has about this fill, and so at least this degree. Disjoint cliques are the best case.
        degree = min(math.isqrt(fill[v]), 99)
        if entries + max(2 << min(len(near), 99), least_entries(left, pairs), (left << degree) / (degree + 1)) > bound:
            return order, math.inf
        entries += 2 << len(near)
        pairs += fill[v] - len(near)
        for u in _eliminate(v, around, fill):
            scores[u] = (fill[u] + 0.01 * len(around[u])) * bias[u]
            heapq.heappush(heap, (scores[u], u))
        scores[v] = -1
        order.append(v)
    return order, entries


def least_entries(variables: int, pairs: int) -> float:
    """A lower bound for any order: each pair widens the table of its first variable, and 2^x is convex."""
    return variables * 2 ** min(1 + pairs / max(variables, 1), 999)


def _eliminate(v: int, around: list[set[int]], fill: list[int]) -> set[int]:
    """Join the neighbours of v and remove it, keeping `fill` true. Returns the variables that this touched."""
    near = around[v]
    touched = set(near)
    for a in near if fill[v] else ():
        for b in near - around[a]:
            if b != a:
                common = around[a] & around[b]
                for u in common:
                    fill[u] -= 1
                touched |= common
                fill[a] += len(around[a]) - len(common)
                fill[b] += len(around[b]) - len(common)
                around[a].add(b)
                around[b].add(a)
    for a in near:
        fill[a] -= len(around[a]) - len(near)
        around[a].remove(v)
    touched.discard(v)
    return touched

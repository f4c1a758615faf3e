"""Random graphs and lattices, each in time O(n + m)."""

import math
from collections.abc import Iterable
from numbers import Real

import numpy as np

from jaxsample.arrays import run_starts
from jaxsample.errors import BadInput, whole_number
from jaxsample.graphs.graph import MAX_EDGES, MAX_VERTICES, Graph


def gnp(n: int, d: float, seed: int = 0) -> Graph:
    """The Erdős-Rényi graph G(n, d/n): each pair is an edge with probability d/n, so the mean degree is about d.

    >>> gnp(5, 5)
    Graph(n=5, m=10)
    """
    n = whole_number("n", n, most=MAX_VERTICES)
    if not isinstance(d, Real) or not 0 <= d < np.inf or d > n > 1:
        raise BadInput(f"d={d!r} is not valid: d/n is the probability of an edge, so give a number from 0 to n={n}.")
    whole_number("the expected number of edges", int(n * d / 2), most=MAX_EDGES)
    rng = _generator(seed)
    pairs = n * (n - 1) // 2
    chosen = np.sort(rng.choice(pairs, rng.binomial(pairs, d / n), replace=False, shuffle=False)) if pairs else []
    vertices = np.arange(n)
    pairs_before = vertices * (2 * n - vertices - 1) // 2
    first = np.searchsorted(pairs_before, chosen, side="right") - 1
    return Graph.from_edges(np.stack([first, chosen - pairs_before[first] + first + 1], axis=1), n)


def random_regular(n: int, d: int, seed: int = 0) -> Graph:
    """A random graph in which every degree is d.

    Half-edges are paired at random; loops and repeated edges are paired again, together with as many good edges.
    The law is close to uniform for d much less than n, and not exactly uniform.
    """
    n, d = whole_number("n", n, most=MAX_VERTICES), whole_number("d", d)
    if d >= max(n, 1) or n * d % 2:
        raise BadInput(f"No {d}-regular graph has {n} vertices: d must be less than n, and n·d even.")
    whole_number("the number of edges", n * d // 2, most=MAX_EDGES)
    if 2 * d > n - 1 > 0:  # pairing stalls on dense graphs, so draw the complement
        a, b = random_regular(n, n - 1 - d, seed).edges.T
        present = np.triu(np.ones((n, n), bool), 1)
        present[a, b] = False
        return Graph.from_edges(np.argwhere(present), n)
    rng = _generator(seed)
    edges = rng.permutation(np.repeat(np.arange(n), d)).reshape(-1, 2)
    while True:
        edges.sort(axis=1)
        key = edges[:, 0] * n + edges[:, 1]
        order = np.argsort(key)
        edges = edges[order]
        again = ~run_starts(key[order]) | (edges[:, 0] == edges[:, 1])
        if not again.any():
            return Graph.from_edges(edges, n)
        again[rng.integers(len(edges), size=again.sum() // 2 + 1)] = True
        edges[again] = rng.permutation(edges[again].ravel()).reshape(-1, 2)


def grid(rows: int, columns: int | None = None) -> Graph:
    """The rows × columns square lattice. The vertex in row i and column j is i · columns + j."""
    return _square(rows, columns, periodic=False)


def torus(rows: int, columns: int | None = None) -> Graph:
    """`grid` with opposite sides joined. A side of 1 or 2 gains no edge."""
    return _square(rows, columns, periodic=True)


def lattice(shape: int | Iterable[int], periodic: bool = True) -> Graph:
    """The cubic lattice with these sides, in any number of dimensions. If `periodic`, opposite faces are joined.

    Vertices are numbered like the cells of a NumPy array of that shape, so `states.reshape(-1, *shape)` lays them out.
    A side of 1 or 2 gains no edge by being joined.

    >>> lattice((8, 8, 8))
    Graph(n=512, m=1536)
    """
    given = shape if np.iterable(shape) else [shape]
    sides = [whole_number("shape", side) for side in given]
    if not sides:
        raise BadInput("shape has no sides: give one for each dimension, such as (8, 8, 8).")
    if not isinstance(periodic, bool | np.bool_):
        raise BadInput(f"periodic={periodic!r:.40} is not valid: give True or False.")
    n = whole_number("n", math.prod(sides), most=MAX_VERTICES)
    sides = [side for side in sides if side > 1] if n else []
    lengths = [side if periodic and side > 2 else side - 1 for side in sides]  # the edges along one line
    whole_number("the number of edges", sum(n // s * e for s, e in zip(sides, lengths, strict=True)), most=MAX_EDGES)
    edges = [np.zeros((0, 2), np.int64)]
    for axis in reversed(range(len(sides))):
        lines = np.moveaxis(np.arange(n).reshape(sides), axis, -1)
        steps = np.stack([lines, np.roll(lines, -1, axis=-1)], axis=-1)
        edges.append(steps[..., : lengths[axis], :].reshape(-1, 2))
    return Graph.from_edges(np.concatenate(edges), n)


def _square(rows: int, columns: int | None, periodic: bool) -> Graph:
    rows = whole_number("rows", rows)
    return lattice((rows, rows if columns is None else whole_number("columns", columns)), periodic)


def _generator(seed: int) -> np.random.Generator:
    return np.random.default_rng(whole_number("seed", seed))

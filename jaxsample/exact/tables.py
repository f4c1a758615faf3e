"""Products and sums of tables, arranged so that NumPy's inner loops are long and contiguous."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import product
from typing import Any

import numpy as np

from jaxsample.exact.arithmetic import Plain
from jaxsample.exact.program import Join

_LOW_BITS = 7
_LOW = (1 << _LOW_BITS) - 1
_Index = tuple[Any, ...]


def extract_bits(values: np.ndarray, mask: int) -> np.ndarray:
    """The bits of `values` that `mask` selects, moved together: an index into a table over fewer variables."""
    result, filled = np.zeros_like(values), 0
    while mask:
        lowest = mask & -mask
        run = mask & ~(mask + lowest)
        result |= (values & run) >> (lowest.bit_length() - 1 - filled)
        mask, filled = mask ^ run, filled + run.bit_count()
    return result


@lru_cache(maxsize=4096)
def _axes(mask: int, width: int) -> tuple[int, ...]:
    return tuple(1 + (mask >> bit & 1) for bit in reversed(range(width)))


@lru_cache(maxsize=_LOW + 1)
def _low_index(mask: int) -> np.ndarray:
    return extract_bits(np.arange(_LOW + 1), mask)


def spread(tables: np.ndarray, mask: int, width: int) -> np.ndarray:
    """A view with an axis for each of `width` variables, of length 1 for those that are not in `mask`."""
    return tables.reshape(_axes(mask, width) + tables.shape[1:])


def multiply(numbers: Plain, step: Join, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """The product entry by entry."""
    sides = []
    for side, mask in ((left, step.left_mask), (right, step.right_mask)):
        if step.width > _LOW_BITS + 2 and side[0].size < 16 and 0 < mask & _LOW < _LOW:
            # Broadcasting over one of the last axes would leave inner loops of a few entries.
            rows = side.reshape(-1, 1 << (mask & _LOW).bit_count(), *side.shape[1:])
            side, mask = rows.take(_low_index(mask & _LOW), axis=1).reshape(-1, *side.shape[1:]), mask | _LOW
        sides.append(spread(side, mask, step.width))
    return numbers.times(*sides).reshape(-1, *left.shape[1:])


def sum_to(tables: np.ndarray, mask: int, width: int) -> np.ndarray:
    """The sum over the variables that are not in `mask`."""
    tail = tables.shape[1:]
    for bit in reversed(range(width)):
        if not mask >> bit & 1:
            halves = tables.reshape(-1, 2, tail[0] * tail[1] << bit)
            tables = np.empty((len(halves), halves.shape[2]))
            if 1 < halves.shape[2] <= 4 and len(halves) > 256:
                for column in range(halves.shape[2]):
                    np.add(halves[:, 0, column], halves[:, 1, column], out=tables[:, column])
            else:
                np.add(halves[:, 0], halves[:, 1], out=tables)
    return tables.reshape(-1, *tail)


def splits(step: Join) -> Iterator[tuple[_Index, _Index, _Index]]:
    """For each set of shared vertices that the right side may cover: the slices of left, right and out that meet."""
    every, off, on = slice(None), slice(0, 1), slice(1, 2)
    choices = [
        [(every, off, every), (off, on, on)] if length == 2 else [(every, every, every)]
        for length in _axes(step.left_mask & step.right_mask, step.width)
    ]
    for choice in product(*choices):
        left, right, out = zip(*choice, strict=True)
        yield left, right, out


def multiply_disjoint(numbers: Plain, step: Join, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """The product in which no vertex is covered by both sides (a subset convolution)."""
    a, b = spread(left, step.left_mask, step.width), spread(right, step.right_mask, step.width)
    parts = splits(step)
    out = np.ascontiguousarray(numbers.times(a, b[next(parts)[1]]))
    for at_a, at_b, at_out in parts:
        if (b[at_b] != numbers.zero).any():
            numbers.plus(out[at_out], numbers.times(a[at_a], b[at_b]), out=out[at_out])
    return out.reshape(-1, *left.shape[1:])

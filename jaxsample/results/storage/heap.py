"""Any number of arrays in one run of bytes, so that a batch of thousands of models is still one array in a file."""

import math
from typing import Any

import numpy as np

from jaxsample.results.storage.blocks import Blocks, Pieces, bytes_of, spans

_ALIGNMENT = 16
_NUMBERS = "biufc"


def plain(values: Any) -> np.ndarray:
    """The values in one of NumPy's own types. JAX's narrow ones, such as bfloat16, all fit in float32."""
    array = np.asarray(values)
    own = array.dtype.kind in _NUMBERS and array.dtype.isbuiltin != 2
    return array if own else array.astype(np.float32)


class Heap:
    def __init__(self) -> None:
        self._arrays: list[tuple[int, np.ndarray]] = []
        self._size = 0
        self._starts: dict[int, int] = {}  # by an array's identity: the rungs of a ladder have many in common

    def add(self, values: Any) -> dict[str, Any]:
        """Take in an array without copying it, and return the reference that `fetch` finds it by."""
        array = plain(values)
        if (start := self._starts.get(id(array))) is None:
            start = self._starts[id(array)] = -(-self._size // _ALIGNMENT) * _ALIGNMENT
            self._arrays.append((start, array))
            self._size = start + array.nbytes
        return {"dtype": array.dtype.str, "shape": array.shape, "start": start}

    def blocks(self) -> Blocks:
        return Blocks((self._size,), np.dtype(np.uint8), self._pieces)

    def _pieces(self) -> Pieces:
        for span in spans(self._size, 1):
            piece = np.zeros(span.stop - span.start, np.uint8)
            for start, array in self._arrays:
                low, high = max(span.start - start, 0), min(span.stop - start, array.nbytes)
                if low < high:
                    piece[start + low - span.start : start + high - span.start] = _bytes_between(array, low, high)
            yield span, piece


def _bytes_between(array: np.ndarray, low: int, high: int) -> np.ndarray:
    rows = np.atleast_1d(array)
    size = rows.nbytes // len(rows)
    return bytes_of(rows[low // size : -(-high // size)])[low % size :][: high - low]


def fetch(heap: np.ndarray, reference: dict[str, Any]) -> np.ndarray:
    dtype, shape, start = np.dtype(reference["dtype"]), reference["shape"], reference["start"]
    if dtype.kind not in _NUMBERS:
        raise ValueError(f"an array of type {dtype}")
    return heap[start : start + math.prod(shape) * dtype.itemsize].view(dtype).reshape(shape)

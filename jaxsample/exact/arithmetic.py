"""The number systems that tables can hold. Each has `times`, `plus`, and a way to keep its numbers in range."""

from typing import Any

import numpy as np

_TINY = np.finfo(float).tiny


class Plain:
    """Weights as they are, with a scale factored out of each table. All terms are positive, so this is as accurate
    as logarithms unless a result leaves the range of float64, and then it raises `FloatingPointError`.
    """

    times: Any = np.multiply
    plus: Any = np.add
    zero: Any = 0
    traps: Any = "raise"

    def from_logs(self, logs: np.ndarray) -> np.ndarray:
        return np.exp(logs)

    def logs(self, tables: np.ndarray) -> np.ndarray:
        return np.log(tables)

    def rescaled(self, tables: np.ndarray) -> tuple[np.ndarray, Any]:
        """The tables with a largest entry of 1 each, and for each lane ln of the factor taken out."""
        top = np.maximum((np.abs(tables) if tables.dtype == complex else tables).max(axis=0), _TINY)
        return tables * (1 / top), np.log(top).sum(axis=0)

    def share(self, part: np.ndarray, whole: np.ndarray) -> np.ndarray:
        """part / whole as an ordinary number, and 0 for 0 / 0."""
        with np.errstate(under="ignore"):
            return part / np.maximum(whole, _TINY)


class Logarithms(Plain):
    """ln(weight), which no parameter can push out of range."""

    times = np.add
    zero = -np.inf
    traps = "ignore"

    @staticmethod
    def plus(a: np.ndarray, b: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
        if a.dtype != complex:
            return np.logaddexp(a, b, out=out)
        top = _finite(np.maximum(a.real, b.real))
        return np.add(top, np.log(np.exp(a - top) + np.exp(b - top)), out=out)

    def from_logs(self, logs: np.ndarray) -> np.ndarray:
        return logs

    def logs(self, tables: np.ndarray) -> np.ndarray:
        return tables

    def rescaled(self, tables: np.ndarray) -> tuple[np.ndarray, Any]:
        top = _finite(tables.real.max(axis=0))
        return tables - top, top.sum(axis=0)

    def share(self, part: np.ndarray, whole: np.ndarray) -> np.ndarray:
        with np.errstate(under="ignore"):
            return np.exp(part - _finite(whole))


class Integers(Plain):
    """Whole numbers, as int64 or as Python's own."""

    def rescaled(self, tables: np.ndarray) -> tuple[np.ndarray, Any]:
        return tables, 0


class Residues(Integers):
    """Whole numbers modulo one below 2^31, so that a product fits int64."""

    def __init__(self, modulus: int) -> None:
        self.modulus = modulus

    def times(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        product = a * b
        return np.remainder(product, self.modulus, out=product)

    def plus(self, a: np.ndarray, b: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
        total = np.add(a, b, out=out)
        return np.remainder(total, self.modulus, out=total)


def _finite(logs: np.ndarray) -> np.ndarray:
    return np.where(logs == -np.inf, 0, logs)

"""Every error that jaxsample raises on purpose. Each names the value, the cause and the remedy."""

from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any


class JaxSampleError(Exception):
    """The base of all errors raised by jaxsample."""


class BadInput(JaxSampleError, ValueError):
    """An argument or a file is wrong."""


class TooLarge(JaxSampleError):
    """The job is past a stated limit."""


class NotMixed(JaxSampleError):
    """The samples could not be shown to be right.

    In a batch, `results` has one result for each model and `failed` the positions of those without a guarantee.
    """

    def __init__(self, message: str, results: Sequence[Any] = (), failed: Sequence[int] = ()) -> None:
        super().__init__(message)
        self.results = results
        self.failed = list(failed)


def whole_number(name: str, value: Any, least: int = 0, most: int | None = None) -> int:
    """`value` as an int, if it is a whole number in range. Floats such as 1e6 count."""
    if getattr(value, "shape", None) == ():
        value = value.item()
    whole = isinstance(value, Integral) or (isinstance(value, float) and value.is_integer())
    if not whole or isinstance(value, bool) or int(value) < least:
        raise BadInput(f"{name}={value!r} is not valid: give a whole number, {least} or more.")
    if most is not None and int(value) > most:
        raise TooLarge(f"{name}={int(value):,} is past the limit: give at most {most:,}.")
    return int(value)


def fraction(name: str, value: Any) -> float:
    """`value` as a float, if it lies strictly between 0 and 1."""
    if not isinstance(value, Real) or not 0 < float(value) < 1:
        raise BadInput(f"{name}={value!r} is not valid: give a number strictly between 0 and 1.")
    return float(value)


def one_of(name: str, value: Any, choices: Sequence[str]) -> str:
    """`value`, if it is among `choices`."""
    if not isinstance(value, str) or value not in choices:
        raise BadInput(f"{name}={value!r} is not known: choose one of {', '.join(map(repr, choices))}.")
    return value

"""The seconds of a call, known to be warm."""

import time
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import jax

_ENOUGH_SECONDS, _ENOUGH_CALLS, _MOST_CALLS = 0.5, 3, 6


class Timing(NamedTuple):
    seconds: float
    note: str


@cache
def _compilations() -> list[int]:
    """A counter of JAX's tracing, lowering and compiling. Loading from the disk cache counts, as it lowers first."""
    count = [0]

    def listen(event: str, *_: Any, **__: Any) -> None:
        count[0] += "/compile/" in event

    jax.monitoring.register_event_duration_secs_listener(listen)
    return count


def timed(call: Callable[[], Any]) -> tuple[Timing, Timing]:
    """The best of the calls that compiled nothing, and the first call. A slow warm call is not repeated."""
    count = _compilations()
    calls: list[Timing] = []
    warm: list[float] = []
    while len(calls) < _MOST_CALLS and len(warm) < _ENOUGH_CALLS and sum(warm) < _ENOUGH_SECONDS:
        before, began = count[0], time.perf_counter()
        call()
        seconds, cold = time.perf_counter() - began, count[0] != before
        calls.append(Timing(seconds, "cold: it compiled kernels, or loaded them from the cache" if cold else "warm"))
        warm += [] if cold else [seconds]
    return Timing(min(warm), f"warm, best of {len(warm)}") if warm else min(calls), calls[0]

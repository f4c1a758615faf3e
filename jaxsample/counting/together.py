"""Running many counts side by side, so that their chains share tiles.

A way of counting is a generator. It yields a `Family` to have its chains started, and is sent their `Berth`. It yields
an `Averaging` to have them run, and is sent the means. `run_together` serves the requests of all the counts at once.
"""

from collections import defaultdict
from collections.abc import Generator, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from jaxsample.counting.job import Untrusted
from jaxsample.counting.replicas import Berth, Family, ReplicaBatch
from jaxsample.counting.result import LogZ
from jaxsample.counting.starts import settle


class Averaging(NamedTuple):
    """Each of `runs` is a berth with the gaps and lengths of its teams. The answer has an array of means for each."""

    stage: str
    runs: Sequence[tuple[Berth, np.ndarray, np.ndarray]]


Result = TypeVar("Result")
Steps = Generator[Family | Averaging, Any, Result]


def run_together(counts: Sequence[Steps[LogZ]]) -> list[LogZ | Untrusted]:
    """What each count returns, or why its chains are not trusted. Several counts must all be small ones."""
    outcomes: dict[int, LogZ | Untrusted] = {}
    waiting: dict[int, Family | Averaging] = {}
    answers: Mapping[int, Any] = dict.fromkeys(range(len(counts)))
    while True:
        for index, answer in answers.items():
            try:
                resume = counts[index].throw if isinstance(answer, Untrusted) else counts[index].send
                waiting[index] = resume(answer)
            except StopIteration as finished:
                outcomes[index] = finished.value
            except Untrusted as reason:
                outcomes[index] = reason.with_traceback(None)  # which would keep its chains in memory
        if not waiting:
            return [outcomes[index] for index in range(len(counts))]
        # Starts go first, so that counts with several families catch up with the rest.
        families = {index: request for index, request in waiting.items() if isinstance(request, Family)}
        averagings = {index: request for index, request in waiting.items() if isinstance(request, Averaging)}
        answers = _started(families) if families else _averaged(averagings)
        waiting = {index: request for index, request in waiting.items() if index not in answers}


def _started(families: Mapping[int, Family]) -> dict[int, Berth | Untrusted]:
    batch = ReplicaBatch(list(families.values()))
    failures = settle(batch)
    return {index: failures.get(berth, berth) for index, berth in zip(families, batch.berths, strict=True)}


def _averaged(requests: Mapping[int, Averaging]) -> dict[int, list[np.ndarray]]:
    by_batch = defaultdict(list)
    means: dict[Berth, np.ndarray] = {}
    for request in requests.values():
        for run in request.runs:
            by_batch[run[0].batch].append(run)
    stage = next(iter(requests.values())).stage
    for batch, runs in by_batch.items():
        means |= dict(zip((berth for berth, _, _ in runs), batch.average(stage, runs), strict=True))
    return {index: [means[berth] for berth, _, _ in request.runs] for index, request in requests.items()}

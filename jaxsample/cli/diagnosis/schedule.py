"""Which models and which parts are measured together."""

import threading
from collections.abc import Iterator, Sequence
from typing import Any

from jaxsample.cli.diagnosis.parts import PARTS, Batch, Measurement, grouped
from jaxsample.cli.diagnosis.records import Diagnosis, Question
from jaxsample.diagnostics.influence.starts import SharedStarts
from jaxsample.errors import Cancelled
from jaxsample.models import Model
from jaxsample.plan.threshold import auto_thresholds
from jaxsample.plan.union import Union
from jaxsample.runtime import Progress, Workers, progress_from

_BATCH_SITES = 1 << 18  # whose shared starts take 100 MB


def measure(models: Sequence[Model], question: Question) -> list[Diagnosis]:
    given = question.degree_threshold
    thresholds = auto_thresholds(Union(models)).tolist() if isinstance(given, str) else [given] * len(models)
    diagnoses = [Diagnosis(model, question, threshold) for model, threshold in zip(models, thresholds, strict=True)]
    parts = [part for part in PARTS if part.answers & question.parts]
    batches = list(_batches(diagnoses))
    with progress_from(True) as progress:
        left = _PartsLeft(progress, len(batches) * len(parts))
        for batch in batches:
            left.begin(parts)
            _measure_batch(batch, parts, left)
    return diagnoses


def _batches(diagnoses: list[Diagnosis]) -> Iterator[Batch]:
    for alike in grouped(diagnoses, lambda each: each.threshold):
        at_once = max(_BATCH_SITES // max(1, *(each.model.n_sites for each in alike)), 1)
        yield from (alike[first : first + at_once] for first in range(0, len(alike), at_once))


def _measure_batch(batch: Batch, parts: list[Measurement], left: "_PartsLeft") -> None:
    """On a CPU the parts run side by side, so that one has the cores while another compiles or works in NumPy."""
    starts, workers = SharedStarts(batch[0].question.seed, batch[0].question.accept_diagnosed), Workers()

    def stop_if_cancelled(*_: Any) -> None:
        if workers.cancelled.is_set():
            raise Cancelled

    def take(part: Measurement, _device: Any = None) -> None:
        part.take(batch, starts, Progress(stop_if_cancelled))
        left.finish(part)

    # Each part may fill an accelerator's memory, and so may the parts of a huge model the host's.
    if workers.platform == "cpu" and batch[0].model.n_sites <= _BATCH_SITES:
        workers.devices = workers.devices[:1] * len(parts)  # a thread for each
        workers.map(take, parts)
    else:
        for part in parts:
            take(part)


class _PartsLeft:
    """Shows the first part of the batch that is unfinished, and the share of all parts that are finished."""

    def __init__(self, progress: Progress, total: int) -> None:
        self._progress, self._total, self._finished = progress, total, 0
        self._left: list[Measurement] = []
        self._lock = threading.Lock()

    def begin(self, parts: list[Measurement]) -> None:
        self._left = list(parts)
        self._show()

    def finish(self, part: Measurement) -> None:
        with self._lock:
            self._left.remove(part)
            self._finished += 1
            self._show()

    def _show(self) -> None:
        if self._left:
            self._progress.begin(f"measuring {self._left[0].name}", self._total)
            self._progress.add(self._finished)

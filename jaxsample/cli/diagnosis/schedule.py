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
        begun = _PartsBegun(progress, len(batches) * len(parts))
        for batch in batches:
            _measure_batch(batch, parts, begun)
    return diagnoses


def _batches(diagnoses: list[Diagnosis]) -> Iterator[Batch]:
    for alike in grouped(diagnoses, lambda each: each.threshold):
        at_once = max(_BATCH_SITES // max(1, *(each.model.n_sites for each in alike)), 1)
        yield from (alike[first : first + at_once] for first in range(0, len(alike), at_once))


def _measure_batch(batch: Batch, parts: list[Measurement], begun: "_PartsBegun") -> None:
    """On a CPU the parts run side by side, so that one has the cores while another compiles or works in NumPy."""
    starts, workers = SharedStarts(batch[0].question.seed, batch[0].question.accept_diagnosed), Workers()

    def stop_if_cancelled(*_: Any) -> None:
        if workers.cancelled.is_set():
            raise Cancelled

    def take(part: Measurement, _device: Any = None) -> None:
        begun.add(part)
        part.take(batch, starts, Progress(stop_if_cancelled))

    # Each part may fill an accelerator's memory, and so may the parts of a huge model the host's.
    if workers.platform == "cpu" and batch[0].model.n_sites <= _BATCH_SITES:
        workers.devices = workers.devices[:1] * len(parts)  # a thread for each
        workers.map(take, parts)
    else:
        for part in parts:
            take(part)


class _PartsBegun:
    """Shows the part that began last, and the share of all parts that began before it."""

    def __init__(self, progress: Progress, total: int) -> None:
        self._progress, self._total, self._count = progress, total, 0
        self._lock = threading.Lock()

    def add(self, part: Measurement) -> None:
        with self._lock:
            self._progress.begin(f"measuring {part.name}", self._total)
            self._progress.add(self._count)
            self._count += 1

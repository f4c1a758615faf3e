"""Tempering's checkpoint: for each model a page, with the ladders that it was running and notes on the rest."""

import math
import threading
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from jaxsample.kernels.tempering import Ladders
from jaxsample.sampling.checkpoint import Checkpoint
from jaxsample.sampling.engine import Engine
from jaxsample.sampling.ladders import LadderRun

Notes = dict[str, Any]


class Journal:
    def __init__(self, checkpoint: Checkpoint | None) -> None:
        self.checkpoint, self._lock = checkpoint, threading.Lock()
        self.saved: dict[int, Notes] = {}
        for name, array in (checkpoint.load() if checkpoint else {}).items():
            position, _, field = name.partition("/")
            self.saved.setdefault(int(position), {})[field] = array
        self._pages: dict[int, Callable[[], Notes]] = {position: page.copy for position, page in self.saved.items()}

    def write(self, position: int, page: Callable[[], Notes]) -> None:
        """`page` is called only if it comes to be saved."""
        if self.checkpoint:
            with self._lock:
                self._pages[position] = page
                if self.checkpoint.due():
                    self.save()

    def save(self) -> None:
        if self.checkpoint:
            pages = self._pages.items()
            self.checkpoint.save({f"{at}/{field}": value for at, page in pages for field, value in page().items()})


class Page:
    """Runs one model's ladders and writes them down. `notes` are those of the run that is being resumed."""

    def __init__(self, journal: Journal, position: int, engine: Engine) -> None:
        self.engine, self.notes = engine, journal.saved.pop(position, {})
        self._journal, self._position = journal, position

    def saved_run(self, phase: str) -> LadderRun | None:
        """The ladders as they were left, if that was in this phase."""
        if self.notes.get("phase") != phase:
            return None
        high, low, chains, time, rounds = self.notes["run"].tolist()
        state = Ladders(*(self.notes[field] for field in Ladders._fields))
        return LadderRun(self.notes["scales"], (high, low), chains, time, state, rounds)

    def advance(
        self, run: LadderRun, until: int, phase: str, stage: str, notes: Callable[[], Notes] = dict
    ) -> LadderRun:
        period = self._journal.checkpoint.period if self._journal.checkpoint else math.inf
        reached = run
        for reached in run.advancing(self.engine, until, stage, period):
            self._journal.write(self._position, partial(_page, reached, phase, notes))
        return reached


def _page(run: LadderRun, phase: str, notes: Callable[[], Notes]) -> Notes:
    counts = np.array([*run.key, run.chains, run.time, run.rounds])
    return {"phase": phase, "scales": run.scales, "run": counts} | run.state._asdict() | notes()

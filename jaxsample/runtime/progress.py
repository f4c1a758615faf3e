"""Telling the caller how far a run has got."""

import shutil
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TextIO

import jax

Report = Callable[[str, float | None], None]

QUIET_SECONDS = 2.0  # a call that ends sooner draws nothing
_REDRAW_SECONDS = 0.25
_BAR_WIDTH = 20

# Held by the outermost call. It belongs to the process, because inner calls may run on worker threads.
_outermost_call = threading.Lock()


class Progress:
    """Calls `report(stage, share done)`; the share is None while the length of a stage is unknown."""

    def __init__(self, report: Report | None = None) -> None:
        self._report = report
        self._lock = threading.Lock()
        self._stage, self._done = "", 0.0
        self._total: float | None = None

    def begin(self, stage: str, total: float | None = None) -> None:
        self._stage, self._done, self._total = stage, 0.0, total
        self.add(0)

    def add(self, work: float) -> None:
        if self._report:
            with self._lock:
                self._done += work
                self._report(self._stage, min(self._done / self._total, 1.0) if self._total else None)


@contextmanager
def progress_from(choice: bool | Report | Progress | None) -> Iterator[Progress]:
    """What a public call makes of its `progress` argument.

    None draws a bar on stderr once the call has run for `QUIET_SECONDS`, if stderr is a terminal or a notebook.
    True does the same, and elsewhere prints a line for each stage, which suits a job's log. False shows nothing.
    A function is called as `Progress` describes. Only the outermost call shows anything, and bars only on host 0.
    """
    is_outermost = _outermost_call.acquire(blocking=False)
    try:
        if isinstance(choice, Progress):
            yield choice
        elif callable(choice):
            yield Progress(choice)
        elif not ((choice is None or choice) and is_outermost):
            yield Progress()
        elif _is_watched(sys.stderr) and _is_first_host():
            with _Bar(sys.stderr) as bar:
                yield Progress(bar.update)
        else:
            yield Progress(_stage_printer() if choice else None)
    finally:
        if is_outermost:
            _outermost_call.release()


def _is_first_host() -> bool:
    return not jax.distributed.is_initialized() or jax.process_index() == 0


def _is_watched(stream: TextIO | None) -> bool:
    """Whether a stream is a terminal or the output of a notebook's cell."""
    if type(stream).__module__.startswith("ipykernel."):
        return True
    try:
        return stream is not None and stream.isatty()
    except (AttributeError, ValueError):  # a logger standing in for stderr, or a closed file
        return False


def _stage_printer() -> Report:
    latest = None

    def report(stage: str, _share: float | None) -> None:
        nonlocal latest
        if stage != latest:
            print(stage, file=sys.stderr)
        latest = stage

    return report


class _Bar:
    """One line of plain text, which is rubbed out at the end. It needs neither rich nor a notebook's widgets.

    A thread of its own redraws it, so the clock runs on while a kernel compiles.
    """

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self._latest: tuple[str, float | None] = ("working", None)
        self._drawn_width = 0
        self._started = time.monotonic()
        self._finished = threading.Event()
        self._thread = threading.Thread(target=self._keep_drawing, name="jaxsample progress", daemon=True)

    def __enter__(self) -> "_Bar":
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._finished.set()
        self._thread.join()

    def update(self, stage: str, share: float | None) -> None:
        self._latest = (stage, share)

    def _keep_drawing(self) -> None:
        if self._finished.wait(QUIET_SECONDS):
            return
        with suppress(OSError, ValueError):  # the run goes on if its terminal has gone
            self._draw(self._line())
            while not self._finished.wait(_REDRAW_SECONDS):
                self._draw(self._line())
            self._draw("")

    def _line(self) -> str:
        stage, share = self._latest
        minutes, seconds = divmod(int(time.monotonic() - self._started), 60)
        figures = f" {minutes}:{seconds:02}"
        if share is not None:
            figures = f" [{'#' * int(share * _BAR_WIDTH):-<{_BAR_WIDTH}}] {share:4.0%}{figures}"
        # A line that wrapped could not be drawn over.
        columns = shutil.get_terminal_size().columns - 1
        return (stage[: max(columns - len(figures), 0)] + figures)[:columns]

    def _draw(self, line: str) -> None:
        """The cursor is left at the start of the line, so that a warning is written over the bar and not after it."""
        self._stream.write(f"\r{line:<{self._drawn_width}}\r")
        self._stream.flush()
        self._drawn_width = len(line)

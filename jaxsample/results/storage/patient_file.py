"""A file for HDF5, which crashes the process when a write fails, as on a full disk."""

import io
from pathlib import Path
from typing import Any


class PatientFile(io.FileIO):
    """After a failure it keeps what is written in memory, so that HDF5 can close in order. `check` raises it."""

    def __init__(self, path: Path) -> None:
        super().__init__(path, "w+")
        self._failure: BaseException | None = None
        self._unwritten: list[tuple[int, bytes]] = []

    def write(self, data: Any) -> int:
        whole = rest = memoryview(data).cast("B")
        start = self.tell()
        try:
            while len(rest) and not self._failure:
                rest = rest[super().write(rest) :]
        except (OSError, KeyboardInterrupt, SystemExit) as error:
            self._failure = error.with_traceback(None)  # its frames would point into HDF5's buffer
        if self._failure:
            self._unwritten.append((start, bytes(whole)))
        return len(whole)

    def readinto(self, buffer: Any) -> int:
        view, start = memoryview(buffer).cast("B"), self.tell()
        found = super().readinto(view) or 0
        view[found:] = bytes(len(view) - found)  # HDF5 counts on zeros past the end
        for place, data in self._unwritten:
            low, high = max(start, place), min(start + len(view), place + len(data))
            if low < high:
                view[low - start : high - start] = data[low - place : high - place]
        return len(view)

    def truncate(self, size: int | None = None) -> int:
        try:
            super().truncate(size)
        except OSError as error:
            self._failure = self._failure or error
        return size or 0

    def check(self) -> None:
        if self._failure:
            raise self._failure

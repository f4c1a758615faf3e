"""Who is working on which cell: a lock on one byte of a file, which the system frees when its process dies.

Claims only save work. Without them two workers may both compute a cell, and they then save the same outcome.
"""

import errno
import os
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from jaxsample.experiments.cells import Cell

_BYTES = 2**31 - 1  # the range that every file system can lock; cells that share a byte only wait for each other


@contextmanager
def claiming(path: Path, cells: Sequence[Cell]) -> Iterator[list[Cell]]:
    """Those of the cells that no other process holds, which are ours until the block ends."""
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o666)
    try:
        try:
            mine = [cell for cell in cells if _lock(descriptor, cell.seed % _BYTES)]
        except OSError as error:
            warnings.warn(f"Cannot lock {path} ({error.strerror}): give workers shards of their own.", stacklevel=1)
            mine = list(cells)
        yield mine
    finally:
        os.close(descriptor)


def _lock(descriptor: int, byte: int) -> bool:
    try:
        if sys.platform == "win32":
            import msvcrt

            os.lseek(descriptor, byte, os.SEEK_SET)
            msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.lockf(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, byte)
    except OSError as error:
        if error.errno in (errno.EACCES, errno.EAGAIN):
            return False
        raise
    return True

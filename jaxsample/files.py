"""Writing files so that a crash or a full disk never damages what was there."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from jaxsample.errors import BadInput


def as_path(path: str | os.PathLike[str]) -> Path:
    """`path` as a Path, with a leading ~ expanded."""
    if not isinstance(path, str | os.PathLike) or not os.fspath(path) or "\0" in str(path):
        raise BadInput(f"{path!r:.60} is not a path: give the name of a file or folder.")
    return Path(os.path.expanduser(path))  # noqa: PTH111 (Path.expanduser raises on a name such as ~draft.nc)


def sync(path: Path) -> None:
    """Wait until the file is on the disk."""
    with path.open("r+b") as written:
        os.fsync(written.fileno())


def writable(path: str | os.PathLike[str], overwrite: bool) -> Path:
    """`path`, if its folder exists and nothing is overwritten unasked."""
    path = as_path(path)
    if not path.parent.is_dir():
        raise BadInput(f"Cannot write {path}: there is no folder {path.parent}. Make it first.")
    if not os.access(path.parent, os.W_OK):
        raise BadInput(f"Cannot write {path}: the folder {path.parent} is read-only. Choose another.")
    if os.path.lexists(path) and not overwrite:
        raise BadInput(f"{path} exists already: choose another name, or pass overwrite=True (--overwrite).")
    return path


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A temporary path, which takes the place of `path` once the body has written it whole."""
    temporary = path.with_name(f".{path.stem}.{uuid.uuid4().hex[:8]}.partial{path.suffix}")
    try:
        yield temporary
        sync(temporary)
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)

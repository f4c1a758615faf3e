"""Writing files so that a crash or a full disk never damages what was there."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from jaxsample.errors import BadInput


def writable(path: str | os.PathLike[str], overwrite: bool) -> Path:
    """`path`, if its folder exists and nothing is overwritten unasked."""
    path = Path(path)
    if not path.parent.is_dir():
        raise BadInput(f"Cannot write {path}: there is no folder {path.parent}. Make it first.")
    if not os.access(path.parent, os.W_OK):
        raise BadInput(f"Cannot write {path}: the folder {path.parent} is read-only. Choose another.")
    if path.exists() and not overwrite:
        raise BadInput(f"{path} exists already: choose another name, or pass overwrite=True (--overwrite).")
    return path


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A temporary path, which takes the place of `path` once the body has written it whole."""
    temporary = path.with_name(f".{path.stem}.{uuid.uuid4().hex[:8]}.partial{path.suffix}")
    try:
        yield temporary
        with temporary.open("r+b") as written:
            os.fsync(written.fileno())
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)

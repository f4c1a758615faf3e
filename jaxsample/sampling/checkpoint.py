"""A run's ledger in one file, replaced whole or not at all."""

import hashlib
import time
import warnings
import zipfile
from collections.abc import Iterable, Mapping
from typing import Any

import jax
import numpy as np

from jaxsample.errors import BadInput
from jaxsample.files import replacing, writable
from jaxsample.models import Model

FORMAT_VERSION = 1


class Checkpoint:
    """`identity` maps each thing that decides the samples to a digest. A file that differs in one is refused."""

    def __init__(self, path: Any, interval: float, identity: Mapping[str, str]) -> None:
        if not isinstance(interval, int | float) or not interval >= 0:
            raise BadInput(f"checkpoint_every={interval!r} is not valid: give a number of seconds.")
        self.path = writable(path, overwrite=True)
        if jax.process_count() > 1:
            self.path = self.path.with_name(f"{self.path.name}.{jax.process_index()}")
        # Blocks commit, and commits are saved, each twice an interval: so nothing is older than one interval.
        self.period = interval / 2
        self._identity = {f"identity/{name}": np.array(value) for name, value in identity.items()}
        self._saved_at = time.monotonic()

    def due(self) -> bool:
        return time.monotonic() - self._saved_at >= self.period

    def load(self) -> dict[str, np.ndarray]:
        if not self.path.exists():
            return {}
        try:
            with np.load(self.path, allow_pickle=False) as file:
                arrays = dict(file)
            version = int(arrays.pop("jaxsample_checkpoint"))
        except (OSError, EOFError, ValueError, KeyError, TypeError, zipfile.BadZipFile):
            raise BadInput(f"{self.path} is not a jaxsample checkpoint, or is damaged: choose another path.") from None
        if version > FORMAT_VERSION:
            raise BadInput(f"{self.path} has checkpoint format {version}, which is newer than this jaxsample: upgrade.")
        for name, value in self._identity.items():
            if arrays.pop(name, None) != value:
                raise BadInput(
                    f"{self.path} is the checkpoint of another run: it differs in {name.removeprefix('identity/')}. "
                    "Repeat the call that made it, or choose another path."
                )
        return arrays

    def save(self, arrays: Mapping[str, np.ndarray]) -> None:
        content: dict[str, Any] = {"jaxsample_checkpoint": FORMAT_VERSION, **self._identity, **arrays}
        try:
            with replacing(self.path) as temporary, temporary.open("wb") as file:
                np.savez(file, **content)
        except OSError as error:  # the run itself is still sound, and stopping would lose more
            warnings.warn(f"Could not write the checkpoint {self.path} ({error}); the last one stands.", stacklevel=2)
        self._saved_at = time.monotonic()


def digest(parts: Iterable[Any]) -> str:
    """A fingerprint of arrays, numbers and strings."""
    result = hashlib.sha256()
    for part in map(np.ascontiguousarray, parts):
        result.update(f"{part.dtype.str}{part.shape}".encode())
        result.update(part.tobytes())
    return result.hexdigest()


def model_digest(models: Iterable[Model]) -> str:
    def parts(model: Model) -> list[Any]:
        return [model.name, model.graph.n, model.graph.edges, model.pins, model.site_values(), model.edge_values()]

    return digest(part for model in models for part in parts(model))

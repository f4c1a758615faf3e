"""What every call that runs chains takes: one model or a list of them, within the limits of a run."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import jax

from jaxsample.errors import BadInput
from jaxsample.models import Ensemble, Model, require_model
from jaxsample.seeds import Key, batch_keys, key_of

DEFAULT_CHAINS = 1024
MAX_CHAINS = 2**32
MAX_TIME = 2**31 - 1


@dataclass(frozen=True)
class Models:
    """One model or a batch, as a list."""

    each: list[Model]
    batch: bool
    ensemble: Ensemble | None = None

    @classmethod
    def of(cls, given: Any) -> "Models":
        batch = isinstance(given, Iterable) and not isinstance(given, str) and not hasattr(given, "edges")
        models = [require_model(model) for model in (given if batch else [given])]
        if any(isinstance(value, jax.core.Tracer) for model in models for value in model.params.values()):
            raise BadInput("A model has traced parameters, and this call runs on the host: use js.kernel under jit.")
        return cls(models, batch, given if isinstance(given, Ensemble) else None)

    def keys(self, seed: Any) -> list[Key]:
        return batch_keys(seed, len(self.each)) if self.batch else [key_of(seed)]

"""One model's count: what was asked for, and the work spent on it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import special

from jaxsample.counting.result import Curve, LogZ
from jaxsample.errors import Argument, Message, Remedy, TooLarge
from jaxsample.models import Model
from jaxsample.results import Guarantee
from jaxsample.runtime import Progress, Workers
from jaxsample.seeds import Key, fold

# A run aims this far below the error asked for, so that its own spread seldom decides whether it is the last.
AIM = 0.75


class Untrusted(Exception):
    """The chains failed a check. `reason` says which, and `remedies` lists the arguments that may help."""

    def __init__(self, reason: str, remedies: tuple[Remedy, ...] = ()) -> None:
        super().__init__(reason)
        self.reason, self.remedies = reason, remedies


@dataclass(kw_only=True, eq=False)
class CountTask:
    model: Model
    key: Key
    error: float
    confidence: float
    max_updates: float
    max_sweeps: int | None
    accept_diagnosed: bool = False
    shares_tiles: bool = False  # it is small enough to run beside others, whether or not there are any
    workers: Workers
    progress: Progress
    updates: float = 0.0
    _streams: int = 0

    def fresh_key(self) -> Key:
        self._streams += 1
        return fold(self.key, self._streams)

    def quantile(self, freedom: float = math.inf) -> float:
        """The half-width of an interval in standard errors, by Student's t."""
        return float(-special.stdtrit(min(freedom, 1e9), (1 - self.confidence) / 2))

    def half_width(self, variances: np.ndarray, replicas: int) -> float:
        """For a sum of independent terms, each the mean of so many replicas (Welch and Satterthwaite)."""
        total = variances.sum()
        return self.quantile((replicas - 1) / ((variances / total) ** 2).sum()) * math.sqrt(total) if total else 0.0

    def afford(self, updates: float, remedy: str = "Ask for a larger error") -> None:
        if not self.updates + updates <= self.max_updates:
            task = Message("ln Z of ", self.model.mention, " within ", Argument("error", self.error))
            limit = Argument("max_updates", self.max_updates, f"{self.max_updates:.1e}")
            need = Message(f" needs about {self.updates + updates:.1e} site updates, past ", limit)
            raise TooLarge(task, need, ". ", remedy, ", or raise ", Remedy.named("max_updates"), ".")

    def result(
        self, value: float, error: float, method: str, guarantee: Guarantee, ladder: Curve | None = None
    ) -> LogZ:
        """The ladder's energies come in the standard form, and are given in the model's own."""
        if ladder is not None and ladder.mean_energy is not None:
            rungs: Iterator[Any] = (self.model.scaled(scale) for scale in ladder.scales.tolist())
            energies = [rung.energy_from_standard(mean) for rung, mean in zip(rungs, ladder.mean_energy, strict=True)]
            ladder = replace(ladder, mean_energy=np.array(energies))
        return LogZ(
            value=float(value),
            low=float(value - error),
            high=float(value + error),
            confidence=self.confidence,
            method=method,
            guarantee=guarantee,
            updates=self.updates,
            ladder=ladder,
        )

"""What a diagnosis is asked, and what it finds for one model."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from jaxsample.diagnostics.influence.sites import free_sites
from jaxsample.dynamics import Dynamics
from jaxsample.errors import Message
from jaxsample.models import Model
from jaxsample.plan import Threshold


@dataclass(frozen=True, kw_only=True)
class Question:
    """The command's options, checked."""

    parts: set[str]
    dynamics: Dynamics
    degree_threshold: Threshold
    chains: int
    draws: int | None
    width: float | None
    epsilon: float
    block_size: int
    seed: int
    accept_diagnosed: bool


@dataclass(eq=False)
class Diagnosis:
    model: Model
    question: Question
    threshold: int | None  # D, with "auto" settled
    figures: dict[str, Any] = field(default_factory=dict)  # under their names in the JSON document
    arrays: dict[str, np.ndarray] = field(default_factory=dict)  # for the picture
    guarantees: set[str] = field(default_factory=set)  # the kinds of all the samples that were used
    refusal: Message | None = None  # why the figures that need samples of the model are missing

    @cached_property
    def moving_sites(self) -> int:
        return int(free_sites(self.model, self.threshold).sum())

    @property
    def sweep_length(self) -> int:
        """The steps or sweeps in which each site is updated about once."""
        return self.question.dynamics.sweep_length(self.moving_sites)

"""What parallel tempering found on every rung."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from jaxsample.results.samples import Samples


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Ladder:
    """Rung k is the model at `scales[k]` of its strength, from 0, where sites are independent, up to 1."""

    scales: np.ndarray
    rungs: tuple[Samples, ...]
    swap_rates: np.ndarray  # between each rung and the next
    round_trips: np.ndarray  # for each chain, from the first rung to the last and back

    def __repr__(self) -> str:
        return f"Ladder({len(self.rungs)} rungs, {self.round_trips.mean():.3g} round trips a chain)"

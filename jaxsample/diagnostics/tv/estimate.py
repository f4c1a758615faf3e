"""A TV distance with its interval, and the pieces that it is made of."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from jaxsample.results import Estimate


@dataclass(frozen=True, repr=False, kw_only=True)
class TVEstimate(Estimate):
    """`plug_in` is the distance of the chains' histogram from the model, and `noise_floor` what that reads on average
    for as many perfect samples; both are NaN where they cannot be found. `invalid_share` of the states have weight 0.
    """

    quantity: str = "TV distance"
    plug_in: float
    noise_floor: float
    invalid_share: float
    chains: int


class Gap(NamedTuple):
    """The samples' probability of an event less the model's, on chains that had no part in choosing the event."""

    value: float
    low: float
    event: str


class Ceiling(NamedTuple):
    high: float
    source: str


class PlugIn(NamedTuple):
    value: float = math.nan
    noise_floor: float = math.nan

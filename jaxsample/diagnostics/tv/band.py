"""A measured TV curve as plain arrays, and the mixing time read from it."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from jaxsample.diagnostics.tv.estimate import TVEstimate
from jaxsample.errors import BadInput, Message, fraction
from jaxsample.results import Estimate

if TYPE_CHECKING:
    import xarray as xr

NUMBERS = ("value", "low", "high", "plug_in", "noise_floor", "invalid_share")


@dataclass(frozen=True)
class Band:
    """What the Dataset of `js.tv_curve` holds. It is far quicker to make, which counts in a long list."""

    times: list[int]
    numbers: Mapping[str, np.ndarray]
    methods: Sequence[str]
    about: Mapping[str, Any]

    @classmethod
    def of(cls, times: list[int], estimates: Sequence[TVEstimate], about: Mapping[str, Any]) -> Band:
        numbers = {name: np.array([getattr(each, name) for each in estimates]) for name in NUMBERS}
        # Every update keeps the model's law, so the distance never rises, and a bound serves its neighbours too.
        low = np.maximum.accumulate(numbers["low"][::-1])[::-1]
        high = np.maximum(np.minimum.accumulate(numbers["high"]), low)
        numbers |= {"low": low, "high": high, "value": numbers["value"].clip(low, high)}
        return cls(times, numbers, [each.method for each in estimates], about)

    def to_dataset(self) -> xr.Dataset:
        import xarray as xr

        # An array of text would lose the parts of a message, which a config spells in its own way.
        kind = object if any(isinstance(method, Message) for method in self.methods) else str
        columns = {**self.numbers, "method": np.array(self.methods, kind)}
        return xr.Dataset({name: ("time", each) for name, each in columns.items()}, {"time": self.times}, self.about)

    def mixing_time(self, epsilon: float) -> Estimate:
        def times_when(name: str, is_within: bool) -> list[int]:
            values = self.numbers[name].tolist()
            return [time for time, value in zip(self.times, values, strict=True) if (value <= epsilon) == is_within]

        threshold = self.about["degree_threshold"]
        return Estimate(
            value=float(min(times_when("value", True), default=math.inf)),
            low=float(max(times_when("low", False), default=-1) + 1),
            high=float(min(times_when("high", True), default=math.inf)),
            confidence=float(self.about["confidence"]),
            quantity=f"mixing time to TV distance {epsilon:g}",
            dynamics=self.about["dynamics"],
            degree_threshold=None if isinstance(threshold, str) else int(threshold),
            unit=self.about["unit"],
        )


def mixing_time(curve: xr.Dataset, epsilon: float = 0.25) -> Estimate:
    """min {t : d(t) ≤ epsilon} for the curve's start, with the curve's confidence. It is inf beyond the curve's end.

    >>> import jaxsample as js
    >>> found = mixing_time(js.tv_curve(js.HardCore(js.grid(3)), range(12), chains=4096))
    >>> 1 <= found.low <= found.value <= found.high < 12
    True
    """
    epsilon, times = fraction("epsilon", epsilon), require_curve(curve)["time"].values.tolist()
    numbers = {name: curve[name].values for name in ("value", "low", "high")}
    return Band(times, numbers, (), curve.attrs).mixing_time(epsilon)


def require_curve(curve: Any) -> xr.Dataset:
    if not {"value", "low", "high"} <= set(getattr(curve, "data_vars", ())) or "unit" not in curve.attrs:
        raise BadInput(f"Expected a curve, got {type(curve).__name__}: give one result of js.tv_curve.")
    return curve

"""What counting returns."""

import math
from dataclasses import dataclass

import numpy as np

from jaxsample.results import Estimate, Guarantee


@dataclass(frozen=True, eq=False, kw_only=True)
class Curve:
    """The model at each of `scales` of its strength: every free site's fugacity, or every coupling, times that.

    `errors` are the half-widths of the intervals of `log_z`. A rung is `proven` if it and all below it had perfect
    samples. Ising has `mean_energy`, under each rung's own couplings, and the other models have `mean_size`.
    """

    scales: np.ndarray
    log_z: np.ndarray
    errors: np.ndarray
    proven: np.ndarray
    mean_size: np.ndarray | None = None
    mean_energy: np.ndarray | None = None


@dataclass(frozen=True, repr=False, kw_only=True)
class LogZ(Estimate):
    """ln Z. `guarantee` describes the samples behind the interval, and `updates` counts the site updates spent."""

    guarantee: Guarantee
    quantity: str = "ln Z"
    updates: float = 0.0
    ladder: Curve | None = None

    @property
    def error(self) -> float:
        """Half the width of the interval."""
        return (self.high - self.low) / 2

    @property
    def z(self) -> str:
        """Z as text, however large. At fugacity 1 it is the number of states."""
        return scientific(self.value)


def scientific(logarithm: float, digits: int = 4) -> str:
    """e^logarithm as text.

    >>> scientific(1e5), scientific(math.log(39))
    ('2.807e+43429', '39')
    """
    if not math.isfinite(logarithm) or abs(logarithm) < digits * math.log(10):
        return f"{math.exp(logarithm):.{digits}g}"
    exponent, rest = divmod(logarithm / math.log(10), 1)
    mantissa, carry = f"{10**rest:.{digits - 1}e}".split("e")
    return f"{mantissa}e{int(exponent) + int(carry):+d}"

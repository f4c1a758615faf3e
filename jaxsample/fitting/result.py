"""What a fit returns."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from jaxsample.models import Model
from jaxsample.results import Estimate


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Fit:
    """The fitted `model`, and the worst `error` of its marginals and correlations, measured afresh.

    `history` has that error at each step, as the step itself saw it: with chains, mostly noise by the end.
    `residuals` has fitted minus target under each fitted parameter's name, shaped like it, and 0 where it was held.
    `failure` is None if the error is within `tolerance`, and else says what went wrong.
    """

    model: Model
    error: Estimate
    tolerance: float
    history: np.ndarray
    residuals: Mapping[str, np.ndarray]
    method: str
    failure: str | None = None
    infeasible: bool = False

    @property
    def converged(self) -> bool:
        return self.failure is None

    def __repr__(self) -> str:
        verdict = f"within {self.tolerance:g}" if self.converged else f"FAILED: {self.failure}"
        return f"Fit({self.model!r}, {len(self.history):,} steps, worst error {self.error}, {verdict})"

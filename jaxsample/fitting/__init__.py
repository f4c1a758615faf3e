"""Parameters that give target marginals, or that maximise the likelihood of observed states."""

from jaxsample.fitting.api import fit
from jaxsample.fitting.result import Fit

__all__ = ["Fit", "fit"]

"""The exact transition operator of each dynamics, for models whose states can be listed."""

from jaxsample.diagnostics.operators.api import spectral_gap, transition_operator
from jaxsample.diagnostics.operators.eigen import MAX_DENSE
from jaxsample.diagnostics.operators.operator import Operator
from jaxsample.diagnostics.operators.states import MAX_STATES

__all__ = ["MAX_DENSE", "MAX_STATES", "Operator", "spectral_gap", "transition_operator"]

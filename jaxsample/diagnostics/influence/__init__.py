"""Influences between sites, spectral independence and the marginal bound (section 3 of the paper)."""

from jaxsample.diagnostics.influence.independence import spectral_independence
from jaxsample.diagnostics.influence.marginals import marginal_bound
from jaxsample.diagnostics.influence.matrix import Influence, influence_matrix, influence_row_sums
from jaxsample.diagnostics.influence.worst_case import worst_case_independence

__all__ = [
    "Influence",
    "influence_matrix",
    "influence_row_sums",
    "marginal_bound",
    "spectral_independence",
    "worst_case_independence",
]

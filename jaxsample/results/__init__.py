"""Samples, estimates and guarantees as plain data, and their files."""

from jaxsample.results.estimate import Estimate
from jaxsample.results.guarantee import Guarantee
from jaxsample.results.samples import Samples

__all__ = ["Estimate", "Guarantee", "Samples"]

"""The ground truth: enumeration and variable elimination. It shares no code with the sampler that it judges."""

from jaxsample.exact.enumeration import distribution

__all__ = ["distribution"]

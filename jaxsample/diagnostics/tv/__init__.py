"""Total variation distance between a sampler's law and its model, with confidence bounds that hold at any size."""

from jaxsample.diagnostics.tv.band import mixing_time
from jaxsample.diagnostics.tv.curve import tv_curve
from jaxsample.diagnostics.tv.distance import tv_distance
from jaxsample.diagnostics.tv.estimate import TVEstimate
from jaxsample.diagnostics.tv.figure import plot_tv_curve

__all__ = ["TVEstimate", "mixing_time", "plot_tv_curve", "tv_curve", "tv_distance"]

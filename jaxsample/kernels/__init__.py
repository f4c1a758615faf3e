"""Pure JAX, the same for every device: random words, the packed sweep, tree programs and single-site steps."""

from jaxsample.kernels.shapes import Index, SiteBounds, SiteWords, Time
from jaxsample.kernels.state import Chains, LaneTables, Problem, by_site, lower_bound, start, start_intervals, tag_of
from jaxsample.kernels.sweep import finalise
from jaxsample.kernels.turns import redraw_row

"""Thermodynamic integration: ln Z(1) = ln Z(0) + ∫ slope(t) dt, on a ladder of scales t that refines itself."""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from jaxsample.counting import quadrature
from jaxsample.counting.job import AIM, CountTask, Untrusted
from jaxsample.counting.lengths import Rounds
from jaxsample.counting.replicas import Berth, Family
from jaxsample.counting.result import Curve, LogZ
from jaxsample.counting.starts import compare_directions, guarantee_of
from jaxsample.counting.tallies import tally_sites
from jaxsample.counting.together import Steps
from jaxsample.errors import Argument, Message, Phrase, TooLarge
from jaxsample.models import FREE
from jaxsample.models.counting import AnnealingPath, Slopes
from jaxsample.packing import LANES
from jaxsample.results.guarantee import closed_form
from jaxsample.runtime import Group

_PANEL_WIDTH, _FIRST_PANELS, _MOST_PANELS = 4.5, 16, 64
_QUADRATURE_SHARE = 0.15  # of the error
_FEW = 2  # flips that may have been missed, as a standard error
_ROUNDING = 2.0**-23  # the kernels hold parameters in float32


class _SlopeTotals:
    """Watches the two weighted totals over the free sites from which a path finds its slope."""

    kernel = staticmethod(tally_sites)

    def probes(self, group: Group, details: Sequence[AnnealingPath]) -> np.ndarray:
        return np.zeros(1, np.int32)

    def read(self, group: Group, details: Sequence[AnnealingPath], totals: np.ndarray) -> np.ndarray:
        found = []
        for member in np.flatnonzero(group.wanted).tolist():
            rung = group.models[member]
            free = rung.fixed == FREE
            rows = group.plan.tables.site_rows[group.plan.sites_of(member)][free]
            weights = details[member].tally_weights(rung.site_values()[free])
            found.append([np.einsum("s,sw->w", weight, totals[rows, column]) for column, weight in enumerate(weights)])
        return np.array(found)


def anneal(job: CountTask) -> Steps[LogZ]:
    """The variable of integration is u = ln(1 + strength · t), which moves the zeros of Z near t = 0 far away."""
    path = job.model.annealing_path()
    if not path.strength:
        return job.result(path.base + path.first_slope, 0, "anneal", closed_form("the model is the trivial one"))
    top = math.log1p(path.strength)
    cuts = np.linspace(0, top, min(math.ceil(top / _PANEL_WIDTH), _FIRST_PANELS) + 1)
    panels: dict[tuple[float, float], Berth] = {}
    while len(cuts) <= _MOST_PANELS + 1:
        scales = np.expm1(quadrature.nodes(cuts)) / path.strength
        scales[-1] = 1
        spans = list(pairwise(cuts.tolist()))
        panels = {span: panels[span] for span in spans if span in panels}
        for span, own in reversed(list(zip(spans, scales[1:].reshape(len(spans), -1), strict=True))):
            if span not in panels:
                rungs = [job.model.scaled(scale) for scale in own.tolist()]
                panels[span] = yield Family(job, rungs, _SlopeTotals(), [path] * len(rungs), ladder=True)
        found = yield from _integrate(job, path, cuts, scales, Rounds([panels[span] for span in spans]))
        if isinstance(found, LogZ):
            return found
        cuts = np.sort(np.concatenate([cuts, (cuts[:-1] + cuts[1:])[found] / 2]))
    raise Untrusted(f"{_MOST_PANELS * quadrature.STEPS} rungs do not resolve the slope of ln Z")


def _integrate(
    job: CountTask, path: AnnealingPath, cuts: np.ndarray, scales: np.ndarray, rounds: Rounds
) -> Steps[LogZ | np.ndarray]:
    """The result, or a mask of the panels to halve."""
    weights, stretch = quadrature.cumulative_weights(cuts), scales + 1 / path.strength  # dt / du
    proven = np.concatenate([[True], *(berth.proven for berth in rounds.berths)])
    coefficients = np.zeros((len(scales) - 1, 1))
    while True:
        totals = yield from rounds.run()
        seen = path.slopes(scales[1:], *totals.swapaxes(0, 1))
        words = seen.slope.shape[1]
        # Only a pilot may be corrected by coefficients fitted to itself.
        fitted = _regression(seen)
        slopes = seen.slope - (coefficients if rounds.final else fitted) * seen.control
        slopes = np.concatenate([np.full((1, words), path.first_slope), slopes])
        values, coefficients = slopes * stretch[:, None], fitted
        means, variances = values.mean(axis=1), values.var(axis=1, ddof=1) / words
        # Where flips are so rare that none is seen, the words all agree and yet the slope is not certain.
        unseen = np.r_[0, _FEW * path.flip_size(scales[1:]) * stretch[1:] / (LANES * words * rounds.sweeps)]
        variances += unseen**2
        compare_directions((weights[-1, :, None] * values)[~proven])

        errors = quadrature.panel_errors(cuts, means, variances)
        if errors.sum() > _QUADRATURE_SHARE * job.error:
            return errors > _QUADRATURE_SHARE * job.error / len(errors)
        rounding = _ROUNDING * abs(means[-1])
        if rounding > job.error / 2:
            raise TooLarge(
                Message(
                    Argument("error", job.error), " is finer than float32 parameters allow for ", job.model.mention
                ),
                f": ask for {3 * rounding:.1g} or more, or use ",
                Phrase("js.exact.log_z", "jaxsample exact"),
                ".",
            )
        biases = np.concatenate([[0], np.repeat(np.cumsum(errors), quadrature.STEPS) + rounding])
        widths = np.array([job.half_width(row**2 * variances, words) for row in weights]) + biases
        if rounds.final and widths[-1] <= job.error:
            break
        spare = AIM * (job.error - biases[-1])
        rounds.plan((weights[-1] ** 2 * variances)[1:], (spare / job.quantile(words - 1)) ** 2)

    curve = Curve(
        scales=scales,
        log_z=path.base + weights @ means,
        errors=widths,
        proven=np.logical_and.accumulate(proven),
        **{path.mean_name: path.means(scales * slopes.mean(axis=1), seen)},
    )
    return job.result(curve.log_z[-1], widths[-1], "anneal", guarantee_of(proven[1:], "rungs"), curve)


def _regression(seen: Slopes) -> np.ndarray:
    """For each rung, the multiple of the control variate that leaves the least variance."""
    slope, control = (each - each.mean(axis=1, keepdims=True) for each in (seen.slope, seen.control))
    return ((slope * control).sum(axis=1) / np.maximum((control**2).sum(axis=1), 1e-300))[:, None]

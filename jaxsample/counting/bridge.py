"""ln Z from parallel tempering, by Bennett's acceptance ratio between neighbouring rungs. It has no quadrature."""

import math

import numpy as np
from scipy import special

from jaxsample.counting.job import AIM, CountTask, Untrusted
from jaxsample.counting.result import Curve, LogZ
from jaxsample.dynamics import Tempering
from jaxsample.errors import NotMixed
from jaxsample.models.counting import AnnealingPath
from jaxsample.results import Samples
from jaxsample.results.guarantee import closed_form
from jaxsample.sampling import sample
from jaxsample.seeds import seed_of

_CHAINS, _SPACING, _PILOT_LOOKS = 512, 8, 8
_ALONG_THE_PATH = Tempering(keep_fields=True)


def by_tempering(job: CountTask) -> LogZ:
    path = job.model.annealing_path()
    if not path.strength:
        return job.result(path.base + path.first_slope, 0, "tempering", closed_form("the model is the trivial one"))
    try:
        samples = sample(
            job.model,
            _CHAINS,
            seed=seed_of(job.fresh_key()),
            dynamics=_ALONG_THE_PATH,
            max_sweeps=job.max_sweeps,
            progress=job.progress,
        )
    except NotMixed as error:
        failed = error.results[0].guarantee
        raise Untrusted(failed.method, failed.remedies) from None
    assert samples.ladder is not None
    guarantee, scales = samples.guarantee, samples.ladder.scales
    sweep_updates = float(_CHAINS * len(scales) * job.model.n_sites)
    job.updates += samples.time * sweep_updates
    gains, _ = _look(path, samples)
    steps, looks, final = np.array([_balance(*pair) for pair in zip(*gains, strict=True)]), _PILOT_LOOKS, False
    while True:
        job.progress.begin("averaging over the ladder" if final else "pilot: measuring the variance", looks)
        accepted, means = np.zeros(gains.shape), np.zeros(len(scales))
        for _ in range(looks):
            samples = sample(job.model, dynamics=_ALONG_THE_PATH, init=samples, sweeps=_SPACING)
            gains, seen = _look(path, samples)
            accepted += special.expit((gains - steps[:, None]) * np.array([1, -1])[:, None, None]) / looks
            means += seen / looks
            job.progress.add(1)
        job.updates += looks * _SPACING * sweep_updates
        up, down = rates = accepted.mean(axis=2)
        if rates.min() * _CHAINS * looks < 100:
            raise Untrusted("two neighbouring rungs of the tempering ladder hardly overlap")
        steps = steps + np.log(up / down)
        # Each chain is an independent ladder, so the spread of its whole sum holds every correlation.
        terms = np.cumsum(np.subtract(*(accepted / rates[:, :, None])), axis=0)
        widths = job.quantile(_CHAINS - 1) * np.concatenate([[0], terms.std(axis=1, ddof=1)]) / math.sqrt(_CHAINS)
        if final and widths[-1] <= job.error:
            break
        needed = max(looks * (widths[-1] / (AIM * max(job.error, 1e-100))) ** 2, _PILOT_LOOKS)
        job.afford(needed * _SPACING * sweep_updates)
        final = needed <= 32 * looks
        looks = math.ceil(needed if final else needed / 16)

    curve = Curve(
        scales=scales,
        log_z=path.base + np.concatenate([[0], np.cumsum(steps)]),
        errors=widths,
        proven=scales == 0,
        **{path.mean_name: means},
    )
    return job.result(curve.log_z[-1], widths[-1], "tempering", guarantee, curve)


def _look(path: AnnealingPath, samples: Samples) -> tuple[np.ndarray, np.ndarray]:
    assert samples.ladder is not None
    return path.gains(samples.ladder.scales, np.concatenate([rung.words for rung in samples.ladder.rungs], axis=1))


def _balance(lower: np.ndarray, upper: np.ndarray) -> float:
    """A first guess at a step's ln(ratio). Any guess gives a right answer, and a good one the least variance."""
    if np.isinf(upper).any():
        return -math.log(max(np.isfinite(upper).mean(), 1 / len(upper)))
    return float(lower.mean() + upper.mean()) / 2

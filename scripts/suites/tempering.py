"""Parallel tempering on models that plain sweeps cannot mix. Grids_11 is from the UAI 2014 competition."""

from functools import partial

import numpy as np
from benchmark import timed

import jaxsample as js


def down_phase(side, sweeps):
    model = js.Ising(js.torus(side), coupling=0.6, field=0.001)
    start = np.zeros(model.n_sites)
    samples, seconds = timed(js.sample, model, 512, dynamics="tempering", init=start, sweeps=sweeps, draws=20, thin=100)
    down = (samples.trace["magnetisation"] < 0).mean(axis=1)
    return f"{down.mean():.3f} ± {down.std() / len(down) ** 0.5:.3f} in {seconds:.0f} s; {samples.ladder!r}"


def worst_marginal(path):
    published = np.array(path.with_suffix(".uai.MAR").read_text().split()[2:], float)[2::3]
    samples, seconds = timed(js.sample, js.read_model(path), dynamics="tempering", draws=30, thin=10)
    return f"{np.abs(samples.trace.means - published).max():.4f} in {seconds:.0f} s; {samples.guarantee}"


def log_z(path):
    return "{} in {:.0f} s".format(*timed(js.log_z, js.read_model(path), method="tempering"))


def rows(options):
    side, sweeps = (4, 10) if options.quick else (32, 12_000)
    work = f"{side} × {side} torus, J = 0.6, h = 0.001, from all down: weight of the down phase"
    yield work, "0.12 ± 0.02", partial(down_phase, side, sweeps)
    if options.shared:
        path = options.shared / "graphs/uai/Grids_11.uai"
        yield "Grids_11, worst marginal", "0.02 in 60 s", partial(worst_marginal, path)
        yield "Grids_11, ln Z", "390.077 ± 0.05 in 60 s", partial(log_z, path)

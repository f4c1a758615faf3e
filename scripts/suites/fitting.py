"""js.fit on the marginals of planted fugacities, checked on samples of its own."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from benchmark import cold

import jaxsample as js

# It has a process of its own, so that the time includes compiling.
FIT = """
import sys, numpy as np, jaxsample as js
targets = np.load(sys.argv[1])
result = js.fit(js.HardCore(js.gnp(len(targets), 4, seed=0)), marginals=targets, tolerance=float(sys.argv[3]))
np.save(sys.argv[2], result.model.fugacity)
print("worst marginal, as the fit reports it:", result.error)
"""


def precise_marginals(model, draws, seed):
    return js.sample(model, 2048, seed=seed, draws=draws, thin=3, record=[]).trace.means


def fit_planted(n, draws, tolerance):
    planted = js.HardCore(js.gnp(n, 4, seed=0), np.exp(np.random.default_rng(0).uniform(-0.4, 0.4, n)))
    targets = precise_marginals(planted, draws, seed=1)
    with tempfile.TemporaryDirectory() as folder:
        given, found = Path(folder, "targets.npy"), Path(folder, "fugacity.npy")
        np.save(given, targets)
        run = cold("-c", FIT, given, found, tolerance)
        fugacity = np.load(found)
    worst = np.abs(precise_marginals(planted.with_params(fugacity=fugacity), draws, seed=2) - targets).max()
    misses = np.abs(fugacity / planted.fugacity - 1)
    return (
        f"{run}; on other samples {worst:.4f}; fugacities off by {np.median(misses):.2%}, at worst {misses.max():.2%}"
    )


def rows(options):
    n, draws, tolerance = (400, 32, 0.02) if options.quick else (10_000, 2048, 0.003)
    yield f"{n:,} fugacities on G(n, 4/n), cold", f"{tolerance} in 30 s", partial(fit_planted, n, draws, tolerance)

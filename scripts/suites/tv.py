"""js.tv_distance and js.tv_curve on small graphs, and how often their intervals cover the true distance."""

import sys
from functools import partial

import numpy as np
from benchmark import SCRIPTS, timed

import jaxsample as js

sys.path.insert(0, str(SCRIPTS.parent / "tests"))
from laws import Oracle, knotted, length_of


def distance(model, chains):
    for _ in range(2):
        found, seconds = timed(lambda: js.tv_distance(js.sample(model, chains, sweeps=20)))
    return f"{seconds:.1f} s; {found}, noise floor {found.noise_floor:.2g}"


def curve(model, chains):
    found, seconds = timed(js.tv_curve, model, [1, 2, 5, 20], chains=chains)
    return f"{seconds:.1f} s; {np.round(found.value.values, 5).tolist()}"


def coverage(model, dynamics, threshold, length, seeds):
    oracle = Oracle(model, threshold)
    truth = np.abs(oracle.after(np.zeros(model.n_sites), dynamics, length) - oracle.stationary).sum() / 2
    settings = {"degree_threshold": threshold, **length_of(dynamics, length)}
    found = [js.tv_distance(js.sample(model, 4096, seed=seed, **settings)) for seed in range(seeds)]
    covered = sum(each.low <= truth <= each.high for each in found)
    return f"{covered} of {seeds} cover {truth:.3g}; median width {np.median([e.high - e.low for e in found]):.3g}"


def rows(options):
    chains, seeds = (10**4, 2) if options.quick else (10**7, 200)
    graph = js.gnp(20, 4, seed=0)
    for model in (js.HardCore(graph), js.Ising(graph, edge_weight=0.7), js.Matchings(graph)):
        work = f"distance, {model.name} on 20 vertices, {chains:,} chains of 20 sweeps, sampling included, warm"
        yield work, "10 s", partial(distance, model, chains)
    yield f"curve at 4 times, hardcore, {10 * chains:,} chains", "", partial(curve, js.HardCore(graph), 10 * chains)
    for model, dynamics, threshold, lengths in [
        (js.HardCore(knotted(), 1.3), "sweep", None, (1, 4, 40)),
        (js.Ising(knotted(), edge_weight=0.55), "sweep", 3, (1, 40)),
        (js.Matchings(knotted(), 0.8), "random", 3, (5, 200)),
        (js.HardCore(knotted(), 1.3), "metropolis", None, (20, 500)),
    ]:
        for length in lengths:
            work = f"coverage, {model.name} on 12 vertices, `{dynamics}`, D = {threshold}, length {length}"
            yield work, "179 of 200", partial(coverage, model, dynamics, threshold, length, seeds)

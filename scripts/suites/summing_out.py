"""What summing out hubs saves in sweeps, and what it costs in seconds."""

from functools import partial

import numpy as np
from benchmark import rate, timed

import jaxsample as js


def models_at(share, graph, d):
    """Both models, at a share of their uniqueness thresholds."""
    return {
        "hard-core": js.HardCore(graph, share * js.theory.critical_fugacity(d)),
        "Ising": js.Ising(graph, coupling=-np.arctanh(share / d)),
    }


def perfect_seconds(model, threshold, seeds):
    """The mean over seeds, as the pilot's choice of a length varies by more than the cost that is measured."""
    js.sample(model, degree_threshold=threshold)
    return np.mean([timed(js.sample, model, seed=seed, degree_threshold=threshold)[1] for seed in range(seeds)])


def saving_and_cost(model, threshold, seeds):
    times = js.diagnostics.coupling_times(model, chains=1024, dynamics="sweep", degree_threshold=threshold).times
    updates, _, result = rate(model, degree_threshold=threshold)
    return (
        f"{result.summed_out.sum()} sites summed out; intervals close after {times.mean():.1f} ± "
        f"{1.96 * times.std() / len(times) ** 0.5:.1f} sweeps; {updates:.2g} updates/s; "
        f"1,024 perfect samples in {perfect_seconds(model, threshold, seeds):.2f} s"
    )


def default_over_none(name, sizes, seeds):
    degrees = np.random.default_rng(7).permutation(np.linspace(3, 6, len(sizes)).round(1)).tolist()
    ratios = []
    for seed, (n, d) in enumerate(zip(sizes, degrees, strict=True), 100):
        model = models_at(0.7, js.gnp(n, d, seed), d)[name]
        ratios.append(perfect_seconds(model, "auto", seeds) / perfect_seconds(model, None, seeds))
    return f"mean {np.mean(ratios):.2f}, from {min(ratios):.2f} to {max(ratios):.2f}"


def rows(options):
    n, graphs, seeds = (200, 1, 1) if options.quick else (10_000, 10, 8)
    for name, model in models_at(0.9, js.gnp(n, 4), 4).items():
        for threshold in (None, "auto", 8):
            work = f"{name} at 0.9 of its threshold, G({n:,}, 4/n), D = {threshold}"
            yield work, "", partial(saving_and_cost, model, threshold, seeds)
    sizes = np.geomspace(n // 2, 5 * n, graphs).round(-2).astype(int).tolist()
    for name in ("hard-core", "Ising"):
        work = f"{name}, seconds of warm perfect samples on {graphs} untuned graphs: default over None"
        yield work, "1.1", partial(default_over_none, name, sizes, seeds)

"""Many models with few chains each, beside peapods. An update is one spin of one replica on one rung."""

from functools import partial

import numpy as np
from benchmark import three_models, timed

import jaxsample as js

TEMPERATURES = np.geomspace(2.0, 0.9, 16)
LADDER = TEMPERATURES[-1] / TEMPERATURES


def median_seconds(*calls):
    """For each call: warm, and in turns with the others."""
    return np.median([[timed(call)[1] for call in calls] for _ in range(4)][1:], axis=0)


def glass(kind, samples, side, sweeps):
    """Both programs swap after every sweep, and use all cores. Our time includes making the Ensemble."""
    from peapods import Ising

    rng, cube = np.random.default_rng(0), js.lattice([side] * 3)
    shape = (samples, cube.m)
    couplings = rng.choice([-1.0, 1.0], shape) if kind == "bimodal" else rng.normal(size=shape)
    models = [js.Ising(cube, coupling=each, temperature=TEMPERATURES[-1]) for each in couplings]
    peer, found = Ising((side,) * 3, kind, TEMPERATURES, n_replicas=2, n_disorder=samples), {}

    def ours():
        found["batch"] = js.sample(js.Ensemble(models), 2, dynamics="tempering", ladder=LADDER, sweeps=sweeps)

    # With all sweeps but one as its warm-up, the peer measures as little as we do.
    runs = [
        timed(peer.sample, sweeps, pt_interval=1, warmup_ratio=1 - 1 / sweeps, sequential=each)
        for each in (False, True)
    ]
    theirs, (seconds,) = min(seconds for _, seconds in runs), median_seconds(ours)
    updates = samples * 2 * len(LADDER) * cube.n * sweeps / 1e9
    hottest = np.mean([each.ladder.rungs[0].energies for each in found["batch"]]) / cube.n
    return (
        f"{theirs / seconds:.1f}×: {updates / seconds:.2f} and {updates / theirs:.3f} updates/ns; "
        f"energy of a spin at T = 2: {hottest:.3f} and {-abs(peer.energies_avg[0]):.3f}"
    )


def many_graphs(name, count, n, sweeps):
    """The one model has as many updates, from 20 times the chains: with 512 it would use one core, and be slower."""
    many = [three_models(js.gnp(n, 4, seed))[name] for seed in range(count)]
    one = three_models(js.gnp(n * count // 20, 4))[name]
    tempered = partial(js.sample, dynamics="tempering", ladder=np.linspace(0.3, 1, 8), sweeps=sweeps)
    of_many, of_one = median_seconds(partial(tempered, many, 512), partial(tempered, one, 20 * 512))
    updates = count * n * 512 * 8 * sweeps / 1e9
    return f"{of_one / of_many:.2f}: {updates / of_many:.2f} and {updates / of_one:.2f} updates/ns"


def own_pins(name, n, chains):
    model, rng = three_models(js.gnp(n, 4))[name], np.random.default_rng(0)
    states = js.sample(model, chains, seed=1).states
    pins = np.where(rng.random(states.shape) < 0.1, states, -1).astype(np.int8)
    pinned, free = median_seconds(partial(js.sample, model, pins=pins), partial(js.sample, model, chains))
    return f"{pinned / free:.2f}: {pinned:.2f} s and {free:.2f} s"


def scan(count, n, chains, sweeps):
    graph = js.gnp(n, 4)
    models = js.Ensemble(js.HardCore(graph, fugacity) for fugacity in np.linspace(0.1, 1, count))
    calls = (
        partial(js.sample, models, chains, sweeps=sweeps),
        partial(js.sample, models[-1], count * chains, sweeps=sweeps),
    )
    of_scan, of_one = median_seconds(*calls)
    return f"{of_one / of_scan:.2f}: {of_scan:.2f} s and {of_one:.2f} s"


def rows(options):
    samples, side, graphs, n, chains = (16, 4, 4, 100, 64) if options.quick else (1024, 8, 1000, 10_000, 4096)
    for kind, target in (("bimodal", "20×"), ("gaussian", "4×")):
        work = f"{samples:,} {kind} glasses, L = {side}, 2 replicas, 16 rungs, 200 sweeps: our rate over peapods'"
        yield work, target, partial(glass, kind, samples, side, 200)
    for name in ("Ising", "hard-core"):
        work = f"{graphs:,} graphs of 200 vertices, {name}, 8 rungs, 512 chains: rate over that of one large model"
        yield work, "0.5", partial(many_graphs, name, graphs, 200, 20)
    for name in ("Ising", "hard-core"):
        work = f"{chains:,} perfect samples, {name}, n = {n:,}, each with its own pins: time over the unpinned call's"
        yield work, "1.5", partial(own_pins, name, n, chains)
    work = f"a scan of {chains // 16} fugacities with 16 chains each, n = {n:,}: rate over that of one model"
    yield work, "", partial(scan, chains // 16, n, 16, 100)

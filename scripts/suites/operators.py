"""The exact spectral gap, and `jaxsample inspect`."""

from functools import partial

from benchmark import cold_command, timed

import jaxsample as js


def exact_gap(model, dynamics):
    gap, seconds = timed(js.spectral_gap, model, dynamics)
    assert gap.low == gap.high, f"not exact: {gap!r}"
    return f"{seconds:.2f} s"


def rows(options):
    spins, vertices, side, n = (10, 14, 3, 2000) if options.quick else (17, 29, 4, 10**6)
    models = {
        "ising": js.Ising(js.random_regular(spins, 4, seed=0), edge_weight=0.65),
        "hardcore": js.HardCore(js.random_regular(vertices, 4, seed=0), 1.5),
        "matchings": js.Matchings(js.grid(side, side + 1), 1.0),
    }
    for name, model in models.items():
        states = 2**spins if name == "ising" else js.exact.count(model)
        for dynamics in ("random", "metropolis", "sweep"):
            yield f"exact gap, {name}, `{dynamics}`, {states:,} states", "10 s", partial(exact_gap, model, dynamics)
    for name in models:
        inspect = partial(cold_command, "inspect", f"gnp:n={n},d=4", "--model", name)
        yield f"`jaxsample inspect`, {name}, n = {n:,}", "20 s", inspect

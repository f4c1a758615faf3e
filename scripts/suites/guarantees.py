"""The default call, by each route to perfect samples. A first call compiles what the rows above it have not."""

from functools import partial

import numpy as np
from benchmark import CRITICAL_FUGACITY, barabasi_albert, cold_call, timed

import jaxsample as js


def first_and_warm(model, chains):
    (result, first), (_, warm) = (timed(js.sample, model, chains) for _ in range(2))
    return f"{first:.1f} s, then {warm:.1f} s; {result.guarantee}"


def rows(options):
    n, side = (100, 8) if options.quick else (10_000, 64)
    graph, with_hubs, torus = js.gnp(n, 4), barabasi_albert(n), js.torus(side)
    cases = [
        (f"hard-core at 0.95 λc, G({n:,}, 4/n)", js.HardCore(graph, 0.95 * CRITICAL_FUGACITY), 4096, 5),
        (f"Ising at edge weight 0.7, G({n:,}, 4/n)", js.Ising(graph, edge_weight=0.7), 4096, 5),
        (f"matchings at 0.3, G({n:,}, 4/n)", js.Matchings(graph, 0.3), 4096, 2),
        (f"matchings at 1, G({n:,}, 4/n)", js.Matchings(graph, 1), 4096, 5),
        (f"matchings at 2, G({n:,}, 4/n)", js.Matchings(graph, 2), 4096, 20),
        ("matchings at 1, Barabási-Albert", js.Matchings(with_hubs), 1024, 15),
        (f"Ising at J = 0.6, {side} × {side} torus", js.Ising(torus, coupling=0.6), 1024, 5),
        (f"critical Ising, {side} × {side} torus", js.Ising(torus, coupling=np.log1p(2**0.5) / 2), 1024, 25),
        ("Ising at J = 1, Barabási-Albert", js.Ising(with_hubs, coupling=1), 1024, 15),
        (f"Ising at J = 0.35, G({n:,}, 4/n)", js.Ising(graph, coupling=0.35), 1024, 90),
    ]
    for file in ("edgelist/CA-GrQc.txt", "metis/hep-th.graph") if options.shared else ():
        network = js.read_graph(options.shared / "graphs" / file)
        cases += [(f"hard-core at {each}, {file}", js.HardCore(network, each), 1024, 15) for each in (1, 10)]
    for name, model, chains, target in cases:
        yield f"{name}, {chains:,} chains", f"{target} s", partial(first_and_warm, model, chains)

    for name, model, size, chains, target in [
        ("hard-core at 0.9 λc", f"js.HardCore({{}}, {0.9 * CRITICAL_FUGACITY})", 100 * n, 1024, "120 s, 4 GB"),
        ("hard-core at 0.9", "js.HardCore({}, 0.9)", 1000 * n, 32, "90 s, 6 GB"),
        ("matchings at 1", "js.Matchings({})", 100 * n, 1024, "240 s, 6 GB"),
    ]:
        call = f"js.sample({model.format(f'js.gnp({size}, 4)')}, {chains}).guarantee.kind"
        yield f"{name}, n = {size:,}, {chains:,} chains, cold", target, partial(cold_call, call)

"""Site updates a second, beside dwave-samplers and THRML.

An update is one site of one chain. A rate covers a whole warm call of js.sample, planning included. The targets were
set on a CPU with AVX-512.
"""

import json
from functools import cache, partial

import numpy as np
import peers
from benchmark import barabasi_albert, cold, cold_call, cold_command, rate, three_models

import jaxsample as js

PEERS = {"dwave": "dwave-samplers", "thrml": "THRML", "bytes": "a byte a spin in plain JAX"}
LARGE_RUN = """
import json, time, jaxsample as js
from benchmark import three_models
model, stages = three_models(js.gnp({n}, 4))[{name!r}], {{}}
js.sample(model, 4096, sweeps=100, progress=lambda stage, _: stages.setdefault(stage, time.perf_counter()))
print(json.dumps([stages["sampling"] - stages["planning"], time.perf_counter() - stages["planning"], model.n_sites]))
"""
FIRST_CALLS = [
    ("Ising", "js.Ising({}, edge_weight=0.7)", "3 s"),
    ("hard-core", "js.HardCore({}, 0.9)", "2 s"),
    ("matchings", "js.Matchings({})", ""),
]


def rows(options):
    n, count = (100, 3) if options.quick else (10_000, 1000)
    graph, rng = js.gnp(n, 4), np.random.default_rng(0)
    models = three_models(graph)
    gaussian = js.Ising(graph, coupling=rng.normal(0, 0.2, graph.m), field=rng.normal(0, 0.2, graph.n))

    @cache
    def peer(name):
        return json.loads(cold(peers.__file__, name, n).answer)

    @cache
    def usual_rate(name):
        return rate(models[name])[0]

    def peer_alone(name):
        return "{:.2g} updates/s; mean energy of an edge {:.4f}".format(*peer(name))

    def beside_the_peers(model, **settings):
        updates, _, result = rate(model, **settings)
        ratio = updates / max(peer("dwave")[0], peer("thrml")[0])
        text = f"{updates:.2g} updates/s, {ratio:.3g}× the peer; D = {result.degree_threshold}"
        if model is models["Ising"] and not settings:
            text += f"; mean energy of an edge {peers.edge_energy(graph, result.states):.4f}"
        return text

    def share(name, updates, planning):
        return f"{updates:.2g} updates/s, {updates / usual_rate(name):.2f} of the rate; planned in {planning:.1f} s"

    def many_graphs(name):
        batch = [three_models(js.gnp(500 + index, 4, index))[name] for index in range(count)]
        return share(name, *rate(batch, 1024, repeats=1)[:2])

    def with_hubs(name):
        return share(name, *rate(three_models(barabasi_albert(10 * n))[name], repeats=1)[:2])

    def large(name):
        run = cold("-c", LARGE_RUN.format(n=100 * n, name=name))
        planning, seconds, sites = json.loads(run.answer)
        return f"{share(name, 4096 * 100 * sites / seconds, planning)}; {run.gigabytes:.1f} GB"

    def first_result(model):
        call = f"js.sample({model.format(f'js.gnp({n}, 4)')}).marginals[0]"
        return f"{np.median([cold_call(call).seconds for _ in range(1 if options.quick else 5)]):.1f} s"

    for name, title in PEERS.items():
        yield f"{title}, Ising on G({n:,}, 4/n)", "", partial(peer_alone, name)
    for name, target in [("Ising", 90), ("hard-core", 130), ("matchings", 50)]:
        yield f"{name}, default D", f"{target}× the peer", partial(beside_the_peers, models[name])
    for name, target in [("Ising", 25), ("hard-core", 70)]:
        yield f"{name}, D = 8", f"{target}× the peer", partial(beside_the_peers, models[name], degree_threshold=8)
    yield "Ising, Gaussian couplings and fields", "6× the peer", partial(beside_the_peers, gaussian)
    for name, model in models.items():
        yield f"{name}, `random`", "0.17× the peer", partial(beside_the_peers, model, dynamics="random", steps=n)
        yield f"{name}, {count:,} graphs, 1,024 chains", "0.5 of the rate; planned in 10 s", partial(many_graphs, name)
        yield f"{name}, Barabási-Albert, n = {10 * n:,}", "0.33 of the rate", partial(with_hubs, name)
        yield f"{name}, n = {100 * n:,}, cold", "0.33 of the rate; planned in 10 s; 3 GB", partial(large, name)
    for name, model, target in FIRST_CALLS:
        yield f"{name}, first default result, cold", target, partial(first_result, model)
    if options.shared:
        command = partial(cold_command, "sample", options.shared / "graphs/pace/NY.gr.xz", "--sweeps", 100)
        yield "New York roads, 1,024 chains, command line, cold", "30 s", command

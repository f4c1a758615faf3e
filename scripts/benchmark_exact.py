"""Time js.exact: beside dwave-samplers, on large graphs of bounded treewidth, and on graphs that it must refuse.

python scripts/benchmark_exact.py [--only peer large refusals] [--n 1000000]
python scripts/benchmark_exact.py --known-values known-values.json
"""

import argparse
import json
import sys
import time
from functools import partial
from pathlib import Path

import networkx as nx
import numpy as np

import jaxsample as js


def timed(call, repeats=1):
    """The result and the least time of a call. A refusal counts as a result."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        try:
            result = call()
        except js.TooLarge as refusal:
            result = refusal.with_traceback(None)
        times.append(time.perf_counter() - start)
    return result, min(times)


def peer(_):
    import dimod
    from dwave.samplers import TreeDecompositionSampler

    print("ln Z and marginals of a spin glass, order finding included, best of 3")
    graphs = {f"G(100, 4/n), seed {seed}": js.gnp(100, 4, seed) for seed in range(6)} | {"16 x 16 grid": js.grid(16)}
    for name, graph in graphs.items():
        rng = np.random.default_rng(0)
        model = js.Ising(graph, coupling=rng.normal(size=graph.m), field=rng.normal(size=graph.n))
        ours, our_time = timed(partial(js.exact.solve, model), 3)
        if isinstance(ours, js.TooLarge):
            print(f"  {name:22} {ours}")
            continue
        line = f"  {name:22} width {js.exact.cost(model).width:2}  jaxsample {our_time:6.3f} s  dwave-samplers"
        bqm = dimod.BQM.from_numpy_vectors(-model.fields, (*graph.edges.T, -model.couplings), 0, "SPIN")
        try:
            theirs, their_time = timed(partial(TreeDecompositionSampler().sample, bqm, beta=1.0, marginals=True), 3)
        except ValueError:
            print(f"{line} refuses: its order is too wide")
            continue
        np.testing.assert_allclose(ours.log_z, theirs.info["log_partition_function"], rtol=1e-10)
        their_marginals = [theirs.info["variable_marginals"][v] for v in range(graph.n)]
        np.testing.assert_allclose(ours.marginals, their_marginals, atol=1e-8)
        print(f"{line} {their_time:6.3f} s  ratio {their_time / our_time:.1f}")


def large(n):
    print(f"Bounded treewidth, n = {n:,}")
    later = np.arange(1, n)
    graphs = {
        "path": lambda: js.grid(1, n),
        "star": lambda: js.Graph.from_edges(np.stack([0 * later, later], axis=1)),
        "random tree": lambda: js.Graph.from_edges(np.stack([np.random.default_rng(0).integers(later), later], axis=1)),
        "G(n, 0.9/n)": lambda: js.gnp(n, 0.9),
        "ladder": lambda: js.grid(2, n // 2),
    }
    for name, build in graphs.items():
        graph = build()
        for model in (js.HardCore(graph), js.Matchings(graph)):
            order, planning = timed(partial(js.exact.cost, model))
            _, solving = timed(partial(js.exact.solve, model, order=order))
            _, sampling = timed(partial(js.exact.sample, model, 32, order=order))
            times = f"order {planning:5.2f} s  ln Z and marginals {solving:5.2f} s  32 samples {sampling:5.2f} s"
            print(f"  {name:12} {model.name:10} {times}  ({order})")


def refusals(n):
    print("Refusals")
    graphs = {
        "G(10,000, 4/n)": lambda: js.gnp(10_000, 4),
        f"G({n:,}, 4/n)": lambda: js.gnp(n, 4),
        "64 x 64 torus": lambda: js.torus(64),
        f"grid of {n:,}": lambda: js.grid(int(n**0.5)),
        f"Barabasi-Albert, {n // 10:,}": lambda: nx.barabasi_albert_graph(n // 10, 2, seed=0),
        "G(1,000, 1/2)": lambda: js.gnp(1000, 500),
    }
    for name, build in graphs.items():
        result, seconds = timed(partial(js.exact.cost, js.HardCore(build())))
        print(f"  {name:26} {seconds:5.2f} s  {'refused' if isinstance(result, js.TooLarge) else result}")


def triangular(n):
    cells = np.arange(n * n).reshape(n, n)
    diagonals = np.stack([cells[:-1, :-1].ravel(), cells[1:, 1:].ravel()], axis=1)
    return js.Graph.from_edges(np.concatenate([js.grid(n).edges, diagonals]), n * n)


def known_values(path):
    """Check every published lattice count that is within the limit. Returns how many are wrong."""
    families = {
        "grid_independent_sets": lambda n: js.HardCore(js.grid(n)),
        "torus_independent_sets": lambda n: js.HardCore(js.torus(n)),
        "hypercube_independent_sets": lambda n: js.HardCore(nx.hypercube_graph(n)),
        "triangular_rhombus_independent_sets": lambda n: js.HardCore(triangular(n)),
        "grid_matchings": lambda n: js.Matchings(js.grid(n)),
    }
    known, wrong = json.loads(path.read_text()), 0
    for name, build in families.items():
        for n, value in known[name]["values"].items():
            found, seconds = timed(partial(js.exact.count, build(int(n))))
            verdict = "past the limit" if isinstance(found, js.TooLarge) else "right" if found == value else "WRONG"
            wrong += verdict == "WRONG"
            print(f"{name:36} n = {n:2} {seconds:6.2f} s  {verdict}", flush=True)
    return wrong


def main():
    parts = {part.__name__: part for part in (peer, large, refusals)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts), help="the parts to run")
    parser.add_argument("--n", type=int, default=1_000_000, help="vertices in the large graphs")
    parser.add_argument("--known-values", type=Path, help="check the lattice counts in this JSON file instead")
    options = parser.parse_args()
    if options.known_values:
        sys.exit(1 if known_values(options.known_values) else 0)
    js.exact.cost(js.HardCore(js.torus(8)))  # keep the imports out of the first time
    for name in options.only:
        parts[name](options.n)


if __name__ == "__main__":
    main()

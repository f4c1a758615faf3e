"""Time js.tv_distance and js.tv_curve, and count how often their intervals cover the truth.

python scripts/benchmark_tv.py [--quick] [--only speed coverage]
"""

import argparse
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np

import jaxsample as js

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
from laws import Oracle, knotted, length_of


def warm(call):
    call()
    start = time.perf_counter()
    return call(), time.perf_counter() - start


def sampled_distance(model, chains):
    return js.tv_distance(js.sample(model, chains, sweeps=20))


def speed(quick):
    graph, chains = js.gnp(20, 4, seed=0), 10**4 if quick else 10**7
    models = [js.HardCore(graph), js.Ising(graph, edge_weight=0.7), js.Matchings(graph)]
    print("| work, sampling included, warm | target | measured | result |\n|---|---|---|---|")
    for model in models[: 1 if quick else 3]:
        found, seconds = warm(partial(sampled_distance, model, chains))
        work = f"TV distance, {model.name} on 20 vertices, {chains:,} chains of 20 sweeps"
        print(f"| {work} | 10 s | {seconds:.1f} s | {found}, noise floor {found.noise_floor:.2g} |")
    start = time.perf_counter()
    curve = js.tv_curve(models[0], [1, 2, 5, 20], chains=10 * chains)
    work = f"TV curve at 4 times, hardcore, {10 * chains:,} chains"
    print(f"| {work} | | {time.perf_counter() - start:.1f} s | {np.round(curve.value.values, 5).tolist()} |\n")


def coverage(quick):
    graph, seeds = knotted(), 5 if quick else 200
    cases = [
        (js.HardCore(graph, 1.3), "sweep", None, (1, 4, 40)),
        (js.Ising(graph, edge_weight=0.55), "sweep", 3, (1, 40)),
        (js.Matchings(graph, 0.8), "random", 3, (5, 200)),
        (js.HardCore(graph, 1.3), "metropolis", None, (20, 500)),
    ]
    print("| 4,096 chains on 12 vertices | true distance | target | covered | median width |\n|---|---|---|---|---|")
    for model, dynamics, threshold, lengths in cases[: 1 if quick else None]:
        oracle = Oracle(model, threshold)
        for length in lengths:
            truth = np.abs(oracle.after(np.zeros(model.n_sites), dynamics, length) - oracle.stationary).sum() / 2
            options = {"degree_threshold": threshold, **length_of(dynamics, length)}
            found = [js.tv_distance(js.sample(model, 4096, seed=seed, **options)) for seed in range(seeds)]
            covered = sum(each.low <= truth <= each.high for each in found)
            width = np.median([each.high - each.low for each in found])
            name = f"{model.name}, {dynamics}, D = {threshold}, length {length}"
            print(f"| {name} | {truth:.3g} | 179 of 200 | {covered} of {seeds} | {width:.3g} |")


if __name__ == "__main__":
    parts = {"speed": speed, "coverage": coverage}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="toy sizes, to see that it runs")
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    arguments = parser.parse_args()
    for name in arguments.only:
        parts[name](arguments.quick)

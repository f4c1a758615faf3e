"""On a GPU, in under 8 minutes: the law tests, then the benchmark beside THRML and a byte-a-spin sampler.

The table is written again after each row, and rows that would start after the deadline are marked as skipped.
`--quick` runs everything at toy sizes, on any device.

    python scripts/benchmark_gpu.py [--out table.md] [--quick]
"""

import argparse
import sys
import time
from pathlib import Path

import jax
import numpy as np
import peers
from benchmark import CRITICAL_FUGACITY, rate, three_models, timed

import jaxsample as js
from jaxsample.sampling.devices import describe_devices

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
import laws

DEADLINE = 420


def law_tests(name):
    """The worst misfit against enumeration, over sweeps, single-site steps and perfect samples."""
    model, worst = laws.zoo()[name], -np.inf
    oracle = laws.Oracle(model, 3)
    for dynamics, length in [("sweep", 1), ("sweep", 40), ("random", 1), ("random", 300)]:
        samples = js.sample(model, 1 << 15, degree_threshold=3, **laws.length_of(dynamics, length))
        law = oracle.after(model.fixed == 1, dynamics, 1) if length == 1 else oracle.stationary
        worst = max(worst, laws.misfit(samples.states, oracle.states, law))
    weaker = model.with_params(fugacity=0.25) if name == "matchings" else model
    worst = max(worst, laws.stationary_misfit(js.sample(weaker, 1 << 15, degree_threshold=3)))
    if not worst < laws.LIMIT:
        sys.exit(f"The law test of {name} failed: {worst:.1f} standard errors.")
    return f"passed, worst {worst:.1f} s.e."


def rows(quick):
    """(work, target, a function that measures it), the most important first."""
    n, chains, count, small = (300, 64, 3, 100) if quick else (100_000, 32_768, 1000, 1000)
    graph, batches, sweeps = js.gnp(n, 4), (4,) if quick else (1024,), 5 if quick else 300
    models = three_models(graph)

    def per_ns(updates):
        return f"{updates / 1e9:.3g} updates/ns"

    def ours(model, chains, **options):
        return lambda: per_ns(rate(model() if callable(model) else model, chains, repeats=1, **options)[0])

    def many(name):
        return lambda: [three_models(js.gnp(small, 4, seed))[name] for seed in range(count)]

    def warm(call):
        call()
        return f"{timed(call)[1]:.2f} s"

    perfect = js.HardCore(graph, 0.9 * CRITICAL_FUGACITY)
    tiny, streamed = js.HardCore(js.gnp(20, 4)), 10**4 if quick else 10**8
    large = f"G({n:,}, 4/n), {chains:,} chains"
    yield from (
        (f"law tests, {name}", "pass", lambda name=name: law_tests(name))
        for name in ("hardcore", "ising-signed", "matchings")
    )
    yield f"hard-core, {large}", "500", ours(models["hard-core"], chains, sweeps=sweeps)
    yield f"Ising, {large}", "300, and 20× THRML", ours(models["Ising"], chains, sweeps=sweeps)
    yield "THRML, the same Ising model", "", lambda: per_ns(peers.thrml(graph, batches)[0])
    yield "a byte a spin, the same Ising model", "", lambda: per_ns(peers.byte_a_spin(graph, batches)[0])
    for name, target in [("hard-core", "250"), ("Ising", "150")]:
        yield (
            f"{name}, {count:,} graphs of {small:,}, {chains // 8:,} chains",
            target,
            ours(many(name), chains // 8, sweeps=3 * sweeps),
        )
    yield f"perfect hard-core at 0.9 λc, {large}", "", lambda: warm(lambda: js.sample(perfect, chains))
    yield f"hard-core, `random`, {large}", "", ours(models["hard-core"], chains, dynamics="random", steps=10 * sweeps)
    yield (
        f"TV histogram, 20 vertices, {streamed:,} chains of 20 sweeps",
        "",
        lambda: warm(lambda: js.tv_curve(tiny, [20], chains=streamed)),
    )
    yield (
        f"hard-core, nothing summed out, {large}",
        "",
        ours(models["hard-core"], chains, sweeps=sweeps, degree_threshold=None),
    )
    yield f"matchings, {large}", "", ours(models["matchings"], chains, sweeps=sweeps)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--out", type=Path, help="also write the table here")
    parser.add_argument("--quick", action="store_true")
    given = parser.parse_args()
    if jax.default_backend() == "cpu" and not given.quick:
        parser.error("JAX sees no GPU: install the cuda extra, or pass --quick to try the script")
    start = time.perf_counter()
    lines = [f"{describe_devices()}, jax {jax.__version__}", "", "| work | target | measured |", "| --- | --- | --- |"]
    print(*lines, sep="\n")
    for work, target, measure in rows(given.quick):
        try:
            measured = measure() if time.perf_counter() - start < DEADLINE else "skipped: out of time"
        except (ImportError, jax.errors.JaxRuntimeError) as error:
            measured = f"not measured: {str(error).splitlines()[0][:80]}"
        lines.append(f"| {work} | {target} | {measured} |")
        print(lines[-1], flush=True)
        if given.out:
            given.out.write_text("\n".join(lines) + "\n", encoding="utf-8")

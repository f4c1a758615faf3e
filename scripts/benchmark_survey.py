"""Every public call and command, with its defaults, on inputs that nothing was tuned to.

Each input has a new process, which makes the calls in the table's order. Times include planning and compiling.

    python scripts/benchmark_survey.py --graphs FOLDER [--inputs NAME ...] [--calls WORD ...] [--limit SECONDS]
"""

import argparse
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from functools import cached_property
from pathlib import Path

import numpy as np

# A file under --graphs, or a generator as the command line takes it.
INPUTS = {
    "karate": "gml/karate.gml",
    "airlines": "graphml/airlines.graphml",
    "Minnesota": "mtx/road-minnesota.mtx",
    "hep-th": "metis/hep-th.graph",
    "star": None,
    "dense": "gnp:n=400,d=200",
    "tiny": "gnp:n=12,d=3,count=5000",
    "large": "gnp:n=100000,d=4",
}
STAR_LEAVES = 20_000


class OutOfTime(BaseException):
    pass


class Case:
    """An input, whose models are weaker where its degrees are higher."""

    def __init__(self, source, folder):
        self.source, self.folder = source, Path(folder)

    @cached_property
    def graphs(self):
        import jaxsample as js

        if ":" not in self.source:
            return js.read_graphs(self.source)
        given = {name: int(value) for name, value in (item.split("=") for item in self.source[4:].split(","))}
        return [js.gnp(given["n"], given["d"], seed=seed) for seed in range(given.get("count", 1))]

    @cached_property
    def growth(self):
        degrees = np.concatenate([graph.degrees for graph in self.graphs]).astype(float)
        return min(max((degrees**2).sum() / degrees.sum() - 1, 4), degrees.max() ** 0.5 + degrees.mean())

    def each(self, make):
        models = [make(graph) for graph in self.graphs]
        return models if len(models) > 1 else models[0]

    def first(self, given):
        return given[0] if len(self.graphs) > 1 else given


def library_calls(case):
    import jaxsample as js
    from jaxsample import diagnostics

    fugacity, coupling = 2.5 / case.growth, 0.6 / case.growth
    hardcore = case.each(lambda graph: js.HardCore(graph, fugacity))
    ising = case.each(lambda graph: js.Ising(graph, coupling=coupling))
    matchings = case.each(lambda graph: js.Matchings(graph, 4 / case.growth))
    rng = np.random.default_rng(0)
    glass = case.each(lambda graph: js.Ising(graph, coupling=coupling * rng.normal(size=graph.m), field=0.1))
    one, kept, path = case.first(hardcore), {}, case.folder / "samples.nc"

    def keep(name, value):
        kept[name] = value
        return value

    def steps():
        import jax

        kernel = js.kernel(one)
        run = jax.jit(lambda state: jax.lax.fori_loop(0, 50, lambda _, now: kernel.step(now, kernel.params), state))
        kernel.states(run(kernel.init(jax.random.key(0), 256)), kernel.params).block_until_ready()

    def reads():
        import dimod

        from jaxsample.dimod import JaxSampleSampler

        graph = case.graphs[0]
        bqm = dimod.BQM.from_numpy_vectors(np.zeros(graph.n), (*graph.edges.T, np.full(graph.m, coupling)), 0, "SPIN")
        JaxSampleSampler().sample(bqm, num_reads=256, beta=1.0, seed=0)

    return {
        "sample, hard-core": lambda: keep("samples", js.sample(hardcore)),
        "sample, hard-core again": lambda: js.sample(hardcore, seed=1),
        "sample, 32 chains": lambda: js.sample(hardcore, 32),
        "sample, Ising": lambda: js.sample(ising),
        "sample, real couplings": lambda: js.sample(glass),
        "sample, matchings": lambda: js.sample(matchings),
        "sample, 100 draws": lambda: keep("draws", js.sample(hardcore, draws=100)),
        "sample, random": lambda: js.sample(hardcore, 256, dynamics="random", steps=min(20 * one.n_sites, 100_000)),
        "sample, tempering": lambda: js.sample(hardcore, 256, dynamics="tempering", sweeps=50),
        "kernel": steps,
        "dimod": reads,
        "states": lambda: case.first(kept["samples"]).states,
        "save": lambda: kept["samples"].save(path),
        "load": lambda: js.load(path),
        "chain_summary": lambda: diagnostics.chain_summary(case.first(kept["draws"]), "size"),
        "exact.marginals": lambda: js.exact.marginals(one),
        "exact.count": lambda: js.exact.count(one),
        "exact.sample": lambda: js.exact.sample(one, 1024),
        "marginal_brackets": lambda: js.marginal_brackets(one, one.graph.labels[:100]),
        "tv_distance": lambda: js.tv_distance(case.first(kept["samples"])),
        "tv_curve": lambda: js.tv_curve(one, [1, 2, 4, 8, 16, 32]),
        "coupling_times": lambda: diagnostics.coupling_times(one),
        "spectral_gap": lambda: js.spectral_gap(one),
        "spectral_independence": lambda: js.spectral_independence(one),
        "inspect_graph": lambda: diagnostics.inspect_graph(one),
        "log_z": lambda: js.log_z(hardcore, error=0.05 * max(one.n_sites / 10_000, 1)),
        "fit": lambda: js.fit(one, marginals=0.4 / (1 + one.graph.degrees)),
    }


def command_calls(case):
    model = ["--fugacity", f"{2.5 / case.growth:.3g}"]
    options = {
        "sample": [*model, "--out", str(case.folder / "command.nc")],
        "exact": model,
        "tv": [*model, "--sweeps", "5"],
        "diagnose": model,
        "inspect": model,
        "count": [*model, "--error", "0.5"],
    }

    def command(name):
        arguments = [sys.executable, "-m", "jaxsample", name, case.source, *options[name]]
        environment = os.environ | {"XDG_CACHE_HOME": str(case.folder)}
        status = subprocess.run(arguments, capture_output=True, env=environment, check=False).returncode
        return f"exit {status}" if status else None

    return {f"jaxsample {name}": lambda name=name: command(name) for name in options}


def timed(call, limit):
    """The cell of the table: seconds, and what came of the call if not a proven or plain answer."""
    import jaxsample as js

    def stop(*_):
        raise OutOfTime

    signal.signal(signal.SIGALRM, stop)
    signal.alarm(limit)
    began = time.perf_counter()
    try:
        result = call()
        outcome = result if isinstance(result, str) else ""
        if isinstance(result, js.Samples) and result.guarantee.kind == "diagnosed":
            outcome = "diagnosed"
    except js.JaxSampleError as error:
        outcome = type(error).__name__
    except KeyError:
        return "not run"
    except OutOfTime:
        return f"over {limit}"
    finally:
        signal.alarm(0)
    return f"{time.perf_counter() - began:.1f} {outcome}".strip()


def run_input(name, arguments):
    with tempfile.TemporaryDirectory() as folder:
        source = INPUTS[name]
        if source is None:
            source = Path(folder, "star.txt")
            source.write_text("".join(f"0 {leaf}\n" for leaf in range(1, STAR_LEAVES + 1)))
        elif ":" not in source:
            source = arguments.graphs / source
        case = Case(str(source), folder)
        for label, call in (library_calls(case) | command_calls(case)).items():
            if not arguments.calls or any(word in label for word in arguments.calls):
                cell = timed(call, arguments.limit)
                print(f"{name}: {label}: {cell}", file=sys.stderr, flush=True)
                print(json.dumps([label, cell]), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--graphs", type=Path, required=True, help="the folder of public graphs")
    parser.add_argument("--inputs", nargs="+", choices=INPUTS, default=list(INPUTS))
    parser.add_argument("--calls", nargs="+", help="only the calls whose names hold one of these words")
    parser.add_argument("--limit", type=int, default=60, help="seconds after which a call is stopped")
    parser.add_argument("--child", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.child:
        run_input(arguments.child, arguments)
        return
    columns = {}
    for name in arguments.inputs:
        child = subprocess.run([sys.executable, *sys.argv, "--child", name], stdout=subprocess.PIPE, check=True)
        columns[name] = dict(map(json.loads, child.stdout.splitlines()))
    print(f"| seconds | {' | '.join(columns)} |\n{'| --- ' * (len(columns) + 1)}|")
    for label in next(iter(columns.values())):
        print(f"| {label} | {' | '.join(column[label] for column in columns.values())} |")


if __name__ == "__main__":
    main()

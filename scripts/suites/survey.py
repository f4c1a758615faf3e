"""Every public call and command, with its defaults, on inputs that nothing was tuned to.

Each input has one process, which makes the calls in order. So a time includes planning, and whatever compiling and
importing the calls before it have not done. A command is a process of its own, and shares a new compilation cache with
the commands before it. Choose calls with --only and inputs with --inputs; --limit is 30 s unless given.
"""

import multiprocessing
import os
import signal
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import cache, cached_property, partial
from pathlib import Path

import numpy as np
from benchmark import print_header, print_row

import jaxsample as js

# A file among the shared graphs, a star's number of leaves, or the n, d and count of random graphs.
INPUTS = {
    "karate": "gml/karate.gml",  # 34 vertices
    "airlines": "graphml/airlines.graphml",  # 235 vertices, with dense hubs
    "Minnesota": "mtx/road-minnesota.mtx",  # a road network of 2,642 vertices
    "hep-th": "metis/hep-th.graph",  # a collaboration network of 8,361, with cliques of up to 24
    "star": 20_000,
    "dense": (400, 200, 1),
    "tiny": (12, 3, 5000),
    "large": (100_000, 4, 1),
}
QUICK_INPUTS = {"star": 5, "tiny": (12, 3, 2)}


class OutOfTime(BaseException):
    pass


class Case:
    """An input, whose models are weaker where its degrees are higher. Those of several graphs are lists."""

    def __init__(self, source, folder):
        self.folder = Path(folder)
        if isinstance(source, int):
            path = self.folder / "star.txt"
            path.write_text("".join(f"0 {leaf + 1}\n" for leaf in range(source)))
            source = path
        if isinstance(source, tuple):
            n, d, count = source
            self.source, self.graphs = f"gnp:n={n},d={d},count={count}", [js.gnp(n, d, seed) for seed in range(count)]
        else:
            self.source, self.graphs = str(source), js.read_graphs(source)
        degrees = np.concatenate([graph.degrees for graph in self.graphs]).astype(float)
        growth = min(max((degrees**2).sum() / degrees.sum() - 1, 4), degrees.max() ** 0.5 + degrees.mean())
        self.fugacity, self.coupling, self.rng = 2.5 / growth, 0.6 / growth, np.random.default_rng(0)
        self.hardcore = self.each(lambda graph: js.HardCore(graph, self.fugacity))
        self.matchings = self.each(lambda graph: js.Matchings(graph, 4 / growth))
        self.one = self.first(self.hardcore)

    def each(self, make):
        models = [make(graph) for graph in self.graphs]
        return models if len(models) > 1 else models[0]

    def first(self, given):
        return given[0] if len(self.graphs) > 1 else given

    def ising(self, graph):
        return js.Ising(graph, coupling=self.coupling)

    def glass(self, graph):
        return js.Ising(graph, coupling=self.coupling * self.rng.normal(size=graph.m), field=0.1)

    def signed(self):
        graph = self.one.graph
        return [js.Ising(graph, coupling=self.coupling * self.rng.choice([-1, 1], graph.m)) for _ in range(64)]

    def pins(self):
        """For each of 1,024 chains, its own tenth of the sites pinned to 0."""
        return np.where(self.rng.integers(10, size=(1024, self.one.n_sites), dtype=np.int8), np.int8(-1), np.int8(0))

    @cached_property
    def listed(self):
        """All the graphs, or four fugacities on the only one."""
        if len(self.graphs) > 1:
            return self.hardcore
        return [self.one.with_params(fugacity=share * self.fugacity) for share in (0.4, 0.6, 0.8, 1)]

    @cached_property
    def samples(self):
        return js.sample(self.hardcore)

    def saved(self):
        self.samples.save(self.folder / "saved.nc", overwrite=True)
        return self.folder / "saved.nc"

    def error(self):
        return 0.05 * max(self.one.n_sites / 10_000, 1)

    def command(self, name, *options):
        arguments = [sys.executable, "-m", "jaxsample", name, self.source, f"--fugacity={self.fugacity:.3g}", *options]
        environment = os.environ | {"JAX_COMPILATION_CACHE_DIR": str(self.folder / "cache")}
        status = subprocess.run(arguments, capture_output=True, env=environment, check=False).returncode
        return f"exit {status}" if status else None


def kernel_steps(model):
    import jax

    kernel = js.kernel(model)
    run = jax.jit(lambda state: jax.lax.fori_loop(0, 50, lambda _, now: kernel.step(now, kernel.params), state))
    kernel.states(run(kernel.init(jax.random.key(0), 256)), kernel.params).block_until_ready()


def dimod_reads(graph, coupling):
    import dimod

    from jaxsample.dimod import JaxSampleSampler

    bqm = dimod.BQM.from_numpy_vectors(np.zeros(graph.n), (*graph.edges.T, np.full(graph.m, coupling)), 0, "SPIN")
    JaxSampleSampler().sample(bqm, num_reads=256, beta=1.0, seed=0)


TIMES = [1, 2, 4, 8, 16, 32]
# Each makes the arguments for a case, which is not timed, and returns the call that is.
CALLS = {
    "sample, hard-core": lambda c: partial(js.sample, c.hardcore),
    "sample, hard-core again": lambda c: partial(js.sample, c.hardcore, seed=1),
    "sample, 32 chains": lambda c: partial(js.sample, c.hardcore, 32),
    "sample, Ising": lambda c: partial(js.sample, c.each(c.ising)),
    "sample, real couplings": lambda c: partial(js.sample, c.each(c.glass)),
    "sample, matchings": lambda c: partial(js.sample, c.matchings),
    "sample, 100 draws": lambda c: partial(js.sample, c.hardcore, draws=100),
    "sample, random": lambda c: partial(
        js.sample, c.hardcore, 256, dynamics="random", steps=min(20 * c.one.n_sites, 100_000)
    ),
    "sample, cliques": lambda c: partial(js.sample, c.matchings, 256, dynamics="cliques", sweeps=20),
    "sample, pins": lambda c: partial(js.sample, c.one, pins=c.pins()),
    "sample, Ensemble of 64": lambda c: partial(js.sample, js.Ensemble(c.signed()), 2),
    "sample, tempering": lambda c: partial(js.sample, c.one, 256, dynamics="tempering", sweeps=50),
    "sample, tempering of a list": lambda c: partial(js.sample, c.listed, 256, dynamics="tempering", sweeps=50),
    "kernel": lambda c: partial(kernel_steps, c.one),
    "dimod": lambda c: partial(dimod_reads, c.one.graph, c.coupling),
    "states": lambda c: partial(getattr, c.first(c.samples), "states"),
    "save": lambda c: partial(c.samples.save, c.folder / "samples.nc"),
    "load": lambda c: partial(js.load, c.saved()),
    "chain_summary": lambda c: partial(js.diagnostics.chain_summary, js.sample(c.one, draws=100), "size"),
    "exact.marginals": lambda c: partial(js.exact.marginals, c.one),
    "exact.count": lambda c: partial(js.exact.count, c.one),
    "exact.sample": lambda c: partial(js.exact.sample, c.one, 1024),
    "marginal_brackets": lambda c: partial(js.marginal_brackets, c.one, c.one.graph.labels[:100]),
    "tv_distance": lambda c: partial(js.tv_distance, c.first(c.samples)),
    "tv_curve": lambda c: partial(js.tv_curve, c.one, TIMES),
    "tv_curve of a list": lambda c: partial(js.tv_curve, c.listed, TIMES),
    "coupling_times": lambda c: partial(js.diagnostics.coupling_times, c.one),
    "spectral_gap": lambda c: partial(js.spectral_gap, c.one),
    "spectral_gap of a list": lambda c: partial(js.spectral_gap, c.listed),
    "spectral_independence": lambda c: partial(js.spectral_independence, c.one),
    "spectral_independence of a list": lambda c: partial(js.spectral_independence, c.listed),
    "inspect_graph": lambda c: partial(js.diagnostics.inspect_graph, c.one),
    "log_z": lambda c: partial(js.log_z, c.one, error=c.error()),
    "log_z of a list": lambda c: partial(js.log_z, c.listed, error=c.error()),
    "fit": lambda c: partial(js.fit, c.one, marginals=0.4 / (1 + c.one.graph.degrees)),
    "jaxsample sample": lambda c: partial(c.command, "sample", "--out", c.folder / "command.nc"),
    "jaxsample exact": lambda c: partial(c.command, "exact"),
    "jaxsample tv": lambda c: partial(c.command, "tv", "--sweeps=5"),
    "jaxsample diagnose": lambda c: partial(c.command, "diagnose"),
    "jaxsample inspect": lambda c: partial(c.command, "inspect"),
    "jaxsample count": lambda c: partial(c.command, "count", "--error=0.5"),
}
case_of = cache(Case)


def stop(*_):
    raise OutOfTime


def cell(source, folder, name, limit):
    """In the input's process: the call's seconds, and what came of it unless that is a proven or plain answer."""
    case = case_of(source, folder)
    signal.signal(signal.SIGALRM, stop)
    signal.alarm(limit)
    start = time.perf_counter()
    try:
        call = CALLS[name](case)
        signal.alarm(limit)
        start = time.perf_counter()
        result = call()
        outcome = result if isinstance(result, str) else ""
        if isinstance(result, js.Samples) and result.guarantee.kind == "diagnosed":
            outcome = "diagnosed"
    except js.JaxSampleError as error:
        outcome = type(error).__name__
    except OutOfTime:
        return f"over {limit}"
    finally:
        signal.alarm(0)
    return f"{time.perf_counter() - start:.1f} {outcome}".strip()


def cell_in(process, *arguments):
    return process.submit(cell, *arguments).result()


def rows(options):
    inputs = QUICK_INPUTS if options.quick else INPUTS
    chosen = options.inputs or [name for name in inputs if options.shared or not isinstance(inputs[name], str)]
    for name in chosen:
        source = inputs.get(name)
        if source is None or (isinstance(source, str) and not options.shared):
            sys.exit(f"The inputs are {', '.join(inputs)}, and those from files need --shared. {name!r} can't be run.")
        if isinstance(source, str):
            source = options.shared / "graphs" / source
        spawning = multiprocessing.get_context("spawn")
        with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(1, spawning) as process:
            for call in CALLS:
                yield f"{name}: {call}", "", partial(cell_in, process, source, folder, call, options.limit or 30)


def summary(results):
    """All cells so far, with those of earlier runs under --resume, as calls × inputs."""
    inputs = [name for name in INPUTS if any(work.startswith(f"{name}: ") for work in results)]
    print_header("seconds", *inputs)
    for call in CALLS:
        cells = [results.get(f"{name}: {call}", "") for name in inputs]
        if any(cells):
            print_row(call, *cells)

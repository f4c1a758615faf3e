"""Time and peak memory of js.read_graph on large files, each in a new process."""

import tempfile
from functools import partial

import numpy as np
from benchmark import cold

# The first lines, the pattern of an edge, and the factor that spreads the labels out.
FORMATS = {
    "plain": ("", "{} {}\n", 1),
    "SNAP": ("# Edges of a random graph\n# FromNodeId\tToNodeId\n", "{}\t{}\n", 1009),
    "CSV": ("source,target,weight\n", "{},{},{:.3f}\n", 1),
    "PACE": ("p tw {n} {m}\n", "{} {}\n", 1),
    "DIMACS": ("c a random graph\np edge {n} {m}\n", "e {} {}\n", 1),
}
READ = """
import sys, time
from jaxsample import read_graph
start = time.perf_counter()
read_graph(sys.argv[1])
print(time.perf_counter() - start)
"""


def write_and_read(name, m):
    head, pattern, spread = FORMATS[name]
    n, rng = m // 3 + 2, np.random.default_rng(0)
    with tempfile.NamedTemporaryFile("w", suffix=".txt") as file:
        file.write(head.format(n=n, m=m))
        for done in range(0, m, 100_000):
            size = min(100_000, m - done)
            ends = rng.integers(1, n + 1, (2, size)) * spread
            file.writelines(map(pattern.format, *ends.tolist(), rng.random(size).tolist()))
        file.flush()
        run = cold("-c", READ, file.name)
    return f"{float(run.answer):.2f} s, {run.gigabytes:.2f} GB"


def rows(options):
    for m, target in [(1000, "")] if options.quick else [(10**6, ""), (10**7, "10 s, 2 GB")]:
        for name in FORMATS:
            yield f"{m:,} edges, {name}", target, partial(write_and_read, name, m)

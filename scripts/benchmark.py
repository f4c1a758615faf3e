"""Run benchmark suites, and print a Markdown table of each: the work, its target, and what was measured.

A suite is a file in scripts/suites. The first line of its docstring describes it, and its `rows(options)` yields
(work, target, measure) for each row, where `measure()` returns the text of the result. scripts/suites/operators.py is
a short example. Suites import their timers from this file. The comparisons with other tools need the `bench` extra.
"""

import argparse
import ast
import importlib
import json
import os
import subprocess
import sys
import tempfile
import time
import traceback
from pathlib import Path
from typing import NamedTuple

import numpy as np

import jaxsample as js

SCRIPTS = Path(__file__).resolve().parent
CRITICAL_FUGACITY = 4**4 / 3**5  # of G(n, 4/n)

# A child's peak memory counts its parent's, so a small process stands between.
LAUNCHER = """
import resource, subprocess, sys
try:
    status = subprocess.run(sys.argv[2:], timeout=float(sys.argv[1])).returncode
except subprocess.TimeoutExpired:
    status = 0
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024))
sys.exit(status)
"""


class ColdRun(NamedTuple):
    answer: str  # the last line that the process printed
    seconds: float
    gigabytes: float
    stopped: bool  # at its time limit

    def __str__(self):
        if self.stopped:
            return f"over {self.seconds:.0f} s"
        return f"{self.seconds:.1f} s, {self.gigabytes:.1f} GB" + (f"; {self.answer}" if self.answer else "")


def timed(call, *arguments, **options):
    """What a call returns, and its seconds. A refusal counts as a result."""
    start = time.perf_counter()
    try:
        result = call(*arguments, **options)
    except (js.NotMixed, js.TooLarge) as refusal:
        result = refusal.with_traceback(None)
    return result, time.perf_counter() - start


def cold(*arguments, limit=None):
    """Run Python with these arguments in a new process, with an empty compilation cache."""
    limit = limit or 3600
    command = [sys.executable, "-c", LAUNCHER, str(limit), sys.executable, *map(str, arguments)]
    with tempfile.TemporaryDirectory() as cache:
        environment = {name: value for name, value in os.environ.items() if name != "JAX_COMPILATION_CACHE_DIR"}
        environment |= {"XDG_CACHE_HOME": cache, "PYTHONPATH": os.pathsep.join(sys.path)}
        done, seconds = timed(subprocess.run, command, env=environment, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr.strip() or f"exit status {done.returncode}")
    *printed, peak = done.stdout.splitlines()
    return ColdRun(printed[-1] if printed else "", seconds, int(peak) / 1e9, seconds > limit)


def cold_call(expression, limit=None):
    """A new process that imports jaxsample as js, and prints an expression."""
    return cold("-c", f"import jaxsample as js; print({expression})", limit=limit)


def cold_command(*arguments, limit=None):
    """A `jaxsample` command in a new process."""
    return cold("-m", "jaxsample", *arguments, limit=limit)._replace(answer="")


def rate(model, chains=4096, repeats=3, **options):
    """Site updates a second in a whole warm call of js.sample, its seconds of planning, and the last result."""
    options = options if "steps" in options else {"sweeps": 100} | options
    sites = sum(each.n_sites for each in model) if isinstance(model, list) else model.n_sites
    js.sample(model, chains, **options | {"steps" if "steps" in options else "sweeps": options.get("steps", 30)})
    runs = []
    for _ in range(repeats):
        stages = {}
        start = time.perf_counter()
        result = js.sample(
            model, chains, progress=lambda stage, _, s=stages: s.setdefault(stage, time.perf_counter()), **options
        )
        runs.append((time.perf_counter() - start, stages["sampling"] - start))
    seconds, planning = np.median(runs, axis=0)
    return chains * options.get("steps", options.get("sweeps", 0) * sites) / seconds, planning, result


def three_models(graph):
    return {
        "Ising": js.Ising(graph, edge_weight=0.7),
        "hard-core": js.HardCore(graph, 0.9),
        "matchings": js.Matchings(graph),
    }


def barabasi_albert(n):
    import networkx as nx

    return js.Graph.from_edges(np.array(nx.barabasi_albert_graph(n, 2, seed=0).edges))


def print_row(*cells):
    print("| " + " | ".join(" ".join(str(cell).replace("|", "\\|").split()) for cell in cells) + " |", flush=True)


def print_header(*names):
    print()
    print_row(*names)
    print_row(*["---"] * len(names))


def run_suite(name, options):
    """Print a suite's table, and then its `summary`, if it has one. Returns how many rows failed."""
    suite, failures = importlib.import_module(f"suites.{name}"), 0
    saved = json.loads(options.resume.read_text()) if options.resume and options.resume.exists() else {}
    results = saved.setdefault(name, {})
    print_header(name, "target", "measured")
    for work, target, measure in suite.rows(options):
        if options.only and not any(word in work for word in options.only):
            continue
        try:
            if work not in results:
                results[work] = str(measure())
        except Exception as error:  # the other rows are still worth their time
            traceback.print_exc()
            print_row(work, target, f"failed: {type(error).__name__}")
            failures += 1
            continue
        print_row(work, target, results[work])
        if options.resume:
            options.resume.write_text(json.dumps(saved, indent=1))
    if hasattr(suite, "summary"):
        suite.summary(results)
    return failures


def parse_arguments():
    files = sorted((SCRIPTS / "suites").glob("*.py"))
    suites = {file.stem: ast.get_docstring(ast.parse(file.read_bytes())).splitlines()[0] for file in files}
    listing = "suites:\n" + "\n".join(f"  {name:16}{description}" for name, description in suites.items())
    parser = argparse.ArgumentParser(
        description=__doc__, epilog=listing, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("suites", nargs="+", choices=suites, metavar="SUITE", help="see the list below")
    add("--only", nargs="+", metavar="TEXT", help="only the rows whose work holds one of these texts")
    add("--inputs", nargs="+", metavar="NAME", help="only these inputs of the survey")
    add("--resume", type=Path, metavar="FILE", help="keep each result in this JSON file, and skip the rows that it has")
    add("--limit", type=int, metavar="SECONDS", help="for a row of the survey or diagnostics, and for a peer counter")
    add("--quick", action="store_true", help="toy sizes, to see that a suite works")
    add(
        "--shared", type=Path, metavar="FOLDER", help="holds graphs/ and known-values.json, for the rows on public data"
    )
    return parser.parse_args()


def main():
    options = parse_arguments()
    import jax

    from jaxsample.runtime import describe_devices

    print(f"{describe_devices()}, jax {jax.__version__}")
    failures = sum(run_suite(name, options) for name in options.suites)
    sys.exit(f"{failures} of the rows failed." if failures else 0)


if __name__ == "__main__":
    main()

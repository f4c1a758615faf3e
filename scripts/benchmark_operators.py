"""Time the exact spectral gap and `jaxsample inspect`, as a Markdown table.

python scripts/benchmark_operators.py [--quick]
"""

import argparse
import math
import subprocess
import sys
import time
from collections.abc import Iterator

import jaxsample as js


def gap_rows(quick: bool) -> Iterator[tuple[str, str, float]]:
    spins, vertices, side = (10, 14, 3) if quick else (17, 29, 4)
    models = {
        "Ising": js.Ising(js.random_regular(spins, 4, seed=0), edge_weight=0.65),
        "hard-core": js.HardCore(js.random_regular(vertices, 4, seed=0), 1.5),
        "matchings": js.Matchings(js.grid(side, side + 1), 1.0),
    }
    for name, model in models.items():
        states = 2**spins if name == "Ising" else js.exact.count(model)
        for dynamics in ("random", "metropolis", "sweep"):
            start = time.perf_counter()
            gap = js.spectral_gap(model, dynamics)
            seconds = time.perf_counter() - start
            if gap.low != gap.high or not math.isfinite(gap.value):
                sys.exit(f"not exact: {gap!r}")
            yield f"exact gap, {name}, `{dynamics}`, {states:,} states", "10 s", seconds


def inspect_rows(quick: bool) -> Iterator[tuple[str, str, float]]:
    n = 2000 if quick else 10**6
    for model in ("hardcore", "ising", "matchings"):
        command = [sys.executable, "-m", "jaxsample", "inspect", f"gnp:n={n},d=4", "--model", model]
        start = time.perf_counter()
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        yield f"`inspect`, {model}, n = {n:,}, the whole command", "20 s", time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="toy sizes, to see that it works")
    quick = parser.parse_args().quick
    print("| work | target | measured |\n|---|---|---|")
    for rows in (gap_rows, inspect_rows):
        for work, target, seconds in rows(quick):
            print(f"| {work} | {target} | {seconds:.2f} s |", flush=True)


if __name__ == "__main__":
    main()

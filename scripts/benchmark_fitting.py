"""Time js.fit on hard-core targets from planted fugacities, and check the result on samples of its own.

python scripts/benchmark_fitting.py [--quick]
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import jaxsample as js

TOLERANCE = 0.02 if "--quick" in sys.argv else 0.003


def precise_marginals(model, draws, seed):
    trace = js.sample(model, 2048, seed=seed, draws=draws, thin=3, record=[]).trace
    return trace.means, trace.mean_errors.max()


def fit_cold(folder):
    """Runs in a process of its own, so that the time includes compiling."""
    targets = np.load(folder / "targets.npy")
    start = time.perf_counter()
    result = js.fit(js.HardCore(js.gnp(len(targets), 4, seed=0)), marginals=targets, tolerance=TOLERANCE)
    seconds = time.perf_counter() - start
    np.savez(folder / "fit.npz", fugacity=result.model.fugacity, seconds=seconds, error=str(result.error))
    print(result, file=sys.stderr)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a small graph, to see that the script works")
    parser.add_argument("--fit-in", type=Path, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.fit_in:
        return fit_cold(arguments.fit_in)
    n, draws = (400, 32) if arguments.quick else (10_000, 2048)
    planted = js.HardCore(js.gnp(n, 4, seed=0), np.exp(np.random.default_rng(0).uniform(-0.4, 0.4, n)))
    targets, _ = precise_marginals(planted, draws, seed=1)
    with tempfile.TemporaryDirectory() as name:
        np.save(Path(name) / "targets.npy", targets)
        subprocess.run([sys.executable, __file__, "--fit-in", name, *sys.argv[1:]], check=True)
        with np.load(Path(name) / "fit.npz") as saved:
            found = dict(saved)
    marginals, noise = precise_marginals(planted.with_params(fugacity=found["fugacity"]), draws, seed=2)
    misses = np.abs(found["fugacity"] / planted.fugacity - 1)
    rows = [
        (f"fit {n:,} fugacities on G(n, 4/n), compiling included", "30 s", f"{found['seconds']:.1f} s"),
        ("worst marginal, as the fit reports it", TOLERANCE, found["error"]),
        (
            f"the same on other samples (noise {noise:.1g} a site)",
            TOLERANCE,
            f"{np.abs(marginals - targets).max():.4f}",
        ),
        ("error of the planted fugacities: median, worst", "", f"{np.median(misses):.2%}, {misses.max():.2%}"),
    ]
    print("| work | target | measured |\n|---|---|---|")
    for row in rows:
        print("| " + " | ".join(map(str, row)) + " |")
    return None


if __name__ == "__main__":
    main()

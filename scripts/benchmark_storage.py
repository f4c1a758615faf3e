"""Time to save and load results in each format, and the memory that saving allocates.

python scripts/benchmark_storage.py [--quick]
"""

import argparse
import tempfile
import time
import tracemalloc
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

import jaxsample as js


def random_result(sites: int, chains: int, seed: int = 0) -> js.Samples:
    """Fair coins, as no format's speed depends on the states."""
    return js.Samples(
        model=js.Ising(js.gnp(sites, 4, seed=seed), coupling=0.0),
        words=np.random.default_rng(seed).integers(2**32, size=(sites, chains // 32), dtype=np.uint32),
        chains=chains,
        guarantee=js.Guarantee("exact", "independent spins"),
        key=(0, seed),
        summed_out=np.zeros(sites, bool),
    )


def seconds(job: Callable[[], object]) -> float:
    began = time.perf_counter()
    job()
    return time.perf_counter() - began


def peak_megabytes(job: Callable[[], object]) -> float:
    tracemalloc.start()
    job()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="toy sizes")
    shrink = 100 if parser.parse_args().quick else 1
    medium, large, models = 10_000 // shrink, 264_346 // shrink, 2000 // shrink
    batch = js.Batch(random_result(100, 1024, seed) for seed in range(models))
    cases = [
        (f"4,096 chains × {medium:,} sites", random_result(medium, 4096), "about 1 s"),
        (f"1,024 chains × {large:,} sites", random_result(large, 1024), "a few seconds"),
        (f"{models:,} models × 100 sites × 1,024 chains", batch, "seconds"),
    ]
    print("| results | format | target | save | load | allocated to save |\n|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for name, results, target in cases:
            for suffix in (".nc", ".npz", ".csv", ""):
                path = Path(folder) / f"results{suffix}"
                save = partial(results.save, path, overwrite=True)
                saving = seconds(save)
                loading = "" if suffix == ".csv" else f"{seconds(partial(js.load, path)):.2f} s"
                row = [name, suffix or "folder", target if suffix == ".nc" else "", f"{saving:.2f} s", loading]
                print(f"| {' | '.join(row)} | {peak_megabytes(save):.0f} MB |")
    print(f"\nto_sets, 256 chains × {medium:,} sites: {seconds(random_result(medium, 256).to_sets):.2f} s")


if __name__ == "__main__":
    main()

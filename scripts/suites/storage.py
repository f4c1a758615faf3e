"""Saving and loading results in each format, and the memory that saving allocates."""

import tempfile
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np
from benchmark import timed

import jaxsample as js


def random_result(sites, chains, seed=0):
    """Fair coins, as no format's speed depends on the states."""
    return js.Samples(
        model=js.Ising(js.gnp(sites, 4, seed=seed), coupling=0.0),
        words=np.random.default_rng(seed).integers(2**32, size=(sites, chains // 32), dtype=np.uint32),
        chains=chains,
        guarantee=js.Guarantee("exact", "independent spins"),
        key=(0, seed),
        summed_out=np.zeros(sites, bool),
    )


def save_and_load(results, suffix):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, f"results{suffix}")
        text = f"save {timed(results.save, path)[1]:.2f} s"
        if suffix != ".csv":
            text += f", load {timed(js.load, path)[1]:.2f} s"
        tracemalloc.start()
        results.save(path, overwrite=True)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    return f"{text}; saving allocates {peak / 1e6:.0f} MB"


def rows(options):
    medium, large, models = (100, 2000, 20) if options.quick else (10_000, 264_346, 2000)
    batch = js.Batch(random_result(100, 1024, seed) for seed in range(models))
    for name, results, target in [
        (f"4,096 chains × {medium:,} sites", random_result(medium, 4096), "about 1 s"),
        (f"1,024 chains × {large:,} sites", random_result(large, 1024), "a few seconds"),
        (f"{models:,} models × 100 sites × 1,024 chains", batch, "seconds"),
    ]:
        for suffix in (".nc", ".npz", ".csv", ""):
            work = f"{name}, {suffix or 'folder'}"
            yield work, target if suffix == ".nc" else "", partial(save_and_load, results, suffix)
    yield (
        f"`to_sets`, 256 chains × {medium:,} sites",
        "",
        lambda: f"{timed(random_result(medium, 256).to_sets)[1]:.2f} s",
    )

"""Compile the kernels for an H100 on a machine with no card, and look for copies of the whole state. Nothing is run.

It needs the extra `cuda`.

    python scripts/compile_for_gpu.py
"""

import math
import os
import re
import sys

os.environ["JAX_PLATFORMS"] = "cpu"

import jax
import numpy as np
from benchmark import three_models
from jax.experimental import topologies

import jaxsample as js
from jaxsample import kernels
from jaxsample.plan.tiling import ACCELERATOR, shape_for
from jaxsample.sampling.block import ADVANCE, FINISH
from jaxsample.sampling.devices import outlines
from jaxsample.sampling.engine import Engine

WORDS = 1024
H100 = {
    "core_count": 132,
    "fpus_per_core": 128,
    "clock_rate_ghz": 1.98,
    "device_memory_size": 80 * 10**9,
    "memory_bandwidth": 3350 * 10**9,
    "l2_cache_size": 50 << 20,
    "shared_memory_per_block": 48 << 10,
    "shared_memory_per_block_optin": 227 << 10,
    "shared_memory_per_core": 228 << 10,
    "threads_per_warp": 32,
    "threads_per_core_limit": 2048,
    "thread_dim_limit_z": 64,
    "block_dim_limit_x": 2**31 - 1,
    **dict.fromkeys(("threads_per_block_limit", "thread_dim_limit_x", "thread_dim_limit_y"), 1024),
    **dict.fromkeys(("block_dim_limit_y", "block_dim_limit_z"), 2**16 - 1),
    **dict.fromkeys(("registers_per_core_limit", "registers_per_block_limit"), 2**16),
}


def absent_card():
    jax.devices()  # which loads the CUDA plugin
    card = " ".join(f"{name}: {value}" for name, value in H100.items())
    target = f'platform_name: "CUDA" gpu_device_info {{ {card} cuda_compute_capability {{ major: 9 }} }}'
    return topologies.get_topology_desc("h100", "cuda", target_config=target, topology="1x1x1").devices[0]


def compiled_text(model, dynamics, bounds, upcoming, device):
    """XLA's optimised program, and the number of words in one bound of the state."""
    (group,) = Engine([model], [(0, 0)], dynamics, "auto" if dynamics == "sweep" else None).groups
    shape = shape_for(group.plan, dynamics, WORDS, ACCELERATOR, bounds)
    problem = group.problem._replace(word_numbers=np.zeros(WORDS, np.uint32))
    start = kernels.start if bounds == 1 else kernels.start_intervals
    chains = jax.eval_shape(lambda tables: start(shape, tables), problem.tables)
    arguments = outlines((problem, *upcoming.arguments(group, chains)), device)
    jitted = jax.jit(upcoming.kernel, static_argnums=0, donate_argnums=upcoming.donate)
    return jitted.lower(shape, *arguments).compile().as_text(), len(problem.tables.sites) * WORDS


def main():
    device, copied = absent_card(), 0
    works = {
        "sweeps": ("sweep", 1, ADVANCE),
        "intervals": ("sweep", 2, ADVANCE),
        "finalisation": ("sweep", 1, FINISH),
        "random steps": ("random", 1, ADVANCE),
    }
    print(f"jax {jax.__version__}, G(10^5, 4/n), {32 * WORDS:,} chains\n")
    print("| model | work | fused kernels | loops | copies of the state |\n| --- | --- | --- | --- | --- |")
    for name, model in three_models(js.gnp(100_000, 4)).items():
        for work, settings in works.items():
            text, state = compiled_text(model, *settings, device)
            shapes = re.findall(r"= \w+\[([\d,]+)\]\S* (?:copy|transpose)\(", text)
            copies = sum(math.prod(map(int, shape.split(","))) >= state for shape in shapes)
            copied += copies
            print(f"| {name} | {work} | {text.count(' fusion(')} | {text.count(' while(')} | {copies} |", flush=True)
    sys.exit(bool(copied))


if __name__ == "__main__":
    main()

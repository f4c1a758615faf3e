"""Compile the kernels for an H100 on a machine with no card, and count what one sweep does. Nothing is run.

It fails if a count is past its budget. It needs jax 0.11 or later with the extra `cuda`, and nvidia-cuda-nvdisasm.

    python scripts/compile_for_gpu.py [--json] [--models Ising] [--works sweeps] [--sizes 10000] [--kernels]
"""

import argparse
import json
import os
import sys

os.environ["JAX_PLATFORMS"] = "cpu"
os.environ["JAX_ENABLE_COMPILATION_CACHE"] = "false"

import gpu_program
import jax
from benchmark import three_models
from gpu_kernels import RUNGS, WORKS, kernel_for, works_for

import jaxsample as js
from jaxsample.runtime.devices import outlines

CHAINS = {10_000: 1024, 100_000: 32_768}
PLAIN_SWEEPS = ("sweeps", "ensemble")
MOST_WAITS = 1
MOST_LAUNCHES = {10_000: 100, 100_000: 200}
MORE_THAN_A_SWEEP = 1.5
MOST_CLIQUE_LAUNCHES = {10_000: 1000, 100_000: 12_000}  # they have more classes, and run chain by chain
MOST_INSTRUCTIONS = {"hard-core": 14, "Ising": 18}  # for each update, in sweeps at n = 10^5


def counted(name: str, model: js.Model, work: str, chains: int, show_kernels: bool) -> dict:
    kernel, program, arguments = kernel_for(model, work, chains)
    jitted = jax.jit(kernel, static_argnums=0, donate_argnums=2)
    lowered = jitted.lower(program, *outlines(arguments, gpu_program.absent_card()))
    counts = gpu_program.count(lowered, in_a_loop=work != "finalisation")
    sweeps = RUNGS if work == "tempering" else 1
    updates = sweeps * chains * model.n_sites
    for kernel_name, instructions in counts.kernels.items() if show_kernels else ():
        print(f"{instructions / updates:8.3f}  {kernel_name}", file=sys.stderr)
    return {
        "model": name,
        "work": work,
        "n": model.graph.n,
        "chains": chains,
        "host_waits": counts.host_waits / sweeps,
        "launches": counts.launches / sweeps,
        "instructions_per_update": round(counts.instructions / updates, 2),
        "registers": counts.registers,
        "spilled_bytes": counts.spilled_bytes,
        "copies_the_state": counts.largest_copy >= model.n_sites * program.shape.words,
    }


def broken_budgets(row: dict) -> list[str]:
    budgets = {"host_waits": MOST_WAITS, "launches": MOST_LAUNCHES[row["n"]], "spilled_bytes": 0, "copies_the_state": 0}
    if row["work"] not in PLAIN_SWEEPS:  # these move two bounds, swap or count as well, or sum nothing out
        budgets["launches"] *= MORE_THAN_A_SWEEP
    if row["work"] == "cliques":
        budgets["launches"] = MOST_CLIQUE_LAUNCHES[row["n"]]
    if row["work"] in PLAIN_SWEEPS and row["n"] == 100_000 and row["model"] in MOST_INSTRUCTIONS:
        budgets["instructions_per_update"] = MOST_INSTRUCTIONS[row["model"]]
    where = f"{row['model']}, {row['work']}, n = {row['n']:,}"
    return [f"{where}: {name} is {row[name]}, past {most}" for name, most in budgets.items() if row[name] > most]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--json", action="store_true", help="print a list of rows")
    parser.add_argument("--models", nargs="+", choices=("Ising", "hard-core", "matchings"))
    parser.add_argument("--works", nargs="+", choices=WORKS, default=WORKS)
    parser.add_argument("--sizes", nargs="+", type=int, choices=CHAINS, default=list(CHAINS))
    parser.add_argument("--seed", type=int, default=0, help="of the graph, G(n, 4/n)")
    parser.add_argument("--kernels", action="store_true", help="list each kernel's instructions for each update")
    given = parser.parse_args()
    rows = []
    for n in given.sizes:
        for name, model in three_models(js.gnp(n, 4, given.seed)).items():
            works = [work for work in given.works if work in works_for(model)]
            for work in works if name in (given.models or [name]) else ():
                rows.append(counted(name, model, work, CHAINS[n], given.kernels))
                if not given.json:
                    if len(rows) == 1:
                        print(f"jax {jax.__version__}\n\n| {' | '.join(rows[0])} |\n|{' --- |' * len(rows[0])}")
                    print(f"| {' | '.join(map(str, rows[-1].values()))} |", flush=True)
    if given.json:
        print(json.dumps(rows, indent=1))
    sys.exit("\n".join(message for row in rows for message in broken_budgets(row)) or None)


if __name__ == "__main__":
    main()

"""Parallel tempering on two models that plain sweeps cannot mix, as a Markdown table.

    python scripts/benchmark_tempering.py [--graphs FOLDER]

FOLDER holds uai/Grids_11.uai and its .MAR file, from the UAI 2014 inference competition.
"""

import argparse
from pathlib import Path

import numpy as np
from benchmark import header, row, timed

import jaxsample as js


def two_phases():
    model = js.Ising(js.torus(32), coupling=0.6, field=0.001)
    options = {"dynamics": "tempering", "init": np.zeros(model.n_sites), "sweeps": 12_000, "draws": 20, "thin": 100}
    samples, seconds = timed(lambda: js.sample(model, 512, **options))
    down = (samples.trace["magnetisation"] < 0).mean(axis=1)
    found = f"{down.mean():.3f} ± {down.std() / len(down) ** 0.5:.3f}; {samples.ladder!r}"
    row(
        "32 × 32 torus, J = 0.6, h = 0.001, from all down: weight of the down phase",
        "0.12 ± 0.02",
        found,
        f"{seconds:.0f}",
    )


def spin_glass(folder):
    model = js.read_model(folder / "Grids_11.uai")
    published = np.array((folder / "Grids_11.uai.MAR").read_text().split()[2:], float)[2::3]
    samples, seconds = timed(lambda: js.sample(model, dynamics="tempering", draws=30, thin=10))
    found = f"{np.abs(samples.trace.means - published).max():.4f}; {samples.guarantee}"
    row("Grids_11: worst marginal", "0.02 in 60 s", found, f"{seconds:.0f}")
    estimate, seconds = timed(lambda: js.log_z(model, method="tempering"))
    row("Grids_11: ln Z", "390.077 ± 0.05 in 60 s", estimate, f"{seconds:.0f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--graphs", type=Path)
    graphs = parser.parse_args().graphs
    header("work", "target", "measured", "seconds")
    if graphs:
        spin_glass(graphs / "uai")
    two_phases()

"""An example: the Binder curves of the ±J spin glass in three dimensions, which cross near T = 1.1.

There ⟨q⁴⟩ / ⟨q²⟩² is about 1.49 (Hasenbusch, Pelissetto and Vicari), where q is the overlap of two replicas.

    python scripts/disorder_average.py [--samples 1024] [--sweeps 65536] [--sides 4 6 8] [--figure binder.png]
"""

import argparse

import matplotlib.pyplot as plt
import numpy as np

import jaxsample as js

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
parser.add_argument("--samples", type=int, default=1024, help="of the couplings")
parser.add_argument("--sweeps", type=int, default=65_536, help="at L = 8; a lattice of side L gets (L / 8)^3 of them")
parser.add_argument("--sides", type=int, nargs="+", default=[4, 6, 8])
parser.add_argument("--figure", default="binder.png")
given = parser.parse_args()

temperatures, draws = np.linspace(1.7, 1.0, 8), 512
tempering = {"dynamics": "tempering", "ladder": temperatures[-1] / temperatures, "init": "random"}
for side in given.sides:
    cube, rng = js.lattice((side, side, side)), np.random.default_rng(side)
    couplings = rng.choice([-1, 1], (given.samples, cube.m))
    glasses = js.Ensemble(js.Ising(cube, coupling=each, temperature=temperatures[-1]) for each in couplings)
    thin = max(round(given.sweeps * (side / 8) ** 3 / draws), 1)
    batch = js.sample(glasses, 2, seed=side, sweeps=thin, draws=draws, thin=thin, record="overlap", **tempering)
    print(f"L = {side}: {js.diagnostics.equilibration(batch)!r}")

    squares = batch.traces("overlap")[..., draws // 2 :] ** 2  # sample × temperature × pair × draw, in the later half
    moments = np.stack([squares.mean(axis=(2, 3)), (squares**2).mean(axis=(2, 3))], axis=1)
    second, fourth = (moments.sum(axis=0) - moments).swapaxes(0, 1) / (given.samples - 1)  # a jackknife over samples
    ratios = fourth / second**2
    ratio, error = ratios.mean(axis=0), np.sqrt((given.samples - 1) * ratios.var(axis=0))
    print(*(f"  T = {t:.2f}: {r:.3f} ± {e:.3f}" for t, r, e in zip(temperatures, ratio, error, strict=True)), sep="\n")
    plt.errorbar(temperatures, ratio, error, marker="o", markersize=3, capsize=2, label=f"L = {side}")

plt.gca().set(xlabel="temperature", ylabel="⟨q⁴⟩ / ⟨q²⟩²")
plt.legend(title=f"{given.samples:,} samples, ± 1 standard error")
plt.savefig(given.figure, dpi=110)

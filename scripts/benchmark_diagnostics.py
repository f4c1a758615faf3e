"""Time spectral independence, R-hat and ESS against their targets, and count how often the intervals cover."""

import argparse
import time

import networkx as nx
import numpy as np
from arviz_stats.base import array_stats
from scipy.sparse import diags_array
from scipy.sparse.linalg import eigsh

import jaxsample as js


def timed(call, *arguments, **options):
    began = time.perf_counter()
    return call(*arguments, **options), time.perf_counter() - began


def row(*cells):
    print("| " + " | ".join(cells) + " |", flush=True)


def independence(model):
    work = f"spectral independence, hard-core on G({model.n_sites:,}, 4/n) at 0.9 λc"
    quick, quick_seconds = timed(js.spectral_independence, model)
    narrow, seconds = timed(js.spectral_independence, model, width=0.15, seed=1)
    off = abs(quick.value / narrow.value - 1)
    row(work, "within 5% in 15 s", f"{quick.value:.3f}, {off:.1%} from the long run, in {quick_seconds:.1f} s")
    share = (narrow.high - narrow.low) / narrow.value
    row("the same, width=0.15", "narrower than 15% in 120 s", f"{narrow}, {share:.1%} wide, in {seconds:.1f} s")


def convergence(model, chains, draws, peer_sites):
    result = js.sample(model, chains, draws=draws, record=["states"])
    summary, seconds = timed(js.diagnostics.chain_summary, result)
    states = np.ascontiguousarray(result.trace.states[:, :, :peer_sites].transpose(2, 0, 1))
    (rhat, ess), peer = timed(lambda: (array_stats.rhat(states), array_stats.ess(states)))
    peer *= model.n_sites / len(states)
    error = np.abs(np.r_[summary.rhat[:peer_sites] / rhat, summary.ess[:peer_sites] / ess] - 1).max()
    row(
        f"R-hat and ESS, {model.n_sites:,} sites, {chains} chains, {draws} draws",
        "10× as fast as arviz-stats",
        f"{seconds:.2f} s against {peer:.1f} s (scaled from {len(states):,} sites): {peer / seconds:.0f}×, "
        f"equal to {error:.0e}",
    )


def coverage(n, seeds):
    # The inverse of a zero-field Ising tree's correlation matrix is sparse, and gives the exact answer at any size.
    tree, link = nx.random_labeled_tree(n, seed=0), np.tanh(0.3)
    adjacency = nx.to_scipy_sparse_array(tree, dtype=float)
    inverse = (diags_array(1 + link**2 * (adjacency.sum(axis=0) - 1)) - link * adjacency) / (1 - link**2)
    truth = 1 / eigsh(inverse.tocsc(), 1, sigma=0)[0][0] - 1
    cases = {
        "a zero-field Ising tree": (js.Ising(tree, coupling=0.3), truth),
        "independent sites": (js.Ising(tree, coupling=0.0), 0.0),
    }
    for name, (model, exact) in cases.items():
        found = js.spectral_independence([model] * seeds, method="samples")
        covered = sum(each.low <= exact <= each.high for each in found)
        low, value, high = np.mean([(each.low, each.value, each.high) for each in found], axis=0)
        measured = f"{covered} of {seeds}; on average {value:.3f} ({low:.3f} to {high:.3f})"
        row(f"spectral independence of {name}, n = {n:,}", f"covers {exact:.3f} in 95%", measured)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="toy sizes, to see that the script works")
    parser.add_argument("--seeds", type=int, default=20, help="runs for each coverage count; 0 leaves them out")
    options = parser.parse_args()
    model = js.HardCore(js.gnp(200 if options.quick else 10_000, 4), 0.9 * js.theory.critical_fugacity(4))
    row("work", "target", "measured")
    row("---", "---", "---")
    independence(model)
    convergence(model, 256, *((20, 20) if options.quick else (200, 500)))
    if options.seeds:
        coverage(*((100, 1) if options.quick else (2000, options.seeds)))


if __name__ == "__main__":
    main()

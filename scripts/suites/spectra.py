"""Spectral independence and how often its interval covers; R-hat and ESS beside arviz-stats."""

from functools import partial

import networkx as nx
import numpy as np
from benchmark import CRITICAL_FUGACITY, timed
from scipy.sparse import diags_array
from scipy.sparse.linalg import eigsh

import jaxsample as js


def independence(model):
    quick, quick_seconds = timed(js.spectral_independence, model)
    narrow, seconds = timed(js.spectral_independence, model, width=0.15, seed=1)
    return (
        f"{quick.value:.3f} in {quick_seconds:.1f} s, {abs(quick.value / narrow.value - 1):.1%} from the long run; "
        f"with width=0.15, {narrow}, {(narrow.high - narrow.low) / narrow.value:.1%} wide, in {seconds:.1f} s"
    )


def convergence(model, draws, peer_sites):
    from arviz_stats.base import array_stats

    result = js.sample(model, 256, draws=draws, record=["states"])
    summary, seconds = timed(js.diagnostics.chain_summary, result)
    states = np.ascontiguousarray(result.trace.states[:, :, :peer_sites].transpose(2, 0, 1))
    (rhat, ess), peer = timed(lambda: (array_stats.rhat(states), array_stats.ess(states)))
    peer *= model.n_sites / peer_sites
    error = np.abs(np.r_[summary.rhat[:peer_sites] / rhat, summary.ess[:peer_sites] / ess] - 1).max()
    return f"{seconds:.2f} s, {peer / seconds:.0f}× the peer (timed on {peer_sites} sites); equal to {error:.0e}"


def coverage(n, coupling, seeds):
    # The inverse of a zero-field Ising tree's correlation matrix is sparse, and gives the exact answer at any size.
    tree, link = nx.random_labeled_tree(n, seed=0), np.tanh(coupling)
    adjacency = nx.to_scipy_sparse_array(tree, dtype=float)
    inverse = (diags_array(1 + link**2 * (adjacency.sum(axis=0) - 1)) - link * adjacency) / (1 - link**2)
    truth = 1 / eigsh(inverse.tocsc(), 1, sigma=0)[0][0] - 1 if coupling else 0.0
    found = js.spectral_independence([js.Ising(tree, coupling=coupling)] * seeds, method="samples")
    covered = sum(each.low <= truth <= each.high for each in found)
    low, value, high = np.mean([(each.low, each.value, each.high) for each in found], axis=0)
    return f"{covered} of {seeds} cover {truth:.3f}; on average {value:.3f} ({low:.3f} to {high:.3f})"


def rows(options):
    n, draws, peer_sites, seeds = (200, 20, 20, 1) if options.quick else (10_000, 200, 500, 20)
    model = js.HardCore(js.gnp(n, 4), 0.9 * CRITICAL_FUGACITY)
    work = f"spectral independence, hard-core at 0.9 λc, G({n:,}, 4/n)"
    yield work, "within 5% in 15 s; 15% wide in 120 s", partial(independence, model)
    work = f"R-hat and ESS, {n:,} sites, 256 chains, {draws} draws"
    yield work, "10× arviz-stats", partial(convergence, model, draws, peer_sites)
    for coupling in (0.3, 0.0):
        work = f"coverage on a zero-field Ising tree, J = {coupling}, n = {n // 5:,}"
        yield work, "95%", partial(coverage, n // 5, coupling, seeds)

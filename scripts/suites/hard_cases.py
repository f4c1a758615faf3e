"""The default call on models that mix slowly: it must be right, or refuse."""

from functools import partial

import networkx as nx
import numpy as np
from benchmark import barabasi_albert, timed

import jaxsample as js


def against_symmetry(samples, marginal=None):
    """All marginals are equal, to `marginal` if that is known."""
    errors = np.abs(samples.marginals - (marginal or samples.marginals.mean())) / samples.marginal_errors
    return f"worst of {len(errors):,} sites {errors.max():.1f} s.e. from symmetry"


def against_brackets(samples):
    """At the 100 sites of highest degree, and at 100 random ones."""
    model, graph = samples.model, samples.model.graph
    degrees = graph.degrees if model.site_kind == "vertex" else graph.degrees[graph.edges].max(axis=1)
    sites = np.r_[np.argsort(degrees)[-100:], np.random.default_rng(0).choice(model.n_sites, 100)]
    low, high = js.marginal_brackets(model, [model.site_label(site) for site in sites])
    outside = np.abs(samples.marginals[sites] - np.clip(samples.marginals[sites], low, high))
    errors = np.maximum(samples.marginal_errors[sites], np.sqrt(low * (1 - low) / samples.chains))
    width = np.median(high - low)
    return f"worst of {len(sites)} sites {(outside / errors).max():.1f} s.e. outside brackets of width {width:.1g}"


def outcome(model, check):
    result, seconds = timed(js.sample, model)
    if isinstance(result, js.NotMixed):
        return f"`NotMixed` in {seconds:.0f} s"
    return f"{result.guarantee.kind} in {seconds:.0f} s; {check(result)}"


def rows(options):
    n, half, side = (100, 20, 6) if options.quick else (10_000, 2000, 64)
    rng = np.random.default_rng(0)
    bipartite = js.Graph.from_edges(np.vstack([np.c_[np.arange(half), half + rng.permutation(half)] for _ in range(6)]))
    star, odd_torus = nx.star_graph(n), js.torus(side + 1)
    for name, model, check in [
        (f"hard-core at 3, random 6-regular bipartite, n = {2 * half:,}", js.HardCore(bipartite, 3), against_brackets),
        (f"Ising at J = -0.6, torus of side {side + 1}", js.Ising(odd_torus, coupling=-0.6), against_symmetry),
        (f"Ising at J = 1, star of {n:,}", js.Ising(star, coupling=1), partial(against_symmetry, marginal=0.5)),
        (f"Ising at J = -1, Barabási-Albert, n = {n:,}", js.Ising(barabasi_albert(n), coupling=-1), against_brackets),
        (f"matchings at 100, torus of side {side // 2}", js.Matchings(js.torus(side // 2), 100), against_symmetry),
        (f"matchings at 100, torus of side {side}", js.Matchings(js.torus(side), 100), against_symmetry),
        (f"matchings at 5, G({n:,}, 4/n)", js.Matchings(js.gnp(n, 4), 5), against_brackets),
    ]:
        yield name, "right, or `NotMixed`", partial(outcome, model, check)

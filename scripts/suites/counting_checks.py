"""js.log_z against the truth: its coverage, a planted phase, and published values."""

import json
import math
from functools import partial

import numpy as np
from benchmark import timed

import jaxsample as js


def coverage(model, method, seeds):
    truth, found = js.exact.log_z(model), js.log_z([model] * seeds, 0.02, method, seed=list(range(seeds)))
    covered = sum(each.low <= truth <= each.high for each in found)
    bias = np.mean([(each.value - truth) / each.error for each in found])
    kinds = ", ".join(sorted({each.guarantee.kind for each in found}))
    return f"{covered} of {seeds} cover; mean error / half-width {bias:+.3f}; {kinds}"


def planted(call, n, size):
    edges = js.gnp(n, n / 2, seed=0).edges
    model = js.HardCore(js.Graph.from_edges(edges[(edges >= size).any(axis=1)], n), fugacity=8)
    # By default it is refused unchecked, which would say nothing of the search for planted sets.
    answer, seconds = timed(call, model, accept_diagnosed=True)
    if isinstance(answer, js.Samples):
        answer = f"mean size {answer.sizes.mean():.1f}"
    return f"{'`NotMixed`' if isinstance(answer, js.NotMixed) else answer} in {seconds:.1f} s"


def annealed(model, truth, error):
    found, seconds = timed(js.log_z, model, error, "anneal", accept_diagnosed=True)
    verdict = "covers" if found.low <= truth <= found.high else "misses"
    return f"{found} {verdict} it; {found.guarantee.kind}, {found.method}; {found.updates:.1e} updates; {seconds:.1f} s"


def published(shared):
    """(name, model, its ln Z, the error to ask for)."""
    known = json.loads((shared / "known-values.json").read_text())
    c60, torus = js.read_graph(shared / "graphs/pace/BuckyBall.gr"), js.torus(64)

    def value(name):
        return float(known[name]["value"])

    yield "C60, Merrifield-Simmons", js.HardCore(c60), math.log(value("c60_merrifield_simmons")), 0.01
    yield "C60, Hosoya", js.Matchings(c60), math.log(value("c60_hosoya")), 0.01
    for name, kind, make_graph in [
        ("grid_independent_sets", js.HardCore, js.grid),
        ("torus_independent_sets", js.HardCore, js.torus),
        ("grid_matchings", js.Matchings, js.grid),
    ]:
        side, count = list(known[name]["values"].items())[-1]
        yield f"{name}, {side} × {side}", kind(make_graph(int(side))), math.log(count), 0.01
    hard_squares = torus.n * math.log(value("hard_square_entropy_constant"))
    yield "hard squares, 64 × 64 torus", js.HardCore(torus), hard_squares, 0.05
    yield "monomer-dimer, 64 × 64 torus", js.Matchings(torus), torus.n * value("square_monomer_dimer_entropy"), 0.05
    yield "Grids_11", js.read_model(shared / "graphs/uai/Grids_11.uai"), known["uai_Grids_11_log10_Z"]["ln_z"], 0.05


def rows(options):
    seeds, n, size = (2, 120, 20) if options.quick else (200, 1000, 24)
    graph = js.gnp(20, 3, seed=0)
    for model in (js.HardCore(graph), js.Matchings(graph), js.Ising(graph, edge_weight=0.6, field=0.1)):
        for method in ("anneal", "edges", "tempering"):
            yield f"coverage, {model.name}, `{method}`", "179 of 200", partial(coverage, model, method, seeds)
    for call in (js.log_z, js.sample):
        work = f"`js.{call.__name__}`, G({n}, 1/2) with a planted independent set of {size}, fugacity 8"
        yield work, f"`NotMixed`, or ln Z ≥ {size * math.log(9):.1f}", partial(planted, call, n, size)
    for name, model, truth, error in published(options.shared) if options.shared else ():
        yield f"published ln Z without elimination: {name}", f"{truth:.4f}", partial(annealed, model, truth, error)

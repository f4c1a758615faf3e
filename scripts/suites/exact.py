"""js.exact: beside dwave-samplers, on large thin graphs, on graphs that it must refuse, and on published counts."""

import json
from functools import partial

import networkx as nx
import numpy as np
from benchmark import barabasi_albert, timed

import jaxsample as js


def best_of_three(call, *arguments, **options):
    return min((timed(call, *arguments, **options) for _ in range(3)), key=lambda run: run[1])


def beside_dwave(graph):
    import dimod
    from dwave.samplers import TreeDecompositionSampler

    rng = np.random.default_rng(0)
    model = js.Ising(graph, coupling=rng.normal(size=graph.m), field=rng.normal(size=graph.n))
    ours, seconds = best_of_three(js.exact.solve, model)
    if isinstance(ours, js.TooLarge):
        return "`TooLarge`"
    text = f"width {js.exact.cost(model).width}; {seconds:.3f} s"
    bqm = dimod.BQM.from_numpy_vectors(-model.fields, (*graph.edges.T, -model.couplings), 0, "SPIN")
    try:
        theirs, their_seconds = best_of_three(TreeDecompositionSampler().sample, bqm, beta=1.0, marginals=True)
    except ValueError:
        return f"{text}; the peer refuses, as its order is too wide"
    np.testing.assert_allclose(ours.log_z, theirs.info["log_partition_function"], rtol=1e-10)
    np.testing.assert_allclose(
        ours.marginals, [theirs.info["variable_marginals"][v] for v in range(graph.n)], atol=1e-8
    )
    return f"{text}, {their_seconds / seconds:.1f}× the peer"


def thin(kind, make_graph):
    model = kind(make_graph())
    order, planning = timed(js.exact.cost, model)
    solving = timed(js.exact.solve, model, order=order)[1]
    sampling = timed(js.exact.sample, model, 32, order=order)[1]
    return f"order {planning:.2f} s; ln Z and marginals {solving:.2f} s; 32 samples {sampling:.2f} s"


def refusal(make_graph):
    result, seconds = timed(js.exact.cost, js.HardCore(make_graph()))
    return f"{'refused' if isinstance(result, js.TooLarge) else result} in {seconds:.2f} s"


def triangular(side):
    cells = np.arange(side * side).reshape(side, side)
    diagonals = np.c_[cells[:-1, :-1].ravel(), cells[1:, 1:].ravel()]
    return js.Graph.from_edges(np.concatenate([js.grid(side).edges, diagonals]), side * side)


def published_counts(kind, make_graph, values):
    checked = []
    for size, value in values:
        found = timed(js.exact.count, kind(make_graph(int(size))))[0]
        if not isinstance(found, js.TooLarge):
            assert found == value, f"size {size}: {found} is not {value}"
            checked.append(size)
    return f"{len(checked)} of {len(values)} are within the limit, up to size {checked[-1]}, and all right"


def rows(options):
    small, side, n = (20, 4, 2000) if options.quick else (100, 16, 10**6)
    glasses = {f"G({small}, 4/n), seed {seed}": js.gnp(small, 4, seed) for seed in range(6)}
    for name, graph in (glasses | {f"{side} × {side} grid": js.grid(side)}).items():
        yield f"ln Z and marginals of a spin glass, {name}", "2× dwave-samplers", partial(beside_dwave, graph)

    later = np.arange(1, n)
    for name, make_graph in {
        "path": lambda: js.grid(1, n),
        "star": lambda: js.Graph.from_edges(np.c_[0 * later, later]),
        "random tree": lambda: js.Graph.from_edges(np.c_[np.random.default_rng(0).integers(later), later]),
        "G(n, 0.9/n)": lambda: js.gnp(n, 0.9),
        "ladder": lambda: js.grid(2, n // 2),
    }.items():
        for kind in (js.HardCore, js.Matchings):
            yield f"{kind.name}, {name}, n = {n:,}", "", partial(thin, kind, make_graph)

    for name, make_graph in {
        "G(10,000, 4/n)": lambda: js.gnp(10_000, 4),
        f"G({n:,}, 4/n)": lambda: js.gnp(n, 4),
        "64 × 64 torus": lambda: js.torus(64),
        f"grid of {n:,}": lambda: js.grid(int(n**0.5)),
        f"Barabási-Albert, n = {n // 10:,}": lambda: barabasi_albert(n // 10),
        "G(1,000, 1/2)": lambda: js.gnp(1000, 500),
    }.items():
        yield f"too wide: {name}", "refused", partial(refusal, make_graph)

    if options.shared:
        known = json.loads((options.shared / "known-values.json").read_text())
        for name, kind, make_graph in [
            ("grid_independent_sets", js.HardCore, js.grid),
            ("torus_independent_sets", js.HardCore, js.torus),
            ("hypercube_independent_sets", js.HardCore, nx.hypercube_graph),
            ("triangular_rhombus_independent_sets", js.HardCore, triangular),
            ("grid_matchings", js.Matchings, js.grid),
        ]:
            values = list(known[name]["values"].items())[: 3 if options.quick else None]
            yield f"published counts, {name}", "all right", partial(published_counts, kind, make_graph, values)

"""Exact laws by enumeration, and the one statistic that the law tests share."""

import networkx as nx
import numpy as np
from scipy import stats

import jaxsample as js
from jaxsample.dynamics import Sweep
from jaxsample.kernels.sweep import class_order
from jaxsample.sampling import driver

# In standard errors. A right sampler exceeds it once in 100,000 tests.
LIMIT = 4.5


def codes(states):
    return np.asarray(states, np.int64) @ (1 << np.arange(np.shape(states)[1]))


def misfit(drawn, states, probabilities):
    """Pearson's chi-square as a normal score, and infinite if an impossible state was drawn.

    It is the worst over three views: whole states, their sizes, and eight bands of probability.
    """
    known = codes(states)
    order = np.argsort(known)
    index = order[np.minimum(np.searchsorted(known, codes(drawn), sorter=order), len(known) - 1)]
    if (known[index] != codes(drawn)).any() or (probabilities[index] == 0).any():
        return np.inf
    observed, expected = np.bincount(index, minlength=len(known)), probabilities * len(drawn)
    by_probability = np.argsort(probabilities)
    bands = (8 * np.cumsum(probabilities[by_probability]))[np.argsort(by_probability)].astype(int)
    views = (np.arange(len(known)), np.sum(states, axis=1, dtype=int), bands)
    return max(count_misfit(np.bincount(view, observed), np.bincount(view, expected)) for view in views)


def count_misfit(observed, expected):
    order = np.argsort(expected)
    observed, expected = observed[order], expected[order]
    pooled = max(np.searchsorted(expected, 10), np.searchsorted(np.cumsum(expected), 10) + 1)
    observed, expected = (np.r_[each[:pooled].sum(), each[pooled:]] for each in (observed, expected))
    if len(expected) == 1:
        return 0.0
    return stats.norm.isf(stats.chi2.sf(((observed - expected) ** 2 / expected).sum(), len(expected) - 1))


def stationary_misfit(samples):
    return misfit(samples.states, *js.exact.distribution(samples.model))


def worst_marginal(samples, truth):
    """The largest error of a marginal, as a normal score from the exact binomial tail."""
    ones, truth = np.rint(samples.marginals * samples.chains), np.clip(truth, 0, 1)
    tail = np.minimum(stats.binom.cdf(ones, samples.chains, truth), stats.binom.sf(ones - 1, samples.chains, truth))
    return stats.norm.isf(min(tail.min() * len(truth), 0.5))


def summed_out(model, threshold):
    """The paper's definition, from degrees alone."""
    high = model.graph.degrees > (np.inf if threshold is None else threshold)
    return (high if model.site_kind == "vertex" else high[model.graph.edges].any(axis=1)) & (model.fixed < 0)


class Oracle:
    """The law of each dynamics on whole states. Summing out is redrawing the summed-out sites with every update."""

    def __init__(self, model, threshold):
        self.model, self.threshold = model, threshold
        self.states, self.stationary = js.exact.distribution(model)
        self.hidden = summed_out(model, threshold)
        self.sites = np.flatnonzero((model.fixed < 0) & ~self.hidden)

    def at(self, state):
        return (self.states == state).all(axis=1).astype(float)

    def redraw(self, law, site=None):
        kept = ~self.hidden & (np.arange(self.model.n_sites) != site)
        block = np.unique(codes(self.states * kept), return_inverse=True)[1]
        return self.stationary * (np.bincount(block, law) / np.bincount(block, self.stationary))[block]

    def toggle(self, law, site):
        position = {code: index for index, code in enumerate(codes(self.states).tolist())}
        target = np.array([position.get(code ^ (1 << site), -1) for code in position])
        moving = law * np.where(target >= 0, np.minimum(1, self.stationary[target] / self.stationary), 0)
        return law - moving + np.bincount(target[target >= 0], moving[target >= 0], len(law))

    def advance(self, law, dynamics, time):
        if dynamics == "sweep":
            for site in sweep_order(self.model, self.threshold, time):
                law = self.redraw(law, site)
            return law
        update = self.redraw if dynamics == "random" else self.toggle
        return np.mean([update(law, site) for site in self.sites], axis=0) if len(self.sites) else law

    def after(self, start, dynamics, length):
        law = self.at(start)
        for time in range(length):
            law = self.advance(law, dynamics, time)
        return self.redraw(law)


def sweep_order(model, threshold, time):
    """The sites one after another, as a sweep visits their classes."""
    plan = Sweep().plan([model], threshold)
    by_class = plan.sites_by_class()
    kind, label = plan.classes.kind[: len(by_class)], plan.classes.label[: len(by_class)]
    return [site for index in np.asarray(class_order(kind, label, np.uint32(time))) for site in by_class[index]]


def with_plain_intervals_only(monkeypatch):
    """No proof but by the intervals of the dynamics that is asked for, so that small models can be refused."""
    kept = [route for route in driver.ROUTES if route.name in ("fixed", "coupling", "diagnosis", "failed")]
    monkeypatch.setattr(driver, "ROUTES", kept)
    monkeypatch.setattr("jaxsample.counting.replicas.by_other_chains", lambda *_: {})


def length_of(dynamics, length):
    return {"dynamics": dynamics, "sweeps" if dynamics == "sweep" else "steps": length}


def knotted():
    """Hubs 0, 1, 2 form a triangle, 4 has two neighbours in it, and 5 lies between it and the hub 3."""
    edges = [
        (0, 1),
        (1, 2),
        (0, 2),
        (0, 4),
        (1, 4),
        (2, 5),
        (5, 3),
        (3, 6),
        (3, 7),
        (3, 8),
        (6, 7),
        (0, 8),
        (1, 9),
        (2, 9),
        (0, 6),
    ]
    return js.Graph.from_edges([*edges, (9, 10), (10, 7)], n=12)


def zoo():
    """Every model, with uniform, per-site, signed and real parameters, fields and pins."""
    graph, rng = knotted(), np.random.default_rng(0)
    wheel = nx.wheel_graph(7)
    return {
        "hardcore": js.HardCore(graph, 1.3),
        "hardcore-weighted-pinned": js.HardCore(graph, rng.uniform(0.2, 3, graph.n)).pin({10: 1, 8: 0}),
        "hardcore-wheel": js.HardCore(wheel, 2.0),
        "ising": js.Ising(graph, edge_weight=0.55),
        "ising-signed": js.Ising(graph, coupling=rng.choice([-0.4, 0.4], graph.m), field=rng.normal(0, 0.4, graph.n)),
        "ising-real-pinned": js.Ising(graph, coupling=rng.normal(0, 0.5, graph.m), field=0.2).pin({1: 1, 7: 0}),
        "ising-wheel": js.Ising(wheel, coupling=0.25, field=-0.1),
        "matchings": js.Matchings(graph, 0.8),
        "matchings-weighted-pinned": js.Matchings(graph, rng.uniform(0.2, 2, graph.m)).pin({(9, 10): 1, (0, 8): 0}),
        "matchings-wheel": js.Matchings(wheel, 0.5),
    }


def thresholds_of(model, dynamics):
    """A D for each set that can be summed out."""
    return [None] if dynamics == "metropolis" else sorted({0, *model.graph.degrees.tolist()})

"""The telescoping product Z(G) = Z(no edges) · Π Z(G_i) / Z(G_(i-1)), where G_i has the first i edges."""

import math
from collections.abc import Sequence

import numpy as np
from scipy import special

from jaxsample.arrays import offsets, padded, read_only
from jaxsample.counting.job import AIM, CountTask
from jaxsample.counting.lengths import Rounds
from jaxsample.counting.replicas import Family
from jaxsample.counting.result import LogZ
from jaxsample.counting.starts import compare_directions, guarantee_of
from jaxsample.counting.tallies import tally_pairs
from jaxsample.counting.together import Steps
from jaxsample.errors import Message, Remedy, fraction
from jaxsample.graphs import Graph
from jaxsample.models import Model, require_model
from jaxsample.packing import LANES
from jaxsample.plan.tables import FIRST_ROW, capacity
from jaxsample.results.guarantee import closed_form
from jaxsample.runtime import Group

_BATCH_SITES = 1 << 21
_STARTING_UPDATES = 2e5  # for each site of each subgraph: its plan, its perfect starts and the pilot
_FEW = 10  # sightings of an event, below which their spread says nothing


class Product:
    """The live edges of a model, in an order that keeps subgraphs small: by component, then breadth first."""

    def __init__(self, model: Model) -> None:
        graph, ratios = model.graph, model.edge_ratios()
        vertices, component = _vertex_order(graph.n, graph.edges[ratios.live])
        edges = np.sort(np.argsort(vertices)[graph.edges[ratios.live]], axis=1)
        order = np.argsort(edges[:, 1], kind="stable")
        chosen = np.flatnonzero(ratios.live)[order]
        self.edges, self.base, self._kind = edges[order], ratios.base, ratios.kind
        self.hit, self.miss, self._likely = ratios.hit[chosen], ratios.miss[chosen], ratios.likely[chosen]
        scopes = {name: model.parameter_rules[name][0] for name in ratios.params}
        self._on_vertices = {name: ratios.params[name][vertices] for name in scopes if scopes[name] == "vertex"}
        self._on_edges = {name: ratios.params[name][chosen] for name in scopes if scopes[name] == "edge"}
        self.first_vertex = np.searchsorted(component, component[self.edges[:, 1]])
        self.first_edge = np.searchsorted(self.first_vertex, self.first_vertex)
        if model.site_kind == "edge":
            self.sizes = np.arange(len(order)) - self.first_edge + 1
        else:
            self.sizes = self.edges[:, 1] - self.first_vertex + 1

    def subgraph(self, index: int) -> Model:
        """The part of G_(index - 1) that can matter to edge `index`."""
        first, end, earlier = self.first_vertex[index], self.edges[index, 1] + 1, slice(self.first_edge[index], index)
        graph = Graph(int(end - first), read_only(self.edges[earlier] - first), range(end - first))
        params = {name: values[first:end] for name, values in self._on_vertices.items()}
        params |= {name: values[earlier] for name, values in self._on_edges.items()}
        return self._kind(graph, **params)

    def cost(self, deviation: float) -> float:
        """The updates for this standard error, if each edge's event is as likely as the model guesses."""
        p = self._likely
        variance = (self.ratios(slice(None), p)[1] ** 2 * p * (1 - p)).sum()
        return float(self.sizes.sum() * (_STARTING_UPDATES + variance / max(deviation**2, 1e-200)))

    def ratios(self, batch: slice, p: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """ln of these ratios, and its derivative by p."""
        hit, miss = self.hit[batch], self.miss[batch]
        logarithm = np.logaddexp(hit + np.log(p), miss + np.log1p(-p))
        return logarithm, np.exp(hit - logarithm) - np.exp(miss - logarithm)


def _vertex_order(n: int, edges: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The vertices in order, and the component of each."""
    from scipy.sparse import coo_array, csgraph

    if not len(edges):
        return np.arange(n), np.arange(n)
    matrix = coo_array((np.ones(len(edges)), edges.T.astype(np.int32)), (n, n)).tocsr()
    order = csgraph.reverse_cuthill_mckee(matrix)[::-1]
    component = csgraph.connected_components(matrix, directed=False)[1]
    order = order[np.argsort(component[order], kind="stable")]
    return order, component[order]


class _Ends:
    """Watches the ends of the next edge in each subgraph."""

    kernel = staticmethod(tally_pairs)

    def probes(self, group: Group, details: Sequence[np.ndarray]) -> np.ndarray:
        vertices = np.array(details) + offsets(np.array([model.graph.n for model in group.models]))[:-1, None]
        rows = FIRST_ROW + vertices if group.plan.recursion.edge_sites else group.plan.tables.site_rows[vertices]
        room = len(group.plan.tables.sites)
        return padded(rows.astype(np.int32), min(capacity(len(rows), room // 16), room))

    def read(self, group: Group, details: Sequence[np.ndarray], totals: np.ndarray) -> np.ndarray:
        return totals[: len(group.models)][group.wanted].astype(float)


def edges_cost(model: Model, error: float = 0.05, confidence: float = 0.95) -> float:
    """About how many site updates `log_z(model, error, method="edges")` takes. It grows as m² · n / error²."""
    quantile = -special.ndtri((1 - fraction("confidence", confidence)) / 2)
    return Product(require_model(model)).cost(AIM * error / quantile)


def by_edges(job: CountTask) -> Steps[LogZ]:
    product = Product(job.model)
    count = len(product.edges)
    if not count:
        return job.result(product.base, 0, "edges", closed_form("no edge joins free sites"))
    cost = product.cost(AIM * job.error / job.quantile())
    job.progress.begin(f"{count:,} subgraphs, about {cost:.1e} site updates")
    job.afford(cost, Message("Use ", Remedy("method", "anneal"), ", ask for a larger error"))
    firsts = np.flatnonzero(np.diff(np.cumsum(product.sizes) // _BATCH_SITES, prepend=-1)).tolist()
    batches = [slice(first, end) for first, end in zip(firsts, [*firsts[1:], count], strict=True)]
    # The last subgraphs are the likeliest to fail. A batch's share of the variance is its share of the edges.
    found = []
    for batch in reversed(batches):
        found.append((yield from _log_ratios(job, product, batch, (batch.stop - batch.start) / count)))
    logarithms, widths, proven = zip(*found, strict=True)
    guarantee = guarantee_of(np.concatenate(proven), "subgraphs")
    return job.result(product.base + math.fsum(logarithms), math.hypot(*widths), "edges", guarantee)


def _log_ratios(
    job: CountTask, product: Product, batch: slice, share: float
) -> Steps[tuple[float, float, Sequence[bool]]]:
    """The sum of ln(ratio) over a batch of edges, its half-width, and which subgraphs had perfect starts."""
    models = [product.subgraph(index) for index in range(batch.start, batch.stop)]
    ends = list(product.edges[batch] - product.first_vertex[batch, None])
    berth = yield Family(job, models, _Ends(), ends, ladder=False)
    rounds, words, error = Rounds([berth]), berth.batch.words, job.error * math.sqrt(share)
    while True:
        both, either = (yield from rounds.run()).swapaxes(0, 1)
        hits = job.model.edge_event(both, either)
        draws = rounds.sweeps * (LANES * words)
        p = np.clip(hits.mean(axis=1), 0.5 / draws, 1 - 0.5 / draws)
        logarithms, slopes = product.ratios(batch, p)
        terms = slopes[:, None] * hits
        unseen = np.where(np.minimum(p, 1 - p) * draws < _FEW, _FEW * (slopes / draws) ** 2, 0)
        variances = terms.var(axis=1, ddof=1) / words + unseen
        compare_directions(terms[~berth.proven])
        width = job.half_width(variances, words)
        if rounds.final and width <= error:
            # The logarithm of a mean falls short by half its variance.
            return logarithms.sum() + variances.sum() / 2, width, berth.proven.tolist()
        rounds.plan(variances, (AIM * min(error, 0.5) / job.quantile(words - 1)) ** 2)

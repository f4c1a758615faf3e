"""Exact samples of a model whose connected components need different routes."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from jaxsample.dynamics import Snapshot, Sweep
from jaxsample.models import Model
from jaxsample.packing import LANES
from jaxsample.results import Guarantee
from jaxsample.runtime import RunStore
from jaxsample.sampling.request import Request
from jaxsample.sampling.routes.base import Finding, Route, Sampled, Sampling, choose_routes, follow_routes
from jaxsample.sampling.routes.clusters import bonds_of
from jaxsample.seeds import StreamTag, fold

_WORDS_AT_ONCE = 64
_SMALL = 16  # vertices. Components of this size are cheap to eliminate, so they all go together as one part.


def parts_of(model: Model) -> list[tuple[Model, np.ndarray]]:
    """A model on each large component and one on the rest, with their sites. None, unless there are several."""
    from scipy.sparse import coo_array, csgraph

    graph = model.graph
    matrix = coo_array((np.ones(graph.m, bool), tuple(graph.edges.T)), (graph.n, graph.n))
    component = csgraph.connected_components(matrix, directed=False)[1]
    sizes = np.bincount(component)[component]
    labels, part = np.unique(np.where(sizes > _SMALL, component, -1), return_inverse=True)
    # Isolated vertices stand in the way of no route.
    return model.split(part) if len(np.unique(labels[part[sizes > 1]])) > 1 else []


def _giant_is_to_blame(model: Model, finding: Finding) -> bool:
    """Whether a pilot left more sites open than lie outside the largest part, and random clusters can't take that."""
    giant = max((part for part, _ in parts_of(model)), key=lambda part: part.n_sites, default=model)
    is_lone = 10 * giant.n_sites > 9 * model.n_sites  # else the other parts may be what made elimination too large
    return is_lone and finding.open_sites > model.n_sites - giant.n_sites and bonds_of(giant) is None


@dataclass(frozen=True)
class ByComponents(Route):
    routes: tuple[Route, ...]  # for the parts

    name = "components"

    def applies(self, sampling: Sampling, position: int, finding: Finding) -> bool:
        return finding.needs_a_proof and sampling.engine.dynamics.has_intervals

    def attempt(self, sampling: Sampling, findings: Mapping[int, Finding]) -> dict[int, Finding]:
        hopeful = [p for p, finding in findings.items() if not _giant_is_to_blame(sampling.engine.models[p], finding)]
        parts = _Parts(sampling, hopeful)
        if not parts.owners:
            return {}
        # The pilots need no room for samples. Hosts that resume may skip them, so they must share nothing.
        piloting = parts.planned(sampling.pilot_store(self.name, hopeful), held_chains=LANES)
        routes = defaultdict(list)
        for index, finding in choose_routes(piloting, self.routes).items():
            routes[parts.owners[index]].append((finding.route, finding.length))
        return {p: Finding(self.name, parts=own) for p, own in routes.items() if all(route for route, _ in own)}

    def sample(self, sampling: Sampling, findings: Mapping[int, Finding]) -> dict[int, Sampled]:
        parts, state = _Parts(sampling, findings), sampling.state
        # Beside the folder that the samples stream to, in a workspace that is removed afterwards.
        words_file = state.words_file.parent.with_name("parts.npy") if state.words_file else None
        store = state.store.section(self.name)
        inner = parts.planned(store, words_file, across_hosts=state.hosts > 1)
        chosen = [Finding(*part) for finding in findings.values() for part in finding.parts]
        sampled = follow_routes(inner, self.routes, dict(enumerate(chosen)))
        outcomes = {}
        for position in findings:
            own = np.flatnonzero(np.array(parts.owners) == position).tolist()
            for first in range(0, state.width, _WORDS_AT_ONCE):
                at = slice(first, min(first + _WORDS_AT_ONCE, state.width))
                words = np.zeros((sampling.engine.models[position].n_sites, at.stop - first), np.uint32)
                for index in own:
                    words[parts.sites[index]] = inner.state.snapshot(index).words[:, at]
                state.put(position, Snapshot(0, words), at)
            outcomes[position] = Sampled(_joined([sampled[index].guarantee for index in own]), 0)
        return outcomes


class _Parts:
    """The parts of some models, as a batch of their own. `owners` has each part's model."""

    def __init__(self, sampling: Sampling, positions: Iterable[int]) -> None:
        self._outer, engine = sampling, sampling.engine
        self.owners, self.sites, self._models, self._keys = [], [], [], []
        for position in positions:
            for index, (model, sites) in enumerate(parts_of(engine.models[position])):
                self.owners.append(position)
                self.sites.append(sites)
                self._models.append(model)
                self._keys.append(fold(engine.keys[position], StreamTag.COMPONENTS, index))

    def planned(
        self, store: RunStore, words_file: Path | None = None, across_hosts: bool = False, held_chains: int = 0
    ) -> Sampling:
        engine, chains, max_sweeps = self._outer.engine, self._outer.request.chains, self._outer.request.max_sweeps
        request = Request(models=self._models, keys=self._keys, chains=chains, dynamics=Sweep(), max_sweeps=max_sweeps)
        return Sampling.planned(request, engine.workers, engine.progress, store, words_file, across_hosts, held_chains)


def _joined(guarantees: list[Guarantee]) -> Guarantee:
    lengths = [guarantee.length for guarantee in guarantees if guarantee.route == "coupling" and guarantee.length]
    if not lengths:
        return Guarantee("exact", "each connected component by itself, by variable elimination", route="elimination")
    method = "each connected component by itself, by coupling from the past"
    method += " or variable elimination" if len(lengths) < len(guarantees) else ""
    return Guarantee("exact", method, route="coupling", length=min(lengths))

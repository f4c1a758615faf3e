"""Models of one kind side by side, as one graph. Planning works on this, so many small graphs cost one large one."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from jaxsample.arrays import offsets, segments
from jaxsample.graphs.graph import Incidence
from jaxsample.models import FREE, Model


class Union:
    def __init__(self, models: Sequence[Model]) -> None:
        self.models = list(models)
        self.recursion = models[0].recursion
        self.edge_sites = self.recursion.edge_sites
        graphs = [model.graph for model in models]
        vertex_counts = np.array([graph.n for graph in graphs])
        self.vertex_model = np.repeat(np.arange(len(models)), vertex_counts)
        self.edge_model = np.repeat(np.arange(len(models)), [graph.m for graph in graphs])
        self.edges = np.concatenate([graph.edges for graph in graphs]) + offsets(vertex_counts)[self.edge_model, None]
        self.n = len(self.vertex_model)
        self.degrees = np.bincount(self.edges.ravel(), minlength=self.n)

        site_counts = np.array([model.n_sites for model in models])
        self.site_start = offsets(site_counts)
        # A site's number within its own model is all that a choice may depend on, so that the batch changes nothing.
        self.site_model, self.site_number = segments(site_counts)
        self.fixed = np.concatenate([model.fixed for model in models])
        self.free = self.fixed == FREE

    @cached_property
    def incidence(self) -> Incidence:
        return Incidence.of(self.n, self.edges)

    @cached_property
    def live_edges(self) -> np.ndarray:
        """The positions of the edges that pins leave in play."""
        return np.flatnonzero(
            self.free if self.edge_sites else self.free[self.edges[:, 0]] & self.free[self.edges[:, 1]]
        )

    @cached_property
    def live_degrees(self) -> np.ndarray:
        return np.bincount(self.edges[self.live_edges].ravel(), minlength=self.n)

    @cached_property
    def live_edge_degrees(self) -> np.ndarray:
        """For each live edge, the least D that keeps it from being part of a summed-out component."""
        a, b = self.edges[self.live_edges].T
        return (np.maximum if self.edge_sites else np.minimum)(self.degrees[a], self.degrees[b])

    def per_model(self, model: np.ndarray, values: np.ndarray | None = None) -> np.ndarray:
        """The sum of `values`, or the count, for each model."""
        return np.bincount(model, values, minlength=len(self.models))

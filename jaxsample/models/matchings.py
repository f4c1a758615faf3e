"""The monomer-dimer model: weighted matchings."""

from types import MappingProxyType
from typing import Any

import jax.numpy as jnp
import numpy as np

from jaxsample.arrays import Array
from jaxsample.graphs import Graph
from jaxsample.models.base import FREE, Standing
from jaxsample.models.counting import EdgeRatios
from jaxsample.models.exclusion import ExclusionModel
from jaxsample.models.parameters import Values
from jaxsample.models.recursion import Recursion, one_over_one_plus, swap

MAX_MIXING_FUGACITY = 100
_HUB_DEGREE = 256


class MatchingsRecursion(Recursion):
    """P(free) = 1 / (1 + Σ γ P(child free)), over the children that no other edge covers (Godsil)."""

    edge_sites = True
    has_stars = True
    star_cost, node_cost = 400.0, 8.0

    @staticmethod
    def leaf(ones: Array, weight: Array) -> Array:
        return jnp.where(swap(ones), 0, weight)

    @staticmethod
    def value(own: Array, messages: Array) -> Array:
        return one_over_one_plus(messages)

    @staticmethod
    def message(value: Array, weight: Array) -> Array:
        return weight * value


class Matchings(ExclusionModel):
    """Matchings M of a graph, with weight Π_{e in M} fugacity_e. The sites are the edges, as in `graph.edges`.

    `fugacity` is a number, an array over edges, a dict by pair of labels or the name of an edge attribute.

    >>> import jaxsample as js
    >>> js.Matchings(js.grid(1, 3), fugacity=2).log_weight([[1, 0], [1, 1]]).round(3)
    array([0.693,  -inf])
    """

    name = "matchings"
    site_kind = "edge"
    recursion = MatchingsRecursion
    parameter_rules = MappingProxyType({"fugacity": ("edge", "not negative")})

    def edge_values(self) -> Values:
        return self.site_values()

    def excluded_by(self, occupied: np.ndarray) -> np.ndarray:
        edges = self.graph.edges
        cover = np.bincount(edges[occupied].ravel(), minlength=self.graph.n)
        return cover[edges].sum(axis=1) > 2 * occupied

    def crowding(self, values: np.ndarray) -> np.ndarray:
        """An edge lies at both its ends, and so counts twice."""
        edges = self.graph.edges
        return np.bincount(edges.ravel(), np.repeat(values, 2), self.graph.n)[edges].sum(axis=1)

    def on_sites(self, sites: np.ndarray) -> "Matchings":
        pairs = np.unique(self.graph.edges[sites], return_inverse=True)[1].reshape(-1, 2)
        return Matchings(Graph.from_edges(pairs), self.site_values()[sites])

    def edge_ratios(self) -> EdgeRatios:
        fugacity = self.site_values()
        return EdgeRatios(
            base=np.log(fugacity[self.fixed == 1]).sum(),
            live=self.movable,
            hit=np.log1p(fugacity),
            miss=np.zeros(self.n_sites),
            likely=np.full(self.n_sites, 0.5),
            kind=Matchings,
            params={"fugacity": fugacity},
        )

    def edge_event(self, both: np.ndarray, either: np.ndarray) -> np.ndarray:
        """Neither end is covered."""
        return 1 - either

    def standing(self, d: float) -> Standing:
        return Standing(None, 0.0, "matchings have no threshold: every fugacity is in the paper's regime")

    @property
    def has_long_sweeps(self) -> bool:
        """The edges at a hub are updated one after another."""
        return bool(self.graph.degrees.max(initial=0) > _HUB_DEGREE)

    def mixing_theorem(self) -> str | None:
        # Mixing is polynomial in n and in the largest fugacity, on every graph.
        largest = np.asarray(self.site_values())[self.fixed == FREE].max(initial=0)
        return "Jerrum and Sinclair's theorem" if largest <= MAX_MIXING_FUGACITY else None

    def exclusion_groups(self) -> tuple[np.ndarray, np.ndarray]:
        return self.graph.edges.ravel(), np.repeat(np.arange(self.n_sites), 2)

    def _earlier_at_vertex(self) -> tuple[np.ndarray, np.ndarray]:
        """The edges listed vertex by vertex, and for each entry where its vertex's list starts."""
        incidence = self.graph.incidence
        return incidence.edge, np.repeat(incidence.start[:-1], self.graph.degrees)

    def _clashes(self, xp: Any, states: Array) -> Array:
        edge, first = self._earlier_at_vertex()
        listed = (states != 0)[..., edge]
        before = xp.cumsum(listed, axis=-1) - listed
        return (listed & (before != before[..., first])).any(axis=-1)

    def _clashing_words(self, words: np.ndarray) -> np.ndarray:
        # The second edge at a vertex has an odd number before it, so parity is enough.
        edge, first = self._earlier_at_vertex()
        listed = words[edge]
        before = np.bitwise_xor.accumulate(listed, axis=0) ^ listed
        return listed & (before ^ before[first])

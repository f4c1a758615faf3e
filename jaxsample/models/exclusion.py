"""What hard-core and matchings share: a fugacity for each occupied site, and sites that exclude each other."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Any, Self

import numpy as np

from jaxsample.arrays import Array
from jaxsample.errors import BadInput
from jaxsample.models.base import Model, Natural
from jaxsample.models.counting import FugacityPath
from jaxsample.models.extremes import LEVELS, greedy_fill, ranks
from jaxsample.models.factors import ExclusionFactors
from jaxsample.models.parameters import FREE, Values, namespace
from jaxsample.packing import LANES, unpack

Fill = Callable[[np.ndarray], np.ndarray]  # from each site's preference to a maximal state


class ExclusionModel(Model):
    ladder_power = 2  # near 0, the distance between fugacities goes as their roots
    has_hard_constraints = True
    sites_exclude = True

    def __init__(self, graph: Any, fugacity: Any = 1.0) -> None:
        super().__init__(graph, fugacity=fugacity)

    @property
    def fugacity(self) -> Values:
        return self.params["fugacity"]

    @abstractmethod
    def excluded_by(self, occupied: np.ndarray) -> np.ndarray:
        """The sites that another site of this mask excludes."""

    @abstractmethod
    def crowding(self, values: np.ndarray) -> np.ndarray:
        """For each site, the total of `values` over its `neighbours` and itself."""

    @abstractmethod
    def on_sites(self, sites: np.ndarray) -> "ExclusionModel":
        """The model on these sites alone, without pins."""

    @abstractmethod
    def _clashes(self, xp: Any, states: Array) -> Array:
        """Whether each state holds two sites that exclude each other."""

    @abstractmethod
    def _clashing_words(self, words: np.ndarray) -> np.ndarray:
        """Rows of words in which exactly those chains have a bit that hold two such sites."""

    def site_values(self) -> Values:
        return namespace(self.fugacity).broadcast_to(self.fugacity, (self.n_sites,))

    def log_factors(self) -> ExclusionFactors:
        """Edges that are sites meet at vertices, so those have a pair table for each vertex."""
        with np.errstate(divide="ignore"):
            site = np.stack([np.zeros(self.n_sites), np.log(np.asarray(self.site_values(), float))])
        meetings = self.graph.m if self.site_kind == "vertex" else self.graph.n
        return ExclusionFactors(site, np.broadcast_to(np.array([[0, 0], [0, -np.inf]])[..., None], (2, 2, meetings)))

    def log_odds(self, spins: np.ndarray) -> np.ndarray:
        return np.where(self.excluded_by(spins == 1), -np.inf, self.log_factors().log_odds)

    def packed_log_weights(self, words: np.ndarray) -> np.ndarray:
        # A dense graph has far more edges than sites, so clashes are found while still packed.
        chains, fugacity = LANES * words.shape[1], self.site_values()
        invalid = unpack(self.invalid_chains(words)[None], chains)[:, 0]
        return np.where(invalid, -np.inf, unpack(words, chains) @ np.log(np.where(fugacity > 0, fugacity, 1)))

    def annealing_path(self) -> FugacityPath:
        return FugacityPath(self.site_values(), self.fixed, self.crowding)

    def log_z_floor(self, rng: np.random.Generator) -> float:
        """Every subset of an opposed state's free sites is a state too."""
        weights = np.where(self.fixed == 0, 1, self.site_values() + (self.fixed == FREE))
        return float((self.opposed_states(rng) @ np.log(weights)).max())

    def natural_parameters(self) -> Natural:
        """Marginals of 1 / (rivals + 1) are feasible, by Caro and Wei, so half of those lie inside."""
        degrees = self.graph.degrees
        rivals = degrees if self.site_kind == "vertex" else degrees[self.graph.edges].sum(axis=1) - 2
        return Natural("fugacity", None, 0.5 / (rivals + 1))

    def scaled(self, share: float) -> Self:
        """The model with its fugacities times `share`, but for those of the sites pinned to 1."""
        occupied = self.pins == 1
        factor = np.where(occupied, 1, share) if occupied.any() else share
        return self.with_params(fugacity=factor * self.fugacity)

    def rung_factors(self, scales: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        with np.errstate(divide="ignore"):
            return scales, scales, np.log(scales)

    def scaled_terms(self) -> tuple[np.ndarray, np.ndarray]:
        return np.ones(self.n_sites), np.zeros(self.graph.m)

    def with_values(self, site_values: np.ndarray, edge_values: np.ndarray) -> Self:
        return self.with_pins(np.full(self.n_sites, FREE)).with_params(fugacity=site_values)

    def _opposed_free_states(self, free: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
        graph, free = self.graph, free & (self.site_values() > 0)
        degrees = graph.degrees if self.site_kind == "vertex" else graph.degrees[graph.edges].sum(axis=1)
        heaviness = ranks(np.log1p(self.site_values()) / (degrees + 1))

        def fill(first: np.ndarray) -> np.ndarray:
            return greedy_fill(graph, self.site_kind, free, first * LEVELS + heaviness, rng)

        # Preferring what another start left out settles every close contest between heavy sites the other way.
        heavy, hubs = fill(np.zeros(self.n_sites, bool)), fill(ranks(degrees))
        runner_up = fill(~heavy)
        return self._more_fills([heavy, runner_up, fill(~heavy & ~runner_up), hubs, fill(~hubs)], fill, free, rng)

    def _more_fills(
        self, states: list[np.ndarray], fill: Fill, free: np.ndarray, rng: np.random.Generator
    ) -> list[np.ndarray]:
        """These five maximal states, made up to seven or fifteen."""
        return [*states, *(fill(rng.random(self.n_sites) < 0.5) for _ in range(2))]

    def _force(self, pins: np.ndarray) -> np.ndarray:
        excluded = self.excluded_by(pins == 1)
        obstacles = {"a site that excludes it is pinned to 1 too": excluded}
        if isinstance(self.fugacity, np.ndarray):
            obstacles["its fugacity is 0"] = self.site_values() == 0
        for reason, blocked in obstacles.items():
            for site in np.flatnonzero(blocked & (pins == 1)).tolist():
                raise BadInput(
                    f"Contradictory pins: {self.site_kind} {self.site_label(site)!r} is pinned to 1, but {reason}. "
                    "No state agrees with that: remove a pin."
                )
        return np.where(excluded, np.int8(0), pins)

    def _violations(self, words: np.ndarray) -> np.ndarray:
        return np.concatenate([self._clashing_words(words), words[self.site_values() == 0]])

    def _log_weight(self, xp: Any, states: Array) -> Array:
        fugacity = xp.asarray(self.site_values())
        invalid = self._clashes(xp, states) | ((states != 0) & (fugacity == 0)).any(axis=-1)
        return xp.where(invalid, -np.inf, (states * xp.log(xp.where(fugacity == 0, 1, fugacity))).sum(axis=-1))

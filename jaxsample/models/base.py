"""What every model has: sites, parameters and pins, and the methods through which the other layers use it."""

from __future__ import annotations

import copy
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple, Self

import jax
import numpy as np

from jaxsample.arrays import Array, ranks_within, read_only, stable_order
from jaxsample.errors import BadInput, Phrase
from jaxsample.graphs import Graph, as_graph
from jaxsample.jax_settings import standard_settings
from jaxsample.lane_totals import site_totals
from jaxsample.models.counting import AnnealingPath, EdgeRatios
from jaxsample.models.extremes import satisfying_forest
from jaxsample.models.factors import LogFactors
from jaxsample.models.parameters import (
    FREE,
    Place,
    Scope,
    Sign,
    Values,
    in_site_order,
    label_at,
    namespace,
    position,
    refuse_shared_value,
    resolve,
)
from jaxsample.models.recursion import Recursion
from jaxsample.packing import LANES, unpack

Observable = Callable[[np.ndarray], np.ndarray]  # from packed words (site × word) to one value for each chain


@dataclass(frozen=True, eq=False)
class _Static:
    """The part of a model that JAX does not trace."""

    graph: Graph
    pins: np.ndarray
    fixed: np.ndarray
    offset: float = 0.0
    binary: bool = False
    minimise: bool = False


class Natural(NamedTuple):
    """A model as an exponential family, for fitting: the parameters that go with marginals and with correlations."""

    site: str
    bond: str | None
    interior: np.ndarray  # marginals that finite parameters can give
    scale: float = 1.0  # θ over the parameter, where θ is not its logarithm
    binary: bool = False  # the spins in a correlation are 0 and 1, not ±1


class Standing(NamedTuple):
    """Where a model lies against the uniqueness threshold of a tree: below it, `ratio` is less than 1."""

    strength: float | None
    ratio: float
    words: str


class Model(ABC):
    """A weight on the 0/1 states of a graph's sites. Models are immutable pytrees whose leaves are `params`.

    A new model sets `name`, `recursion` and `parameter_rules`, and defines the three abstract methods.
    """

    name: ClassVar[str]
    title: ClassVar[str] = ""  # the name in a sentence, if that differs
    site_kind: ClassVar[Place] = "vertex"
    recursion: ClassVar[type[Recursion]]
    parameter_rules: ClassVar[Mapping[str, tuple[Scope, Sign]]]
    switches: ClassVar[tuple[str, ...]] = ()  # the arguments that choose its `form`
    sites_exclude: ClassVar[bool] = False  # no two neighbours are both 1, and `site_values` are fugacities
    ladder_power: ClassVar[int] = 1  # tempering spaces its rungs evenly in this root of the scale

    params: dict[str, Values]

    def __init__(self, graph: Any, **params: Any) -> None:
        graph = as_graph(graph)
        free = read_only(np.full(graph.n if self.site_kind == "vertex" else graph.m, FREE, np.int8))
        self._static = _Static(graph, free, free)
        self.params = self._resolve(params)

    def __init_subclass__(cls) -> None:
        jax.tree_util.register_pytree_node(cls, lambda model: ((model.params,), model._static), cls._unflatten)

    @classmethod
    def _unflatten(cls, static: _Static, leaves: Any) -> Self:
        model = object.__new__(cls)
        model._static, (model.params,) = static, leaves
        return model

    def _resolve(self, params: Mapping[str, Any]) -> dict[str, Values]:
        values = {name: resolve(name, given, self.graph, *self.parameter_rules[name]) for name, given in params.items()}
        for name in values:
            if self.parameter_rules[name][0] == "edge":
                refuse_shared_value(name, values[name], self.graph)
        return values

    @property
    def graph(self) -> Graph:
        return self._static.graph

    @property
    def pins(self) -> np.ndarray:
        """For each site 0 or 1 where it is pinned, else -1."""
        return self._static.pins

    @property
    def fixed(self) -> np.ndarray:
        """`pins`, together with the spins that they force."""
        return self._static.fixed

    @property
    def movable(self) -> np.ndarray:
        """A mask of the sites that can take both spins."""
        return (self.fixed == FREE) & (self.log_odds(self.fixed) > -np.inf)

    @property
    def offset(self) -> float | None:
        """What was given to add to ln(weight), if the model takes that."""
        return None

    @property
    def is_standard(self) -> bool:
        """Whether the model has no temperature and no `form`, as every model in a file of version 1."""
        return not self.form and "temperature" not in self.params

    @property
    def form(self) -> dict[str, bool]:
        """The switches that are on, such as `binary`, as the constructor takes them."""
        return {name: True for name in ("binary", "minimise") if getattr(self._static, name)}

    @property
    def n_sites(self) -> int:
        return len(self.pins)

    @property
    def site_labels(self) -> Sequence[Hashable]:
        return self.graph.labels if self.site_kind == "vertex" else self.graph.edge_labels

    def site_position(self, label: Hashable) -> int:
        return position(self.graph, self.site_kind, label)

    def site_label(self, site: int) -> Hashable:
        return label_at(self.graph, self.site_kind, site)

    def neighbours(self, site: int) -> tuple[np.ndarray, np.ndarray]:
        """The sites next to one, and the edge to each. Next to an edge are all edges at its ends, by a vertex."""
        if self.site_kind == "vertex":
            return self.graph.incidence.around(np.array([site]))[1:]
        end, _, edges = self.graph.incidence.around(self.graph.edges[site])
        return edges, self.graph.edges[site][end]

    def sites_among(self, vertices: np.ndarray) -> np.ndarray:
        """From a mask of vertices to one of the sites that lie wholly among them."""
        return vertices if self.site_kind == "vertex" else vertices[self.graph.edges].all(axis=1)

    def in_site_order(self, name: str, states: Any) -> Any:
        """States as they were given, but pandas' matched to the sites by label."""
        return in_site_order(name, states, self.graph, self.site_kind)

    def with_params(self, **params: Any) -> Self:
        """This model, on the same graph and with the same pins, with some parameters replaced."""
        unknown = params.keys() - self.params.keys()
        if unknown:
            raise BadInput(f"This model has no parameter {min(unknown)!r}: it has {', '.join(self.params)}.")
        model = copy.copy(self)
        model.params = self.params | self._resolve(params)
        return model.with_pins(self.pins) if (self.pins == 1).any() else model

    def pin(self, spins: Mapping[Hashable, int]) -> Self:
        """The model conditioned on these spins, by site label. Its Z sums the states that agree with all pins."""
        if not isinstance(spins, Mapping):
            raise BadInput(f"pin takes a dict from site label to 0 or 1, not {type(spins).__name__}.")
        pins = self.pins.copy()
        for label, spin in spins.items():
            site = self.site_position(label)
            if np.ndim(spin) or spin not in (0, 1):
                raise BadInput(f"The pin of {self.site_kind} {label!r} is {spin!r}: give 0 or 1 (spin -1 is 0).")
            if pins[site] == 1 - spin:
                raise BadInput(f"Contradictory pins: {self.site_kind} {label!r} is pinned to both 0 and 1. Keep one.")
            pins[site] = spin
        return self.with_pins(pins)

    def with_pins(self, pins: np.ndarray) -> Self:
        """The model with all its pins replaced by an array over sites: 0, 1, or -1 for free."""
        pins = np.asarray(pins)
        if pins.shape != (self.n_sites,) or not np.isin(pins, (FREE, 0, 1)).all():
            raise BadInput(f"Pins must be {self.n_sites} values, one for each site, each 0, 1 or -1 for free.")
        pins = read_only(pins.astype(np.int8))
        model = copy.copy(self)
        model._static = replace(self._static, pins=pins, fixed=read_only(self._force(pins)))
        return model

    @standard_settings()
    def log_weight(self, states: Any) -> Array:
        """ln of the weight of each state (sites on the last axis), and -inf for an invalid one.

        JAX input gives a JAX array, under `jit` and `grad` too. NumPy input is computed in float64.
        """
        states = self.in_site_order("states", states)
        xp = namespace(states, *self.params.values())
        states = xp.asarray(states)
        if states.shape[-1:] != (self.n_sites,):
            raise BadInput(f"The states have shape {states.shape}: the last axis must hold the {self.n_sites} sites.")
        allowed = ((states == 0) | (states == 1)) & (states != np.where(self.pins == FREE, 2, 1 - self.pins))
        return xp.where(allowed.all(axis=-1), self._log_weight(xp, states.astype(float)), -np.inf)

    def invalid_chains(self, words: np.ndarray) -> np.ndarray:
        """For packed states (site × word): a row of words with a bit set for each chain of weight 0."""
        wrong = [words[self.pins == 0], ~words[self.pins == 1], self._violations(words)]
        return np.bitwise_or.reduce([np.bitwise_or.reduce(rows, axis=0) for rows in wrong], axis=0)

    def packed_log_weights(self, words: np.ndarray) -> np.ndarray:
        """`log_weight` of each chain of packed states."""
        return np.asarray(self.log_weight(unpack(words, LANES * words.shape[1])))

    def log_odds(self, spins: np.ndarray) -> np.ndarray:
        """The log-odds of each site given these spins at its neighbours, where one that is -1 counts as absent."""
        factors, edges = self.log_factors(), self.graph.edges
        edge, end = np.nonzero(spins[edges[:, ::-1]] != FREE)
        pulls = factors.pulls[spins[edges[edge, 1 - end]], edge]
        return factors.log_odds + np.bincount(edges[edge, end], pulls, self.n_sites)

    @property
    def has_hard_constraints(self) -> bool:
        """Whether a state that agrees with the pins can have weight 0."""
        factors = self.log_factors()
        return bool(np.isinf(factors.site).any() or np.isinf(factors.pair).any())

    def check_single_precision(self) -> None:  # noqa: B027
        """Raise `TooLarge` if the kernels' float32 could not give this model's conditionals."""

    def split(self, part: np.ndarray) -> list[tuple[Self, np.ndarray]]:
        """For parts 0, 1, ... of the vertices, between which no edge runs: the model on each, and its sites here.

        The parts have the same laws as here, but no labels, and their constant factors mean nothing.
        """
        edges, count = self.graph.edges, int(part.max()) + 1
        members = {}
        for place, owner in (("vertex", part), ("edge", part[edges[:, 0]])):
            members[place] = np.split(stable_order(owner), np.cumsum(np.bincount(owner, minlength=count))[:-1])
        renumbered, found = ranks_within(part).astype(edges.dtype), []
        for index in range(count):
            n, sites = len(members["vertex"][index]), members[self.site_kind][index]
            graph = Graph(n, read_only(renumbered[edges[members["edge"][index]]]), range(n))
            params = {
                name: values[members[self.parameter_rules[name][0]][index]] if np.ndim(values) else values
                for name, values in self.params.items()
            }
            static = replace(self._static, graph=graph, pins=self.pins[sites], fixed=self.fixed[sites])
            found.append((self._unflatten(static, (params,)), sites))
        return found

    def fingerprint(self) -> list[Any]:
        """All that decides what a run gives. A checkpoint resumes only a model with the same."""
        return [self.name, self.graph.n, self.graph.edges, self.pins, self.site_values(), self.edge_values()]

    def observables(self) -> dict[str, Observable]:
        """What a long run records by default."""
        return {"size": lambda words: site_totals(words).astype(np.int32)}

    @property
    def sweep_cost(self) -> float:
        """About how many packed updates a sweep of one chain takes."""
        return self.n_sites + self.graph.m / 8 + 1

    @property
    def is_packed(self) -> bool:
        """Whether a sweep updates the 32 chains of a word at once."""
        return self.sites_exclude

    @property
    def has_long_sweeps(self) -> bool:
        """Whether so many sites are updated one after another that a sweep is slow however small the rest is."""
        return False

    def mixing_theorem(self) -> str | None:
        """The name of a theorem that excludes hidden phases of this model, if one is found."""
        return None

    def standing(self, d: float) -> Standing:
        """Against the threshold of the tree in which each vertex has d children."""
        return Standing(None, math.nan, "no threshold is known for this model")

    @classmethod
    def parameters_at(cls, share: float, d: float, ferromagnetic: bool = False) -> dict[str, float] | None:
        """The parameters at which the ratio of `standing(d)` is `share`, if there are any."""
        return None

    def opposed_states(self, rng: np.random.Generator) -> np.ndarray:
        """Eight or sixteen valid states that lie far apart (state × site, bool). The first has every free site at 0."""
        free = self.fixed == FREE
        nothing = np.zeros(self.n_sites, bool)
        return np.where(free, [nothing, *self._opposed_free_states(free, rng)], self.fixed == 1)

    def _opposed_free_states(self, free: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
        """The opposed states after the first. Only their values at the `free` sites matter."""
        side = satisfying_forest(self.graph, np.full(self.graph.m, -1.0))
        coins = rng.random((2, self.n_sites)) < 0.5
        states = np.array([np.ones(self.n_sites, bool), side, ~side, *coins, *~coins])
        valid = np.isfinite(self.log_weight(np.where(free, states, self.fixed == 1)))
        return list(states & valid[:, None])

    def scaled(self, share: float) -> Model:
        """The model at this share of its strength, on the path that annealing follows.

        At 0 its sites are independent. Constant factors of the weight are the same at every share.
        """
        raise self._lacks("scaled", "annealing and tempering")

    def tempered(self, share: float) -> Model:
        """The model at 1 / `share` times its temperature, as a rung of tempering's ladder."""
        return self.scaled(share)

    def tempered_energy(self, share: float) -> float:
        """The energy of a state in `tempered(share)`, as a multiple of that in this model."""
        return share

    def rung_factors(self, scales: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For `tempered` at each scale: the factors on `site_values`, on `edge_values`, and on `scaled_terms`."""
        raise self._lacks("rung_factors", "tempering")

    def scaled_terms(self) -> tuple[np.ndarray, np.ndarray]:
        """Weights on the sites at 1, and on the edges whose ends differ. A scale changes ln(weight) by their sum."""
        raise self._lacks("scaled_terms", "tempering")

    def with_values(self, site_values: np.ndarray, edge_values: np.ndarray) -> Self | None:
        """A model without pins that has these `site_values` and `edge_values`. An ensemble needs it to share words."""
        return None

    def energy_in_bits(self) -> tuple[float, np.ndarray, np.ndarray]:
        """The energy as a constant, plus weights on the sites at 1, plus weights on the edges whose ends differ."""
        raise self._lacks("energy_in_bits", "the energies of an ensemble")

    def exclusion_groups(self) -> tuple[np.ndarray, np.ndarray]:
        """Pairs (group, site), as two arrays. At most one site of a group is 1."""
        edges = np.flatnonzero(np.isinf(self.log_factors().pair[1, 1]))
        return np.repeat(edges, 2), self.graph.edges[edges].ravel()

    def annealing_path(self) -> AnnealingPath:
        raise self._lacks("annealing_path", "ln Z from chains (js.exact.log_z needs none)")

    def edge_ratios(self) -> EdgeRatios:
        raise self._lacks("edge_ratios", "method='edges'")

    def edge_event(self, both: np.ndarray, either: np.ndarray) -> np.ndarray:
        """The chance that decides the ratio of a new edge, from those that both or either of its ends are taken."""
        raise self._lacks("edge_event", "method='edges'")

    def log_z_floor(self, rng: np.random.Generator) -> float:
        """A lower bound on ln Z that needs no chains. An estimate below it has missed a phase."""
        return float(self.log_weight(self.opposed_states(rng)).max())

    def natural_parameters(self) -> Natural:
        raise self._lacks("natural_parameters", "fitting")

    def _lacks(self, method: str, purpose: str) -> BadInput:
        return BadInput(f"{type(self).__name__} does not define {method}(), which is needed for {purpose}: add it.")

    def _force(self, pins: np.ndarray) -> np.ndarray:
        """The pins, and any spins that they force."""
        if self.has_hard_constraints and self._log_weight(np, pins == 1) == -np.inf:
            raise BadInput("Contradictory pins: the sites that are pinned to 1 have weight 0 together. Remove a pin.")
        return pins

    def _violations(self, words: np.ndarray) -> np.ndarray:
        """Rows of words in which exactly those chains have a bit that break a hard constraint."""
        if not self.has_hard_constraints:
            return words[:0]
        factors = self.log_factors()
        a, b = self.graph.edges[np.isinf(factors.pair[1, 1])].T
        return np.concatenate([words[a] & words[b], words[np.isinf(factors.site[1])]])

    def _log_weight(self, xp: Any, states: Array) -> Array:
        factors, ones = self.log_factors(), states != 0
        a, b = (ones[..., end] for end in self.graph.edges.T)
        on_sites = xp.where(ones, factors.site[1], factors.site[0])
        on_edges = xp.where(a & b, factors.pair[1, 1], xp.where(a | b, factors.pair[0, 1], factors.pair[0, 0]))
        return on_sites.sum(axis=-1) + on_edges.sum(axis=-1) + factors.constant

    @abstractmethod
    def log_factors(self) -> LogFactors:
        """The model's law, in float64. `js.exact` and the diagnostics work from this, and never from the recursion."""

    @abstractmethod
    def site_values(self) -> Values:
        """The recursion's `own` for each site."""

    @abstractmethod
    def edge_values(self) -> Values:
        """The recursion's `weight` for each edge."""

    @property
    def mention(self) -> Phrase:
        """The model as a part of a message: its repr in Python, and words elsewhere."""
        about = [f"{self.graph.n} vertices", f"{self.graph.m} edges"]
        for name, value in self.params.items():
            shown = f"{value:g}" if isinstance(value, np.ndarray) and not value.ndim else "varied"
            about.append(f"{name.replace('_', ' ')} {shown}")
        about += self.form
        if pinned := int((self.pins != FREE).sum()):
            about.append(f"{pinned} pinned")
        return Phrase(repr(self), f"the {self.title or self.name} model ({', '.join(about)})")

    def __repr__(self) -> str:
        shown = [repr(self.graph)]
        for name, value in self.params.items():
            shown.append(f"{name}={value:g}" if isinstance(value, np.ndarray) and not value.ndim else f"{name}=[...]")
        shown += [f"{name}=True" for name in self.form]
        pinned = int((self.pins != FREE).sum())
        return f"{type(self).__name__}({', '.join(shown)})" + (f" with {pinned} pinned" if pinned else "")

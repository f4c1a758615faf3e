"""The Ising model's parameters, in the paper's form and in the physicists'."""

import copy
from dataclasses import replace
from numbers import Real
from types import MappingProxyType
from typing import Any, Self, cast

import jax.numpy as jnp
import numpy as np

from jaxsample.arrays import Array
from jaxsample.errors import Argument, BadInput, Message, Remedy
from jaxsample.graphs import Graph
from jaxsample.jax_settings import standard_settings
from jaxsample.lane_totals import bond_totals, site_totals
from jaxsample.models.base import FREE, Model
from jaxsample.models.parameters import MAX_MAGNITUDE, Values, namespace

_EDGE_WEIGHT, _COUPLING = Remedy("edge_weight", shown="b"), Remedy("coupling", shown="J")
_FORMS = Message(
    Message("give ", _EDGE_WEIGHT, " for the weight b^(edges whose ends agree), which is the paper's β, or "),
    Message(_COUPLING, " for exp(Σ J s s' / T), with ", Remedy("temperature", shown="T"), " for the physicists' 1 / β"),
)


class IsingForms(Model):
    """The parameters of `Ising` as they were given, and the same weights in the standard form."""

    parameter_rules = MappingProxyType(
        {
            "edge_weight": ("edge", "positive"),
            "coupling": ("edge", "any"),
            "field": ("vertex", "any"),
            "temperature": ("model", "positive"),
        }
    )

    def __init__(
        self,
        graph: Any,
        *,
        edge_weight: Any = None,
        coupling: Any = None,
        field: Any = None,
        temperature: Any = None,
        binary: bool = False,
        minimise: bool = False,
        offset: float = 0.0,
        beta: Any = None,
    ) -> None:
        if beta is not None:
            raise BadInput(Argument("beta", beta), " is ambiguous: ", _FORMS, ".")
        if (edge_weight is None) == (coupling is None):
            raise BadInput("Ising takes exactly one strength: ", _FORMS, ".")
        if not isinstance(offset, Real) or not np.isfinite(offset):
            raise BadInput(f"offset={offset!r:.40} is not valid: give one finite number, to add to ln(weight).")
        for name, switch in (("binary", binary), ("minimise", minimise)):
            if not isinstance(switch, bool | np.bool_):
                raise BadInput(f"{name}={switch!r:.40} is not valid: give True or False.")
        strength, given = ("coupling", coupling) if edge_weight is None else ("edge_weight", edge_weight)
        super().__init__(graph, **{strength: given}, field=0.0 if field is None else field)
        self._static = replace(self._static, offset=float(offset), binary=bool(binary), minimise=bool(minimise))
        # Only a temperature that was given is a parameter, so that a gradient step on `params` moves no other.
        if temperature is not None and not (strength == "edge_weight" and _is_one(temperature)):
            self.params |= self._resolve({"temperature": temperature})
        self._check_form()
        if field is None:
            _refuse_unused_diagonal(self.graph, self.params[strength])

    def with_params(self, **params: Any) -> Self:
        """This model with some parameters replaced. It takes a `temperature` even if it had none."""
        start = copy.copy(self)
        if "temperature" in params:
            start.params = self.params | {"temperature": self.temperature}
        model = super(IsingForms, start).with_params(**params)
        model._check_form()
        return model

    def _check_form(self) -> None:
        if "edge_weight" in self.params:
            clashes = [Argument(name, True) for name in self.form]
            if "temperature" in self.params:
                clashes.append(Argument("temperature"))
            if clashes:
                other = Message(", and not with ", Argument("edge_weight", shown="b"))
                raise BadInput(clashes[0], " goes with ", _COUPLING, other, ": give J = ln(b) / 2.")
        elif "temperature" in self.params and namespace(*self.params.values()) is np:
            largest = max(np.abs(self.coupling).max(initial=0), np.abs(self.field).max(initial=0))
            if largest > MAX_MAGNITUDE * self.temperature:
                raise BadInput(
                    Argument("temperature", shown=f"{self.temperature:g}"),
                    f" is too low for couplings or fields of {largest:g}: give {largest / MAX_MAGNITUDE:g} or more.",
                )

    @property
    def coupling(self) -> Values:
        """J as given. An edge weight b is J = ln(b) / 2."""
        if "coupling" in self.params:
            return self.params["coupling"]
        return namespace(self.params["edge_weight"]).log(self.params["edge_weight"]) / 2

    @property
    def field(self) -> Values:
        return self.params["field"]

    @property
    def temperature(self) -> Any:
        return self.params.get("temperature", 1.0)

    @property
    def binary(self) -> bool:
        return self._static.binary

    @property
    def minimise(self) -> bool:
        return self._static.minimise

    @property
    def offset(self) -> float:
        return self._static.offset

    @property
    def exponent(self) -> Values:
        """The multiple of S in ln(weight): 1 / temperature, or with `minimise` its negative."""
        return (-1 if self.minimise else 1) / self.temperature

    # With x = (1 + s) / 2, J x x' is J (1 + s + s' + s s') / 4, and h x is h (1 + s) / 2.

    @property
    @standard_settings()
    def couplings(self) -> Values:
        """J of the standard form, for each edge."""
        return self._spread(self.coupling / 4 if self.binary else self.coupling, self.graph.m)

    @property
    @standard_settings()
    def fields(self) -> Values:
        """h of the standard form, for each vertex."""
        if not self.binary:
            return self._spread(self.field, self.graph.n)
        return self._spread(self.field / 2 + sums_at_vertices(self.graph, self.coupling) / 4, self.graph.n)

    @property
    @standard_settings()
    def log_offset(self) -> Values | float:
        """ln(weight), less the standard form's Σ J s s' + Σ h s."""
        if self.binary:
            return self.offset + self.couplings.sum() + self._spread(self.field / 2, self.graph.n).sum()
        return self.offset + (self.couplings.sum() if "edge_weight" in self.params else 0.0)

    def _spread(self, values: Any, count: int) -> Values:
        """`values` as they enter ln(weight), for each of `count` places."""
        return namespace(*self.params.values()).broadcast_to(values * self.exponent, (count,))

    @property
    def spin_values(self) -> np.ndarray:
        """s in the states 0 and 1."""
        return np.array([0.0 if self.binary else -1.0, 1.0])

    @property
    def pinned_spins(self) -> np.ndarray:
        """±1 at the pinned sites, and 0 at the free ones."""
        return np.where(self.fixed == FREE, 0.0, 2.0 * self.fixed - 1)

    def energy_terms(self) -> tuple[np.ndarray, np.ndarray]:
        """The multiples of each edge's s s', and of each vertex's s, that add up to the energy."""
        sign = 1 if self.minimise else -1
        return np.broadcast_to(sign * self.coupling, self.graph.m), np.broadcast_to(sign * self.field, self.graph.n)

    def energy_in_bits(self) -> tuple[float, np.ndarray, np.ndarray]:
        bonds, pulls = self.energy_terms()
        if self.binary:  # x x' is half of x + x', less half if they differ
            return 0.0, pulls + sums_at_vertices(self.graph, bonds) / 2, -bonds / 2
        return float(bonds.sum() - pulls.sum()), 2 * pulls, -2 * bonds

    def energy_from_standard(self, energy: Array) -> Values:
        """The energy of a state, from that in the standard form."""
        return self.temperature * (energy - (self.log_offset - self.offset if self.binary else 0.0))

    def energies(self, words: np.ndarray) -> np.ndarray:
        """The energy of each packed chain: exact when all |J| are equal and so are all h, else summed in float32."""
        (bonds, pulls), edges = self.energy_terms(), self.graph.edges
        at_one = site_totals(words, pulls)
        if self.binary:
            return bond_totals(words, edges, bonds, np.bitwise_and) + at_one
        return bonds.sum() - 2 * bond_totals(words, edges, bonds, np.bitwise_xor) - pulls.sum() + 2 * at_one

    def _log_weight(self, xp: Any, states: Array) -> Array:
        spins = states if self.binary else 2 * states - 1
        a, b = self.graph.edges.T
        total = (spins[..., a] * spins[..., b] * self.coupling).sum(axis=-1) + (spins * self.field).sum(axis=-1)
        return self.exponent * total + (self.offset if self.binary else self.log_offset)


def sums_at_vertices(graph: Graph, on_edges: Values) -> Values:
    """For each vertex, the sum of the values of its edges. One number stands for every edge."""
    if not np.ndim(on_edges):
        return on_edges * graph.degrees
    if namespace(on_edges) is np:
        return np.bincount(graph.edges.ravel(), np.repeat(on_edges, 2), graph.n)
    return cast(Values, jnp.zeros(graph.n, on_edges.dtype).at[graph.edges].add(on_edges[:, None]))


def _is_one(value: Any) -> bool:
    return isinstance(value, Real) and value == 1


def _refuse_unused_diagonal(graph: Graph, strengths: Array) -> None:
    """Where the strengths are an edge attribute, or a multiple of one, the diagonal may well hold the fields."""
    diagonal = graph.vertex_attributes.get("diagonal")
    if diagonal is None or not diagonal.any() or not isinstance(strengths, np.ndarray) or not strengths.ndim:
        return
    for name, attribute in graph.edge_attributes.items():
        if _is_multiple(strengths, attribute):
            # Where self-loops have several attributes, each has a diagonal of its own.
            own = f"diagonal_{name}" if f"diagonal_{name}" in graph.vertex_attributes else "diagonal"
            as_fields = Remedy("field", own, shown=f'"{own}"')
            vertex = graph.labels[int(np.flatnonzero(diagonal)[0])]
            raise BadInput(
                f"The couplings come from a graph that also has weights on its diagonal, as at vertex {vertex!r}. ",
                Message("Give ", as_fields, " if those are the fields, or ", Remedy("field", 0), " to drop them."),
            )


def _is_multiple(values: np.ndarray, of: np.ndarray) -> bool:
    if not of.any():
        return not values.any()
    largest = np.abs(of).argmax()
    return bool(values[largest]) and np.allclose(values / values[largest], of / of[largest])

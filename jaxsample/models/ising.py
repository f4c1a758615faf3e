"""The Ising model, in the paper's form and in the physicists'."""

from dataclasses import replace
from numbers import Real
from types import MappingProxyType
from typing import Any

import jax.numpy as jnp
import numpy as np

from jaxsample.arrays import Array, group_max
from jaxsample.errors import BadInput, TooLarge
from jaxsample.models.base import FREE, Model
from jaxsample.models.parameters import namespace
from jaxsample.models.recursion import Recursion, Unpack, swap

MAX_CANCELLING = 512

_FORMS = (
    "give edge_weight=b for the weight b^(edges whose ends agree), which is the paper's β, "
    "or coupling=J for exp(Σ J s s'), with the physicists' inverse temperature folded into J"
)


class IsingRecursion(Recursion):
    """x = 2h + Σ ln((e^(x_child + 2J) + 1) / (e^x_child + e^2J)), in log-odds, which no hub can overflow."""

    counts_neighbours = True
    logarithmic = True
    root_cost, node_cost, leaf_cost = 10.0, 14.0, 0.7

    @staticmethod
    def add_leaf(total: Array, words: Array, weight: Array, unpack: Unpack) -> Array:
        up = unpack(jnp.where(weight < 0, swap(words), words))
        return total + jnp.where(up, weight[..., None], -weight[..., None])

    @staticmethod
    def value(own: Array, leaves: Array, messages: Array) -> Array:
        return leaves + messages + own

    @staticmethod
    def message(value: Array, weight: Array) -> Array:
        pull = jnp.where(weight < 0, -swap(value), value)
        size, strength = jnp.abs(pull), jnp.abs(weight)
        # The correction is ln((1 + e^(-size - strength)) / (1 + near)), arranged to need one exp a chain.
        near, far = jnp.exp(-jnp.minimum(jnp.abs(size - strength), 40)), jnp.exp(-2 * strength)
        weaker = size < strength
        correction = jnp.log(jnp.where(weaker, near + far, 1 + near * far) / (jnp.where(weaker, near, 1) * (1 + near)))
        message = jnp.sign(pull) * (jnp.minimum(size, strength) + correction)
        if value.shape[1] == 1:
            return message
        # exp and log are not monotone in their last bits, so an open interval is widened by more than their error.
        slack = jnp.where(value[:, :1] == value[:, 1:], 0, 2e-6 * (1 + strength))
        return message + slack * np.array([-1, 1], np.float32).reshape(2, 1, 1)


class Ising(Model):
    """Spins s = 2 · state - 1 on the vertices, in one of two forms.

    `edge_weight=b` gives a state the weight b^(edges whose ends agree): the paper's β, antiferromagnetic below 1.
    `coupling=J` gives it exp(Σ J s s'). In both, `field=h` multiplies the weight by exp(Σ h s).
    Each is a number, an array, a dict by label or the name of an attribute. `offset` is added to ln(weight).

    >>> import jaxsample as js
    >>> js.Ising(js.grid(1, 2), coupling=0.5).log_weight([[1, 1], [1, 0]])
    array([ 0.5, -0.5])
    """

    name = "ising"
    recursion = IsingRecursion
    parameter_rules = MappingProxyType(
        {"edge_weight": ("edge", "positive"), "coupling": ("edge", "any"), "field": ("vertex", "any")}
    )

    def __init__(
        self,
        graph: Any,
        *,
        edge_weight: Any = None,
        coupling: Any = None,
        field: Any = 0.0,
        offset: float = 0.0,
        beta: Any = None,
    ) -> None:
        if beta is not None:
            raise BadInput(f"beta={beta!r:.40} is ambiguous: {_FORMS}.")
        if (edge_weight is None) == (coupling is None):
            raise BadInput(f"Ising takes exactly one of edge_weight and coupling: {_FORMS}.")
        strength = {"coupling": coupling} if edge_weight is None else {"edge_weight": edge_weight}
        if not isinstance(offset, Real) or not np.isfinite(offset):
            raise BadInput(f"offset={offset!r:.40} is not valid: give one finite number, to add to ln(weight).")
        super().__init__(graph, **strength, field=field)
        self._static = replace(self._static, offset=float(offset))

    @property
    def offset(self) -> float:
        return self._static.offset

    @property
    def couplings(self) -> Array:
        """J for each edge. An edge weight b is J = ln(b) / 2."""
        xp = namespace(*self.params.values())
        given = self.params["coupling"] if "coupling" in self.params else xp.log(self.params["edge_weight"]) / 2
        return xp.broadcast_to(given, (self.graph.m,))

    @property
    def fields(self) -> Array:
        return namespace(self.params["field"]).broadcast_to(self.params["field"], (self.graph.n,))

    @property
    def log_offset(self) -> Array:
        """ln(weight) - Σ J s s' - Σ h s, which is `offset`, plus Σ J in the paper's form."""
        return self.offset + (self.couplings.sum() if "edge_weight" in self.params else 0.0)

    def site_values(self) -> Array:
        return 2 * self.fields

    def edge_values(self) -> Array:
        return 2 * self.couplings

    def check_single_precision(self) -> None:
        fields, couplings = np.abs(self.fields), np.abs(self.couplings)
        if max(fields.max(initial=0), couplings.max(initial=0)) <= MAX_CANCELLING:
            return
        ends, both, n = self.graph.edges.ravel(), np.repeat(couplings, 2), self.graph.n
        largest, total = np.maximum(fields, group_max(ends, both, n)), fields + np.bincount(ends, both, n)
        decides_alone = 2 * largest - total > 20
        for site in np.flatnonzero((largest > MAX_CANCELLING) & ~decides_alone & (self.pins == FREE)).tolist():
            raise TooLarge(
                f"At vertex {self.site_label(site)!r}, couplings or fields as large as {largest[site]:g} can cancel, "
                f"and the sampler's float32 would lose what is left. The limit is {MAX_CANCELLING}, where a constraint "
                "is already as good as hard: scale them down, or use js.exact.sample."
            )

    def _log_weight(self, xp: Any, states: Array) -> Array:
        spins = 2 * states - 1
        a, b = self.graph.edges.T
        bonds = (spins[..., a] * spins[..., b] * self.couplings).sum(axis=-1)
        return bonds + (spins * self.fields).sum(axis=-1) + self.log_offset

"""What tells apart models on one graph, as tables with a line for each member."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from jaxsample.arrays import power_of_two
from jaxsample.errors import TooLarge
from jaxsample.models.base import Model
from jaxsample.models.parameters import FREE
from jaxsample.models.recursion import WEAKEST_COUNTED


class Varied(NamedTuple):
    """A value at each place (a site or an edge) in each member: `shared`, times the member's sign and factor."""

    shared: np.ndarray
    negative: np.ndarray | None = None  # member × place
    factors: np.ndarray | None = None  # member × place, or member × 1 if each member has one value everywhere

    @classmethod
    def of(cls, members: Iterable[np.ndarray], by_signs: bool) -> "Varied":
        lines: list[np.ndarray] = []
        first = np.zeros(0)
        for values in members:
            first = first if lines else np.asarray(values, float)
            # A scan over a large graph must not cost a number for every place in every member.
            lines.append(values[: 1 if (values == values[:1]).all() else None].astype(np.float32))
        table = np.empty((len(lines), max(map(len, lines))), np.float32)
        for member, line in enumerate(lines):
            table[member] = line
        if (table == table[0]).all():
            return cls(first)
        if by_signs and table.min() < 0:
            sizes, negative = np.abs(table), np.broadcast_to(table < 0, (len(table), len(first)))
            if (sizes == sizes[0]).all():
                return cls(np.abs(first), negative)
            if (sizes == sizes[:, :1]).all():
                return cls(np.ones(len(first)), negative, sizes[:, :1].copy())
        return cls(np.ones(len(first)), factors=table)

    @property
    def differs(self) -> bool:
        return self.negative is not None or self.factors is not None

    def only(self, members: np.ndarray) -> "Varied":
        return Varied(self.shared, *(None if table is None else table[members] for table in self[1:]))


_ALIKE = Varied(np.zeros(0))
_MOST_LEVELS, _MOST_THRESHOLDS = 8, 36  # beyond these, picking a threshold costs half as much as going chain by chain


class Levels(NamedTuple):
    """The few pairs of factors that occur, on a site and on its edges. Their number is a power of two."""

    sites: np.ndarray
    edges: np.ndarray
    chosen: np.ndarray  # member × site, or member × 1


class Energies(NamedTuple):
    """Each member's `energy_in_bits`."""

    constant: np.ndarray
    sites: Varied
    edges: Varied


@dataclass(frozen=True, eq=False)
class Differences:
    """`common` is the model that is planned. It has the `shared` values, and the pins that all members have."""

    common: Model
    count: int
    pins: np.ndarray | None = None  # member × site
    sites: Varied = _ALIKE
    edges: Varied = _ALIKE
    members: tuple[Model, ...] = ()  # none, if they are just `common` under the `pins`

    @classmethod
    def among(cls, models: Sequence[Model]) -> Self | None:
        """None if no model can stand for them all, as when their parameters differ and they lack `with_values`."""
        if not models:
            return None
        first = models[0]
        for model in models:
            model.check_single_precision()
        sites, edges = Varied.of((model.site_values() for model in models), by_signs=False), _ALIKE
        if not first.recursion.edge_sites:
            edges = Varied.of((model.edge_values() for model in models), first.recursion.counts_neighbours)
        common = first.with_values(sites.shared, edges.shared) if sites.differs or edges.differs else first
        if common is None or type(common) is not type(first) or not np.array_equal(common.site_values(), sites.shared):
            return None
        pins = [_held(model, sites) for model in models]
        agreed = np.ones(first.n_sites, bool)
        for own in pins:
            agreed &= own == pins[0]
        common = common.with_pins(np.where(agreed, pins[0], FREE))
        try:
            common.check_single_precision()
        except TooLarge:  # the members' own pins tame their huge couplings
            return None
        return cls(common, len(models), None if agreed.all() else np.array(pins), sites, edges, tuple(models))

    @property
    def by_lane(self) -> bool:
        """Whether they differ in more than signs, pins and a few `levels`, so that each chain needs its own odds."""
        return (self.sites.factors is not None or self.edges.factors is not None) and self.levels is None

    @cached_property
    def levels(self) -> Levels | None:
        ones, most = np.ones((self.count, 1), np.float32), _MOST_LEVELS
        on_sites, on_edges = (ones if each.factors is None else each.factors for each in (self.sites, self.edges))
        if self.common.recursion.counts_neighbours:
            most = min(most, _MOST_THRESHOLDS // (self.common.graph.max_degree + 1))
        if on_edges.shape[1] > 1 or ((on_edges > 0) & (on_edges < WEAKEST_COUNTED)).any():
            return None
        if not self.common.is_packed or len(np.unique(on_sites[0])) > most:  # a quick look, before all are sorted
            return None
        pairs, chosen = np.unique(on_sites + 1j * on_edges, return_inverse=True)
        if not 1 < power_of_two(len(pairs)) <= most:
            return None
        pairs = np.resize(pairs, power_of_two(len(pairs)))
        return Levels(pairs.real, pairs.imag, chosen.reshape(on_sites.shape).astype(np.uint8))

    def by_strength(self) -> np.ndarray:
        """The members, from that with the smallest parameters to that with the largest."""
        strengths = np.zeros(self.count)
        for varied in (self.sites, self.edges):
            strengths += 0 if varied.factors is None else np.abs(varied.factors).mean(axis=1) * len(varied.shared)
        return np.argsort(strengths, kind="stable")

    def only(self, members: np.ndarray) -> Self:
        return replace(
            self,
            count=len(members),
            pins=None if self.pins is None else self.pins[members],
            sites=self.sites.only(members),
            edges=self.edges.only(members),
            members=self.members and tuple(self.members[member] for member in members),
        )

    @cached_property
    def energies(self) -> Energies:
        return Energies(
            np.array([model.energy_in_bits()[0] for model in self.members]),
            Varied.of((model.energy_in_bits()[1] for model in self.members), by_signs=True),
            Varied.of((model.energy_in_bits()[2] for model in self.members), by_signs=True),
        )


def _held(model: Model, sites: Varied) -> np.ndarray:
    """The spins that can't change. Where fugacities differ, that of 0 must count as a pin."""
    if sites.differs and model.sites_exclude and not (fugacities := model.site_values()).all():
        return np.where(fugacities == 0, np.int8(0), model.fixed)
    return model.fixed

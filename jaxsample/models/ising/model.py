"""The Ising model: what the samplers, counting, fitting and the diagnostics need of it."""

import math
from typing import Any

import numpy as np

from jaxsample.arrays import group_max
from jaxsample.errors import Phrase, TooLarge
from jaxsample.lane_totals import site_totals
from jaxsample.models import theorems
from jaxsample.models.base import FREE, Natural, Observable, Standing
from jaxsample.models.counting import EdgeRatios
from jaxsample.models.extremes import satisfying_forest, spectral_sides
from jaxsample.models.factors import LogFactors
from jaxsample.models.ising.forms import IsingForms, sums_at_vertices
from jaxsample.models.ising.path import CouplingPath
from jaxsample.models.ising.recursion import IsingRecursion
from jaxsample.models.parameters import MAX_MAGNITUDE, Values
from jaxsample.models.parts import dense_parts
from jaxsample.models.spectrum import edge_matrix

MAX_CANCELLING = 512
_MEAN_FIELD_ROUNDS = 24


class Ising(IsingForms):
    """Spins s = 2 · state - 1 on the vertices, or with `binary` s = state.

    With S = Σ J s s' + Σ h s, for `coupling=J` and `field=h`, a state has the weight exp(S / temperature), or with
    `minimise` exp(-S / temperature). Its energy is -S, or with `minimise` S. The field is 0 and the temperature 1
    unless given. `edge_weight=b` is the paper's β, antiferromagnetic below 1: the weight is then
    b^(edges whose ends agree) · exp(Σ h s), with s = ±1.

    J, h and b are each a number, an array, a dict by label or the name of an attribute. `offset` is added to
    ln(weight). `coupling` and `field` read back as given. `couplings`, `fields` and `log_offset` are those of the
    same weights in the standard form, exp(Σ J s s' + Σ h s + log_offset) with s = ±1.

    >>> import jaxsample as js
    >>> js.Ising(js.grid(1, 2), coupling=0.5).log_weight([[1, 1], [1, 0]])
    array([ 0.5, -0.5])
    >>> qubo = js.Ising(js.grid(1, 2), coupling=3, field=-1, temperature=2, binary=True, minimise=True)
    >>> qubo.log_weight([[1, 1], [1, 0]])
    array([-0.5,  0.5])
    """

    name = "ising"
    title = "Ising"
    switches = ("binary", "minimise")
    recursion = IsingRecursion
    has_hard_constraints = False

    def in_standard_form(self) -> "Ising":
        """A model with the same weights and pins that `is_standard`."""
        if self.is_standard:
            return self
        standard = Ising(self.graph, coupling=self.couplings, field=self.fields, offset=float(self.log_offset))
        return standard.with_pins(self.pins)

    def site_values(self) -> Values:
        return 2 * self.fields

    def edge_values(self) -> Values:
        return 2 * self.couplings

    def log_factors(self) -> LogFactors:
        signs = np.array([-1.0, 1.0])
        fields, couplings = np.asarray(self.fields, float), np.asarray(self.couplings, float)
        pair = np.outer(signs, signs)[..., None] * couplings
        return LogFactors(signs[:, None] * fields, pair, float(self.log_offset))

    @property
    def movable(self) -> np.ndarray:
        return self.fixed == FREE

    def observables(self) -> dict[str, Observable]:
        return super().observables() | {"energy": self.energies, "magnetisation": _magnetisations}

    def fingerprint(self) -> list[Any]:
        # The temperature and the form decide the energies that are recorded.
        return super().fingerprint() + ([] if self.is_standard else [self.temperature, self.binary])

    @property
    def sweep_cost(self) -> float:
        return super().sweep_cost * (1 if self.is_packed else 5)

    @property
    def is_packed(self) -> bool:
        """Where couplings have unequal sizes, the chains go one by one."""
        return not (self.graph.m and np.ptp(np.abs(self.couplings)) > 0)

    def mixing_theorem(self) -> str | None:
        graph, free = self.graph, self.fixed == FREE
        couplings = np.where(free[graph.edges].all(axis=1), np.asarray(self.couplings, float), 0)
        influences = np.tanh(np.abs(couplings))
        if theorems.branching(graph.edges[couplings != 0]) * influences.max(initial=0) < 1:
            return theorems.UNIQUENESS
        if theorems.radius_below_one(edge_matrix(graph, influences)):
            return theorems.DOBRUSHIN
        # Their weight is exp(x'Jx / 2 + h'x), so J has each coupling itself on both sides of its diagonal.
        if theorems.width_below_one(edge_matrix(graph, couplings)):
            return "Eldan, Koehler and Zeitouni's spectral condition"
        return None

    def _opposed_free_states(self, free: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
        aligned, with_field = satisfying_forest(self.graph, self.couplings), self.fields > 0
        coin = rng.random(self.n_sites) < 0.5
        coin[np.flatnonzero(free)[:1]] ^= coin[free].sum() % 2 == 0  # an odd start shows up a chain of period 2
        # By tanh, one very strong bond counts for less than many weak ones that pull together.
        bonds = edge_matrix(self.graph, np.tanh(self.couplings) * free[self.graph.edges].all(axis=1))
        sides = spectral_sides(bonds, dense_parts(bonds), rng)
        return [np.ones(self.n_sites, bool), aligned, ~aligned, coin, ~coin, with_field, ~with_field, *sides]

    def scaled(self, share: float) -> "Ising":
        """The model with its couplings times `share`, and the same fields on spins of ±1 and `log_offset`.

        It keeps its form, but for an edge weight.
        """
        field, offset = self.field, self.log_offset
        if self.binary:
            # A coupling of 0/1 variables also holds a field on their spins, and a constant. Those stay whole.
            field = field + (1 - share) * sums_at_vertices(self.graph, self.coupling) / 2
            offset = self.offset - (1 - share) * self.couplings.sum()
        weaker = Ising(
            self.graph,
            coupling=share * self.coupling,
            field=field,
            temperature=self.params.get("temperature"),
            offset=float(offset),
            **self.form,
        )
        return weaker.with_pins(self.pins)

    def tempered(self, share: float) -> "Ising":
        """A `temperature` that was given rises, to at most 10^18. Without one, the couplings and fields shrink."""
        if "temperature" in self.params:
            risen = float(self.temperature) / share if share else math.inf
            return self.with_params(temperature=min(risen, MAX_MAGNITUDE))
        offset = self.offset if self.binary else float(self.log_offset)
        hotter = Ising(self.graph, coupling=share * self.coupling, field=share * self.field, offset=offset, **self.form)
        return hotter.with_pins(self.pins) if (self.pins != FREE).any() else hotter

    def tempered_energy(self, share: float) -> float:
        return 1.0 if "temperature" in self.params else share

    def rung_factors(self, scales: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return scales, scales, scales

    def scaled_terms(self) -> tuple[np.ndarray, np.ndarray]:
        return self.site_values(), -self.edge_values()

    def with_values(self, site_values: np.ndarray, edge_values: np.ndarray) -> "Ising":
        return Ising(self.graph, coupling=edge_values / 2, field=site_values / 2)

    def annealing_path(self) -> CouplingPath:
        return CouplingPath(self, self.in_standard_form)

    def edge_ratios(self) -> EdgeRatios:
        edges, couplings, free, pinned = self.graph.edges, self.couplings, self.movable, self.pinned_spins
        fields = self.log_odds(self.fixed) / 2
        of_pins = self.log_offset + self.fields @ pinned + couplings @ pinned[edges].prod(axis=1)
        return EdgeRatios(
            base=of_pins + np.logaddexp(fields, -fields)[free].sum(),
            live=free[edges].all(axis=1) & (couplings != 0),
            hit=couplings,
            miss=-couplings,
            likely=np.full(len(edges), 0.5),
            kind=Ising,
            params={"coupling": couplings, "field": fields},
        )

    def edge_event(self, both: np.ndarray, either: np.ndarray) -> np.ndarray:
        """The ends are alike."""
        return 1 - either + both

    def log_z_floor(self, rng: np.random.Generator) -> float:
        """For independent spins with any means, mean ln(weight) plus entropy is at most ln Z (Gibbs's inequality)."""
        from scipy.special import entr

        couplings, fields = edge_matrix(self.graph, self.couplings), self.fields
        best = -np.inf
        for state in self.opposed_states(rng):
            means = 2.0 * state - 1
            for _ in range(_MEAN_FIELD_ROUNDS):
                pulls = couplings @ means
                entropy = entr((1 + means) / 2) + entr((1 - means) / 2)
                best = max(best, (means * (pulls / 2 + fields) + entropy).sum())
                # Half a step, as all spins move at once and a whole one can oscillate.
                means = np.where(self.movable, (means + np.tanh(pulls + fields)) / 2, means)
        return float(best + self.log_offset)

    def natural_parameters(self) -> Natural:
        bond = "coupling" if "coupling" in self.params else "edge_weight"
        scale = (1.0 if self.binary else 2.0) * self.exponent
        return Natural("field", bond, np.full(self.n_sites, 0.5), scale, self.binary)

    @classmethod
    def parameters_at(cls, share: float, d: float, ferromagnetic: bool = False) -> dict[str, float] | None:
        signed = share if ferromagnetic else -share  # d tanh J, where the edge weight is exp(2J)
        return {"edge_weight": (d + signed) / (d - signed)} if d > share else None

    def standing(self, d: float) -> Standing:
        live = self.movable[self.graph.edges].all(axis=1)
        largest = float(np.abs(np.asarray(self.couplings)[live]).max(initial=0))
        weight, ratio = math.exp(-2 * largest), d * math.tanh(largest)
        return Standing(weight, ratio, f"the strongest edge has exp(-2|J|) = {weight:.4g}, so d·tanh|J| = {ratio:.3g}")

    def check_single_precision(self) -> None:
        fields, couplings = np.abs(self.fields), np.abs(self.couplings)
        if max(fields.max(initial=0), couplings.max(initial=0)) <= MAX_CANCELLING:
            return
        ends, both, n = self.graph.edges.ravel(), np.repeat(couplings, 2), self.graph.n
        largest, total = np.maximum(fields, group_max(ends, both, n)), fields + np.bincount(ends, both, n)
        # A coupling to a free spin decides nothing: it ties two spins, and other large terms at them can cancel.
        to_pinned = np.where(self.pins[self.graph.edges[:, ::-1].ravel()] != FREE, both, 0)
        is_fixed = largest == np.maximum(fields, group_max(ends, to_pinned, n))
        large_terms = (fields > MAX_CANCELLING) + np.bincount(ends, both > MAX_CANCELLING, n)
        decides_alone = (2 * largest - total > 20) & (is_fixed | (large_terms == 1))
        for site in np.flatnonzero((largest > MAX_CANCELLING) & ~decides_alone & (self.pins == FREE)).tolist():
            raise TooLarge(
                f"At vertex {self.site_label(site)!r}, couplings or fields as large as {largest[site]:g} can cancel, "
                f"and the sampler's float32 would lose what is left. The limit is {MAX_CANCELLING}, where a constraint "
                "is already as good as hard: scale them down, raise the temperature, or use ",
                Phrase("js.exact.sample", "jaxsample exact"),
                ".",
            )


def _magnetisations(words: np.ndarray) -> np.ndarray:
    return (2 * site_totals(words) - len(words)) / max(len(words), 1)

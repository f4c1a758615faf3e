"""The result of sampling one model."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from jaxsample.errors import BadInput
from jaxsample.models import Ising, Model
from jaxsample.results import observables
from jaxsample.results.guarantee import Guarantee
from jaxsample.results.ladder import Ladder
from jaxsample.results.packing import count_chains, unpack
from jaxsample.results.trace import Trace


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Samples:
    """One state for each of `chains` independent chains, held packed in `words` (site × word, spare bits 0).

    `key` and `time` are the random stream and the sweeps or steps of it that are used up: `init=` goes on from there.
    `dynamics` is None for samples that no chain made. With `draws=`, `trace` holds them and the states are the last.
    With tempering, `ladder` holds every rung.
    """

    model: Model
    words: np.ndarray
    chains: int
    guarantee: Guarantee
    key: tuple[int, int]
    summed_out: np.ndarray
    dynamics: str | None = None
    degree_threshold: int | None = None
    time: int = 0
    trace: Trace | None = None
    ladder: Ladder | None = None

    @cached_property
    def states(self) -> np.ndarray:
        """int8, chain × site, 0 or 1."""
        return unpack(self.words, self.chains)

    @cached_property
    def marginals(self) -> np.ndarray:
        """The share of chains in which each site is 1."""
        return count_chains(self.words) / self.chains

    @cached_property
    def marginal_errors(self) -> np.ndarray:
        """The standard error of each marginal. It is 0 only at pinned and forced sites."""
        # Half a count on either side keeps a rare site that no chain shows from looking certain.
        smoothed = (self.marginals * self.chains + 0.5) / (self.chains + 1)
        return np.where(self.model.fixed < 0, np.sqrt(smoothed * (1 - smoothed) / self.chains), 0.0)

    @cached_property
    def sizes(self) -> np.ndarray:
        """The number of sites at 1 in each chain."""
        return observables.site_totals(self.words)[: self.chains]

    @cached_property
    def energies(self) -> np.ndarray:
        """-Σ J s s' - Σ h s in each chain, so that a state's weight is proportional to exp(-energy)."""
        return observables.energies(self._ising("energies"), self.words)[: self.chains]

    @property
    def magnetisations(self) -> np.ndarray:
        """The mean spin of each chain, from -1 to 1."""
        sites = self._ising("magnetisations").n_sites
        return (2 * self.sizes - sites) / max(sites, 1)

    def overlaps(self) -> np.ndarray:
        """The mean of s s' over the sites, for the disjoint pairs of chains (0, 1), (2, 3) and so on."""
        sites = self._ising("overlaps").n_sites
        return (sites - 2 * observables.neighbour_differences(self.words)[: self.chains // 2]) / max(sites, 1)

    def to_sets(self) -> list[set[Hashable]]:
        """For each chain, the labels of its sites at 1."""
        labels = self.model.site_labels
        return [{labels[site] for site in np.flatnonzero(state).tolist()} for state in self.states]

    def _ising(self, quantity: str) -> Ising:
        if not isinstance(self.model, Ising):
            raise BadInput(f"Only Ising samples have {quantity}, and these are of {self.model!r}: see `sizes`.")
        return self.model

    def __repr__(self) -> str:
        return f"Samples({self.chains:,} chains of {self.model!r}, guarantee: {self.guarantee})"

"""The result of sampling one model."""

from __future__ import annotations

import os
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from jaxsample import lane_totals
from jaxsample.errors import BadInput, TooLarge
from jaxsample.models import Model
from jaxsample.models.base import Observable
from jaxsample.packing import LANES, count_chains, unpack
from jaxsample.results.display import FactTable, ShownAsTable, mean_with_error
from jaxsample.results.guarantee import Guarantee
from jaxsample.results.trace import Trace

MAX_SET_MEMBERS = 10**8
# Printing reads no more words than this, so that it is quick for a folder of any size.
MAX_PRINTED_WORDS = 1 << 24


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Samples(ShownAsTable):
    """One state for each of `chains` independent chains, held packed in `words` (site × word, spare bits 0).

    `key` and `time` are the random stream and the sweeps or steps of it that are used up: `init=` goes on from there.
    `dynamics` is None for samples that no chain made. With `draws=`, `trace` holds them and the states are the last.
    With tempering, `ladder` holds every rung. With `pins` (chain × site), each chain is conditioned on its own row.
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
    pins: np.ndarray | None = None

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
        is_free = (self.model.fixed < 0) & (True if self.pins is None else (self.pins < 0).any(axis=0))
        return np.where(is_free, np.sqrt(smoothed * (1 - smoothed) / self.chains), 0.0)

    @cached_property
    def sizes(self) -> np.ndarray:
        """The number of sites at 1 in each chain."""
        return lane_totals.site_totals(self.words)[: self.chains]

    @cached_property
    def energies(self) -> np.ndarray:
        """-Σ J s s' - Σ h s in each chain, or with `minimise` its negative. Weights go as exp(-energy / T)."""
        return self._observable("energy", "energies")(self.words)[: self.chains]

    @cached_property
    def magnetisations(self) -> np.ndarray:
        """The mean of 2 · state - 1 in each chain, from -1 to 1 for a binary model too."""
        return self._observable("magnetisation", "magnetisations")(self.words)[: self.chains]

    def overlaps(self) -> np.ndarray:
        """The mean of s s' over the sites, for the disjoint pairs of chains (0, 1), (2, 3) and so on."""
        self._observable("magnetisation", "overlaps")  # both need spins of ±1
        return lane_totals.overlaps(self.words)[: self.chains // 2]

    def words_for(self, model: Model) -> np.ndarray:
        """`words` in the order of another model's sites, which have the same labels."""
        if model.graph is self.model.graph:
            return self.words
        return self.words[np.argsort([model.site_position(label) for label in self.model.site_labels])]

    def to_sets(self) -> list[set[Hashable]]:
        """For each chain, the labels of its sites at 1.

        >>> import jaxsample as js
        >>> model = js.HardCore(js.Graph.from_edges([("a", "b")])).pin({"b": 1})
        >>> js.exact.sample(model, 2).to_sets()
        [{'b'}, {'b'}]
        """
        members = round(self.marginals.sum() * self.chains)
        if members > MAX_SET_MEMBERS:
            raise TooLarge(
                f"The sets would have {members:,} members in all, past the limit of {MAX_SET_MEMBERS:,}: "
                "take them one at a time from iter_sets()."
            )
        return list(self.iter_sets())

    def iter_sets(self) -> Iterator[set[Hashable]]:
        """The sets of `to_sets`, one at a time and in little memory."""
        labels = np.fromiter(self.model.site_labels, object, self.model.n_sites)
        for word in range(self.words.shape[1]):
            for state in unpack(self.words[:, word : word + 1], min(LANES, self.chains - LANES * word)):
                yield set(labels[np.flatnonzero(state.view(bool))].tolist())

    def to_datatree(self) -> Any:
        """An xarray DataTree in ArviZ's layout: `posterior["state"]` is int8 over chain, draw and site."""
        from jaxsample.results.storage.netcdf import to_datatree

        return to_datatree(self)

    def save(self, path: str | os.PathLike[str], overwrite: bool = False) -> None:
        """Write a .nc, .npz or .csv file, or with no suffix a folder of packed samples. `js.load` reads all but CSV."""
        from jaxsample.results.storage import save

        save(self, path, overwrite)

    def _observable(self, name: str, quantity: str) -> Observable:
        if name not in (known := self.model.observables()):
            raise BadInput(f"Only Ising samples have {quantity}, and these are of {self.model!r}: see `sizes`.")
        return known[name]

    def __repr__(self) -> str:
        return f"Samples({self.chains:,} chains of {self.model!r}, guarantee: {self.guarantee})"

    def _table(self) -> FactTable:
        rows = [("model", repr(self.model)), ("guarantee", str(self.guarantee))]
        if self.pins is not None:
            rows.append(("pins", "each chain has its own"))
        if self.dynamics:
            hidden = f", D = {self.degree_threshold}: {self.summed_out.sum():,} sites summed out"
            rows.append(("dynamics", self.dynamics + ("" if self.degree_threshold is None else hidden)))
        if 0 < self.words.size <= MAX_PRINTED_WORDS:
            rows.append(("mean size", mean_with_error(self.sizes)))
            if "energy" in self.model.observables():
                rows.append(("mean energy", mean_with_error(self.energies)))
            if "magnetisation" in self.model.observables():
                rows.append(("mean magnetisation", mean_with_error(self.magnetisations)))
            low, high, error = self.marginals.min(), self.marginals.max(), self.marginal_errors.max()
            rows.append(("marginals", f"{low:.4f} to {high:.4f}, standard errors at most {error:.2g}"))
        rows += [(name, repr(part)) for name in ("trace", "ladder") if (part := getattr(self, name)) is not None]
        return FactTable(f"Samples: {self.chains:,} chains × {self.model.n_sites:,} sites", rows)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Ladder:
    """Rung k is the model at `scales[k]` of its fugacities or inverse temperature. At 0, sites are independent."""

    scales: np.ndarray
    rungs: Sequence[Samples]
    swap_rates: np.ndarray  # between each rung and the next
    round_trips: np.ndarray  # for each chain, from the first rung to the last and back

    def __repr__(self) -> str:
        return f"Ladder({len(self.rungs)} rungs, {self.round_trips.mean():.3g} round trips a chain)"

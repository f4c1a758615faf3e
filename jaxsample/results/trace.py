"""What was recorded along the chains."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from jaxsample.errors import BadInput
from jaxsample.packing import chain_mask, unpack
from jaxsample.results.display import FactTable, ShownAsTable, mean_with_error


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Trace(ShownAsTable, Mapping[str, np.ndarray]):
    """`draws` records of each chain, `thin` sweeps or steps apart. `trace[name]` is chain × draw (× its own axes)."""

    chains: int
    draws: int
    thin: int
    observables: Mapping[str, np.ndarray]
    ones: np.ndarray  # site × word: how often a site was 1, over the word's chains and all draws
    words: np.ndarray | None = None  # site × word × draw, if whole states were recorded

    def __getitem__(self, name: str) -> np.ndarray:
        return self.observables[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.observables)

    def __len__(self) -> int:
        return len(self.observables)

    @cached_property
    def means(self) -> np.ndarray:
        """Each site's mean over all chains and draws."""
        return self.ones.sum(axis=1, dtype=np.int64) / (self.chains * self.draws)

    @cached_property
    def mean_errors(self) -> np.ndarray:
        """Their standard errors, from the spread between words of 32 independent chains: NaN with only one word."""
        chains = np.bitwise_count(chain_mask(self.chains)).astype(float)
        if len(chains) < 2:
            return np.full(len(self.ones), np.nan)
        spread = (chains * (self.ones / (chains * self.draws) - self.means[:, None]) ** 2).sum(axis=1)
        return np.sqrt(spread / (len(chains) - 1) / self.chains)

    @cached_property
    def states(self) -> np.ndarray:
        """int8, chain × draw × site."""
        if self.words is None:
            raise BadInput("Whole states were not recorded: pass record=['states'] to js.sample.")
        return np.stack([unpack(self.words[:, :, draw], self.chains) for draw in range(self.draws)], axis=1)

    def __repr__(self) -> str:
        names = [*self.observables, *([] if self.words is None else ["states"])]
        return f"Trace({self.chains:,} chains × {self.draws:,} draws, every {self.thin:,}: {', '.join(names)})"

    def _table(self) -> FactTable:
        rows = []
        for name, values in self.items():
            # Draws of one chain are correlated, so the error comes from the means of the chains.
            single = values.ndim == 2 and not np.iscomplexobj(values)
            mean = mean_with_error(values.mean(axis=1, dtype=float)) if single else ""
            rows.append((name, " × ".join(f"{count:,}" for count in values.shape), mean))
        if self.words is not None:
            rows.append(("states", f"{self.chains:,} × {self.draws:,} × {len(self.words):,}", ""))
        title = f"Trace: {self.chains:,} chains × {self.draws:,} draws, every {self.thin:,}"
        return FactTable(title, rows, ("", "shape", "mean") if rows else ())

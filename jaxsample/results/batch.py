"""The results of a list of models."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from jaxsample.models import Ising
from jaxsample.results.samples import Samples


class Batch(tuple[Samples, ...]):
    """One result for each model, in order."""

    def to_dataset(self) -> Any:
        """The summaries as one xarray Dataset over `model`. Models with fewer sites are padded with NaN."""
        import xarray as xr

        def per_site(arrays: Iterable[np.ndarray]) -> tuple[tuple[str, str], np.ndarray]:
            table = np.full((len(self), max((each.model.n_sites for each in self), default=0)), np.nan)
            for row, values in zip(table, arrays, strict=True):
                row[: len(values)] = values
            return ("model", "site"), table

        def per_chain(name: str) -> tuple[tuple[str, str], np.ndarray]:
            return ("model", "chain"), np.array([getattr(each, name) for each in self]) if self else np.zeros((0, 0))

        data = {
            "marginals": per_site(each.marginals for each in self),
            "marginal_errors": per_site(each.marginal_errors for each in self),
            "sizes": per_chain("sizes"),
            "n_sites": ("model", [each.model.n_sites for each in self]),
            "guarantee": ("model", [each.guarantee.kind for each in self]),
            "degree_threshold": ("model", np.array([each.degree_threshold for each in self], float)),
        }
        if self and all(isinstance(each.model, Ising) for each in self):
            data |= {name: per_chain(name) for name in ("energies", "magnetisations")}
        return xr.Dataset(data, coords={"model": np.arange(len(self))})

    def __repr__(self) -> str:
        kinds = [each.guarantee.kind for each in self]
        counts = ", ".join(f"{kinds.count(kind):,} {kind}" for kind in dict.fromkeys(kinds))
        return f"Batch({len(self):,} models" + (
            f", {self[0].chains:,} chains each, guarantees: {counts})" if self else ")"
        )

"""The results of a list of models."""

import os
from collections.abc import Iterable
from typing import Any

import numpy as np

from jaxsample.errors import BadInput, Remedy
from jaxsample.results.display import FactTable, ShownAsTable, mean_with_error
from jaxsample.results.samples import MAX_PRINTED_WORDS, Samples

_PRINTED_MODELS = 10


class Batch(ShownAsTable, tuple[Samples, ...]):
    """One result for each model, in order."""

    def __getitem__(self, index: Any) -> Any:
        found = super().__getitem__(index)
        return Batch(found) if isinstance(index, slice) else found

    def traces(self, name: str) -> np.ndarray:
        """One recorded observable of all models: model × rung × chain × draw. Without tempering there is one rung."""
        found = []
        for each in self:
            traces = [rung.trace for rung in (each.ladder.rungs if each.ladder else [each])]
            if traces[-1] is None or name not in traces[-1]:
                raise BadInput(
                    f"{name!r} was not recorded: sample with ", Remedy("draws"), " and ", Remedy("record", name), "."
                )
            found.append(np.array([trace[name] for trace in traces if trace is not None]))
        if len({values.shape for values in found}) > 1:
            raise BadInput("These models differ in their numbers of rungs, chains or draws: take them one by one.")
        return np.array(found)

    def to_datatree(self) -> Any:
        """An xarray DataTree in ArviZ's layout. The sites of all models lie end to end, marked by `site_model`."""
        from jaxsample.results.storage.netcdf import to_datatree

        return to_datatree(self)

    def save(self, path: str | os.PathLike[str], overwrite: bool = False) -> None:
        """Write all results to one file or folder, as `Samples.save` does."""
        from jaxsample.results.storage import save

        save(self, path, overwrite)

    def to_dataset(self) -> Any:
        """The summaries as one xarray Dataset over `model`. Models with fewer sites are padded with NaN.

        A parameter is NaN where it is not one number. `site` holds the labels if all models have one graph.
        """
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
        for observable, name in (("energy", "energies"), ("magnetisation", "magnetisations")):
            if self and all(observable in each.model.observables() for each in self):
                data[name] = per_chain(name)
        for name in dict.fromkeys(name for each in self for name in each.model.params):
            values = [each.model.params.get(name, np.nan) for each in self]
            data[name] = ("model", [np.nan if np.ndim(value) else float(value) for value in values])
        for name in dict.fromkeys(name for each in self for name in each.model.form):
            data[name] = ("model", [name in each.model.form for each in self])
        coords: dict[str, Any] = {"model": np.arange(len(self))}
        if len({(each.model.graph, each.model.site_kind) for each in self}) == 1:
            from jaxsample.results.storage.labels import site_coordinate

            coords["site"] = site_coordinate(self[0].model)
        return xr.Dataset(data, coords=coords)

    def __repr__(self) -> str:
        kinds = [each.guarantee.kind for each in self]
        counts = ", ".join(f"{kinds.count(kind):,} {kind}" for kind in dict.fromkeys(kinds))
        return f"Batch({len(self):,} models" + (
            f", {self[0].chains:,} chains each, guarantees: {counts})" if self else ")"
        )

    def _table(self) -> FactTable:
        rows = []
        for position, each in enumerate(self[:_PRINTED_MODELS]):
            size = mean_with_error(each.sizes) if each.words.size <= MAX_PRINTED_WORDS // _PRINTED_MODELS else ""
            rows.append((str(position), repr(each.model), each.guarantee.kind, size))
        if len(self) > len(rows):
            rows.append(("...", f"and {len(self) - len(rows):,} more", "", ""))
        return FactTable(repr(self), rows, ("", "model", "guarantee", "mean size") if rows else ())

"""`js.Ensemble`."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any, overload

import numpy as np

from jaxsample.errors import BadInput
from jaxsample.graphs import Graph
from jaxsample.models.base import Model
from jaxsample.models.checks import require_model
from jaxsample.models.differences import Differences


class Ensemble(Sequence[Model]):
    """Models of one kind on one graph, which may differ in couplings, fields, fugacities and pins.

    It goes wherever a list of models does. `js.sample` packs the chains of different members into the same machine
    words, so thousands of members with two chains each run about as fast as one model with thousands of chains.
    A member's samples then depend on its place among the others, though their law does not.

    >>> import numpy as np, jaxsample as js
    >>> cube, rng = js.lattice((4, 4, 4)), np.random.default_rng(0)
    >>> glasses = js.Ensemble(js.Ising(cube, coupling=0.1 * rng.choice([-1, 1], cube.m)) for _ in range(100))
    >>> js.sample(glasses, chains=2)
    Batch(100 models, 2 chains each, guarantees: 100 exact)
    """

    def __init__(self, models: Iterable[Model]) -> None:
        if not isinstance(models, Iterable) or isinstance(models, str) or hasattr(models, "edges"):
            raise BadInput(f"An Ensemble takes a list of models, not {models!r:.60}: put one model in brackets.")
        self._models = tuple(require_model(model) for model in models)
        if mismatch := first_mismatch(self._models):
            raise BadInput(f"An Ensemble holds models of one kind on one graph, but {mismatch}. Use a plain list.")

    @cached_property
    def differences(self) -> Differences | None:
        """What tells the members apart, or None if they can't share words."""
        return Differences.among(self._models)

    def __len__(self) -> int:
        return len(self._models)

    def __iter__(self) -> Iterator[Model]:
        return iter(self._models)

    @overload
    def __getitem__(self, index: int) -> Model: ...
    @overload
    def __getitem__(self, index: slice) -> "Ensemble": ...
    def __getitem__(self, index: Any) -> Any:
        return Ensemble(self._models[index]) if isinstance(index, slice) else self._models[index]

    def __repr__(self) -> str:
        if not self:
            return "Ensemble(0 models)"
        return f"Ensemble({len(self):,} {type(self[0]).__name__} models on {self[0].graph!r})"


def first_mismatch(models: Sequence[Model]) -> str | None:
    """Why these models can't be an ensemble, if they can't."""
    for position, model in enumerate(models):
        if type(model) is not type(models[0]):
            return f"model {position} is a {type(model).__name__} and model 0 a {type(models[0]).__name__}"
        if difference := _difference(model.graph, models[0].graph):
            return f"the graph of model {position} differs from that of model 0 in {difference}"
    return None


def _difference(graph: Graph, first: Graph) -> str | None:
    if graph is first:
        return None
    if graph.n != first.n:
        return "its number of vertices"
    if not np.array_equal(graph.edges, first.edges):
        return "its edges, or their order"
    return None if graph.labels == first.labels or list(graph.labels) == list(first.labels) else "its labels"

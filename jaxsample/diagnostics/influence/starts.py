"""The guaranteed samples from which stationary chains start. Several diagnostics of one model can share them."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace
from typing import Any

from jaxsample.errors import Message, NotMixed
from jaxsample.models import Model
from jaxsample.packing import chain_mask, words_for
from jaxsample.pilots import advice
from jaxsample.plan.tables import MOST_LEAVES
from jaxsample.results import Samples
from jaxsample.runtime import Progress
from jaxsample.sampling import sample

CHAINS = 3072
_LARGE = 8192  # sites; such a model fills the tiles by itself


class SharedStarts:
    """`CHAINS` samples of each model, drawn when they are first asked for. Any number of threads may ask.

    Estimates that share their starts are correlated with each other, but each keeps its own coverage.
    """

    def __init__(self, seed: int, accept_diagnosed: bool) -> None:
        self._seed, self._accept_diagnosed = seed, accept_diagnosed
        self._drawn: dict[int, tuple[Model, Samples]] = {}  # holding the model keeps its id from being used again
        self._lock = threading.Lock()

    def of(self, models: Sequence[Model], progress: Progress | None, chains: int = CHAINS) -> list[Samples]:
        """The first so many samples of each model. Look at their `guarantee`, as some may have failed."""
        with self._lock:
            if new := [model for model in models if id(model) not in self._drawn]:
                drawn = _draw(new, [self._seed] * len(new), self._accept_diagnosed, progress)
                self._drawn |= {id(model): (model, samples) for model, samples in zip(new, drawn, strict=True)}
        whole = [self._drawn[id(model)][1] for model in models]
        return [
            replace(each, words=each.words[:, : words_for(chains)] & chain_mask(chains), chains=chains)
            for each in whole
        ]

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Within this block, the diagnostics that this thread calls start from these samples."""
        token = _shared.set(self)
        try:
            yield
        finally:
            _shared.reset(token)


_shared: ContextVar[SharedStarts | None] = ContextVar("shared starts", default=None)


def guaranteed_starts(
    models: list[Model], seeds: list[int], accept_diagnosed: bool, progress: Progress | None
) -> list[Samples]:
    shared = _shared.get()
    starts = shared.of(models, progress) if shared else _draw(models, seeds, accept_diagnosed, progress)
    if failed := [position for position, each in enumerate(starts) if each.guarantee.route == "failed"]:
        # The advice of js.sample would name arguments that a diagnostic does not have.
        first = starts[failed[0]]
        remedy = advice(first.guarantee.remedies, ["accept_diagnosed"]) or " An estimate from them would be wrong."
        message = Message("No guarantee for samples of ", first.model.mention, f": {first.guarantee.method}.", remedy)
        raise NotMixed(message, starts, failed)
    return starts


def needs_no_summing_out(model: Model) -> bool:
    """For a large model without hubs, the sampler's default D would only be more to compile and to run.

    Matchings keep the default, by which the sampler chooses their route.
    """
    return model.n_sites >= _LARGE and model.site_kind == "vertex" and model.graph.max_degree <= MOST_LEAVES


def _draw(models: list[Model], seeds: list[int], accept_diagnosed: bool, progress: Progress | None) -> list[Samples]:
    def attempt(positions: list[int], threshold: str | None) -> dict[int, Samples]:
        options: dict[str, Any] = {"seed": [seeds[at] for at in positions], "degree_threshold": threshold}
        options |= {"accept_diagnosed": accept_diagnosed, "progress": progress or False}
        try:
            results: Sequence[Samples] = (
                sample([models[at] for at in positions], CHAINS, **options) if positions else ()
            )
        except NotMixed as error:  # on_failure="keep" would run the chains that have no guarantee, for nothing
            results = error.results
        return dict(zip(positions, results, strict=True))

    plain = attempt([at for at, model in enumerate(models) if needs_no_summing_out(model)], None)
    drawn = {at: each for at, each in plain.items() if each.guarantee.route != "failed"}
    drawn |= attempt([at for at in range(len(models)) if at not in drawn], "auto")
    return [drawn[at] for at in range(len(models))]

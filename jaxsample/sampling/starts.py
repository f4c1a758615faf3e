"""`init=`: where chains start."""

import zlib
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from jaxsample.errors import BadInput, one_of
from jaxsample.models import Model
from jaxsample.packing import ALL, chain_mask, pack, unpack
from jaxsample.results import Ladder, Samples
from jaxsample.seeds import Key, fold


class Start(NamedTuple):
    words: np.ndarray  # site × word; one column if all chains start alike
    chains: int | None
    key: Key | None
    time: int
    ladder: Ladder | None = None
    copies: np.ndarray | None = None  # site × word × rung, to go on with that ladder
    is_random: bool = False  # then there are no `words` yet

    def stream(self, default: Key) -> Key:
        """The key to go on with if no seed is given. Bare states get their own, or feeding them back would replay."""
        if self.is_random:
            return default
        return self.key or fold(default, zlib.crc32(np.ascontiguousarray(self.words).tobytes()))

    def on_its_ladder(self, model: Model, scales: Sequence[float]) -> "Start | None":
        """This start with its ladder's rungs, if those suit the model and no other scales were asked for."""
        if self.ladder is None or (scales and not np.array_equal(scales, self.ladder.scales)):
            return None
        copies = np.stack([rung.words for rung in self.ladder.rungs], axis=2)
        invalid = model.invalid_chains(copies.reshape(len(copies), copies.shape[1] * copies.shape[2]))
        if (invalid & chain_mask(self.chains or 1).repeat(copies.shape[2])).any():
            return None
        return self._replace(copies=copies)


def parse_starts(init: Any, models: Sequence[Model], batch: bool) -> list[Start]:
    if not batch or isinstance(init, str):
        return [_start(init, model) for model in models]
    if isinstance(init, Samples) or not hasattr(init, "__len__") or len(init) != len(models):
        raise BadInput(f"For a batch of {len(models)} models, init must be a list with one start for each.")
    return [_start(each, model) for each, model in zip(init, models, strict=True)]


def _start(init: Any, model: Model) -> Start:
    if isinstance(init, str):
        one_of("init", init, ("random",))
        return Start(np.zeros((0, 0), np.uint32), None, None, 0, is_random=True)
    start = (
        Start(init.words, init.chains, init.key, init.time, init.ladder)
        if isinstance(init, Samples)
        else _of_states(model.in_site_order("init", init))
    )
    if len(start.words) != model.n_sites:
        raise BadInput(
            f"init has {len(start.words)} sites, and ",
            model.mention,
            f" has {model.n_sites}: give a state of this model.",
        )
    mask = chain_mask(start.chains or 1)
    step = max((1 << 24) // max(model.n_sites + model.graph.m, 1), 1)
    for first in range(0, len(mask), step):
        invalid = model.invalid_chains(start.words[:, first : first + step]) & mask[first : first + step]
        if invalid.any():
            chain = 32 * first + int(unpack(invalid[None], 32 * len(invalid)).argmax())
            raise BadInput(
                f"init is infeasible in chain {chain}: it breaks a pin, or has two sites at 1 that exclude each other, "
                "or one at 1 whose fugacity is 0. Give a state of ",
                model.mention,
                " with positive weight, or leave init out.",
            )
    return start


def _of_states(init: Any) -> Start:
    try:
        states = np.asarray(init)
    except ValueError:
        states = np.zeros(())
    if states.ndim not in (1, 2) or states.dtype.kind not in "biuf" or not ((states == 0) | (states == 1)).all():
        raise BadInput(
            "init must be 'random', an earlier result, one state, or chain × site states, of 0s and 1s (spin -1 is 0)."
        )
    if states.ndim == 1:
        return Start(states.astype(np.uint32)[:, None] * ALL, None, None, 0)
    return Start(pack(states), len(states), None, 0)

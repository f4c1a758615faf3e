"""`record=`: what is observed along the chains."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxsample.arrays import scramble
from jaxsample.errors import Argument, BadInput
from jaxsample.jax_settings import standard_settings
from jaxsample.lane_totals import overlaps
from jaxsample.models import Model
from jaxsample.packing import LANES, unpack

Observe = Callable[[Model, np.ndarray], np.ndarray]  # from site × word to chain (× its own axes)


class Observables:
    """What `record=` asks for. Trying each now refuses a wrong label or shape before the run, and not after."""

    def __init__(self, record: Any, models: Sequence[Model]) -> None:
        kinds = {type(model): model for model in models}.values()
        offered = [model.observables() for model in kinds]
        built_in = [name for name in offered[0] if all(name in each for each in offered)] if offered else []
        self.each: dict[str, Observe] = {}
        self.whole_states = False
        self.built_in: dict[str, str] = {}  # from a name to what it stands for
        for name, what in _named(built_in if record is None else record).items():
            if not isinstance(what, str):
                self.each[name] = _of_users(what)
                if len({self.example(name, model).shape for model in models}) > 1:
                    raise BadInput(f"The observable {name!r} has different shapes for different models: give one.")
            elif what == "states":
                self.whole_states = True
            elif what in built_in or not models:
                self.each[name], self.built_in[name] = partial(_built_in, what), what
            elif what == "overlap" and "magnetisation" in built_in:  # both need spins of ±1
                self.each[name], self.built_in[name] = lambda _, words: overlaps(words), what
            else:
                raise BadInput(
                    Argument("record", what),
                    " is not known: give 'size', 'states', or for Ising 'energy', 'magnetisation' or 'overlap'.",
                )

    @property
    def needs_pairs(self) -> bool:
        return "overlap" in self.built_in.values()

    def example(self, name: str, model: Model) -> np.ndarray:
        """Its values on a few fixed states, by which a checkpoint knows it."""
        return self.each[name](model, scramble(np.arange(model.n_sites))[:, None].astype(np.uint32))


def _named(record: Any) -> dict[str, Any]:
    wanted: dict[str, Any] = {}
    for item in record if isinstance(record, list | tuple) else [record]:
        if not isinstance(item, str | Mapping):
            raise BadInput(f"record holds {item!r:.60}: give names, or a dict from a name to a function or to sites.")
        wanted |= item if isinstance(item, Mapping) else {item: item}
    for name in wanted:
        if not isinstance(name, str) or not name.isidentifier() or name in ("state", "chain", "draw", "site"):
            raise BadInput(f"record names an observable {name!r}: use letters, digits and _, and not an axis's name.")
    return wanted


def _of_users(what: Any) -> Observe:
    if callable(what):
        return partial(_of_function, jax.jit(partial(_on_words, what)))
    return partial(_of_sites, list(what))


def _built_in(name: str, model: Model, words: np.ndarray) -> np.ndarray:
    return model.observables()[name](words)


def _of_sites(labels: list[Any], model: Model, words: np.ndarray) -> np.ndarray:
    return unpack(words[[model.site_position(label) for label in labels]], LANES * words.shape[1])


def _on_words(function: Callable[[jax.Array], jax.Array], words: jax.Array) -> jax.Array:
    def one_word(word: jax.Array) -> jax.Array:
        with standard_settings():
            states = (word >> jnp.arange(LANES, dtype=np.uint32)[:, None] & 1).astype(np.int32)
        return jax.vmap(function)(states)

    return jax.lax.map(one_word, words.T, batch_size=max((1 << 15) // max(len(words), 1), 1))


def _of_function(on_words: Callable[[jax.Array], jax.Array], model: Model, words: np.ndarray) -> np.ndarray:
    values = jax.device_get(on_words(jax.device_put(words)))
    return values.reshape(LANES * words.shape[1], *values.shape[2:])

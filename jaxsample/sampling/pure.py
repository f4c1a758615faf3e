"""`js.kernel`: the sampler as pure functions, for use inside a caller's own JAX code."""

from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxsample import kernels
from jaxsample.arrays import Array
from jaxsample.dynamics import Dynamics, is_one_chain, resolve
from jaxsample.errors import BadInput, TooLarge, whole_number
from jaxsample.jax_settings import standard_settings
from jaxsample.kernels.bernoulli import pack_lanes
from jaxsample.models import Model, require_model
from jaxsample.packing import ALL, LANES, unpack, words_for
from jaxsample.plan import gather_weights
from jaxsample.plan.schedule import Schedule, schedule_for
from jaxsample.plan.tiling import Shape, limits_of
from jaxsample.runtime import BlockProgram, compiler_options
from jaxsample.sampling.pins import pinned_lanes
from jaxsample.sampling.starts import parse_starts
from jaxsample.seeds import key_of, key_words

_MOST_CELLS = 2**31 - 1  # arrays are indexed by int32


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class KernelState:
    packed: kernels.Chains
    key: Array
    time: Array
    # `packed` leaves out the sites that are summed out. Under pins they move too, and are kept here, site × word.
    hubs: Array
    has_hubs: Array
    chains: int = field(metadata={"static": True})


class Kernel:
    """One model, planned once. `init`, `step` and `states` are pure, and work under `jit`, `scan` and `vmap`.

    Parameters are a dict like `params`, and may be traced, but not differentiated. Their values are not checked. The
    further entry "pins" (chain × site, -1 for free) conditions each chain on its own row. For full speed on a CPU,
    pass `compiler_options` to your outermost `jax.jit`.

    >>> import jax, jaxsample as js
    >>> k = js.kernel(js.HardCore(js.grid(4), fugacity=0.5))
    >>> state = k.step(k.init(jax.random.key(0), chains=100), {"fugacity": 2.0})
    >>> k.states(state, {"fugacity": 2.0}).shape
    (100, 16)
    """

    @standard_settings()
    def __init__(self, model: Model, dynamics: str | Dynamics = "sweep", degree_threshold: Any = "auto") -> None:
        self.model, self._dynamics = require_model(model), resolve(dynamics, is_one_chain)
        self.dynamics = self._dynamics.name
        self.params = {name: jnp.asarray(value, np.float32) for name, value in model.params.items()}
        self._per_edge = {name for name, (place, _) in model.parameter_rules.items() if place == "edge"}
        # Later parameters may be anything of the same shape, so only one shared number can promise equal couplings.
        shared = {name: 0.5 for name in self._per_edge & model.params.keys() if not np.ndim(model.params[name])}
        planned = model.with_params(**shared)
        threshold = self._dynamics.threshold(degree_threshold)
        self.plan = self._dynamics.plan([planned], threshold, any_couplings=not shared)
        self._must_be_one_number = {"temperature", *(shared if model.recursion.counts_neighbours else ())}
        self.degree_threshold, self.summed_out = self.plan.thresholds[0], self.plan.summed_out
        self._hubs = np.flatnonzero(self.summed_out).astype(np.int32)
        self.compiler_options = compiler_options(jax.default_backend())
        self._layouts: dict[int, tuple[Shape, Schedule, Any]] = {}
        with jax.ensure_compile_time_eval():
            self._tables, self._sources = jax.tree.map(jnp.asarray, (self.plan.tables, self.plan.sources))

    @standard_settings()
    def init(self, key: Any, chains: int | None = None, states: Any = None) -> KernelState:
        """Chains at these valid `states` (chain × site, or one for all), or with every free site at 0.

        `key` is a JAX key or an int.
        """
        if states is not None and not isinstance(states, jax.Array):
            (start,) = parse_starts(states, [self.model], batch=False)
            if start.is_random:
                raise BadInput("A kernel starts from given states: take them from js.sample(init='random', sweeps=0).")
            states = unpack(start.words, start.chains) if start.chains else unpack(start.words, 1)[0]
        chains = whole_number("chains", len(states) if chains is None and np.ndim(states) == 2 else chains, 1)
        if chains > (most := self._most_chains()):
            raise TooLarge(
                f"chains={chains:,} of {self.model!r} are past the limit of 2^31 words in one array: give at most "
                f"{most:,}, or use js.sample, which runs chains in blocks."
            )
        key = key_words(key) if isinstance(key, jax.core.Tracer) else jnp.array(key_of(key), np.uint32)
        if states is not None:
            words = _packed(self._by_chain("states", states, chains) != 0, len(self.plan.tables.sites))
            return self._at(words, key, jnp.zeros((), np.uint32), chains)
        packed = _start(*self._arguments(key, chains, None), None, {})
        hubs = jnp.zeros((len(self._hubs), words_for(chains)), np.uint32)
        return KernelState(packed, key, jnp.zeros((), np.uint32), hubs, jnp.array(False), chains)

    @standard_settings()
    def step(self, state: KernelState, params: Any = None, count: Any = 1) -> KernelState:
        """One sweep, or one single-site step, or `count` of them."""
        count = jnp.asarray(count, np.int32)
        time = state.time + count.astype(np.uint32)
        if _has_pins(params):
            program, problem, packed = self._under_pins(state, params)
            words = _words(program, problem, _advance(program, problem, packed, state.time, count))
            return self._at(words, state.key, time, state.chains)
        packed = _advance(*self._arguments(state.key, state.chains, params), state.packed, state.time, count)
        return replace(state, packed=packed, time=time, has_hubs=jnp.array(False))

    @standard_settings()
    def words(self, state: KernelState, params: Any = None) -> Array:
        """The finalised states, packed: uint32, site × word. Bits past the last chain belong to spare chains."""
        if _has_pins(params):
            return _words(*self._under_pins(state, params))[: self.model.n_sites]
        padded, _ = _finished(*self._arguments(state.key, state.chains, params), state.packed, state.time)
        return padded[: self.model.n_sites]

    @standard_settings()
    def states(self, state: KernelState, params: Any = None) -> Array:
        """The finalised states: int8, chain × site."""
        words = self.words(state, params).T
        bits = (words[:, None] >> np.arange(LANES, dtype=np.uint32)[:, None] & 1).astype(np.int8)
        return bits.reshape(len(words) * LANES, self.model.n_sites)[: state.chains]

    def _at(self, words: Array, key: Array, time: Array, chains: int) -> KernelState:
        packed = _start(*self._arguments(key, chains, None), words, {})
        return KernelState(packed, key, time, words[self._hubs], jnp.array(True), chains)

    def _by_chain(self, name: str, given: Any, chains: int) -> Array:
        given, shape = jnp.asarray(given), (chains, self.model.n_sites)
        if given.shape not in (shape, shape[1:]):
            raise BadInput(f"{name} has shape {given.shape}: give a row for each chain, which is {shape}.")
        return jnp.broadcast_to(given, shape)

    def _under_pins(self, state: KernelState, params: Any) -> tuple[BlockProgram, kernels.Problem, kernels.Chains]:
        """The chains with their pins put on, in a plan that sums nothing out, as any site may be pinned."""
        if not self._dynamics.lanes_may_differ:
            raise BadInput(f"dynamics={self.dynamics!r} takes no pins for each chain: use sweeps.")
        pins, params = params["pins"], {name: value for name, value in params.items() if name != "pins"}
        if not isinstance(pins, jax.Array) and np.ndim(pins) == 2:
            pins = pinned_lanes(self.model, pins).differences.pins
        pins = self._by_chain("pins", pins, state.chains)
        words, _ = _finished(*self._arguments(state.key, state.chains, params), state.packed, state.time)
        words = words.at[self._hubs].set(jnp.where(state.has_hubs, state.hubs, words[self._hubs]))
        program, problem = self._plain._arguments(state.key, state.chains, params)
        problem = problem._replace(lanes=_pin_tables(pins, self._plain._sources.sites))
        return program, problem, _start(program, problem, words, {})

    @cached_property
    def _plain(self) -> "Kernel":
        with jax.ensure_compile_time_eval():
            return Kernel(self.model, self._dynamics, None) if len(self._hubs) else self

    def _most_chains(self) -> int:
        """A word of chains takes a cell in each row. Single-site steps also keep a stack for each chain."""
        rows = max(len(self.plan.tables.sites), self.plan.cover_rows)
        lane_cells = LANES * (1 if self.plan.sweeps else max(self.plan.slots, 1))
        return LANES * (_MOST_CELLS // max(rows, lane_cells))

    def _layout(self, words: int) -> tuple[Shape, Schedule, Any]:
        """A kernel serves one graph, so its loops have static lengths on any device."""
        if words not in self._layouts:
            limits = limits_of(jax.default_backend())
            shape = self._dynamics.shape(self.plan, words, limits._replace(tiles=limits.tiles._replace(static=True)))
            constants = self._dynamics.constants(self.plan, [self.model], [(0, 0)], shape)
            self._layouts[words] = shape, schedule_for(self.plan, shape.loops, shape.final), constants
        return self._layouts[words]

    def _arguments(self, key: Array, chains: int, params: Any) -> tuple[BlockProgram, kernels.Problem]:
        params = self.params if params is None else params
        if not isinstance(params, dict) or not params.keys() <= self.params.keys():
            raise BadInput(f"params must be a dict like kernel.params, with keys among {[*self.params, 'pins']}.")
        params = {name: jnp.asarray(value, np.float32) for name, value in (self.params | params).items()}
        for name, value in params.items():
            count = self.model.graph.m if name in self._per_edge else self.model.graph.n
            if value.ndim and (name in self._must_be_one_number or value.shape != (count,)):
                raise BadInput(
                    f"{name} has shape {value.shape}, and this kernel was planned for {self.params[name].shape}: "
                    "plan it from a model whose parameter has the shape that you will pass."
                )
        model = jax.tree.unflatten(jax.tree.structure(self.model), jax.tree.leaves(params))
        shape, schedule, constants = self._layout(words_for(chains))
        return BlockProgram(self._dynamics.for_compiling(), shape), kernels.Problem(
            tables=self._tables,
            weights=_weights(self._sources, model),
            keys=jnp.append(key, np.uint32(kernels.tag_of(self.degree_threshold)))[None],
            word_numbers=np.arange(shape.words, dtype=np.uint32),
            word_masks=np.full(shape.words, ALL),
            schedule=schedule,
            constants=constants,
        )


def kernel(model: Model, *, dynamics: str | Dynamics = "sweep", degree_threshold: Any = "auto") -> Kernel:
    """Plan `model` once, for use inside your own JAX code: see `Kernel`."""
    return Kernel(model, dynamics, degree_threshold)


def _has_pins(params: Any) -> bool:
    return isinstance(params, dict) and "pins" in params


@partial(jax.jit, static_argnums=1)
def _packed(ones: Array, rows: int) -> Array:
    """From chain × site to site × word, with zeros up to so many rows."""
    ones = jnp.pad(ones, ((0, -len(ones) % LANES), (0, rows - ones.shape[1])))
    return pack_lanes(ones.reshape(-1, LANES, rows)).T


@jax.jit
def _pin_tables(pins: Array, site_of_row: Array) -> kernels.LaneTables:
    zeros, ones = (_packed(pins == spin, len(site_of_row))[site_of_row] for spin in (0, 1))
    return kernels.LaneTables(may_be_one=~zeros, must_be_one=ones)


@jax.custom_jvp
def _without_derivative(model: Model) -> Model:
    """The model as it is. Differentiating it is an error, where JAX would give zeros."""
    return model


@_without_derivative.defjvp
def _refuse_derivative(primals: Any, tangents: Any) -> Any:
    raise BadInput(
        "Samples are bits, so their derivative by the parameters would be 0 everywhere. To use them as constants, give "
        "the kernel jax.lax.stop_gradient(params). The gradient of a mean is its covariance with the gradient of "
        "model.log_weight(states)."
    )


_jit = partial(jax.jit, static_argnums=0)
_start, _advance, _finished = _jit(BlockProgram.start), _jit(BlockProgram.advance), _jit(BlockProgram.finished)
_words = _jit(BlockProgram.words)
_weights = jax.jit(lambda sources, model: gather_weights(sources, [_without_derivative(model)]))

"""The arguments of `js.sample`, checked against each other before anything runs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from jaxsample.dynamics import NAMED, Dynamics, Tempering
from jaxsample.errors import Argument, BadInput, Remedy, whole_number
from jaxsample.models import Lanes, Model
from jaxsample.plan import Threshold
from jaxsample.runtime import DEFAULT_CHAINS, MAX_CHAINS, MAX_TIME, Observables, digest
from jaxsample.sampling.starts import Start
from jaxsample.seeds import Key


@dataclass(frozen=True, kw_only=True)
class Request:
    """Everything that decides the samples."""

    models: list[Model]
    keys: list[Key]
    chains: int
    dynamics: Dynamics
    degree_threshold: Threshold = "auto"
    length: int | None = None
    epsilon: float | None = None
    max_sweeps: int | None = None
    accept_diagnosed: bool = False
    keep_failures: bool = False
    starts: Sequence[Start] = ()
    draws: int | None = None
    thin: int = 1
    observables: Observables | None = None
    record: Any = None  # as given, like `ladder`
    ladder: Any = None
    pins: np.ndarray | None = None  # chain × site
    lanes: Lanes | None = None  # how the chains differ, if the one model is just what they have in common

    def __post_init__(self) -> None:
        begun = max((start.time for start in self.starts), default=0)
        total = begun + (self.length or 0) + ((self.draws or 1) - 1) * self.thin
        whole_number("the length of the run", total, most=MAX_TIME)
        if self.observables and self.observables.needs_pairs and self.chains < 2:
            raise BadInput(
                Argument("record", "overlap"), " compares two chains: give ", Remedy("chains", 2), " or more."
            )

    @property
    def allowed_open(self) -> int:
        """How many of a model's chains may stay unproven."""
        return math.floor((self.epsilon or 0) * self.chains)

    def only(self, positions: Sequence[int]) -> Self:
        models, keys = [self.models[p] for p in positions], [self.keys[p] for p in positions]
        return replace(self, models=models, keys=keys, starts=[self.starts[p] for p in positions if self.starts])

    def identity(self, is_ensemble: bool) -> dict[str, str]:
        """What a checkpoint must agree with. A refused run may resume with `accept_diagnosed`, or to be kept."""
        identity = {
            "model": digest(part for model in self.models for part in model.fingerprint()),
            "seed": digest(self.keys),
            "init": digest(part for start in self.starts for part in (start.words, start.time)),
            "record": _describe(self.record),
            "dynamics": repr(self.dynamics),
        }
        for name in ("chains", "degree_threshold", "length", "epsilon", "max_sweeps", "draws", "thin"):
            identity[name] = str(getattr(self, name))
        identity["model"] += " as an ensemble" if is_ensemble else "" if self.pins is None else digest([self.pins])
        if self.dynamics.for_compiling() in NAMED.values():
            identity["dynamics"] = self.dynamics.name
        if isinstance(self.dynamics, Tempering):
            rungs = (rung.words for start in self.starts if start.ladder for rung in start.ladder.rungs)
            identity["ladder"] = digest([_describe(self.ladder), *rungs])
            identity["dynamics"] += " that keeps fields" if self.dynamics.keep_fields else ""
        return identity


def _describe(record: Any) -> str:
    """`record`, the same in every process: a function stands as its name."""
    if isinstance(record, dict):
        return str({name: _describe(what) for name, what in record.items()})
    if isinstance(record, list | tuple | np.ndarray):
        return str([_describe(item) for item in record])
    return getattr(record, "__name__", "function") if callable(record) else repr(record)


def run_length(dynamics: Dynamics, sweeps: Any, steps: Any, epsilon: Any, init: Any) -> int | None:
    """The fixed length that was asked for, if any."""
    name, chosen, proof = dynamics.unit, Argument("dynamics", dynamics.name), Argument.named("epsilon")
    length, other, misplaced = (sweeps, "steps", steps) if name == "sweeps" else (steps, "sweeps", sweeps)
    if misplaced is not None:
        raise BadInput(chosen, f" counts time in {name}: give ", Remedy(name), ", not ", Argument(other), ".")
    if epsilon is not None and length is not None:
        raise BadInput(proof, " demands a proof and ", Argument(name), " claims nothing: give one of them.")
    if epsilon is not None and not dynamics.has_intervals:
        raise BadInput("Nothing can be proved of ", chosen, ": with ", proof, ", use 'sweep' or 'random'.")
    if init is not None and length is None:
        raise BadInput(
            "A guaranteed sample does not depend on its start: with ",
            Argument("init"),
            ", give ",
            Remedy(name),
            " too.",
        )
    return None if length is None else whole_number(name, length, most=MAX_TIME)


def chain_count(chains: Any, starts: list[Start], pins: np.ndarray | None = None) -> int:
    """`chains`, or as many as `init` or `pins` holds, or the default."""
    counts = {start.chains for start in starts if start.chains is not None}
    if chains is not None:
        counts.add(whole_number("chains", chains, 1, MAX_CHAINS))
    if len(counts) > 1:
        raise BadInput(f"init and chains disagree on the number of chains ({sorted(counts)}): leave chains out.")
    if pins is not None and counts - {len(pins)}:
        raise BadInput(f"pins has {len(pins):,} rows, for {counts.pop():,} chains: give a row for each chain.")
    counts |= set() if pins is None else {len(pins)}
    return whole_number("chains", counts.pop() if counts else DEFAULT_CHAINS, 1)

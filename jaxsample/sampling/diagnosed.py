"""Where nothing can be proved: double a pilot's length until chains from opposed starts pass every mixing check."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from jaxsample.arrays import power_of_two
from jaxsample.kernels import time_unit
from jaxsample.models import Model
from jaxsample.models.extremes import opposed_states
from jaxsample.results import Guarantee
from jaxsample.results.packing import ALL, LANES
from jaxsample.sampling.engine import Engine
from jaxsample.sampling.forward import run_forward
from jaxsample.sampling.ledger import Ledger
from jaxsample.seeds import Key, fold

PILOT_CHAINS = 1024
SAFETY_FACTOR = 4
_DIAGNOSIS_STREAM = (1 << 32) + 1
_FIRST_SWEEPS = 8


def opposed_words(model: Model, key: Key) -> tuple[np.ndarray, np.ndarray]:
    """The pilot's starts (start × site), and its chains at them (site × word)."""
    starts = opposed_states(model, np.random.default_rng(key))
    return starts, np.repeat(starts.T * ALL, PILOT_CHAINS // LANES // len(starts), axis=1)


def passed_checks(time: int, unit: str) -> Guarantee:
    checked = f"{PILOT_CHAINS:,} pilot chains passed the mixing checks at {time:,}"
    return Guarantee("diagnosed", f"{SAFETY_FACTOR * time:,} {unit}; {checked}")


def mixing_times(engine: Engine, limits: Mapping[int, int]) -> tuple[dict[int, int], dict[int, str]]:
    """The time t at which each model passed, and for those that reached their limit first, why they failed."""
    from jaxsample.sampling.mixing_checks import first_failure

    engine = engine.using(keys=[fold(key, _DIAGNOSIS_STREAM) for key in engine.keys])
    pending, models = engine.positions, engine.models
    ledger = Ledger(engine.models, PILOT_CHAINS, only=pending)
    engine.progress.begin("pilot: opposed starts")
    starts = {}
    for position in pending:
        starts[position], words = opposed_words(models[position], engine.keys[position])
        ledger.store(position, words, 0)
    first = {position: power_of_two(_FIRST_SWEEPS * engine.sweep_length(position)) for position in pending}
    passed: dict[int, int] = {}
    failed: dict[int, str] = {}
    time = min(first.values(), default=2) // 2
    run_forward(engine, ledger, time, "pilot: opposed starts")
    while pending:
        earlier, time = ledger.words.copy(), 2 * time
        run_forward(engine, ledger, time, f"pilot: opposed starts, to time {time:,}")

        def check(position: int, _: Any, earlier: np.ndarray = earlier) -> str | None:
            sites, start = ledger.sites_of(position), starts[position]
            return first_failure(models[position], start, earlier[sites], ledger.words[sites])

        due = [position for position in pending if time >= first[position]]
        for position, reason in zip(due, engine.workers.map(check, due), strict=True):
            if reason is None:
                passed[position] = time
            elif 2 * time > limits[position]:
                failed[position] = f"after {time:,} {time_unit(engine.dynamics)}, {reason}"
        pending = [position for position in pending if position not in passed and position not in failed]
        engine = engine.only(pending)
    return passed, failed

"""`js.sample`: the one driver."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from jaxsample.errors import BadInput, NotMixed, fraction, one_of, whole_number
from jaxsample.kernels import DYNAMICS
from jaxsample.models import Model
from jaxsample.plan import check_threshold
from jaxsample.results import Batch, Guarantee, Samples
from jaxsample.sampling.checkpoint import Checkpoint, digest, model_digest
from jaxsample.sampling.devices import Workers
from jaxsample.sampling.engine import Engine
from jaxsample.sampling.forward import run_forward
from jaxsample.sampling.ledger import UNSTARTED, Ledger
from jaxsample.sampling.perfect import MAX_TIME
from jaxsample.sampling.progress import Report, progress_from
from jaxsample.sampling.recording import Recorder
from jaxsample.sampling.request import Models, chain_count, run_length
from jaxsample.sampling.routes import Routes
from jaxsample.sampling.starts import Start, parse_starts


def sample(
    model: Model | Sequence[Model],
    chains: int | None = None,
    *,
    seed: Any = None,
    epsilon: float | None = None,
    sweeps: int | None = None,
    steps: int | None = None,
    dynamics: str = "sweep",
    degree_threshold: int | str | None = "auto",
    init: Any = None,
    on_failure: str = "raise",
    max_sweeps: int | None = None,
    draws: int | None = None,
    thin: int = 1,
    record: Any = None,
    checkpoint: str | os.PathLike[str] | None = None,
    checkpoint_every: float = 60.0,
    out: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    devices: Sequence[Any] | None = None,
    memory_limit: int | None = None,
    progress: bool | Report = False,
) -> Any:
    """Sample a model, or a list of them, by the algorithm SAMPLE of Bezáková, Galanis, Goldberg and Štefankovič.

    Glauber dynamics runs on the vertices of degree at most D with all others summed out, and finalisation then draws
    those exactly (their Figure 1). With no length given, each result is as good as can be shown: see `guarantee`.

    >>> import jaxsample as js
    >>> samples = js.sample(js.HardCore(js.gnp(1000, 4), fugacity=0.9), chains=256)
    >>> samples.states.shape, samples.guarantee.kind
    ((256, 1000), 'exact')

    Args:
        model: A model, which gives a `Samples`, or a list of them, which gives a `Batch`.
        chains: Independent chains of each model: 1024, or as many as `init` holds.
        seed: An int or a JAX key, or one for each model: 0, or the stream of `init` if that is a result.
        epsilon: Demand a proven TV distance of at most this. With `dynamics="random"`, Theorems 1 to 3.
        sweeps: Run exactly this many sweeps, and claim nothing.
        steps: The same for the dynamics "random" and "metropolis".
        dynamics: "sweep" (by colour class), "random" (Figure 1 to the letter) or "metropolis".
        degree_threshold: D. None sums nothing out; "auto" is None except for sweeps.
        init: A result to continue, one state, or chain × site states. For a batch, one of those for each model.
        on_failure: "raise" `NotMixed`, or "keep" the results that have no guarantee.
        max_sweeps: How long the pilots may try before they give up.
        draws: Record this many draws along each chain, in `trace`. The first is the sample itself.
        thin: Sweeps or steps between draws.
        record: A list of "size", "energy", "magnetisation", "states", and dicts from a name to a list of sites or
            to a JAX function of one state.
        checkpoint: A file that the run is saved to, and resumed from when the same call is made again.
        checkpoint_every: The most seconds of work that a kill may lose.
        devices: The JAX devices to use: all local ones.
        memory_limit: The most bytes to use on a device at once. Neither this nor `devices` changes a sample.
        progress: True for a bar on stderr, or a function of (stage, share done or None).
    """
    models = Models.of(model)
    one_of("dynamics", dynamics, DYNAMICS)
    one_of("on_failure", on_failure, ("raise", "keep"))
    threshold = check_threshold(degree_threshold, dynamics)
    length = run_length(dynamics, sweeps, steps, epsilon, init)
    epsilon = None if epsilon is None else fraction("epsilon", epsilon)
    max_sweeps = None if max_sweeps is None else whole_number("max_sweeps", max_sweeps, 1)
    if draws is None and (record is not None or thin != 1):
        raise BadInput("record= and thin= describe draws along the chains: give draws= too.")
    draws, thin = None if draws is None else whole_number("draws", draws, 1), whole_number("thin", thin, 1)
    starts = [] if init is None else parse_starts(init, models.each, models.batch)
    chains = chain_count(chains, starts)
    keys = models.keys(0 if seed is None else seed)
    if starts and seed is None:
        keys = [start.key or key for start, key in zip(starts, keys, strict=True)]
    total = max((start.time for start in starts), default=0) + (length or 0) + ((draws or 1) - 1) * thin
    whole_number("the length of the run", total, most=MAX_TIME)
    if not models.each:
        return Batch()

    workers, saved = Workers(devices, memory_limit), None
    if checkpoint is not None:
        settings = {"chains": chains, "dynamics": dynamics, "degree_threshold": threshold, "length": length}
        settings |= {"epsilon": epsilon, "max_sweeps": max_sweeps, "draws": draws, "thin": thin}
        identity = {"model": model_digest(models.each), "seed": digest(keys), "record": _describe(record)}
        identity["init"] = digest(part for start in starts for part in (start.words, start.time))
        saved = Checkpoint(
            checkpoint, checkpoint_every, identity | {name: str(value) for name, value in settings.items()}
        )
    ledger = Ledger(models.each, chains, saved, across_hosts=True)
    recorder = None if draws is None else Recorder(ledger, models.each, draws, thin, record)
    routes = Routes(ledger, len(keys), epsilon, max_sweeps) if length is None else None
    ledger.share()
    with progress_from(progress) as tracker:
        group_rows = int(ledger.note("group_rows", np.array(workers.appetite.group_rows)))
        engine = Engine(models.each, keys, dynamics, threshold, workers, tracker, group_rows, ledger.width)
        try:
            guarantees = routes.follow(engine) if routes else _run_fixed(engine, ledger, starts, length or 0)
            if recorder:
                recorder.run(engine)
        finally:
            ledger.save()
    results = Batch(
        Samples(
            model=each,
            words=ledger.words[ledger.sites_of(position)],
            chains=chains,
            guarantee=guarantees[position],
            key=keys[position],
            summed_out=engine.summed_out[position],
            dynamics=dynamics,
            degree_threshold=engine.thresholds[position],
            time=int(ledger.clock[position, 0]),
            trace=recorder.trace(position) if recorder else None,
        )
        for position, each in enumerate(models.each)
    )
    if routes and on_failure == "raise":
        raise_if_not_mixed(results, epsilon)
    return results if models.batch else results[0]


def _run_fixed(engine: Engine, ledger: Ledger, starts: list[Start], length: int) -> list[Guarantee]:
    for position, start in enumerate(starts):
        if (ledger.clock[position] == UNSTARTED).all():
            ledger.store(position, start.words & ledger.mask, start.time)
    times = np.array([start.time for start in starts] or [0] * len(engine.models))
    for time in np.unique(times).tolist():
        run_forward(engine.only(np.flatnonzero(times == time)), ledger, time + length)
    unit = "sweeps" if engine.dynamics == "sweep" else "steps"
    return [Guarantee("none", f"a fixed run of {length:,} {unit}" + (" from init" if starts else ""))] * len(times)


def _describe(record: Any) -> str:
    """`record`, the same in every process: a function stands as its name."""
    if isinstance(record, dict):
        return str({name: _describe(what) for name, what in record.items()})
    if isinstance(record, list | tuple | np.ndarray):
        return str([_describe(item) for item in record])
    return getattr(record, "__name__", "function") if callable(record) else repr(record)


def raise_if_not_mixed(results: Sequence[Samples], epsilon: float | None = None) -> None:
    failed = [position for position, result in enumerate(results) if result.guarantee.kind == "none"]
    if not failed:
        return
    first = results[failed[0]]
    which = f"{len(failed)} of {len(results)} models failed, first model {failed[0]}. " if len(results) > 1 else ""
    remedy = (
        "Leave epsilon out to accept diagnosed samples, or raise max_sweeps."
        if epsilon
        else "Try dynamics='tempering', a larger max_sweeps, or a weaker fugacity or coupling."
    )
    raise NotMixed(
        f"{which}No guarantee for {first.model!r}: {first.guarantee.method}. {remedy} "
        "To get the chains without a guarantee, pass on_failure='keep' or give a length.",
        results,
        failed,
    )

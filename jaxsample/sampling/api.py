"""`js.sample`."""

import os
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any, TypedDict, Unpack, overload

import jax

from jaxsample.dynamics import Dynamics, Tempering, resolve
from jaxsample.errors import Argument, BadInput, Message, Phrase, Remedy, fraction, one_of, whole_number
from jaxsample.files import as_path
from jaxsample.models import Model
from jaxsample.pilots import accepted
from jaxsample.results import Batch, Samples
from jaxsample.runtime import (
    Checkpoint,
    Models,
    Observables,
    Progress,
    Report,
    RunStore,
    Workers,
    failing_together,
    progress_from,
)
from jaxsample.sampling.driver import Resources
from jaxsample.sampling.ensembles import hint_at_ensemble, sample_ensemble
from jaxsample.sampling.lists import sample_list
from jaxsample.sampling.migration import from_version_1
from jaxsample.sampling.pins import key_under_pins, pinned_lanes, sample_pinned
from jaxsample.sampling.refusal import not_mixed, save_finished
from jaxsample.sampling.request import Request, chain_count, run_length
from jaxsample.sampling.starts import parse_starts
from jaxsample.seeds import Seed


class SampleOptions(TypedDict, total=False):
    """The keyword arguments of `sample`, for type checkers."""

    seed: Seed | Sequence[Seed] | None
    epsilon: float | None
    sweeps: int | None
    steps: int | None
    dynamics: str | Dynamics
    degree_threshold: int | str | None
    init: Any
    pins: Any
    ladder: Sequence[float] | None
    accept_diagnosed: bool
    on_failure: str
    max_sweeps: int | None
    draws: int | None
    thin: int
    record: Any
    checkpoint: str | os.PathLike[str] | None
    checkpoint_every: float
    out: str | os.PathLike[str] | None
    overwrite: bool
    devices: Sequence[jax.Device] | None
    memory_limit: int | None
    progress: bool | Report | Progress | None


@overload
def sample(model: Model, chains: int | None = None, **options: Unpack[SampleOptions]) -> Samples: ...
@overload
def sample(model: Sequence[Model], chains: int | None = None, **options: Unpack[SampleOptions]) -> Batch: ...
def sample(
    model: Model | Sequence[Model],
    chains: int | None = None,
    *,
    seed: Seed | Sequence[Seed] | None = None,
    epsilon: float | None = None,
    sweeps: int | None = None,
    steps: int | None = None,
    dynamics: str | Dynamics = "sweep",
    degree_threshold: int | str | None = "auto",
    init: Any = None,
    pins: Any = None,
    ladder: Sequence[float] | None = None,
    accept_diagnosed: bool = False,
    on_failure: str = "raise",
    max_sweeps: int | None = None,
    draws: int | None = None,
    thin: int = 1,
    record: Any = None,
    checkpoint: str | os.PathLike[str] | None = None,
    checkpoint_every: float = 60.0,
    out: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    devices: Sequence[jax.Device] | None = None,
    memory_limit: int | None = None,
    progress: bool | Report | Progress | None = None,
) -> Samples | Batch:
    """Sample a model, or a list of them, by the algorithm SAMPLE of Bezáková, Galanis, Goldberg and Štefankovič.

    Glauber dynamics runs on the vertices of degree at most D with all others summed out, and finalisation then draws
    those exactly (their Figure 1). With no length given, each result is as good as can be shown: see `guarantee`.

    >>> import jaxsample as js
    >>> samples = js.sample(js.HardCore(js.gnp(1000, 4), fugacity=0.9), chains=256)
    >>> samples.states.shape, samples.guarantee.kind
    ((256, 1000), 'exact')

    Args:
        model: A model, which gives a `Samples`, or a list or `Ensemble` of them, which gives a `Batch`.
        chains: Independent chains of each model: 1024, or as many as `init` or `pins` holds.
        seed: An int or a JAX key, or one for each model: 0, or the stream of `init` if that is a result.
        epsilon: Demand a proven TV distance of at most this. With `dynamics="random"`, Theorems 1 to 3.
        sweeps: Run exactly this many sweeps, and claim nothing.
        steps: The same for the dynamics "random" and "metropolis".
        dynamics: "sweep" (by colour class), "random" (Figure 1 to the letter), "metropolis", "cliques",
            "tempering", or a `js.Dynamics` of your own.
        degree_threshold: D. None sums nothing out; "auto" is None except for sweeps.
        init: "random", a result to continue, one state, or chain × site states. For a batch, one for each model.
        pins: For one model, chain × site, each 0, 1 or -1 for free: each chain is conditioned on its own row.
            By default, those of `init` if that is a result.
        ladder: For tempering, rising shares of the model's fugacity or inverse temperature that end at 1. By default
            it tunes its own.
        accept_diagnosed: Allow "diagnosed" samples where no theorem excludes a phase that the checks would miss.
            Tempering implies it.
        on_failure: "raise" `NotMixed`, or "keep" the results that have no guarantee.
        max_sweeps: How long the pilots may try before they give up.
        draws: Record this many draws along each chain, in `trace`. The first is the sample itself.
        thin: Sweeps or steps between draws.
        record: A list of "size", "energy", "magnetisation", "overlap", "states", and dicts from a name to a list of
            sites or to a JAX function of one state.
        checkpoint: A file that the run is saved to, and resumed from when the same call is made again.
        checkpoint_every: The most seconds of work that a kill may lose.
        out: Save the result as `save` would. Into a folder, the samples stream without being held in memory.
            If `NotMixed` is raised it is not written, and a batch's finished models are saved beside it.
        overwrite: Whether `out` may replace what is there.
        devices: The JAX devices to use: all local ones.
        memory_limit: The most bytes to use on a device at once. Neither this nor `devices` changes a sample.
        progress: False hides the bar of a long call. A function is called with (stage, share done or None).
    """
    models, dynamics = Models.of(model), resolve(dynamics)
    one_of("on_failure", on_failure, ("raise", "keep"))
    if draws is None and (record is not None or thin != 1):
        given = Message(Argument("record"), " and ", Argument("thin"))
        raise BadInput(given, " describe draws along the chains: give ", Remedy("draws"), " too.")
    if ladder is not None:
        if not isinstance(dynamics, Tempering):
            raise BadInput(
                Argument("ladder"), " belongs to parallel tempering: give ", Remedy("dynamics", "tempering"), " too."
            )
        dynamics = dynamics.on(ladder)
    elif isinstance(dynamics, Tempering) and dynamics.scales:
        ladder, dynamics = dynamics.scales, dynamics.on(dynamics.scales)
    if draws is not None and out is not None and str(out).lower().endswith(".csv"):
        raise BadInput("A CSV holds only the last states, so the draws would be lost: write .nc, .npz or a folder.")
    if checkpoint is not None and out is not None and as_path(checkpoint).absolute() == as_path(out).absolute():
        raise BadInput(f"checkpoint and out are both {out}: give each a path of its own.")
    length = run_length(dynamics, sweeps, steps, epsilon, init)
    starts = [] if init is None else parse_starts(init, models.each, models.batch)
    if pins is None and isinstance(init, Samples):
        pins = init.pins
    if pins is not None and models.batch:
        raise BadInput(Argument("pins"), " is for one model. ", Phrase("In a batch, use model.with_pins on each."))
    pinned = None if pins is None else pinned_lanes(models.each[0], pins)
    pins = pinned and pinned.differences.pins
    keys = models.keys(0 if seed is None else seed)
    keys = [key_under_pins(keys[0], pinned)] if pinned else keys
    request = Request(
        models=models.each,
        keys=[start.stream(key) for start, key in zip(starts, keys, strict=True)] if starts and seed is None else keys,
        chains=chain_count(chains, starts, pins),
        dynamics=dynamics,
        degree_threshold=dynamics.threshold(degree_threshold),
        length=length,
        epsilon=None if epsilon is None else fraction("epsilon", epsilon),
        max_sweeps=None if max_sweeps is None else whole_number("max_sweeps", max_sweeps, 1),
        accept_diagnosed=accepted(accept_diagnosed),
        keep_failures=on_failure == "keep",
        starts=starts,
        draws=None if draws is None else whole_number("draws", draws, 1),
        thin=whole_number("thin", thin, 1),
        observables=Observables([] if draws is None else record, models.each),
        record=record,
        ladder=ladder,
        pins=pins,
    )
    if models.ensemble is None and not isinstance(progress, Progress):  # which marks a call from within another
        hint_at_ensemble(request)
    workers = Workers(devices, memory_limit)
    with ExitStack() as stack:
        destination = None
        with failing_together():
            store = RunStore() if checkpoint is None else _resumed(checkpoint, checkpoint_every, request, models)
            if out is not None and jax.process_index() == 0:
                from jaxsample.results.storage import Destination

                destination = stack.enter_context(Destination(out, overwrite, request.models, request.chains))
        tracker = stack.enter_context(progress_from(progress))
        try:
            words_file = destination.words_file if destination else None
            resources = Resources(workers, tracker, store, words_file)
            if pinned:
                results = Batch([sample_pinned(request, pinned, resources)])
            elif models.ensemble:
                results = Batch(sample_ensemble(request, models.ensemble, resources))
            else:
                results = Batch(sample_list(request, resources) if request.models else [])
        finally:
            store.save()
        failed = [index for index, each in enumerate(results) if each.guarantee.route == "failed"]
        if failed and on_failure == "raise":
            about_files = save_finished(results, failed, destination.path) if destination else ""
            raise not_mixed(results, failed, request, about_files)
        with failing_together():
            if destination:
                tracker.begin("saving")
                destination.write(results if models.batch else results[0])
    return results if models.batch else results[0]


def _resumed(path: str | os.PathLike[str], interval: float, request: Request, models: Models) -> RunStore:
    checkpoint = Checkpoint(path, interval, request.identity(models.ensemble is not None))
    version, arrays = checkpoint.load()
    return RunStore(checkpoint, from_version_1(arrays, request.draws) if version == 1 else arrays)

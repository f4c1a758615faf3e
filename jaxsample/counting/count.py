"""`js.log_z`."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from numbers import Real
from typing import Any, TypeVar

import numpy as np

from jaxsample import exact
from jaxsample.counting import quadrature
from jaxsample.counting.anneal import anneal
from jaxsample.counting.bridge import by_tempering
from jaxsample.counting.edges import by_edges
from jaxsample.counting.job import CountTask, Untrusted
from jaxsample.counting.result import LogZ
from jaxsample.counting.together import run_together
from jaxsample.errors import Argument, BadInput, Message, NotMixed, Remedy, TooLarge, fraction, one_of, whole_number
from jaxsample.exact.costs import concrete
from jaxsample.models import Model
from jaxsample.pilots import ACCEPT, accepted, advice
from jaxsample.results.guarantee import ELIMINATED, failure
from jaxsample.runtime import Models, Progress, Report, Workers, progress_from

METHODS = ("auto", "anneal", "edges", "tempering", "exact")
MAX_UPDATES = 1e13
# Annealing takes far longer than a sample does, and leaves an error, so counting eliminates larger tables.
_SPARE_ENTRIES = 1 << 25
_SMALL_ROWS, _LEAST_ROWS, _PORTION_ROWS = 1 << 13, 1 << 9, 1 << 19

Result = TypeVar("Result")


def log_z(
    model: Model | Sequence[Model],
    error: float = 0.05,
    method: str = "auto",
    seed: Any = 0,
    confidence: float = 0.95,
    progress: bool | Report | Progress | None = None,
    *,
    max_updates: float = MAX_UPDATES,
    max_sweeps: int | None = None,
    accept_diagnosed: bool = False,
    on_failure: str = "raise",
) -> Any:
    """ln Z = ln Σ weight(state) within ± `error`, as a `LogZ`. A list of models gives a list.

    Annealing integrates d ln Z / dt along a ladder from the trivial model at t = 0. "edges" multiplies the ratios
    Z(G_i) / Z(G_(i-1)) as edges are added, the reduction of Jerrum, Valiant and Vazirani.

    >>> import jaxsample as js
    >>> found = js.log_z(js.HardCore(js.grid(8, 8)), error=0.01, method="anneal")
    >>> round(found.value, 1), found.guarantee.kind
    (27.2, 'exact')

    Args:
        model: A model or a list of them. Small ones share tiles, and given its seed a count is the same in any list.
        error: The most that the interval may reach on either side of the value.
        method: "auto" eliminates where that is cheap and else anneals. "anneal" turns to "tempering" where its
            chains do not mix, and never eliminates. The others are "edges" and "exact".
        seed: An int or a JAX key, or one for each model.
        confidence: The chance that the interval holds ln Z.
        progress: False hides the bar of a long call. A function is called with (stage, share done or None).
        max_updates: Raise `TooLarge` rather than spend more site updates than this on one model.
        max_sweeps: How long the pilots may try before they give up.
        accept_diagnosed: Allow a "diagnosed" result where no theorem excludes a phase that the checks would miss.
            method="tempering" implies it.
        on_failure: "raise" `NotMixed`, or "keep" a result that is NaN with the guarantee "none".
    """
    models = Models.of(model)
    one_of("method", method, METHODS)
    one_of("on_failure", on_failure, ("raise", "keep"))
    asked: dict[str, Any] = {
        "error": positive("error", error),
        "confidence": fraction("confidence", confidence),
        "max_updates": positive("max_updates", max_updates),
        "max_sweeps": None if max_sweeps is None else whole_number("max_sweeps", max_sweeps, 1),
        "accept_diagnosed": accepted(accept_diagnosed) or method == "tempering",
    }
    keys, workers = models.keys(seed), Workers()
    with progress_from(progress) as tracker:
        jobs = [
            CountTask(
                model=each, key=key, shares_tiles=_is_small(each, method), workers=workers, progress=tracker, **asked
            )
            for each, key in zip(map(concrete, models.each), keys, strict=True)
        ]
        results = _count_all(jobs, method)
    failed = [index for index, result in enumerate(results) if result.guarantee.kind == "none"]
    if failed and on_failure == "raise":
        which = f"{len(failed)} of {len(results)} models failed, first model {failed[0]}. " if len(results) > 1 else ""
        guarantee = results[failed[0]].guarantee
        parts = [f"{which}No trusted ln Z for ", models.each[failed[0]].mention, ": ", guarantee.method, "."]
        parts.append(advice(guarantee.remedies))
        if method == "edges" and asked["accept_diagnosed"]:
            parts += [" Or try ", Remedy("method", "anneal"), ", which can turn to tempering."]
        raise NotMixed(Message(*parts), results, failed)
    return results if models.batch else results[0]


def positive(name: str, value: Any) -> float:
    if not isinstance(value, Real) or isinstance(value, bool) or not 0 < float(value) < math.inf:
        raise BadInput(Argument(name, value), " is not valid: give a finite number above 0.")
    return float(value)


def _is_small(model: Model, method: str) -> bool:
    """Whether the chains of its count would leave the tiles mostly empty."""
    return _rows(model, method) <= _SMALL_ROWS


def _rows(model: Model, method: str) -> int:
    """About how many sites the count's chains have, over all its rungs or subgraphs."""
    return (model.n_sites + 1) * (model.graph.m // 2 + 1 if method == "edges" else quadrature.STEPS)


def _count_all(jobs: Sequence[CountTask], method: str) -> list[LogZ]:
    """In three passes: elimination where that is cheap, then chains, then what is left to try where those failed."""
    if method == "exact":
        return _each(_eliminate, jobs, "variable elimination")
    if method == "tempering":
        return _each(lambda job: _tempered(job, method, []), jobs, "counting")
    cheaply = _each(_eliminate_if_cheap, jobs, "variable elimination") if method == "auto" else [None] * len(jobs)
    outcomes: dict[CountTask, Any] = dict(zip(jobs, cheaply, strict=True))

    by_chains = by_edges if method == "edges" else anneal
    left = [job for job in jobs if outcomes[job] is None]
    for portion in _portions([job for job in left if job.shares_tiles], method):
        outcomes |= zip(portion, run_together([by_chains(job) for job in portion]), strict=True)
    large = [job for job in left if not job.shares_tiles]
    outcomes |= zip(large, _each(lambda job: run_together([by_chains(job)])[0], large, "counting"), strict=True)

    doubtful = [job for job in left if isinstance(outcomes[job], Untrusted) or outcomes[job].guarantee.kind != "exact"]
    concluded = _each(lambda job: _concluded(job, method, outcomes[job]), doubtful, "checking the unproven counts")
    outcomes |= zip(doubtful, concluded, strict=True)
    return [outcomes[job] for job in jobs]


def _each(task: Callable[[CountTask], Result], jobs: Sequence[CountTask], stage: str) -> list[Result]:
    """`task` of each job by itself: on a worker each if they are many, and else in turn on all the workers."""
    if not jobs:
        return []
    all_workers, all_progress = jobs[0].workers, jobs[0].progress

    def one(index: int, workers: Workers, progress: Progress) -> Result:
        job = jobs[index]
        job.workers, job.progress = workers, progress
        result = task(job)
        job.workers, job.progress = all_workers, all_progress
        return result

    return all_workers.share_out(one, len(jobs), all_progress, stage)


def _portions(jobs: Sequence[CountTask], method: str) -> list[Sequence[CountTask]]:
    """Equal parts of the jobs, each few enough for their chains to be held at once."""
    rows = sum(max(_rows(job.model, method), _LEAST_ROWS) for job in jobs)
    count = -(-rows // _PORTION_ROWS)
    return [jobs[first::count] for first in range(count)]


def _concluded(job: CountTask, method: str, outcome: LogZ | Untrusted) -> LogZ:
    """Check a count that has no proof, and if it is not trusted, try what else the method allows."""
    try:
        if isinstance(outcome, Untrusted):
            raise outcome
        return _above_known_states(job, outcome)
    except Untrusted as failed:
        reason, remedies = failed.reason, failed.remedies
    if method == "edges":
        return _failure(job, method, [reason], remedies)
    if method == "auto":
        with suppress(TooLarge):
            return _eliminate(job)
    if not (job.accept_diagnosed or job.model.mixing_theorem()):
        return _failure(job, method, [reason], tuple(dict.fromkeys((*remedies, ACCEPT))))
    try:
        return _tempered(job, method, [reason])
    except TooLarge as refusal:
        *most, last = refusal.message.parts
        return _failure(job, method, [reason, Message(*most, last.removesuffix("."))], remedies)


def _tempered(job: CountTask, method: str, earlier_reasons: list[str]) -> LogZ:
    try:
        return _above_known_states(job, by_tempering(job))
    except Untrusted as failed:
        return _failure(job, method, [*earlier_reasons, failed.reason], failed.remedies)


def _failure(job: CountTask, method: str, reasons: list[str], remedies: tuple[Remedy, ...]) -> LogZ:
    why = Message.joined("; and with tempering, ", reasons)
    return job.result(math.nan, math.nan, method, failure(why, remedies=remedies))


def _eliminate_if_cheap(job: CountTask) -> LogZ | None:
    job.progress.begin("variable elimination")
    order = exact.cheap_order(job.model, spare_entries=_SPARE_ENTRIES)
    return job.result(exact.log_z(job.model, order=order), 0, "exact", ELIMINATED) if order else None


def _eliminate(job: CountTask) -> LogZ:
    job.progress.begin("variable elimination")
    return job.result(exact.log_z(job.model), 0, "exact", ELIMINATED)


def _above_known_states(job: CountTask, result: LogZ) -> LogZ:
    if result.guarantee.kind == "exact":
        return result
    floor = job.model.log_z_floor(np.random.default_rng(job.fresh_key()))
    if floor > result.high + 2 * job.error:
        raise Untrusted(f"the chains give ln Z = {result.value:.2f}, and known states show it is at least {floor:.2f}")
    return result

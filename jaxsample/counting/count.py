"""`js.log_z`."""

import math
from collections.abc import Sequence
from contextlib import suppress
from numbers import Real
from typing import Any

import numpy as np

from jaxsample import exact
from jaxsample.counting.anneal import anneal
from jaxsample.counting.bridge import by_tempering
from jaxsample.counting.edges import by_edges
from jaxsample.counting.job import CountTask, Untrusted
from jaxsample.counting.result import LogZ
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
        model: A model or a list of them.
        error: The most that the interval may reach on either side of the value.
        method: "auto" eliminates where that is cheap and else anneals. "anneal" turns to "tempering" where its
            chains do not mix, and never eliminates. The others are "edges" and "exact".
        seed: An int or a JAX key, or one for each model.
        confidence: The chance that the interval holds ln Z.
        progress: True for a bar on stderr, or a function of (stage, share done or None).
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
    keys = models.keys(seed)

    def count(position: int, workers: Workers, tracker: Progress) -> LogZ:
        model = concrete(models.each[position])
        return _count(CountTask(model=model, key=keys[position], workers=workers, progress=tracker, **asked), method)

    with progress_from(progress) as tracker:
        results = Workers().share_out(count, len(keys), tracker, "counting")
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


def _count(job: CountTask, method: str) -> LogZ:
    if method == "exact":
        return _eliminate(job)
    if method == "auto":
        job.progress.begin("variable elimination")
        if order := exact.cheap_order(job.model, spare_entries=_SPARE_ENTRIES):
            return job.result(exact.log_z(job.model, order=order), 0, "exact", ELIMINATED)
    samplers = {"edges": [by_edges], "tempering": [by_tempering]}.get(method, [anneal, by_tempering])
    reasons: list[str] = []
    remedies: tuple[Remedy, ...] = ()
    for sampler in samplers:
        if method == "auto" and sampler is by_tempering:
            with suppress(TooLarge):
                return _eliminate(job)
        if sampler is by_tempering and not (job.accept_diagnosed or job.model.mixing_theorem()):
            remedies = tuple(dict.fromkeys((*remedies, ACCEPT)))
            break
        try:
            return _above_known_states(job, sampler(job))
        except Untrusted as reason:
            reasons.append(str(reason))
            remedies = reason.remedies
        except TooLarge as refusal:
            if not reasons:
                raise
            *most, last = refusal.message.parts
            reasons.append(Message(*most, last.removesuffix(".")))
    why = Message.joined("; and with tempering, ", reasons)
    return job.result(math.nan, math.nan, method, failure(why, remedies=remedies))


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

"""What a cell can measure: a public call, its options with their defaults, and the quantities that it gives."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import jaxsample as js
from jaxsample.dynamics import NAMED, has_intervals, is_one_chain, names_of, unit_of
from jaxsample.errors import Message, NotMixed, TooLarge
from jaxsample.experiments.cells import Cell
from jaxsample.experiments.observe import means
from jaxsample.experiments.records import Reading, number
from jaxsample.experiments.timing import timed
from jaxsample.experiments.wording import in_config_terms
from jaxsample.models import Model
from jaxsample.pilots import advice
from jaxsample.results import Estimate, Guarantee
from jaxsample.runtime import Progress

_CHEAP_ENTRIES = 1 << 26
_PLANNING_BYTES, _WORKING_COPIES, _MOST_WORKING_BYTES = 250, 5, 1.4e9

Readings = list[Reading]


@dataclass(frozen=True)
class Measure:
    """`take(model, seed, **options)` gives a cell's readings. If `batched`, models, seeds and results are lists."""

    take: Callable[..., Any]
    quantities: tuple[str, ...]
    options: Mapping[str, Any]  # with their defaults, which are part of a cell's name; None leaves it to the call
    required: tuple[str, ...] = ()
    batched: bool = False
    usual_chains: int = 8192  # for the size of a batch: about how many chains cost as much, if none are given
    needs_model: bool = True
    takes_auto: bool = True
    holds_samples: bool = False
    dynamics: tuple[str, ...] = names_of(is_one_chain)


def memory_of(cell: Cell) -> float:
    """Roughly the bytes of planning, of the blocks at work and of the packed samples, beside Python and JAX."""
    planning = _PLANNING_BYTES * (cell.settings["n"] + cell.edges) * cell.options.get("graphs", 1)
    samples = cell.sites * cell.options.get("chains", 1024) / 8
    held = samples if MEASURES[cell.settings["measure"]].holds_samples else 0
    return planning + min(_WORKING_COPIES * samples, _MOST_WORKING_BYTES) + held


def _reading(quantity: str, found: Estimate) -> Reading:
    return Reading(
        quantity,
        number(found.value),
        number(found.low),
        number(found.high),
        unit=found.unit or "",
        guarantee=found.guarantee.kind if found.guarantee else "",
        threshold_used=found.degree_threshold,
        note=in_config_terms(found.method),
    )


def _sample_cells(models: list[Model], **options: Any) -> js.Batch:
    """As a call from within another, which gives no hint of an ensemble: a cell must not depend on its batch."""
    return js.sample(models, progress=Progress(), **options)


def _with_failures(call: Callable[..., Any], *arguments: Any, **options: Any) -> Sequence[Any]:
    """The results of a batch, even if some of them have no guarantee."""
    try:
        return call(*arguments, **options)
    except NotMixed as error:
        return error.results


def _sample(models: list[Model], seeds: list[int], **options: Any) -> list[Readings | NotMixed]:
    results = _with_failures(_sample_cells, models, seed=seeds, **options)
    return [_refusal(each.guarantee) if each.guarantee.route == "failed" else means(each) for each in results]


def _refusal(guarantee: Guarantee) -> NotMixed:
    return NotMixed(Message(f"No guarantee: {guarantee.method}.", advice(guarantee.remedies)))


def _time(models: list[Model], seed: int, **options: Any) -> Readings:
    kinds: set[str] = set()
    thresholds: set[int | None] = set()

    def call() -> None:
        for each in _sample_cells(models, seed=seed, **options):
            kinds.add(each.guarantee.kind)
            thresholds.add(each.degree_threshold)

    warm, first = timed(call)
    values = [("seconds", *warm, "seconds"), ("first_seconds", *first, "seconds")]
    values.append(("samples_per_second", len(models) * options["chains"] / warm.seconds, warm.note, "per second"))
    if "sweeps" in options or "steps" in options:
        updates = options.get("sweeps", 0) * sum(each.n_sites for each in models)
        updates += options.get("steps", 0) * len(models)
        values.append(("updates_per_second", updates * options["chains"] / warm.seconds, warm.note, "per second"))
    guarantee, threshold = " and ".join(sorted(kinds)), thresholds.pop() if len(thresholds) == 1 else None
    return [
        Reading(name, value, unit=unit, guarantee=guarantee, threshold_used=threshold, note=note)
        for name, value, note, unit in values
    ]


def _coupling_time(models: list[Model], seeds: list[int], epsilon: float, **options: Any) -> list[Readings]:
    found = js.diagnostics.coupling_times(models, seed=seeds, **options)
    return [[_reading("coupling_time", each.quantile(1 - epsilon))] for each in found]


def _estimated(name: str, options: Mapping[str, Any], takes_auto: bool = True) -> Measure:
    """The measure that is the call of this name in `js.diagnostics`."""

    def take(models: list[Model], seeds: list[int], **options: Any) -> list[Readings]:
        return [[_reading(name, each)] for each in getattr(js.diagnostics, name)(models, seed=seeds, **options)]

    return Measure(take, (name,), options, batched=True, takes_auto=takes_auto)


def _marginal_bound(model: Model, _: int, **options: Any) -> Readings:
    return [_reading("marginal_bound", js.diagnostics.marginal_bound(model, **options))]


def _mixing_time(model: Model, _: int, epsilon: float, **options: Any) -> Readings:
    time = js.diagnostics.transition_operator(model, **options).mixing_time(epsilon)
    return [Reading("mixing_time", number(time), unit=unit_of(options["dynamics"]), note="exact, worst start")]


def _autocorrelation(model: Model, seed: int, **options: Any) -> Readings:
    samples = js.sample(model, seed=seed, record=["size"], **options)
    summary = js.diagnostics.chain_summary(samples, "size")
    units = {"autocorrelation_time": unit_of(options["dynamics"]), "rhat": "", "ess": "draws"}
    context: dict[str, Any] = {"guarantee": samples.guarantee.kind, "threshold_used": samples.degree_threshold}
    return [Reading(name, number(getattr(summary, name)), unit=unit, **context) for name, unit in units.items()]


def _tv_distance(models: list[Model], seeds: list[int], **options: Any) -> list[Readings | NotMixed]:
    results = _with_failures(_sample_cells, models, seed=seeds, **options)
    found: list[Readings | NotMixed] = [_refusal(each.guarantee) for each in results]
    if sampled := [position for position, each in enumerate(results) if each.guarantee.route != "failed"]:
        samples, their_seeds = [results[p] for p in sampled], [seeds[p] for p in sampled]
        distances = js.tv_distance(samples, seed=their_seeds, accept_diagnosed=options.get("accept_diagnosed", False))
        for position, distance in zip(sampled, distances, strict=True):
            reading = _reading("tv_distance", distance)
            reading.unit = ""
            others = (Reading(name, number(getattr(distance, name))) for name in ("plug_in", "noise_floor"))
            found[position] = [reading, *others]
    return found


def _tv_curve(models: list[Model], seeds: list[int], **options: Any) -> list[Readings]:
    return [_curve_readings(curve) for curve in js.tv_curve(models, seed=seeds, **options)]


def _curve_readings(curve: Any) -> Readings:
    threshold = curve.attrs["degree_threshold"]
    used = None if isinstance(threshold, str) else int(threshold)
    columns = (curve[name].values.tolist() for name in ("value", "low", "high", "time", "method"))
    return [
        Reading(
            "tv_distance",
            number(value),
            number(low),
            number(high),
            time,
            threshold_used=used,
            note=in_config_terms(method),
        )
        for value, low, high, time, method in zip(*columns, strict=True)
    ]


def _exact_tv_curve(model: Model, _: int, times: list[int], **options: Any) -> Readings:
    values = js.diagnostics.transition_operator(model, **options).tv_curve(times)
    return [Reading("exact_tv_distance", number(value), time=time) for time, value in zip(times, values, strict=True)]


_SPLIT = ("high_vertices", "summed_out", "components", "largest_component", "largest_excess", "added_cost")


def _components(model: Model, _: int, degree_threshold: int | str | None) -> Readings:
    from jaxsample.diagnostics.inspection import split_row
    from jaxsample.plan.threshold import auto_thresholds
    from jaxsample.plan.union import Union

    union = Union([model])
    threshold = auto_thresholds(union)[0] if degree_threshold == "auto" else degree_threshold
    row = split_row(union, model.graph.max_degree if threshold is None else int(threshold))
    return [Reading(name, number(getattr(row, name)), threshold_used=row.degree_threshold) for name in _SPLIT]


def _branching_value(model: Model, _: int, branching_d: float) -> Readings:
    return [_reading("branching_value", js.theory.branching_value(model.graph, branching_d))]


def _growth_rate(model: Model, _: int) -> Readings:
    return [Reading("growth_rate", number(js.theory.growth_rate(model.graph)))]


def _log_z(models: list[Model], seeds: list[int], **options: Any) -> list[Readings | NotMixed]:
    results = js.log_z(models, seed=seeds, on_failure="keep", **options)
    return [
        _refusal(found.guarantee) if found.guarantee.kind == "none" else _count_readings(model, found)
        for model, found in zip(models, results, strict=True)
    ]


def _count_readings(model: Model, found: Any) -> Readings:
    values = {"updates": found.updates, "half_width": found.error}
    if found.method != "exact":
        with suppress(TooLarge):
            values["true_error"] = abs(found.value - js.exact.log_z(model, max_entries=_CHEAP_ENTRIES))
    return [_reading("log_z", found), *(Reading(name, number(value)) for name, value in values.items())]


_PLAIN = {"degree_threshold": "none"}
_CHAIN = {"dynamics": "sweep", "degree_threshold": "auto"}
_SPECTRAL = {"dynamics": "random", **_PLAIN}
_ACCEPT = {"accept_diagnosed": None}
_RUN = {**_CHAIN, **_ACCEPT, "chains": 1024, **dict.fromkeys(("epsilon", "sweeps", "steps", "max_sweeps"))}
_SAMPLER: dict[str, Any] = {"holds_samples": True, "dynamics": tuple(NAMED)}
_TIMINGS = ("seconds", "first_seconds", "samples_per_second", "updates_per_second")

MEASURES = {
    "sample": Measure(_sample, ("size", "energy", "abs_magnetisation"), _RUN, batched=True, **_SAMPLER),
    "time": Measure(_time, _TIMINGS, {**_RUN, "graphs": 1}, **_SAMPLER),
    "tv_distance": Measure(_tv_distance, ("tv_distance", "plug_in", "noise_floor"), _RUN, batched=True, **_SAMPLER),
    "tv_curve": Measure(
        _tv_curve, ("tv_distance",), {**_CHAIN, **_ACCEPT, "times": None, "chains": None}, ("times",), batched=True
    ),
    "exact_tv_curve": Measure(_exact_tv_curve, ("exact_tv_distance",), {**_CHAIN, "times": None}, ("times",)),
    "coupling_time": Measure(
        _coupling_time,
        ("coupling_time",),
        {**_CHAIN, "chains": 256, "epsilon": 0.25, "max_sweeps": None},
        batched=True,
        dynamics=names_of(has_intervals),
    ),
    "mixing_time": Measure(_mixing_time, ("mixing_time",), {**_SPECTRAL, "epsilon": 0.25}),
    "relaxation_time": _estimated("relaxation_time", _SPECTRAL | _ACCEPT),
    "spectral_gap": _estimated("spectral_gap", _SPECTRAL | _ACCEPT),
    "autocorrelation": Measure(
        _autocorrelation, ("autocorrelation_time", "rhat", "ess"), {**_RUN, "draws": 256, "thin": 1}, holds_samples=True
    ),
    "spectral_independence": _estimated(
        "spectral_independence", _PLAIN | _ACCEPT | {"samples": None}, takes_auto=False
    ),
    "worst_case_independence": _estimated("worst_case_independence", _PLAIN, takes_auto=False),
    "marginal_bound": Measure(_marginal_bound, ("marginal_bound",), _PLAIN, takes_auto=False),
    "components": Measure(_components, _SPLIT, {"degree_threshold": "auto"}),
    "branching_value": Measure(
        _branching_value, ("branching_value",), {"branching_d": None}, ("branching_d",), needs_model=False
    ),
    "growth_rate": Measure(_growth_rate, ("growth_rate",), {}, needs_model=False),
    "log_z": Measure(
        _log_z,
        ("log_z", "updates", "half_width", "true_error"),
        {"method": "auto", "error": 0.05, "max_sweeps": None, **_ACCEPT},
        batched=True,
        usual_chains=1 << 16,
    ),
}

"""`jaxsample tv`."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from jaxsample.cli import options
from jaxsample.cli.output import destination, fields_of, note, reworded, save_figure, show, table
from jaxsample.cli.runtime import start_jax
from jaxsample.cli.source import ModelOptions, describe
from jaxsample.cli.states import KINDS, read_array, read_observed
from jaxsample.errors import BadInput, fraction

if TYPE_CHECKING:
    from jaxsample.diagnostics.tv.band import Band
    from jaxsample.dynamics import Dynamics
    from jaxsample.models import Model
    from jaxsample.results import Estimate

_DEFAULT_SWEEPS = (0, 1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64)
_COLUMNS = ("value", "low", "high", "plug_in", "noise_floor", "invalid_share")
_SHARED_SPINS = 1 << 26  # chains × sites, over all the models of one command

Report = tuple[dict[str, Any], Iterable[str]]


@options.spread_first
def tv(
    source: ModelOptions,
    times: Annotated[
        str | None, typer.Option(help="Sweeps or steps, as 1,2,4 or FIRST:LAST[:STEP]. By default up to 64 sweeps.")
    ] = None,
    sweeps: Annotated[int | None, typer.Option(help="Measure after just this many sweeps.")] = None,
    steps: options.Steps = None,
    states: Annotated[Path | None, typer.Option(help=f"Judge these instead: {KINDS}.")] = None,
    log_prob: Annotated[Path | None, typer.Option(help="Their sampler's normalised ln q: .npy.")] = None,
    chains: Annotated[
        int | None, options.counted("For each model: by default 1,024 to 65,536, fewer for many.")
    ] = None,
    dynamics: options.Dynamics = "sweep",
    degree_threshold: options.DegreeThreshold = "auto",
    epsilon: Annotated[float, typer.Option(help="Report the time to come within this distance.")] = 0.25,
    confidence: Annotated[float, typer.Option(help="Of all the bounds for a graph together.")] = 0.95,
    seed: options.Seed = 0,
    accept_diagnosed: options.AcceptDiagnosed = False,
    figure: Annotated[Path | None, typer.Option(help="Draw the curve: .png, .pdf or .svg.")] = None,
    overwrite: options.Overwrite = False,
    as_json: options.Json = False,
) -> None:
    """Measure the TV distance from the model against time, or that of another sampler's states."""
    fraction("epsilon", epsilon)
    if states is not None and any(each is not None for each in (times, sweeps, steps, chains, figure)):
        raise BadInput("With --states no chain is run: leave out --times, --sweeps, --steps, --chains and --figure.")
    if log_prob is not None and states is None:
        raise BadInput("--log-prob describes another sampler's states: give --states too.")
    if times is not None and (sweeps is not None or steps is not None):
        raise BadInput("--sweeps and --steps each name one time: give one of them or --times.")
    figure = destination(figure, overwrite)
    listed = None if times is None else _parse_times(times)
    device = start_jax()
    from jaxsample.diagnostics.tv import plot_tv_curve
    from jaxsample.dynamics import resolve
    from jaxsample.sampling import run_length

    if (length := run_length(resolve(dynamics), sweeps, steps, None, None)) is not None:
        listed = [length]
    models = source.models()
    if states or figure:
        source.require_one(models, "--states and --figure are for")
    judging: dict[str, Any] = {"confidence": confidence, "accept_diagnosed": accept_diagnosed, "progress": True}
    if states is not None:
        reports = [_judge_states(models[0], states, log_prob, judging | {"seed": seed})]
    else:
        judging["degree_threshold"] = options.threshold_of(degree_threshold)
        bands = _bands(models, listed, resolve(dynamics), chains, seed, judging)
        reports = [_report_curve(model, band, epsilon) for model, band in zip(models, bands, strict=True)]
    document = {"device": device, "seed": seed, "figure": figure, "results": [fields for fields, _ in reports]}
    show(as_json, document, (line for _, lines in reports for line in lines))
    if figure:
        save_figure(plot_tv_curve(bands[0].to_dataset(), epsilon), figure, overwrite)


def _bands(
    models: list["Model"],
    times: Sequence[int] | None,
    dynamics: "Dynamics",
    chains: int | None,
    seed: int,
    judging: dict[str, Any],
) -> list["Band"]:
    """Models with the same times run together. Each has the seed itself, and so the curve that it would have alone."""
    from jaxsample.diagnostics.tv.curve import tv_bands
    from jaxsample.seeds import key_of

    alike = defaultdict(list)
    bands: dict[int, Band] = {}
    for position, count in enumerate(_shared_chains(models) if chains is None else [chains] * len(models)):
        alike[1 if times else dynamics.sweep_length(models[position].n_sites), count].append(position)
    for (sweep, count), positions in alike.items():
        own_times, keys = times or [sweep * time for time in _DEFAULT_SWEEPS], [key_of(seed)] * len(positions)
        found = tv_bands([models[p] for p in positions], own_times, dynamics, keys=keys, chains=count, **judging)
        bands |= dict(zip(positions, found, strict=True))
    return [bands[position] for position in range(len(models))]


def _shared_chains(models: list["Model"]) -> list[int]:
    """Each model's default number of chains, but fewer where a large collection would otherwise take minutes."""
    from jaxsample.diagnostics.tv.curve import FEWEST_DEFAULT_CHAINS, default_chains

    usual, sites = [default_chains(model) for model in models], [model.n_sites for model in models]
    most = max(usual, default=0)
    while most > FEWEST_DEFAULT_CHAINS:
        if sum(min(count, most) * size for count, size in zip(usual, sites, strict=True)) <= _SHARED_SPINS:
            break
        most //= 2
    if most < max(usual, default=0):
        note(f"as there are {len(models):,} models, each has at most {most:,} chains: --chains gives more")
    return [min(count, most) for count in usual]


def _parse_times(text: str) -> Any:
    if re.fullmatch(r"\d{1,18}(, ?\d{1,18})*", text):
        return [int(time) for time in text.split(",")]
    if found := re.fullmatch(r"(\d{1,18}):(\d{1,18})(?::([1-9]\d{0,17}))?", text):
        first, last, step = map(int, found.groups("1"))
        if first <= last:
            return range(first, last + 1, step)
    raise BadInput(f"--times {text!r} is not valid: give whole numbers such as 1,2,4, or a range such as 0:100:10.")


def _judge_states(model: "Model", states: Path, log_prob: Path | None, judging: dict[str, Any]) -> Report:
    from jaxsample.diagnostics.tv import tv_distance

    given = log_prob and read_array(log_prob)
    found = tv_distance(read_observed(states, model), model, given, **judging)
    rows = [
        ("model", repr(model)),
        ("states", f"{found.chains:,}, of which {100 * found.invalid_share:.3g}% are invalid"),
        ("TV distance", found),
        ("plug-in", f"{found.plug_in:.3g}, with a noise floor of {found.noise_floor:.3g}"),
        ("method", reworded(found.method)),
    ]
    return describe(model) | fields_of(found, *_COLUMNS, "chains", "confidence", "method"), table(rows)


def _report_curve(model: "Model", band: "Band", epsilon: float) -> Report:
    about, mixing = band.about, band.mixing_time(epsilon)
    fields = {**about, **describe(model), "degree_threshold": mixing.degree_threshold, "epsilon": epsilon}
    fields |= {"time": band.times, **band.numbers, "method": band.methods, "mixing_time": mixing}
    return fields, _curve_lines(band, mixing, epsilon)


def _curve_lines(band: "Band", mixing: "Estimate", epsilon: float) -> Iterator[str]:
    about, columns = band.about, [band.numbers[name].tolist() for name in _COLUMNS[:5]]
    rows = zip(band.times, *columns, strict=True)
    cells = [[f"{time:,}", *[f"{number:.3g}" for number in numbers]] for time, *numbers in rows]
    yield f"{about['model']}: {about['chains']:,} chains, {about['dynamics']} dynamics, D = {about['degree_threshold']}"
    yield from table([(about["unit"], "TV distance", "low", "high", "plug-in", "noise floor"), *cells])
    yield f"At the last time: {reworded(band.methods[-1])}."
    yield (
        f"Within {epsilon:g} after {mixing.low:,.0f} to {mixing.high:,.0f} {mixing.unit}. "
        f"All these bounds hold together with probability {about['confidence']:g}."
    )

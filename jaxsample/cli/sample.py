"""`jaxsample sample`."""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from jaxsample.cli import options
from jaxsample.cli.output import fields_of, resumable, show, table, tell
from jaxsample.cli.runtime import start_jax, stopping_together
from jaxsample.cli.scans import scanned
from jaxsample.cli.source import ModelOptions, describe
from jaxsample.errors import BadInput

if TYPE_CHECKING:
    from jaxsample.results import Samples

_MOST_ROWS, _MOST_ROWS_OF_A_SCAN = 20, 200


@options.spread_first
def sample(
    source: ModelOptions,
    chains: Annotated[int | None, options.counted("Independent chains of each model: 1024, or as --init has.")] = None,
    seed: Annotated[
        int | None, typer.Option(help="Equal seeds repeat results: 0, or that of --init. A random GRAPH has its own.")
    ] = None,
    epsilon: Annotated[float | None, typer.Option(help="Demand a proven TV distance of at most this.")] = None,
    sweeps: options.Sweeps = None,
    steps: options.Steps = None,
    dynamics: Annotated[str, typer.Option(help="sweep, random, metropolis, cliques or tempering.")] = "sweep",
    degree_threshold: options.DegreeThreshold = "auto",
    ladder: Annotated[
        str | None, typer.Option(help="Tempering's rungs, as shares of the fugacity or inverse temperature: 0.2,0.5,1.")
    ] = None,
    init: Annotated[str | None, typer.Option(help="random, or saved samples to go on from. It needs a length.")] = None,
    ensemble: Annotated[
        bool, typer.Option("--ensemble", help="Let the models of a scan on one graph share words: for few chains.")
    ] = False,
    accept_diagnosed: options.AcceptDiagnosed = False,
    on_failure: Annotated[str, typer.Option(help="raise, or keep results that have no guarantee.")] = "raise",
    max_sweeps: Annotated[int | None, typer.Option(help="How long the pilots may try.")] = None,
    draws: Annotated[int | None, typer.Option(help="Record this many draws along each chain.")] = None,
    thin: Annotated[int, typer.Option(help="Sweeps or steps between draws.")] = 1,
    record: Annotated[
        list[str] | None, typer.Option(help="size, energy, magnetisation, overlap or states. Repeatable.")
    ] = None,
    checkpoint: Annotated[Path | None, typer.Option(help="Save progress here; the same command resumes.")] = None,
    checkpoint_every: Annotated[float, typer.Option(help="The most seconds of work that a kill may lose.")] = 60.0,
    distributed: Annotated[bool, typer.Option("--distributed", help="Share the run among Slurm or MPI tasks.")] = False,
    out: Annotated[
        Path | None, typer.Option(help="Write .nc, .npz or .csv, or stream to a folder of packed samples.")
    ] = None,
    overwrite: options.Overwrite = False,
    as_json: options.Json = False,
) -> None:
    """Sample a model on each graph, with a guarantee unless a length is given."""
    began = time.perf_counter()
    device = start_jax(distributed)
    import jax

    import jaxsample as js
    from jaxsample.runtime import failing_together, own_file

    with failing_together():  # a file may be missing on one node only
        models = source.models()
        start = init if init in (None, "random") else js.load(init or "")
    listed = js.Ensemble(models) if ensemble else models
    saved = own_file(checkpoint) if checkpoint else None
    if saved:
        tell(f"checkpoint: {'resuming' if saved.exists() else 'starting'} {saved}")
    with stopping_together(), resumable(saved):
        results = js.sample(
            listed if len(models) != 1 else models[0],
            chains,
            seed=seed,
            epsilon=epsilon,
            sweeps=sweeps,
            steps=steps,
            dynamics=dynamics,
            degree_threshold=options.threshold_of(degree_threshold),
            ladder=None if ladder is None else _scales(ladder),
            init=start,
            accept_diagnosed=accept_diagnosed,
            on_failure=on_failure,
            max_sweeps=max_sweeps,
            draws=draws,
            thin=thin,
            record=record or None,
            checkpoint=checkpoint,
            checkpoint_every=checkpoint_every,
            out=out,
            overwrite=overwrite,
            progress=True,
        )
    if jax.process_index():
        return
    each = [results] if isinstance(results, js.Samples) else results
    scan = scanned(models)
    shown = each if as_json else each[: _MOST_ROWS_OF_A_SCAN if scan else _MOST_ROWS]
    summaries = [_summary(result, as_json) for result in shown]
    seconds = time.perf_counter() - began
    document = {
        "device": device,
        "seconds": seconds,
        "seed": 0 if seed is None and init in (None, "random") else seed,
        "out": out,
        "results": summaries,
    }
    if len(each) == 1:
        lines = _details(each[0], summaries[0])
    else:
        lines = [repr(results), *_overview(summaries, len(each), scan)]
    show(as_json, document, [*lines, f"Done in {seconds:.1f} s." + (f" Saved to {out}." if out else "")])


def _scales(text: str) -> list[float]:
    try:
        return [float(part) for part in text.split(",")]
    except ValueError:
        raise BadInput(
            f"--ladder {text!r} is not valid: list numbers with commas between them, as in 0,0.5,1."
        ) from None


def _summary(result: "Samples", per_site: bool) -> dict[str, Any]:
    def mean(values: Any) -> dict[str, float]:
        error = values.std(ddof=1) / len(values) ** 0.5 if len(values) > 1 else float("nan")
        return {"mean": values.mean(), "error": error}

    summary = describe(result.model) | fields_of(result, "chains", "dynamics", "degree_threshold")
    summary |= {"summed_out": result.summed_out.sum(), "guarantee": result.guarantee}
    if result.ladder:
        summary["ladder"] = fields_of(result.ladder, "scales", "swap_rates")
    for name, observe in result.model.observables().items():
        summary[name] = mean(observe(result.words)[: result.chains])
    return summary | ({"labels": result.model.site_labels, "marginals": result.marginals} if per_site else {})


def _with_error(mean: dict[str, float]) -> str:
    return f"{mean['mean']:.6g} ± {mean['error']:.2g}"


def _details(result: "Samples", summary: dict[str, Any]) -> list[str]:
    hidden = f"{summary['summed_out']:,} of {result.model.n_sites:,} sites summed out"
    rows = [
        ("model", repr(result.model)),
        ("chains", f"{result.chains:,}"),
        ("dynamics", f"{result.dynamics}, D = {result.degree_threshold}: {hidden}"),
        ("guarantee", result.guarantee),
        *((f"mean {name}", _with_error(summary[name])) for name in result.model.observables()),
    ]
    if result.model.n_sites:
        low, high, error = result.marginals.min(), result.marginals.max(), result.marginal_errors.max()
        rows.append(("marginals", f"{low:.4f} to {high:.4f}, standard errors at most {error:.2g}"))
    if result.ladder:
        rows.append(("ladder", ", ".join(f"{scale:.4g}" for scale in result.ladder.scales)))
        rows.append(("swap rates", ", ".join(f"{rate:.2f}" for rate in result.ladder.swap_rates)))
    return table(rows + ([("draws", repr(result.trace))] if result.trace is not None else []))


def _overview(summaries: list[dict[str, Any]], total: int, scan: list[str]) -> list[str]:
    means = [name for name in ("size", "energy") if name in summaries[0]]
    rows = [
        (
            index,
            *(f"{each['parameters'][name]:.12g}" for name in scan),
            *(each[name] for name in ("n", "m", "degree_threshold")),
            each["guarantee"].kind,
            *(_with_error(each[name]) for name in means),
        )
        for index, each in enumerate(summaries)
    ]
    header = ("model" if scan else "graph", *scan, "n", "m", "D", "guarantee", *(f"mean {name}" for name in means))
    more = [f"... and {total - len(rows):,} more: --json lists them all."] if total > len(rows) else []
    return table([header, *rows]) + more

"""`jaxsample count`."""

from dataclasses import replace
from typing import Annotated, Any

import typer

from jaxsample.cli import options
from jaxsample.cli.output import fields_of, note, reworded, show, table
from jaxsample.cli.runtime import start_jax
from jaxsample.cli.source import ModelOptions, describe
from jaxsample.errors import NotMixed


@options.spread_first
def count(
    source: ModelOptions,
    error: Annotated[float, typer.Option(help="The half-width of the interval of ln Z.")] = 0.05,
    method: Annotated[str, typer.Option(help="auto, anneal, edges, tempering or exact.")] = "auto",
    confidence: Annotated[float, typer.Option(help="The chance that the interval holds ln Z.")] = 0.95,
    seed: options.Seed = 0,
    ladder: Annotated[bool, typer.Option("--ladder", help="Also print every rung. --json always holds them.")] = False,
    max_updates: Annotated[
        float, typer.Option(help="The most site updates for one model.", show_default="1e13")
    ] = 1e13,
    max_sweeps: Annotated[int | None, typer.Option(help="How long the pilots may try before they give up.")] = None,
    accept_diagnosed: options.AcceptDiagnosed = False,
    as_json: options.Json = False,
) -> None:
    """Estimate ln Z, or the number of independent sets or matchings, with an interval."""
    from jaxsample.counting import log_z, scientific

    models = source.models()
    start_jax()
    failure = None
    try:
        seeds = [seed] if len(models) == 1 else seed  # as js.log_z of the one model would
        found = log_z(
            models,
            error,
            method,
            seeds,
            confidence,
            True,
            max_updates=max_updates,
            max_sweeps=max_sweeps,
            accept_diagnosed=accept_diagnosed,
        )
    except NotMixed as raised:
        if len(raised.failed) == len(models):
            raise
        found, failure = raised.results, raised
    results, lines = [], []
    for model, each in zip(models, found, strict=True):
        fields = fields_of(each, "low", "high", "confidence", "z", "method", "guarantee", "updates", "ladder")
        results.append(describe(model) | {"log_z": each.value} | fields)
        rows = [("model", repr(model))]
        if each.guarantee.kind != "none":
            interval = f" ({scientific(each.low)} to {scientific(each.high)})" if each.error else ""
            rows += [("ln Z", str(each)), ("Z", each.z + interval), ("method", each.method)]
        guarantee = replace(each.guarantee, method=reworded(each.guarantee.method))
        lines += table([*rows, ("guarantee", str(guarantee))])
        if ladder and each.ladder:
            lines += _rungs(each.ladder)
        elif ladder:
            note("only the methods anneal and tempering have a ladder")
    show(as_json, {"results": results}, lines)
    if failure:
        raise failure


def _rungs(curve: Any) -> list[str]:
    name, means = ("mean energy", curve.mean_energy) if curve.mean_size is None else ("mean size", curve.mean_size)
    rows = [
        (f"{scale:.4g}", f"{value:.4f}", f"{error:.2g}", f"{mean:.6g}", "yes" if proven else "no")
        for scale, value, error, mean, proven in zip(
            curve.scales, curve.log_z, curve.errors, means, curve.proven, strict=True
        )
    ]
    return table([("scale", "ln Z", "±", name, "proven"), *rows])

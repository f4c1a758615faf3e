"""`jaxsample diagnose`."""

from pathlib import Path
from typing import Annotated

import typer

from jaxsample.cli import options
from jaxsample.cli.output import destination, save_figure, show
from jaxsample.cli.runtime import start_jax
from jaxsample.cli.source import ModelOptions, describe
from jaxsample.errors import Message, NotMixed, fraction, one_of, whole_number

PARTS = ("independence", "gap", "chains", "coupling", "theory")


@options.spread_first
def diagnose(
    source: ModelOptions,
    dynamics: options.Dynamics = "random",
    degree_threshold: options.DegreeThreshold = "none",
    only: Annotated[list[str] | None, typer.Option(help=f"{', '.join(PARTS)}. Repeatable; all by default.")] = None,
    chains: Annotated[int, typer.Option(help="Chains for R-hat, ESS and coupling times.")] = 256,
    draws: Annotated[int | None, typer.Option(help="Draws a chain, a sweep apart: 200, or fewer if large.")] = None,
    width: Annotated[float | None, typer.Option(help="Narrow spectral independence to this relative width.")] = None,
    epsilon: Annotated[float, typer.Option(help="The TV distance that defines the mixing time.")] = 0.25,
    block_size: Annotated[int, typer.Option(help="r in Theorem 18 and Lemma 17.")] = 1,
    seed: options.Seed = 0,
    accept_diagnosed: options.AcceptDiagnosed = False,
    figure: Annotated[Path | None, typer.Option(help="Draw one graph's results into a .png, .svg or .pdf.")] = None,
    overwrite: options.Overwrite = False,
    as_json: options.Json = False,
) -> None:
    """Say how fast a chain mixes, from its gap, coupling times, R-hat and ESS, and measure spectral independence."""
    parts = {one_of("only", part, PARTS) for part in only or PARTS}
    epsilon, width = fraction("epsilon", epsilon), None if width is None else fraction("width", width)
    chains, block_size = whole_number("chains", chains, 1), whole_number("block_size", block_size, 1)
    draws = None if draws is None else whole_number("draws", draws, 10)
    figure = destination(figure, overwrite)
    device = start_jax()
    from jaxsample.cli.diagnosis.picture import draw
    from jaxsample.cli.diagnosis.records import Question
    from jaxsample.cli.diagnosis.schedule import measure
    from jaxsample.cli.diagnosis.text import lines_of
    from jaxsample.cli.diagnosis.verdict import verdict_on
    from jaxsample.dynamics import is_one_chain, resolve

    chain = resolve(dynamics, is_one_chain)
    question = Question(
        parts=parts,
        dynamics=chain,
        degree_threshold=chain.threshold(options.threshold_of(degree_threshold)),
        chains=chains,
        draws=draws,
        width=width,
        epsilon=epsilon,
        block_size=block_size,
        seed=seed,
        accept_diagnosed=accept_diagnosed,
    )
    models = source.models()
    if figure:
        source.require_one(models, "--figure draws")
    diagnoses = measure(models, question)
    results = [
        describe(each.model)
        | {"verdict": str(verdict_on(each)), "dynamics": dynamics, "degree_threshold": each.threshold}
        | dict(sorted(each.figures.items()))
        for each in diagnoses
    ]
    show(as_json, {"device": device, "seed": seed, "epsilon": epsilon, "results": results}, lines_of(diagnoses))
    if figure:
        save_figure(draw(diagnoses[0]), figure, overwrite)
    if refusals := [each.refusal for each in diagnoses if each.refusal]:
        count = f"{len(refusals):,} of {len(models):,} models lack some figures. The first: " if len(models) > 1 else ""
        raise NotMixed(Message(count, refusals[0]))

"""What a diagnosis has shown, in plain words. Only a bound on the mixing time counts as a finding about mixing."""

import math
from typing import NamedTuple

from jaxsample.cli.diagnosis.records import Diagnosis
from jaxsample.cli.diagnosis.rounding import about, rounded_down, rounded_up, value_and_range
from jaxsample.results import Estimate

QUICK_UPDATES, SLOW_UPDATES = 200, 1000  # of each site
_SAMPLED = "with 95% confidence"


class Bound(NamedTuple):
    """On the mixing time."""

    time: float
    basis: str


class Verdict(NamedTuple):
    headline: str
    sentences: list[str]

    def __str__(self) -> str:
        return " ".join([f"{self.headline}.", *self.sentences])


def verdict_on(diagnosis: Diagnosis) -> Verdict:
    lower, upper = mixing_bounds(diagnosis)
    if not diagnosis.moving_sites:
        return Verdict("The chain has nothing to mix", ["Every site is pinned, forced or summed out."])
    if upper.time <= QUICK_UPDATES * diagnosis.sweep_length:
        headline = "The chain mixes quickly"
    elif lower.time >= SLOW_UPDATES * diagnosis.sweep_length:
        headline = "The chain mixes slowly"
    elif upper.time < math.inf:
        headline = "The chain mixes, but was not shown to be quick"
    elif diagnosis.question.parts & {"gap", "coupling"}:
        headline = "Quick mixing was not shown"
    else:
        headline = "The mixing time was not measured"
    sentences = [*_on_mixing(diagnosis, lower, upper), *_on_independence(diagnosis), *_cautions(diagnosis)]
    return Verdict(headline, sentences)


def mixing_bounds(diagnosis: Diagnosis) -> tuple[Bound, Bound]:
    """The best lower and upper bounds on the mixing time that the figures give."""
    figures = diagnosis.figures
    if "mixing_time" in figures:
        exact = Bound(figures["mixing_time"], "exact")
        return exact, exact
    lower, upper = (Bound(time, "by proof") for time in figures.get("mixing_time_bounds", (0, math.inf)))
    relaxation = figures.get("relaxation_time")
    # Single-site chains are reversible, so t_mix(ε) ≥ (t_rel - 1) ln(1 / 2ε) (Levin and Peres, Theorem 12.5).
    if isinstance(relaxation, Estimate) and diagnosis.question.dynamics.unit == "steps":
        lower = Bound(max(relaxation.low - 1, 0) * max(-math.log(2 * diagnosis.question.epsilon), 0), _SAMPLED)
    if (by_coupling := figures.get("mixing_time_bound_by_coupling", math.inf)) < upper.time:
        upper = Bound(by_coupling, _SAMPLED)
    return lower, upper


def _on_mixing(diagnosis: Diagnosis, lower: Bound, upper: Bound) -> list[str]:
    def duration(count: str, time: float) -> str:
        unit = diagnosis.question.dynamics.unit
        text = f"{count} {unit.removesuffix('s') if count == '1' else unit}"
        return text if diagnosis.sweep_length == 1 else f"{text} (about {about(time / diagnosis.sweep_length)} a site)"

    close = f"within TV distance {diagnosis.question.epsilon:g} of the model"
    if upper.basis == "exact":
        if math.isinf(upper.time):
            return [f"From some start it never comes {close}."]
        return [f"From the worst start it takes exactly {duration(f'{upper.time:,}', upper.time)} to come {close}."]
    sentences = []
    if upper.time < math.inf:
        sentences.append(
            f"From any start it is {close} after {duration(rounded_up(upper.time), upper.time)}, {upper.basis}."
        )
    if lower.time >= 1 and upper.time > QUICK_UPDATES * diagnosis.sweep_length:
        least = duration(rounded_down(math.floor(lower.time)), lower.time)
        sentences.append(f"From the worst start it needs at least {least} to come {close}, {lower.basis}.")
    if math.isinf(upper.time) and diagnosis.question.parts & {"gap", "coupling"}:
        sentences.append(f"There is no upper bound on its mixing time: {_why_unbounded(diagnosis)}.")
    return sentences


def _why_unbounded(diagnosis: Diagnosis) -> str:
    question, times = diagnosis.question, diagnosis.arrays.get("coupling_times")
    if not question.dynamics.has_intervals:
        return "this dynamics has no coupling to give one"
    if times is None:
        return "coupling times were not asked for"
    if still_open := sum(map(math.isinf, times)):
        limit = f"{diagnosis.figures['coupling_limit']:,} {question.dynamics.unit}"
        return (
            f"{still_open:,} of {len(times):,} couplings had not met after {limit}, as can happen to a quick chain too"
        )
    return "the couplings were too few for this TV distance, so give more --chains"


def _on_independence(diagnosis: Diagnosis) -> list[str]:
    if (found := diagnosis.figures.get("spectral_independence")) is None:
        return []
    value, interval = value_and_range(found)
    return [f"Spectral independence is {value} ({interval}) for the model as given; pinning sites may raise it."]


def _cautions(diagnosis: Diagnosis) -> list[str]:
    figures, cautions = diagnosis.figures, []
    if figures.get("never_moved"):
        cautions.append(
            f"Of {figures['free_sites']:,} free sites, {figures['never_moved']:,} never moved in the recorded chains: "
            "such a site is stuck, or one of its spins is very rare."
        )
    if diagnosis.refusal:
        cautions.append("No samples of the model could be guaranteed, so the estimates that need them are missing.")
    if "none" in diagnosis.guarantees:
        cautions.append("R-hat and ESS come from chains that were not shown to be mixed, and may miss a whole phase.")
    if "diagnosed" in diagnosis.guarantees:
        cautions.append("The estimates rest on samples that passed the mixing checks, which is evidence and no proof.")
    return cautions

"""A diagnosis as text: the verdict, and then the figures in groups."""

import math
import textwrap
from collections import Counter
from collections.abc import Iterator

from jaxsample.cli.diagnosis.records import Diagnosis
from jaxsample.cli.diagnosis.rounding import about, exactly, rounded_down, rounded_up, value_and_range
from jaxsample.cli.diagnosis.verdict import mixing_bounds, verdict_on
from jaxsample.cli.output import table
from jaxsample.cli.scans import scanned
from jaxsample.diagnostics.convergence.summary import LEAST_ESS, MOST_RHAT
from jaxsample.results import Estimate

_WIDTH = 100
_MOST_IN_FULL = 4  # more models than this get only a row each

Row = tuple[str, str, str]  # a name, its value, and what is known of that


def lines_of(diagnoses: list[Diagnosis]) -> Iterator[str]:
    if len(diagnoses) == 1:
        yield from _in_full(diagnoses[0])
        return
    yield from _overview(diagnoses)
    if len(diagnoses) > _MOST_IN_FULL:
        yield from ("", "--json gives each model's whole verdict, and all its figures.")
        return
    for each in diagnoses:
        yield from ("", *_in_full(each))


def chain_in_words(diagnosis: Diagnosis) -> str:
    summed_out = "nothing" if diagnosis.threshold is None else f"degrees above {diagnosis.threshold}"
    return f"{diagnosis.question.dynamics.name} dynamics, {summed_out} summed out"


def _in_full(diagnosis: Diagnosis) -> Iterator[str]:
    yield from textwrap.wrap(str(verdict_on(diagnosis)), _WIDTH, break_on_hyphens=False)
    yield from ("", f"{diagnosis.model!r}, {chain_in_words(diagnosis)}")
    groups = {
        f"Mixing, in {diagnosis.question.dynamics.unit}": list(_mixing(diagnosis)),
        "Influence between sites": list(_influence(diagnosis)),
        f"Recorded chains: {diagnosis.figures.get('run')}": list(_chains(diagnosis)),
        "The paper's bound (Theorem 18 and Lemma 17)": list(_theorem(diagnosis)),
    }
    aligned = iter(table([row for rows in groups.values() for row in rows]))
    for heading, rows in groups.items():
        if rows:
            yield from ("", heading, *(f"  {next(aligned)}" for _ in rows))


def _estimated(name: str, found: Estimate | float) -> Row:
    return (name, *value_and_range(found)) if isinstance(found, Estimate) else (name, exactly(found), "exact")


def _mixing_time(diagnosis: Diagnosis) -> tuple[str, str]:
    lower, upper = mixing_bounds(diagnosis)
    if upper.basis == "exact":
        return exactly(upper.time), "exact"
    least, most = rounded_down(math.floor(lower.time)), rounded_up(upper.time)
    if math.isinf(upper.time):
        return (f"at least {least}", lower.basis) if lower.time >= 1 else ("not bounded", "")
    if lower.time < 1:
        return f"at most {most}", upper.basis
    bases = f"each end {upper.basis}" if lower.basis == upper.basis else f"{lower.basis}, and {upper.basis}"
    return f"{least} to {most}", bases


def _mixing(diagnosis: Diagnosis) -> Iterator[Row]:
    figures = diagnosis.figures
    if diagnosis.question.parts & {"gap", "coupling"}:
        yield (f"mixing time to TV distance {diagnosis.question.epsilon:g}", *_mixing_time(diagnosis))
    if median := figures.get("median_coupling_time"):
        if math.isinf(median.value):
            yield "median coupling time", f"over {figures['coupling_limit']:,}", "the limit of the run"
        elif median.low == median.high:  # many chains met at one time, which does not make it exact
            yield "median coupling time", exactly(median.value), f"95%: {exactly(median.low)} to {exactly(median.high)}"
        else:
            yield _estimated("median coupling time", median)
    for name, bias in (("relaxation_time", "low"), ("spectral_gap", "high")):
        if name in figures:
            label, value, basis = _estimated(name.replace("_", " "), figures[name])
            is_sampled = "states" not in figures and basis != "exact"
            yield label, value, f"{basis}; the value errs {bias}" if is_sampled else basis
    if "states" in figures:
        yield "states of the chain", f"{figures['states']:,}", ""


def _influence(diagnosis: Diagnosis) -> Iterator[Row]:
    figures = diagnosis.figures
    if found := figures.get("spectral_independence"):
        name, value, basis = _estimated("spectral independence", found)
        yield name, value, "; ".join([basis, *found.method.split("; ")[1:]])  # its count of sites too rare to measure
    if "largest_row_sum" in figures:
        yield _estimated("largest total influence of a site", figures["largest_row_sum"])
    if bound := figures.get("marginal_bound"):
        name = "least chance of a spin, b"
        yield _estimated(name, bound) if bound.high else (name, "below 1e-300", "")  # b is never 0, but may underflow


def _chains(diagnosis: Diagnosis) -> Iterator[Row]:
    figures, unit = diagnosis.figures, diagnosis.question.dynamics.unit
    if "run" not in figures:
        return
    yield "free sites that never moved", f"{figures['never_moved']:,} of {figures['free_sites']:,}", ""
    if "well_sampled" not in figures:
        return
    # From exact starts a large R-hat says only that the run was short, so counting such sites would mislead.
    if not (is_stationary := diagnosis.guarantees == {"exact"}):
        rule = f"R-hat below {MOST_RHAT}, ESS at least {LEAST_ESS}"
        yield "free sites well sampled", f"{figures['well_sampled']:,} of {figures['free_sites']:,}", rule
    if not len(times := diagnosis.arrays["autocorrelation_times"]):
        return
    rhat, among = diagnosis.arrays["rhats"].max(), "of the sites that moved" if figures["never_moved"] else ""
    advice = "the starts were exact, so more --draws lower it" if is_stationary and rhat >= MOST_RHAT else ""
    yield "largest R-hat", f"{rhat:.3f}", "; ".join(filter(None, [among, advice]))
    yield "least effective sample size (ESS)", about(diagnosis.arrays["effective_sizes"].min()), among
    yield "longest autocorrelation time", f"{about(times.max())} {unit}", among
    yield "autocorrelation time of the size", f"{about(figures['autocorrelation_time_of_size'])} {unit}", ""


def _theorem(diagnosis: Diagnosis) -> Iterator[Row]:
    if (theorem := diagnosis.figures.get("mixing_theorem")) is None:
        return
    eta, name = theorem.eta, "independence at the worst pinning, η"
    if eta.low == eta.high:
        yield _estimated(name, eta)
    else:
        yield name, f"at least {rounded_down(eta.low)}", "not every pinning was tried"
    name, size = f"steps with blocks of r = {theorem.block_size:,}", theorem.least_block_size
    if theorem.mixing_bound < math.inf:
        yield name, f"at most {theorem.mixing_bound:,}", f"the multiplier is {about(theorem.multiplier, 4)}"
    elif eta.low < eta.high:
        yield name, "no bound", "it needs η, which is known only where every pinning can be tried"
    elif theorem.block_size < size < math.inf:
        yield name, "no bound", f"it needs r ≥ {rounded_down(size)}, and the chain has {theorem.n:,} sites"
    else:
        yield name, "no bound", "b is too small, or is not known well enough"


def _overview(diagnoses: list[Diagnosis]) -> Iterator[str]:
    """How many models have each verdict, and a row for each model."""
    headlines = [verdict_on(each).headline for each in diagnoses]
    for headline, count in Counter(headlines).most_common():
        yield f"{headline} for {count:,} of {len(diagnoses):,} models."
    unit, varied = diagnoses[0].question.dynamics.unit, scanned([each.model for each in diagnoses])
    columns = {"spectral_independence": "independence", "relaxation_time": f"relaxation ({unit})"}
    columns = {name: title for name, title in columns.items() if any(name in each.figures for each in diagnoses)}
    rows: list[list[object]] = [
        ["model", "sites", *varied, *columns.values(), f"mixing time ({unit})", "samples", "verdict"]
    ]
    for number, (each, headline) in enumerate(zip(diagnoses, headlines, strict=True)):
        values = [f"{float(each.model.params[name]):g}" for name in varied]
        values += [
            "{1} ({2})".format(*_estimated(name, each.figures[name])) if name in each.figures else "missing"
            for name in columns
        ]
        weakest = next((kind for kind in ("none", "diagnosed", "certified", "exact") if kind in each.guarantees), "")
        samples = "no guarantee" if each.refusal or weakest == "none" else weakest or "not needed"
        short = headline.removeprefix("The ").removeprefix("chain ").lower()
        rows.append([number, f"{each.model.n_sites:,}", *values, _mixing_time(each)[0], samples, short])
    yield from ("", *table(rows))

"""A diagnosis as a figure: the verdict as its title, and a panel for each kind of thing that was measured."""

import math
from typing import Any

import numpy as np

from jaxsample.cli.diagnosis.records import Diagnosis
from jaxsample.cli.diagnosis.text import chain_in_words
from jaxsample.cli.diagnosis.verdict import mixing_bounds, verdict_on
from jaxsample.results import Estimate

_BLUE, _ORANGE = "#0072B2", "#D55E00"
_COLUMNS = 3

Span = tuple[float, float, float]  # low, value (NaN if there are only bounds), high


def draw(diagnosis: Diagnosis) -> Any:
    from matplotlib.figure import Figure

    arrays = diagnosis.arrays
    offered = [
        (_draw_times, _times(diagnosis)),
        (_draw_coupling, len(arrays.get("coupling_times", ()))),
        (_draw_autocorrelation, len(arrays.get("autocorrelation_times", ()))),
        (_draw_independence, "spectral_independence" in diagnosis.figures),
        (_draw_influence, len(arrays.get("influence", ()))),
        (_draw_spectrum, len(arrays.get("spectrum", ()))),
    ]
    panels = [panel for panel, has_data in offered if has_data]
    columns = 2 if len(panels) in (0, 1, 2, 4) else _COLUMNS
    rows = max(math.ceil(len(panels) / columns), 1)
    figure = Figure(figsize=(4.8 * columns, 3.4 * rows + 0.7), layout="constrained")
    title = f"{verdict_on(diagnosis).headline}\n{diagnosis.model!r}, {chain_in_words(diagnosis)}"
    figure.suptitle(title, fontsize=11, parse_math=False, wrap=True)
    for place, panel in enumerate(panels, 1):
        axes = figure.add_subplot(rows, min(columns, len(panels)), place)
        axes.spines[["top", "right"]].set_visible(False)
        panel(axes, diagnosis)
    return figure


def _span(found: Estimate | float) -> Span:
    return (found.low, found.value, found.high) if isinstance(found, Estimate) else (found, found, found)


def _times(diagnosis: Diagnosis) -> dict[str, Span]:
    """The times that a logarithmic axis can show."""
    lower, upper = mixing_bounds(diagnosis)
    spans = {"mixing": (lower.time, lower.time if upper.basis == "exact" else math.nan, upper.time)}
    if (median := diagnosis.figures.get("median_coupling_time")) and median.high:
        # Many couplings may meet at one whole time, which does not make the median exact.
        spans["coupling\n(median)"] = (median.low, median.value, math.nextafter(median.high, math.inf))
    if "relaxation_time" in diagnosis.figures:
        spans["relaxation"] = _span(diagnosis.figures["relaxation_time"])
    return {label: span for label, span in spans.items() if any(0 < end < math.inf for end in span)}


def _draw_spans(axes: Any, spans: dict[str, Span], least: float, most: float) -> None:
    """A row for each quantity. An end that lies off the axis is an arrow."""
    for row, (low, value, high) in enumerate(spans.values()):
        if low < high:
            axes.plot([max(low, least), min(high, most)], [row, row], color=_BLUE, label="interval")
            for end, is_off, arrow in ((max(low, least), low < least, "<"), (min(high, most), high > most, ">")):
                label = "no bound on this side" if is_off else None
                axes.plot(end, row, arrow if is_off else "|", color=_BLUE, markersize=9, label=label, clip_on=False)
        if math.isfinite(value):
            axes.plot(
                value, row, "o" if low < high else "D", color=_ORANGE, label="estimate" if low < high else "exact"
            )
    axes.set_yticks(range(len(spans)), spans)
    axes.set(xlim=(least, most), ylim=(len(spans) + 0.1, -0.5))
    named = dict(zip(*axes.get_legend_handles_labels()[::-1], strict=True))
    axes.legend(named.values(), named, loc="lower center", ncols=2, frameon=False, fontsize="small")


def _draw_times(axes: Any, diagnosis: Diagnosis) -> None:
    spans = _times(diagnosis)
    ends = [end for span in spans.values() for end in span if 0 < end < math.inf]
    axes.set(title="Time scales", xlabel=diagnosis.question.dynamics.unit, xscale="log")
    _draw_spans(
        axes, spans, 10 ** math.floor(math.log10(min(ends) / 1.5)), 10 ** math.ceil(math.log10(max(ends) * 1.5))
    )
    axes.tick_params("x", which="minor", labelbottom=False)


def _draw_independence(axes: Any, diagnosis: Diagnosis) -> None:
    spans = {"as given": _span(diagnosis.figures["spectral_independence"])}
    if eta := diagnosis.figures.get("worst_case_independence"):
        spans["worst\npinning"] = _span(eta) if eta.low == eta.high else (eta.low, math.nan, math.inf)
    ends = [end for span in spans.values() for end in span if math.isfinite(end)]
    axes.set(title="Spectral independence", xlabel="top eigenvalue of the influence matrix")
    _draw_spans(axes, spans, 0, 1.3 * max(ends) or 1)


def _draw_coupling(axes: Any, diagnosis: Diagnosis) -> None:
    times, epsilon = diagnosis.arrays["coupling_times"], diagnosis.question.epsilon
    met = np.sort(times[np.isfinite(times)])
    last = met[-1] if len(met) == len(times) else diagnosis.figures["coupling_limit"]
    apart = 1 - np.r_[np.arange(len(met) + 1), len(met)] / len(times)
    axes.step(np.r_[0, met, last], apart, where="post", color=_BLUE, label=f"share of {len(times):,} couplings")
    axes.axhline(epsilon, color="grey", linestyle=":", label=f"TV distance {epsilon:g}")
    axes.set(title="Couplings that have not met", xlabel=diagnosis.question.dynamics.unit, ylim=(0, 1.03))
    axes.locator_params(axis="x", nbins=5)
    axes.legend(frameon=False, fontsize="small")


def _draw_autocorrelation(axes: Any, diagnosis: Diagnosis) -> None:
    axes.hist(diagnosis.arrays["autocorrelation_times"], bins=30, color=_BLUE)
    axes.set(title="Autocorrelation times", xlabel=diagnosis.question.dynamics.unit, ylabel="sites that moved")
    axes.locator_params(axis="x", nbins=5)
    axes.locator_params(axis="y", integer=True)


def _draw_influence(axes: Any, diagnosis: Diagnosis) -> None:
    matrix = diagnosis.arrays["influence"]
    reach = np.abs(matrix).max() or 1
    axes.figure.colorbar(axes.imshow(matrix, cmap="RdBu_r", vmin=-reach, vmax=reach))
    axes.set(title="Influence of v on w", xlabel="w (the chain's sites, in order)", ylabel="v")
    axes.locator_params(integer=True)


def _draw_spectrum(axes: Any, diagnosis: Diagnosis) -> None:
    axes.plot(np.sort(diagnosis.arrays["spectrum"])[::-1], ".", color=_BLUE)
    axes.set(title="Spectrum of the chain", xlabel="rank", ylabel="|eigenvalue|")
    axes.locator_params(axis="x", integer=True)

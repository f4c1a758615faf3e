"""Drawing a chart with matplotlib: its panels, their axes and the legends."""

import math
from typing import Any

import numpy as np

from jaxsample.dynamics import unit_of
from jaxsample.experiments.crowding import side_by_side
from jaxsample.experiments.marks import STYLES, Key, Look, draw_series, sample_line
from jaxsample.experiments.records import FigureSpec
from jaxsample.experiments.series import Chart, Series, label, words

_COLUMNS, MOST_PANELS = 3, 24
_LEGEND_ROW_INCHES, _CHARACTERS_AN_INCH, _SAMPLE_CHARACTERS = 0.19, 15, 9


def _literal(text: str) -> str:
    return text.replace("$", r"\$")


def draw(chart: Chart) -> Any:
    """A matplotlib Figure of the first MOST_PANELS panels."""
    from matplotlib.figure import Figure

    spec, panels = chart.spec, list(chart.panels.items())[:MOST_PANELS]
    columns = 2 if len(panels) == 4 else min(len(panels), _COLUMNS)
    rows = math.ceil(len(panels) / columns)
    figure: Any = Figure(figsize=(max(4.1 * columns, 6.4), 3.5 * rows + 0.5), layout="constrained")
    figure.suptitle(_literal(spec.title), wrap=True)
    labels = dict.fromkeys(line.label for _, lines in panels for line in lines)
    looks = {name: Look.numbered(number) for number, name in enumerate(labels)}
    # A fit belongs to one panel, and so its series is named under that panel.
    names_by_panel = len(looks) <= STYLES and any(line.fit for _, lines in panels for line in lines)
    names: Key = {}
    key: Key = {}
    for place, (title, lines) in enumerate(panels, 1):
        axes = figure.add_subplot(rows, columns, place)
        _frame(axes, chart, title, lines)
        samples = _draw_panel(axes, spec, lines, looks, key)
        if names_by_panel:
            texts = [_name(spec, line) + _slope(line) for line in lines]
            axes.legend(samples, texts, loc="upper center", bbox_to_anchor=(0.5, -0.2), fontsize="small", frameon=False)
        else:
            names |= {_name(spec, line): sample for line, sample in zip(lines, samples, strict=True)}
    if len(looks) > STYLES:
        names = {f"{len(looks)} series, too many to tell apart: see the table of points": sample_line(linestyle="")}
    legend_rows = _add_legend(figure, names, key)
    legend_rows += rows * max(len(lines) for _, lines in panels) if names_by_panel else 0
    figure.set_figheight(figure.get_figheight() + _LEGEND_ROW_INCHES * legend_rows)
    return figure


def _draw_panel(axes: Any, spec: FigureSpec, lines: list[Series], looks: dict[str, Look], key: Key) -> list[Any]:
    """Returns each series' sample for the legend."""
    if spec.xscale == "category":
        categories = list(dict.fromkeys(point.x for line in lines for point in line.points))
        axes.set_xticks(range(len(categories)), [_literal(str(x)) for x in categories])
        axes.tick_params("x", labelrotation=30 * (len(categories) > 8))
        xs = [np.array([categories.index(point.x) for point in line.points], float) for line in lines]
    else:
        xs = [np.array([point.x for point in line.points], float) for line in lines]
    shifted = side_by_side(axes, spec, lines, xs)
    samples = [
        draw_series(axes, spec, line, x, beside, looks[line.label], key)
        for line, x, beside in zip(lines, xs, shifted, strict=True)
    ]
    if not all(map(np.array_equal, xs, shifted)):
        key["overlapping points are moved sideways"] = sample_line(linestyle="")
    if spec.mark is not None and spec.xscale != "category":
        look = {"color": "grey", "linestyle": ":", "linewidth": 1}
        axes.axvline(spec.mark, **look)
        key[_literal(f"{words(spec.x)} = {spec.mark:g}")] = sample_line(**look)
    if spec.yscale == "symlog" and all(point.value >= 0 for line in lines for point in line.points):
        axes.set_ylim(bottom=-0.2)
    return samples


def _add_legend(figure: Any, names: Key, key: Key) -> int:
    """Below the panels, the series' names and then what the marks mean. Returns the number of rows."""

    def width(texts: Key) -> int:
        return max(map(len, texts)) + _SAMPLE_CHARACTERS if texts else 0

    def columns(texts: Key, rows: int) -> int:
        return math.ceil(len(texts) / rows)

    room, parts = figure.get_figwidth() * _CHARACTERS_AN_INCH, [names, key]
    for rows in range(1, max(map(len, parts)) + 1):
        if sum(columns(part, rows) * width(part) for part in parts) <= room:
            break
    else:  # they do not fit side by side
        rows, parts = len(names) + len(key), [names | key]
    blank = ("", sample_line(linestyle=""))
    entries = [entry for part in parts for entry in [*part.items(), *[blank] * (-len(part) % max(rows, 1))]]
    if entries:
        texts, samples = zip(*entries, strict=True)
        options = {"ncols": len(entries) // rows, "frameon": False, "fontsize": "small", "handlelength": 2.6}
        figure.legend(samples, texts, loc="outside lower center", **options)
    return rows


def _frame(axes: Any, chart: Chart, title: str, lines: list[Series]) -> None:
    from matplotlib.ticker import LogFormatter, NullFormatter

    spec = chart.spec
    rows = [row for row in chart.rows if label(row, spec.panels) == title]
    y = words(spec.y[0]) if len(spec.y) == 1 else ", ".join(map(words, spec.y))
    units = {row.get("unit", "") for row in rows}
    y = _with_unit(y, {f"per {unit[:-1]}" for unit in units if unit} if spec.y == ["spectral_gap"] else units)
    x = _with_unit(words(spec.x), {unit_of(row["dynamics"]) for row in rows} if spec.x == "time" else set())
    x = "share of the uniqueness threshold" if spec.x == "share" else x
    axes.set(title=_literal(title), xlabel=_literal(spec.xlabel or x), ylabel=_literal(spec.ylabel or y))
    points = [point for line in lines for point in line.points]
    heights = [point.value if math.isfinite(point.value) else point.low for point in points]
    for axis, scale, values in (("x", spec.xscale, [point.x for point in points]), ("y", spec.yscale, heights)):
        if scale == "symlog":
            getattr(axes, f"set_{axis}scale")(scale, linthresh=1)
        elif scale == "log" and (shown := [value for value in values if 0 < value < math.inf]):
            getattr(axes, f"set_{axis}scale")(scale)
            if min(shown) >= 1 and max(shown) < min(30 * min(shown), 1e4):
                getattr(axes, f"{axis}axis").set_major_formatter(LogFormatter())
                getattr(axes, f"{axis}axis").set_minor_formatter(LogFormatter(minor_thresholds=(2, 0.5)))
            elif max(shown) > 10 * min(shown):
                getattr(axes, f"{axis}axis").set_minor_formatter(NullFormatter())
    axes.grid(alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)


def _with_unit(name: str, units: set[str]) -> str:
    text = " or ".join(sorted(unit for unit in units if unit not in name))
    return f"{name} ({text})" if text else name


def _name(spec: FigureSpec, line: Series) -> str:
    return _literal(line.label or spec.ylabel or ", ".join(map(words, spec.y)))


def _slope(line: Series) -> str:
    if not (fit := line.fit):
        return ""
    margin = f"± {fit.high - fit.slope:.2f}" if math.isfinite(fit.high) else "(error unknown)"
    return f": {'exponent' if fit.kind == 'power' else 'slope'} {fit.slope:.2f} {margin}"

"""From the rows of the table to what a figure shows: panels of lines of points."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from jaxsample.experiments.fits import Trend, fit_line
from jaxsample.experiments.observe import student
from jaxsample.experiments.records import FigureSpec
from jaxsample.experiments.table import Experiment, Row

LEAST_REPEATS = 3  # for an interval of their mean
_REPLICATES = ("repeat", "seed")
_SHORT = {"degree_threshold": "D", "branching_d": "d′", "epsilon": "ε"}
_BARE = ("model", "method", "graph", "grid", "quantity", "measure")


class Point(NamedTuple):
    """The repeats at one x. If one of them is infinite, so is `value`, and `low` is what they are known to pass."""

    x: Any
    value: float
    low: float
    high: float
    repeats: int


class Series(NamedTuple):
    label: str
    points: list[Point]
    fit: Trend | None
    exact: bool  # no row has an interval


class Chart(NamedTuple):
    spec: FigureSpec  # with every choice made
    panels: dict[str, list[Series]]
    rows: list[Row]


def label(row: Row, names: Iterable[str]) -> str:
    def part(name: str) -> str:
        text = f"{row[name]:g}" if isinstance(row[name], float) else str(row[name])
        if name == "dynamics":
            return f"{text} dynamics"
        if name == "method" and text == "auto":
            return "method = auto"
        return words(text) if name == "quantity" else text if name in _BARE else f"{words(name)} = {text}"

    shown = [name for name in names if name in row]
    stated = any(row[name] == row.get("parameter") for name in shown if name in ("fugacity", "edge_weight", "coupling"))
    return ", ".join(part(name) for name in shown if name != "parameter" or not stated)


def rounded(value: Any) -> str:
    if isinstance(value, str | bool):
        return str(value)
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e9 else f"{value:.4g}"


def words(name: str) -> str:
    return _SHORT.get(name, name.replace("_", " ").replace("tv ", "TV ").replace("log z", "ln Z"))


def grouped(rows: Iterable[Row], names: Sequence[str]) -> list[list[Row]]:
    groups = defaultdict(list)
    for row in rows:
        groups[tuple(map(row.get, names))].append(row)
    return list(groups.values())


def default_figures(experiment: Experiment) -> list[FigureSpec]:
    """For each grid and quantity, a figure against time or else against the setting that varies most."""
    figures = []
    for rows in grouped((row for row in experiment.rows if "value" in row), ("grid", "measure", "quantity")):
        first, names = rows[0], [name for name in experiment.settings if name not in (*_REPLICATES, "parameter")]
        levels = {name: {row[name] for row in rows} for name in names if all(name in row for row in rows)}
        numeric = [name for name, seen in levels.items() if len(seen) > 1 and _numeric(seen)]
        x = "time" if "time" in first else max(numeric or levels, key=lambda name: (len(levels[name]), name == "n"))
        figures.append(
            FigureSpec(
                x,
                [first["quantity"]],
                title=f"{first['grid']}: {words(first['quantity'])} against {words(x)}",
                grid=[first["grid"]],
                where={"measure": [first["measure"]]},
                panels=[name for name in ("model", "dynamics") if name != x and len(levels.get(name, ())) > 1],
                fit="power" if x == "n" and len(levels[x]) > 2 and all(row["value"] > 0 for row in rows) else "",
            )
        )
    return figures


def chart(experiment: Experiment, spec: FigureSpec) -> Chart:
    rows = [
        row
        for row in experiment.rows
        if "value" in row
        and (not spec.grid or row["grid"] in spec.grid)
        and all(row.get(key) in values for key, values in spec.where.items())
    ]
    measured = spec.x not in experiment.columns  # then x is another quantity of the same cell
    beside = {row["cell"]: row["value"] for row in rows if row["quantity"] == spec.x}
    rows = [row | {"x": beside.get(row["cell"]) if measured else row.get(spec.x)} for row in rows]
    rows = [row for row in rows if row["quantity"] in spec.y and row["x"] not in (None, math.inf)]
    # A cell that two grids share is one repeat.
    once = ("cell", "quantity", "time", spec.x, *spec.lines, *spec.panels)
    rows = [same[0] for same in grouped(rows, once)]
    settings = [name for name in (*experiment.settings, "time") if name not in (*_REPLICATES, "measure")]
    design = [name for name in experiment.settings if name not in _REPLICATES]
    failed = {tuple(map(row.get, design)) for row in experiment.failures}
    rows = [row | {"incomplete": tuple(map(row.get, design)) in failed} for row in rows]
    names = list(spec.lines)
    # Only repeats are ever averaged: whatever else differs within a point gets lines of its own.
    for name in ("quantity", *([] if measured else [*settings, "measure"])):
        fixed = [*spec.panels, *names, *([] if name == "quantity" else ["x"])]
        if len(grouped(rows, [*fixed, name])) > len(grouped(rows, fixed)):
            names.append(name)
    along = settings if measured else ["x"]
    repeats = [len(point) for point in grouped(rows, [*spec.panels, *names, *along])]
    xs, ys = [row["x"] for row in rows], [row["value"] for row in rows]
    spec = replace(
        spec,
        title=spec.title or f"{' and '.join(map(words, spec.y))} against {words(spec.x)}",
        lines=names,
        xscale=(spec.xscale or _scale(xs, bool(spec.fit))) if _numeric(xs) else "category",
        yscale=spec.yscale or _scale(ys, spec.fit == "power"),
        bars=spec.bars or ("repeats" if max(repeats, default=0) >= LEAST_REPEATS else "bounds"),
    )
    panels = {
        label(panel[0], spec.panels): [_line(spec, line, along) for line in grouped(panel, names)]
        for panel in grouped(rows, spec.panels)
    }
    return Chart(spec, panels, rows)


def _numeric(values: Iterable[Any]) -> bool:
    return not any(isinstance(value, str | bool) for value in values)


def _scale(values: list[float], fitted: bool) -> str:
    finite = [value for value in values if math.isfinite(value)]
    return "log" if finite and min(finite) > 0 and (fitted or max(finite) >= 20 * min(finite)) else "linear"


def _line(spec: FigureSpec, rows: list[Row], along: Sequence[str]) -> Series:
    groups = grouped(rows, along)
    points, fit = [_point(spec, group) for group in groups], None
    if spec.xscale != "category":
        points.sort()
        # To drop only the repeats that failed or ran out of time would bias the slope, so their whole point goes.
        least = 0 if spec.fit == "power" else -math.inf
        usable = [row for group in groups if all(least < each["value"] < math.inf for each in group) for row in group]
        usable = [row for row in usable if row["x"] > 0 and row["x"] >= spec.fit_from and not row["incomplete"]]
        if spec.fit:
            fit = fit_line(spec.fit, [row["x"] for row in usable], [row["value"] for row in usable])
    return Series(label(rows[0], spec.lines), points, fit, not any("low" in row for row in rows))


def _point(spec: FigureSpec, rows: list[Row]) -> Point:
    xs, count = [row["x"] for row in rows], len(rows)
    x = xs[0] if len(set(xs)) == 1 else float(np.mean(xs))
    values, lows, highs = (np.array([row.get(name, row["value"]) for row in rows]) for name in ("value", "low", "high"))
    if not np.isfinite(values).all():
        return Point(x, math.inf, float(lows[~np.isfinite(values)].min()), math.inf, count)
    geometric = spec.yscale == "log" and values.min() > 0
    scaled, back = (np.log(values), math.exp) if geometric else (values, float)
    mean = scaled.mean()
    if spec.bars == "bounds" or count < LEAST_REPEATS:
        return Point(x, back(mean), float(lows.min()), float(highs.max()), count)
    margin = student(count - 1) * scaled.std(ddof=1) / math.sqrt(count)
    return Point(x, back(mean), back(mean - margin), back(mean + margin), count)

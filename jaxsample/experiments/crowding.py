"""Moving points a little sideways where one would hide another."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from jaxsample.experiments.marks import has_markers
from jaxsample.experiments.records import FigureSpec
from jaxsample.experiments.series import Point, Series

# As shares of an axis:
_MARKER_HEIGHT = 0.03
_STEP = 0.022  # between neighbours in a crowd
_WIDEST_CROWD = 0.12


class Extent(NamedTuple):
    """The heights that a point and its bar cover, in the axis's scale."""

    bottom: float
    top: float
    series: int
    point: int


def side_by_side(axes: Any, spec: FigureSpec, lines: list[Series], xs: list[np.ndarray]) -> list[np.ndarray]:
    """Where to draw each series' points: at `xs`, but for those that overlap another at the same x."""
    across, up = axes.xaxis.get_transform(), axes.yaxis.get_transform()
    columns: dict[float, list[Extent]] = defaultdict(list)
    for number, (line, x) in enumerate(zip(lines, xs, strict=True)):
        for index, point in enumerate(line.points if has_markers(spec, line) else ()):
            heights = _shown(axes.get_yscale(), _heights(spec, point))
            if len(heights) and len(_shown(axes.get_xscale(), x[index : index + 1])):
                bottom, top = up.transform(np.array([heights.min(), heights.max()]))
                columns[across.transform(x[index : index + 1])[0]].append(Extent(bottom, top, number, index))
    shifted = [x.copy() for x in xs]
    if not columns:
        return shifted
    places = np.sort(list(columns))
    width, gap = (np.ptp(places), np.median(np.diff(places))) if len(places) > 1 else (1.0, 1.0)
    if len(places) == 1:  # or the shifts alone would fill the axis
        axes.set_xlim(across.inverted().transform(places[0] + np.array([-0.5, 0.5])))
    height = np.ptp([extent[:2] for column in columns.values() for extent in column])
    for place, column in columns.items():
        for crowd in _crowds(column, _MARKER_HEIGHT * height):
            step = min(_STEP * width, min(_WIDEST_CROWD * width, 0.7 * gap) / len(crowd))
            moved = across.inverted().transform(place + step * (np.arange(len(crowd)) - (len(crowd) - 1) / 2))
            for extent, x in zip(crowd, moved, strict=True):
                shifted[extent.series][extent.point] = x
    return shifted


def _heights(spec: FigureSpec, point: Point) -> np.ndarray:
    """Against time the errors are bands, which stay where they are."""
    return np.array([point.value] if spec.x == "time" else [point.low, point.value, point.high])


def _shown(scale: str, values: np.ndarray) -> np.ndarray:
    return values[np.isfinite(values) & ((values > 0) | (scale != "log"))]


def _crowds(column: list[Extent], margin: float) -> Iterator[list[Extent]]:
    """The runs of two or more extents that overlap, each in the order of the series."""
    runs: list[list[Extent]] = []
    for extent in sorted(column):
        if not runs or extent.bottom > max(each.top for each in runs[-1]) + margin:
            runs.append([])
        runs[-1].append(extent)
    return (sorted(run, key=lambda extent: extent.series) for run in runs if len(run) > 1)

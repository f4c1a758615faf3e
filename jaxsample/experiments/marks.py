"""Drawing one series. Whatever is drawn is entered in a key, from which the figure's legend is made."""

from typing import Any, NamedTuple

import numpy as np

from jaxsample.experiments.records import FigureSpec
from jaxsample.experiments.series import LEAST_REPEATS, Series

_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#555555")  # Okabe and Ito's
_MARKERS = "osDPX"
# Lines that coincide show through each other's gaps.
_DASHES = ("-", (0, (5, 3)), (0, (1.5, 2)), (0, (7, 2, 1.5, 2)), (0, (3, 5)))
STYLES = len(_COLOURS) * len(_MARKERS)  # so many series all look different

_KEY_COLOUR = "#444444"
_MARKER = {"markersize": 4.5, "linestyle": ""}
_PALE_BAR = {"linewidth": 4, "alpha": 0.3}
_TRIANGLE = {"marker": "^", "markerfacecolor": "none", "markersize": 10, "linestyle": ""}

Key = dict[str, Any]  # from a meaning to the sample that stands for it in the legend


class Look(NamedTuple):
    colour: str
    marker: str
    dashes: Any

    @classmethod
    def numbered(cls, number: int) -> "Look":
        return cls(_COLOURS[number % len(_COLOURS)], _MARKERS[number % len(_MARKERS)], _DASHES[number % len(_DASHES)])


def sample_line(**look: Any) -> Any:
    from matplotlib.lines import Line2D

    usual: dict[str, Any] = {"color": _KEY_COLOUR, "linewidth": 1.2}
    return Line2D([], [], **usual | look)


def has_markers(spec: FigureSpec, line: Series) -> bool:
    """An exact curve is a bare line."""
    return not (spec.x == "time" and line.exact and len(line.points) > 1)


def draw_series(
    axes: Any, spec: FigureSpec, line: Series, x: np.ndarray, shifted: np.ndarray, look: Look, key: Key
) -> Any:
    """Draw a series, and return its sample for the legend. Markers and bars stand at `shifted`, and bands at `x`."""
    value, low, high, repeats = np.array([point[1:] for point in line.points], float).T
    y = np.where(np.isfinite(value) & ((value > 0) | (axes.get_yscale() != "log")), value, np.nan)
    is_of_mean = (repeats >= LEAST_REPEATS) & (spec.bars == "repeats")
    meanings = [_meaning(line, count, of_mean) for count, of_mean in zip(repeats, is_of_mean, strict=True)]
    if spec.x == "time":
        _band(axes, x, low, high, meanings, look, key)
    else:
        _bars(axes, shifted, low, np.where(np.isinf(high), y, high), meanings, is_of_mean, look, key)

    marked = has_markers(spec, line)
    is_joined = not line.fit and (spec.x != "time" or not marked)
    stroke = {"color": look.colour, "linewidth": 1.2, "linestyle": look.dashes}
    if is_joined:
        axes.plot(shifted, y, **stroke)
    if line.fit:
        span = np.geomspace(line.fit.first, line.fit.last, 50)
        axes.plot(span, line.fit.at(span), **stroke)
        key["lines: fitted power laws" if line.fit.kind == "power" else "lines: fitted against ln x"] = sample_line()
    if marked:
        _markers(axes, shifted, y, repeats, look, key)
    if (unbounded := np.isinf(high)).any():
        axes.plot(shifted[unbounded], np.where(np.isfinite(value), y, low)[unbounded], color=look.colour, **_TRIANGLE)
        key["no upper bound"] = sample_line(**_TRIANGLE)
    sample = stroke | {"marker": look.marker * marked, "markersize": _MARKER["markersize"]}
    sample |= {"markerfacecolor": "white" if (repeats == 1).all() else look.colour}
    return sample_line(**sample | ({} if is_joined or line.fit else {"linestyle": ""}))


def _meaning(line: Series, repeats: int, is_of_mean: bool) -> str:
    if is_of_mean:
        return "95% interval of the mean"
    if repeats == 1:
        return "95% interval within the one repeat"
    return "range of the repeats" if line.exact else "range of the repeats' own 95% intervals"


def _markers(axes: Any, x: np.ndarray, y: np.ndarray, repeats: np.ndarray, look: Look, key: Key) -> None:
    for chosen, is_hollow in ((repeats > 1, False), (repeats == 1, True)):
        if (chosen := chosen & np.isfinite(y)).any():
            fill = {"markerfacecolor": "white"} if is_hollow else {}
            axes.plot(x[chosen], y[chosen], color=look.colour, marker=look.marker, zorder=3, **_MARKER, **fill)
            meaning = "hollow: one repeat, spread unknown" if is_hollow else "filled: mean of repeats"
            key[meaning] = sample_line(marker="o", **_MARKER, **fill)


def _bars(
    axes: Any,
    x: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    meanings: list[str],
    is_of_mean: np.ndarray,
    look: Look,
    key: Key,
) -> None:
    """The interval of a mean is thin, with caps. Any other is wide and pale."""
    drawn = np.isfinite(high) & (low < high)
    if (thin := drawn & is_of_mean).any():
        axes.errorbar(
            x[thin],
            low[thin],
            [0 * low[thin], (high - low)[thin]],
            fmt="none",
            ecolor=look.colour,
            elinewidth=1,
            capsize=2,
        )
    if (pale := drawn & ~is_of_mean).any():
        axes.vlines(x[pale], low[pale], high[pale], color=look.colour, **_PALE_BAR)
    for place in np.flatnonzero(drawn):
        width = {"markeredgewidth": 1} if thin[place] else {"markeredgewidth": 4, "alpha": _PALE_BAR["alpha"]}
        if meanings[place] not in key:
            key[meanings[place]] = sample_line(marker="|", markersize=11, linestyle="", **width)


def _band(
    axes: Any, x: np.ndarray, low: np.ndarray, high: np.ndarray, meanings: list[str], look: Look, key: Key
) -> None:
    from matplotlib.colors import to_rgba
    from matplotlib.patches import Patch

    def shading(colour: str) -> dict[str, Any]:
        """The outline keeps bands apart where they overlap."""
        return {"facecolor": to_rgba(colour, 0.15), "edgecolor": to_rgba(colour, 0.6), "linewidth": 0.6}

    if (drawn := low < high).any():
        axes.fill_between(x, low, high, **shading(look.colour))
        key |= {meaning: Patch(**shading(_KEY_COLOUR)) for meaning in dict.fromkeys(np.array(meanings)[drawn].tolist())}

"""The report: figures, fitted exponents, and one HTML page that needs no other file."""

import base64
import io
import math
import os
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from html import escape
from pathlib import Path
from typing import Any, NamedTuple

from jaxsample.experiments.figures import MOST_PANELS, draw
from jaxsample.experiments.folder import CSV, FIGURES, PAGE, write
from jaxsample.experiments.series import Chart, Point, chart, default_figures, label, rounded, words
from jaxsample.experiments.table import Experiment, load, progress_in_words

_MOST_ROWS, _MOST_EMBEDDED_BYTES = 500, 5_000_000
_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; max-width: 64rem; margin: 2rem auto; padding: 0 1rem; color: #222; }
h2 { margin-top: 2.5rem; } img { max-width: 100%; } figure { margin: 0; } summary { cursor: pointer; }
figcaption, .small { color: #555; font-size: 0.9rem; } .warning { background: #fff3cd; padding: 0.5rem 1rem; }
table { border-collapse: collapse; margin: 0.8rem 0; font-size: 0.9rem; display: block; overflow-x: auto; }
th, td { text-align: left; padding: 0.2rem 1.2rem 0.2rem 0; border-bottom: 1px solid #ddd; vertical-align: top; }
pre { background: #f5f5f5; padding: 1rem; overflow-x: auto; font-size: 0.85rem; }
"""


class Report(NamedTuple):
    page: Path
    figures: list[Path]
    fits: list[dict[str, Any]]
    counts: dict[str, int]
    empty: list[int]  # the numbers of the figures that had nothing to show


def report(path: str | os.PathLike[str]) -> Report:
    """Write report.html, figures/figure-N.png and both tables into an experiment's folder, finished or not."""
    experiment = load(path)
    experiment.write_csv()
    experiment.write_netcdf()
    (experiment.path / FIGURES).mkdir(exist_ok=True)
    body, figures, fits, empty = _opening(experiment), [], [], []
    for number, spec in enumerate(experiment.manifest.figures or default_figures(experiment), 1):
        shown, file = chart(experiment, spec), experiment.path / FIGURES / f"figure-{number}.png"
        body.append(f"<h2>{number}. {escape(shown.spec.title)}</h2>{_paragraphs(spec.caption)}")
        if not shown.rows:
            empty.append(number)
            body.append('<p class="warning">No finished cell has these quantities.</p>')
            continue
        picture = io.BytesIO()
        draw(shown).savefig(picture, format="png", dpi=130)
        write(file, picture.getvalue())
        figures.append(file)
        found = [
            {"figure": number, "panel": panel, "line": line.label, **line.fit._asdict()}
            for panel, lines in shown.panels.items()
            for line in lines
            if line.fit
        ]
        fits += found
        image = f'<img alt="{escape(shown.spec.title)}" src="{_embedded("image/png", picture.getvalue())}">'
        body.append(f"<figure>{image}<figcaption>{escape(_key(experiment, shown))}</figcaption></figure>")
        body += [_fits(shown, found), _points(shown)]
    for file in set((experiment.path / FIGURES).iterdir()) - set(figures):
        if re.fullmatch(r"figure-\d+\.png", file.name):  # of an earlier config
            file.unlink()
    head = '<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'
    head += f"<title>{escape(experiment.manifest.title)}</title><style>{_STYLE}</style>"
    content = "\n".join(body + _closing(experiment))
    page = f'<!doctype html>\n<html lang="en"><head>{head}</head><body>\n{content}\n</body></html>\n'
    write(experiment.path / PAGE, page.encode())
    return Report(experiment.path / PAGE, figures, fits, experiment.counts, empty)


def _opening(experiment: Experiment) -> list[str]:
    counts, manifest = experiment.counts, experiment.manifest
    status = progress_in_words(counts)
    whole = not counts["failed"] and not counts["pending"]
    return [
        f"<h1>{escape(manifest.title)}</h1>{_paragraphs(manifest.description)}",
        f'<p class="small">Cells: {status}.</p>'
        if whole
        else f'<p class="warning">Cells: {status}. The figures and fits use only those that are done.</p>',
    ]


def _closing(experiment: Experiment) -> list[str]:
    parts, machines, content = [], experiment.machines, experiment.csv()
    if failures := experiment.failures:
        rows = [(row["grid"], label(row, experiment.settings), row["note"]) for row in failures]
        parts += ["<h2>Failed cells</h2>", _table(("grid", "cell", "error"), rows)]
    parts.append("<h2>How this was made</h2>")
    fields = dict.fromkeys(field for machine in machines.values() for field in machine)
    rows_of_machines = [(field, *(machine.get(field, "") for machine in machines.values())) for field in fields]
    parts.append(_table(("machine", *machines), rows_of_machines) if machines else "")
    link = f'<a download="{CSV}" href="{_embedded("text/csv", content)}">{CSV}</a>'
    link = link if len(content) <= _MOST_EMBEDDED_BYTES else f"{CSV}, beside this page"
    parts.append(f"<p>The folder's cells took {experiment.folder.seconds:,.1f} s. Every number is in {link}.</p>")
    return [*parts, f"<details><summary>The config</summary><pre>{escape(experiment.manifest.config)}</pre></details>"]


def _key(experiment: Experiment, shown: Chart) -> str:
    """What a figure holds fixed, and what its legend does not say."""
    spec, rows = shown.spec, shown.rows
    points = [point for lines in shown.panels.values() for line in lines for point in line.points]
    names = [name for name in experiment.settings if name not in ("measure", "repeat", "seed", "graph_index")]
    notes = [f"Throughout: {label(rows[0], (name for name in names if len({row.get(name) for row in rows}) == 1))}."]
    notes = [note for note in notes if note != "Throughout: ."]
    if (repeats := max(point.repeats for point in points)) > 1:
        notes.append(f"A point is the {'geometric ' * (spec.yscale == 'log')}mean of up to {repeats} repeats.")
        if spec.yscale == "log" and any(row["value"] <= 0 for row in rows):
            notes.append("Where a repeat is 0 or less, the mean is arithmetic.")
    if single := sum(point.repeats == 1 for point in points):
        notes.append(
            f"{single:,} of {len(points):,} points rest on one repeat, and do not show how much another graph or run "
            "would differ."
        )
    if spec.yscale == "log" and (hidden := sum(point.value <= 0 for point in points)):
        notes.append(f"Points at 0 or below, which a logarithmic axis cannot show: {hidden}.")
    if kinds := Counter(row["guarantee"] for row in rows if "guarantee" in row):
        notes.append(f"Guarantees of the samples: {', '.join(f'{count} {kind}' for kind, count in kinds.items())}.")
    if timings := [row for row in rows if row["measure"] == "time"]:
        cold = sum(not row["note"].startswith("warm") for row in timings)
        notes.append(f"{cold} of {len(timings)} timings include compiling." if cold else "All timings are warm.")
        notes.append("They come from different machines." * (len({row["machine"] for row in timings}) > 1))
    notes.append(f"Only the first {MOST_PANELS} panels are drawn." * (len(shown.panels) > MOST_PANELS))
    return " ".join(filter(None, notes))


def _fits(shown: Chart, fits: list[dict[str, Any]]) -> str:
    if not fits:
        return ""
    x = words(shown.spec.x)
    name = f"exponent of {x}" if shown.spec.fit == "power" else f"slope against ln {x}"
    rows = [
        (
            ", ".join(filter(None, (fit["panel"], fit["line"]))),
            f"{fit['slope']:.3f}",
            f"{fit['low']:.3f} to {fit['high']:.3f}" if math.isfinite(fit["high"]) else "too few points",
            f"{rounded(fit['first'])} to {rounded(fit['last'])}",
            fit["points"],
        )
        for fit in fits
    ]
    return _table(("line", name, "95% interval", f"range of {x}", "cells"), rows)


def _points(shown: Chart) -> str:
    rows = [
        (", ".join(filter(None, (panel, line.label))), *_cells_of(point))
        for panel, lines in shown.panels.items()
        for line in lines
        for point in line.points
    ]
    header = ("line", words(shown.spec.x), "value", "low", "high", "repeats")
    return f"<details><summary>The points</summary>{_table(header, rows)}</details>"


def _cells_of(point: Point) -> list[str]:
    """One repeat that has no interval of its own is given none, since equal ends would say that it is exact."""
    x, value, low, high, repeats = map(rounded, point)
    return (
        [x, value, "", "", repeats]
        if point.repeats == 1 and point.low == point.high
        else [x, value, low, high, repeats]
    )


def _table(header: Sequence[str], rows: Sequence[Iterable[Any]]) -> str:
    def line(tag: str, cells: Iterable[Any]) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(str(cell))}</{tag}>" for cell in cells) + "</tr>"

    more = f'<p class="small">And {len(rows) - _MOST_ROWS:,} more: see {CSV}.</p>' * (len(rows) > _MOST_ROWS)
    return f"<table>{line('th', header)}{''.join(line('td', row) for row in rows[:_MOST_ROWS])}</table>{more}"


def _paragraphs(text: str) -> str:
    return "".join(f"<p>{escape(part)}</p>" for part in text.split("\n\n") if part.strip())


def _embedded(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"
